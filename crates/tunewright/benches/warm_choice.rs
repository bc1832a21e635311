//! The cost of choosing for a known key, and at a point with tuning off: `cargo bench -p tunewright`.

use divan::{AllocProfiler, Bencher, black_box};
use tunewright::{Mode, Tuner, client};

#[global_allocator]
static ALLOCATOR: AllocProfiler = AllocProfiler::system();

#[divan::bench(args = [1, 100, 10_000], min_time = 0.3)]
fn warm_choice(bencher: Bencher, keys: usize) {
    // The mode decides only what the first choice for a key does.
    let builder = Tuner::builder("bench").variant("a", 1).variant("b", 2);
    let tuner: Tuner<(usize, usize, usize), u8> = builder.mode(Mode::Off).build().unwrap();
    for size in 0..keys {
        tuner.choose(&(size, 4096, 4096), |_| ());
    }
    let mut sizes = (0..keys).cycle();
    bencher.bench_local(|| {
        let key = (sizes.next().unwrap_or(0), 4096, 4096);
        *tuner.choose(black_box(&key), |_| ())
    });
}

#[divan::bench(min_time = 0.3)]
fn point_with_tuning_off() -> Option<usize> {
    client::choose(black_box("unroll"), black_box([1, 2, 4, 8])).ok()
}

#[divan::bench(min_time = 0.3)]
fn scope_with_tuning_off() -> Option<usize> {
    let mut scope = client::scope(black_box("width"));
    for width in black_box([1, 4, 8, 16]) {
        scope.add(width).id(format_args!("w{width}"));
    }
    scope.take().ok()
}

fn main() {
    divan::main();
}
