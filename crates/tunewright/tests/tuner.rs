//! The Rust front end, as a program uses it.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cudarc::driver::{CudaContext, CudaSlice};
use tempfile::tempdir;
use tunewright::{CudaStream, Mode, RunError, Tuner, TunerBuilder, Workload};
use tunewright_engine::store::Store;

/// A variant sleeps for so many milliseconds and gives an answer. With none, it panics.
type Variant = (u64, Option<u32>);

fn run(&(milliseconds, answer): &Variant) -> u32 {
    std::thread::sleep(Duration::from_millis(milliseconds));
    answer.expect("no answer")
}

fn never(_: &Variant) -> u32 {
    std::process::abort()
}

fn builder(store: &Path) -> TunerBuilder<u32, Variant> {
    Tuner::builder("test")
        .variant("slow", (30, Some(1)))
        .variant("fast", (1, Some(1)))
        .version("1")
        .mode(Mode::Tune)
        .cache_dir(store)
}

fn warnings(builder: TunerBuilder<u32, Variant>) -> (Tuner<u32, Variant>, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&seen);
    let builder = builder.on_warning(move |text| sink.lock().unwrap().push(text.to_owned()));
    (builder.build().unwrap(), seen)
}

#[test]
fn an_imported_winner_is_served_in_frozen_mode() {
    let [tuned, other] = [(); 2].map(|()| tempdir().unwrap());
    builder(tuned.path()).build().unwrap().choose(&7, run);
    let store = Store::at(tuned.path());
    let records = store.inventory().unwrap().records;
    let export = store.export(records.iter().map(|stored| &stored.record));
    Store::at(other.path()).import(&export).unwrap();
    let frozen = builder(other.path()).mode(Mode::Frozen).build().unwrap();
    assert_eq!(frozen.choose(&7, never), &(1, Some(1)));
}

#[test]
fn the_fastest_right_variant_wins_and_is_remembered_for_its_key_and_version() {
    let store = tempdir().unwrap();
    let candidates = |builder: TunerBuilder<_, _>| {
        builder
            .variant("wrong", (0, Some(2)))
            .variant("panics", (0, None))
    };
    let (tuner, seen) = warnings(candidates(builder(store.path())));
    assert_eq!(tuner.choose(&7, run), &(1, Some(1)));
    assert_eq!(
        (tuner.chosen(&7).as_deref(), tuner.chosen(&8)),
        (Some("fast"), None)
    );
    assert_eq!(
        *seen.lock().unwrap(),
        ["test: wrong is left out: its output differs from the baseline's when they are compared"]
    );

    let again = || candidates(builder(store.path())).mode(Mode::Frozen);
    assert_eq!(
        again()
            .mode(Mode::Tune)
            .build()
            .unwrap()
            .choose(&7, never)
            .0,
        1
    );
    assert_eq!(again().build().unwrap().choose(&8, never).0, 30);
    assert_eq!(
        again().version("2").build().unwrap().choose(&7, never).0,
        30
    );
    assert_eq!(
        again().mode(Mode::Off).build().unwrap().choose(&7, never).0,
        30
    );
}

/// Runs variants, and spoils the answer of the one that sleeps for `milliseconds` on its second run.
fn flaky(milliseconds: u64) -> impl FnMut(&Variant) -> u32 {
    let mut runs = 0;
    move |variant| {
        runs += u32::from(variant.0 == milliseconds);
        run(variant) + u32::from(variant.0 == milliseconds && runs == 2)
    }
}

#[test]
fn a_variant_that_is_right_only_at_first_does_not_win() {
    let store = tempdir().unwrap();
    let (tuner, seen) = warnings(builder(store.path()));
    assert_eq!(tuner.choose(&7, flaky(1)).0, 30);
    assert!(matches!(&seen.lock().unwrap()[..], [only] if only.contains("passed at first")));
}

#[test]
fn a_baseline_that_does_not_repeat_itself_is_kept() {
    let store = tempdir().unwrap();
    let tuner = builder(store.path()).build().unwrap();
    assert_eq!(tuner.choose(&7, flaky(30)).0, 30);
}

#[test]
fn a_warm_choice_allocates_nothing() {
    let store = tempdir().unwrap();
    let tuner = builder(store.path()).build().unwrap();
    let cold = allocation_counter::measure(|| assert_eq!(tuner.choose(&7, run).0, 1));
    let warm = allocation_counter::measure(|| assert_eq!(tuner.choose(&7, never).0, 1));
    assert!(cold.count_total > 0);
    assert_eq!(warm.count_total, 0);
}

