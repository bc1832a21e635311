//! When the first config is the one at fault.

use tunewright_core::check::Usage;
use tunewright_core::numerics::Numerics;
use tunewright_engine::TuneError;
use tunewright_engine::store::FailureKind::{OutOfResources, UnrepeatableOutput, WrongOutput};

use crate::fake::*;

fn miscompiled(blocks: &[usize]) -> Fake {
    let lost = |run: &Run, _| if run.warps == 1 { 32 } else { 0 };
    row_sums(blocks, &normal(8192, 1), 1024, lost).with_warps(0, 1)
}

#[test]
fn a_miscompiled_baseline_is_outvoted_with_all_that_agree_with_it() {
    let tuned = miscompiled(&[32, 64, 128, 256]).with_warps(3, 1).tune();
    assert_eq!(tuned.block, 128);
    assert_eq!(tuned.finding.baseline, tuned.finding.trials[2].choice);
    assert!(
        tuned.warning.contains("2 of 4") && tuned.warning.contains("outvoted"),
        "{}",
        tuned.warning
    );
}

#[test]
fn one_candidate_is_enough_to_call_a_vote_also_in_exact_mode() {
    let mut fake = miscompiled(&[32, 64]);
    fake.settings.numerics = Numerics::Exact;
    assert_eq!(fake.tune().failures(), [Some(WrongOutput), None]);
}

fn wrong_in_its_constants() -> Fake {
    row_sums(&[256, 8, 16], &normal(8000, 2), 1008, |run, width| {
        width % run.block
    })
}

#[test]
fn a_baseline_that_its_variants_agree_with_stays_but_is_doubted() {
    let tuned = wrong_in_its_constants().tune();
    assert_eq!(tuned.block, 256);
    assert!(
        tuned.warning.contains("the baseline may be the wrong one"),
        "{}",
        tuned.warning
    );
}

#[test]
fn a_reference_settles_it() {
    let mut fake = wrong_in_its_constants();
    fake.reference = Some(Box::new(|run| {
        for row in 0..8 {
            let total: f64 = (0..1008)
                .map(|at| f64::from(run.load(0, 1008 * row + at)))
                .sum();
            run.store(1, row, total as f32);
        }
    }));
    let tuned = fake.tune();
    assert_eq!(tuned.failures(), [Some(WrongOutput), None, None]);
    assert!(tuned.warning.contains("differs from the reference's"));

    fake.reference = Some(Box::new(|run| {
        (0..8).for_each(|row| run.store(1, row, 1e3))
    }));
    let none = fake.serve(&tempfile::tempdir().unwrap(), &mut Default::default());
    assert!(matches!(none, Err(TuneError::Baseline { .. })));
}

#[test]
fn a_first_config_that_cannot_be_launched_or_that_races_is_passed_over() {
    let races = |run: &Run, _| usize::from(run.block == 16) * (run.number % 2) as usize;
    let mut fake = row_sums(&[8, 16, 32, 64], &normal(2048, 3), 256, races);
    fake.builds = |config| config.block > 8;
    assert_eq!(
        fake.tune().failures(),
        [Some(OutOfResources), Some(UnrepeatableOutput), None, None]
    );
}

#[test]
fn a_baseline_with_float_atomics_may_vary_but_exact_then_keeps_it() {
    let kernel = |run: &mut Run| {
        let terms = (0..4096).map(|at| run.load(0, (at + 17 * run.number as usize) % 4096));
        run.store(1, 0, sum(run.block, terms));
    };
    let mut fake = Fake::new(&[1, 64], kernel)
        .with(("x", "float32"), &[4096], &normal(4096, 4), READ)
        .with(
            ("out", "float32"),
            &[1],
            &[0.0],
            Usage {
                unordered: true,
                ..SUM
            },
        );
    assert_eq!(fake.tune().block, 64);
    fake.settings.numerics = Numerics::Exact;
    let tuned = fake.tune();
    assert!(tuned.block == 1 && tuned.warning.contains("exact mode keeps it"));
}
