//! No text makes the analysis panic or hang. The sample is a small kernel with a loop, a masked
//! dot, a branch and a reduction, as Triton 3.6 compiles it; of its PTX only the floats are kept.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_ir::{Compiled, Order, Unreadable, effects, order};

const SAMPLE: [&str; 3] = [
    include_str!("sample/kernel.ttir"),
    include_str!("sample/kernel.ttgir"),
    include_str!("sample/kernel.ptx"),
];
/// A warp-specialized product with TMA and tensor memory, for Blackwell.
const SPECIALIZED: &str = include_str!("sample/specialized.ttgir");
const ROUNDS: usize = 600;
const ODD_WORDS: [&str; 14] = [
    "",
    "0",
    "-1",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "{",
    "}",
    "\"",
    "%",
    "#loc",
    "é",
    "scf.while",
    "tt.call",
];

fn order_of([ttir, ttgir, ptx]: [&str; 3]) -> Result<Order, Unreadable> {
    order(&Compiled {
        ttir,
        ttgir,
        ptx,
        fp_fusion: true,
    })
}

fn mangle(text: &str, rng: &mut ChaCha8Rng) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    let [at, other] = [(); 2].map(|()| rng.random_range(0..lines.len()));
    match rng.random_range(0..8) {
        0 => drop(lines.remove(at)),
        1 => lines.swap(at, other),
        2 => lines[at] = lines[at].chars().take(rng.random_range(0..80)).collect(),
        way => {
            let is_gap = |c: char| !c.is_alphanumeric() && !"%._".contains(c);
            let words = |line: &str| Vec::from_iter(line.split(is_gap).map(str::to_owned));
            let old = words(&lines[at]).choose(rng).unwrap().clone();
            let new = match way {
                3 | 4 => ODD_WORDS.choose(rng).unwrap().to_string(),
                _ => words(&lines[other]).choose(rng).unwrap().clone(),
            };
            lines[at] = lines[at].replacen(&old, &new, 1);
        }
    }
    lines.join("\n")
}

fn kernel(body: &str) -> String {
    format!("module {{\ntt.func public @k(%p: !tt.ptr<i32>, %v0: i32) {{\n{body}tt.return\n}}\n}}")
}

fn order_of_ttir(ttir: &str) -> Result<Order, Unreadable> {
    order_of([ttir, ttir, ".target sm_90a"])
}

#[test]
fn mangled_ir_is_read_or_refused_and_never_panics() {
    let baseline = order_of(SAMPLE).unwrap();
    assert_eq!(baseline.keeps(&baseline), Ok(()));
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let (mut unreadable, mut different) = (0, 0);
    for round in 0..ROUNDS {
        let mut texts = SAMPLE;
        let stage = [0, 0, 1, 2][round % 4];
        let mangled = mangle(&mangle(texts[stage], &mut rng), &mut rng);
        texts[stage] = &mangled;
        unreadable += usize::from(effects(texts[0]).is_err());
        different += usize::from(order_of(texts).is_ok_and(|o| o.keeps(&baseline).is_err()));
    }
    assert!(
        unreadable > 0 && different > 0,
        "the mangling must reach past the parser"
    );
}

#[test]
fn the_effects_of_mangled_ttgir_never_panic() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for text in [SAMPLE[1], SPECIALIZED] {
        assert!(!effects(text).unwrap().opaque);
        let mangled = (0..ROUNDS).map(|_| mangle(&mangle(text, &mut rng), &mut rng));
        let opaque = mangled.filter(|text| effects(text).is_ok_and(|found| found.opaque));
        assert!(
            opaque.count() > 0,
            "the mangling must reach past the parser"
        );
    }
}

#[test]
fn empty_and_cut_off_texts_are_unreadable() {
    assert!(effects("").is_err());
    assert!(effects(&SAMPLE[0][..SAMPLE[0].len() / 3]).is_err());
    assert!(order_of([SAMPLE[0], "", SAMPLE[2]]).is_err());
    assert!(order_of([SAMPLE[0], SAMPLE[1], ""]).is_err());
}

#[test]
fn endless_nesting_and_recursion_are_refused() {
    assert!(effects(&kernel(&"scf.if %v0 {\n".repeat(100_000))).is_err());
    assert!(
        effects(&kernel(
            &"ttg.warp_specialize()\ndefault {\n".repeat(100_000)
        ))
        .is_err()
    );
    let recursive = kernel("tt.call @k(%p, %v0) : (!tt.ptr<i32>, i32) -> ()\n");
    assert!(effects(&recursive).is_ok());
    assert!(order_of_ttir(&recursive).is_err());
}

#[test]
fn nested_loops_run_out_of_steps_and_not_of_time() {
    let open = "%r = scf.for %i = %v0 to %v0 step %v0 iter_args(%a = %v0) -> (i32)  : i32 {\n";
    let body =
        open.repeat(15) + &"%w = arith.addi %a, %i : i32\nscf.yield %w : i32\n}\n".repeat(15);
    let refusal = order_of_ttir(&kernel(&body)).unwrap_err();
    assert_eq!(refusal.to_string(), "the kernel is too large to analyse");
}

#[test]
fn a_long_chain_of_integer_arithmetic_fits_the_stack() {
    let step = |i: usize| {
        let name = ["muli", "addi", "xori"][i % 3];
        format!("%v{} = arith.{name} %v{i}, %v{} : i32\n", i + 1, i / 2)
    };
    let body = String::from_iter((0..6000).map(step)) + "tt.store %p, %v6000 : !tt.ptr<i32>\n";
    assert!(
        effects(&kernel(&body)).unwrap().arguments[0]
            .unwrap()
            .written
    );
    assert!(order_of_ttir(&kernel(&body)).is_ok());
}

#[test]
fn locations_that_refer_to_each_other_end() {
    let store = kernel("tt.store %p, %v0 : !tt.ptr<i32> loc(#a)\n");
    assert!(order_of_ttir(&format!("#a = loc(callsite(#a at #a))\n{store}")).is_ok());
}