#[test]
fn a_baseline_that_panics_is_still_chosen_with_one_warning() {
    let store = tempdir().unwrap();
    let (tuner, seen) = warnings(builder(store.path()));
    for _ in 0..2 {
        assert_eq!(tuner.choose(&7, |_| run(&(0, None))).0, 30);
    }
    assert!(matches!(&seen.lock().unwrap()[..], [only] if only.contains("panicked: no answer")));
}

#[test]
fn a_variant_may_ask_its_own_tuner() {
    let store = tempdir().unwrap();
    let tuner = builder(store.path()).build().unwrap();
    let recursive = |variant: &Variant| run(variant) + u32::from(tuner.choose(&1, never).0 == 30);
    assert_eq!(tuner.choose(&2, recursive).0, 1);
    assert_eq!(tuner.choose(&1, run).0, 1);
}

#[test]
fn a_tuner_needs_variants_with_names_of_their_own() {
    let error = |builder: TunerBuilder<u32, Variant>| builder.build().unwrap_err().to_string();
    assert!(error(Tuner::builder("empty")).contains("`empty` has no values"));
    assert!(error(builder("".as_ref()).variant("fast", (0, None))).contains("lists fast twice"));
}

/// Sorts in place, so that it needs its input back before each run.
struct Sorting(Vec<u32>);

impl Workload<Variant> for Sorting {
    type Output = Vec<u32>;

    fn reset(&mut self) -> Result<(), RunError> {
        self.0 = vec![3, 1, 2];
        Ok(())
    }

    fn run(&mut self, variant: &Variant) -> Result<(), RunError> {
        assert_eq!(self.0, [3, 1, 2]);
        self.0[..=variant.1.ok_or("refused")? as usize].sort_unstable();
        run(variant);
        Ok(())
    }

    fn output(&mut self) -> Result<Vec<u32>, RunError> {
        Ok(self.0.clone())
    }

    fn agrees(&self, output: &Vec<u32>, baseline: &Vec<u32>) -> bool {
        output == baseline
    }
}

#[test]
fn a_workload_is_reset_before_every_run_and_made_only_to_measure() {
    let store = tempdir().unwrap();
    let tuner = || {
        warnings(
            builder(store.path())
                .variant("lazy", (0, Some(0)))
                .variant("fails", (0, None)),
        )
        .0
    };
    assert_eq!(tuner().choose_with(&3, || Sorting(Vec::new())).0, 1);
    assert_eq!(
        tuner()
            .choose_with(&3, || -> Sorting { std::process::abort() })
            .0,
        1
    );
}

/// Copies a buffer on the GPU. A variant is how many times it does so.
struct Copying(
    Arc<cudarc::driver::CudaStream>,
    CudaSlice<u8>,
    CudaSlice<u8>,
);

impl Workload<usize> for Copying {
    type Output = Vec<u8>;

    fn reset(&mut self) -> Result<(), RunError> {
        Ok(self.0.memset_zeros(&mut self.2)?)
    }

    fn run(&mut self, copies: &usize) -> Result<(), RunError> {
        // Time on the host must not count.
        std::thread::sleep(Duration::from_micros(if *copies == 1 { 400 } else { 0 }));
        Ok((0..*copies).try_for_each(|_| self.0.memcpy_dtod(&self.1, &mut self.2))?)
    }

    fn output(&mut self) -> Result<Vec<u8>, RunError> {
        Ok(self.0.clone_dtoh(&self.2)?)
    }

    fn agrees(&self, output: &Vec<u8>, baseline: &Vec<u8>) -> bool {
        output == baseline
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU; run by `scripts/test gpu`"]
fn on_a_gpu_the_least_device_work_that_is_right_wins() {
    let store = tempdir().unwrap();
    let builder = || {
        let variants = [("thrice", 3), ("never", 0), ("once", 1), ("twice", 2)].into_iter();
        let builder = variants.fold(Tuner::builder("copy"), |b, (name, copies)| {
            b.variant(name, copies)
        });
        builder
            .cuda(CudaStream::default_of(0).unwrap())
            .cache_dir(store.path())
    };
    let workload = || {
        let stream = CudaContext::new(0).unwrap().default_stream();
        let source = stream.clone_htod(&vec![7; 32 << 20]).unwrap();
        let target = stream.alloc_zeros(source.len()).unwrap();
        Copying(stream, source, target)
    };
    assert_eq!(builder().build().unwrap().choose_with(&0, workload), &1);
    assert_eq!(
        builder()
            .mode(Mode::Frozen)
            .build()
            .unwrap()
            .choose_with(&0, workload),
        &1
    );
}
