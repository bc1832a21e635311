//! Configs that must lose. In each test the last config is the fastest.

use std::sync::Mutex;

use tunewright_core::check::Usage;
use tunewright_core::numerics::{Numerics, Tolerances};
use tunewright_engine::store::FailureKind::{
    Crash, OtherRounding, UnrepeatableOutput, WrongOutput,
};
use tunewright_kernel::{SettingsOrigin, Values};

use crate::fake::*;

#[test]
fn a_logsumexp_that_drops_a_hundredth_loses_to_one_that_only_adds_in_another_order() {
    const WIDTH: usize = 4000;
    for dtype in ["float32", "bfloat16"] {
        let kernel = |run: &mut Run| {
            let kept = if run.block == 256 {
                WIDTH - WIDTH / 100
            } else {
                WIDTH
            };
            for row in 0..4 {
                let terms = (0..kept).map(|at| run.load(0, row * WIDTH + at).exp());
                run.store(1, row, sum(run.block, terms).ln());
            }
        };
        let tuned = Fake::new(&[1, 64, 256], kernel)
            .with(("x", dtype), &[4, WIDTH], &normal(4 * WIDTH, 1), READ)
            .with(
                ("out", "float32"),
                &[4],
                &[0.0],
                Usage {
                    is_sum: false,
                    ..SUM
                },
            )
            .tune();
        assert_eq!(tuned.failures(), [None, None, Some(WrongOutput)], "{dtype}");
    }
}

#[test]
fn a_sum_that_drops_one_term_loses_also_after_a_warm_up_on_zeros() {
    for x in [normal(8 * 4096, 2), vec![0.0]] {
        let tuned = row_sums(&[1, 32, 64], &x, 4096, |run, _| {
            usize::from(run.block == 64)
        })
        .tune();
        assert_eq!(tuned.failures(), [None, None, Some(WrongOutput)]);
    }
}

#[test]
fn an_update_in_place_is_checked_by_its_change() {
    const COUNT: usize = 20_016;
    for (dtype, rate) in [("float32", 1e-9), ("float32", 1e-5), ("bfloat16", 1e-5)] {
        let kernel = move |run: &mut Run| {
            for at in 0..COUNT / run.block * run.block {
                let (weight, gradient) = (run.load(0, at), run.load(1, at));
                let fused = (-gradient).mul_add(rate, weight);
                run.store(
                    0,
                    at,
                    if run.block == 1 {
                        weight - rate * gradient
                    } else {
                        fused
                    },
                );
            }
        };
        let tuned = Fake::new(&[1, 16, 32], kernel)
            .with(("weight", dtype), &[COUNT], &normal(COUNT, 3), UPDATED)
            .with(("gradient", "bfloat16"), &[COUNT], &normal(COUNT, 4), READ)
            .tune();
        assert_eq!(
            tuned.failures(),
            [None, None, Some(WrongOutput)],
            "{dtype} {rate}"
        );
    }
}

#[test]
fn a_decay_of_one_unit_in_the_last_place_may_not_be_skipped() {
    const COUNT: usize = 50_100;
    let kernel = |run: &mut Run| {
        (0..COUNT / run.block * run.block).for_each(|at| run.store(0, at, 0.996 * run.load(0, at)));
    };
    let fake =
        Fake::new(&[1, 1000], kernel).with(("w", "bfloat16"), &[COUNT], &normal(COUNT, 5), UPDATED);
    assert_eq!(fake.tune().failures(), [None, Some(WrongOutput)]);
}

fn scaled(errors: &'static [f32], dtype: &str) -> Fake {
    let kernel = move |run: &mut Run| {
        (0..2048)
            .for_each(|at| run.store(1, at, 1.3 * run.load(0, at) * (1.0 + errors[run.block])));
    };
    Fake::new(&Vec::from_iter(0..errors.len()), kernel)
        .with(("x", dtype), &[2048], &normal(2048, 6), READ)
        .with(("out", dtype), &[2048], &[0.0], WRITTEN)
}

#[test]
fn a_scale_that_is_off_by_less_than_a_unit_in_the_last_place_shows_in_the_mean() {
    let tuned = scaled(&[0.0, 1e-5, 3e-3], "bfloat16").tune();
    assert_eq!(tuned.failures(), [None, None, Some(WrongOutput)]);
}

#[test]
fn a_wrong_scale_on_half_an_output_stands_out_from_arithmetic_in_bfloat16() {
    let kernel = |run: &mut Run| {
        for at in 0..2048 {
            let terms = [0.8 * run.load(0, at), 0.6 * run.load(0, at ^ 1)];
            let value = match run.block {
                0 => narrow(terms[0]) + narrow(terms[1]),
                1 => terms[0] + terms[1],
                _ => (terms[0] + terms[1]) * [1.0, 1.02][at / 1024],
            };
            run.store(1, at, value);
        }
    };
    let fake = Fake::new(&[0, 1, 2], kernel)
        .with(("x", "bfloat16"), &[2048], &normal(2048, 6), READ)
        .with(("out", "bfloat16"), &[2048], &[0.0], WRITTEN)
        .described(|_, it| it.usages[1].working_precision = Some(7));
    assert_eq!(fake.tune().failures(), [None, None, Some(WrongOutput)]);
}

#[test]
fn a_small_error_is_the_users_call_and_the_line_that_ends_the_warning_admits_it() {
    let mut fake = scaled(&[0.0, 1e-3], "float32");
    let tuned = fake.tune();
    assert!(
        tuned
            .warning
            .contains("is 2.00 times as fast as the winner"),
        "{}",
        tuned.warning
    );
    let rtol = tuned
        .last_line()
        .strip_prefix("rtol=")
        .unwrap()
        .parse()
        .unwrap();
    assert!(rtol < 1e-2);
    fake.settings.tolerances.rtol = Some(rtol);
    assert_eq!(fake.tune().block, 1);
}

#[test]
fn a_gross_error_gets_no_line_to_paste() {
    let warning = scaled(&[0.0, 1.0], "float32").tune().warning;
    assert!(warning.contains("1 of 2 configs were rejected") && !warning.contains("admit"));
}

#[test]
fn the_users_tolerance_decides_alone() {
    let mut fake = scaled(&[0.0, 2e-7], "float32");
    assert_eq!(fake.tune().block, 1);
    fake.settings.tolerances = Tolerances {
        rtol: Some(0.0),
        atol: None,
    };
    assert_eq!(fake.tune().block, 0);
}

#[test]
fn exact_takes_only_the_same_bytes() {
    let mut fake = scaled(&[0.0, 0.0, 2e-7, 0.5], "float32");
    fake.settings.numerics = Numerics::Exact;
    assert_eq!(
        fake.tune().failures(),
        [None, None, Some(OtherRounding), Some(WrongOutput)]
    );
}

#[test]
fn a_config_may_not_round_to_a_narrower_type_than_the_call_has() {
    let kernel = |run: &mut Run| {
        let round = if run.block == 2 {
            narrow
        } else {
            |value| value
        };
        (0..512).for_each(|at| run.store(1, at, 3.0 * round(run.load(0, at))));
    };
    let fake = Fake::new(&[1, 2], kernel)
        .with(("x", "float32"), &[512], &normal(512, 7), READ)
        .with(("out", "float32"), &[512], &[0.0], WRITTEN)
        .described(|config, it| {
            let precision = Some(if config.block == 2 { 7 } else { 23 });
            (it.usages[0].read_precision, it.usages[1].working_precision) = (precision, precision);
        });
    assert!(fake.tune().last_line().starts_with("rtol="));
}

/// Copies 100 values, with this fault in the second config.
fn copying(fault: fn(&mut Run), before: f32) -> Fake {
    let kernel = move |run: &mut Run| {
        (0..99).for_each(|at| run.store(1, at, run.load(0, at)));
        match run.block {
            1 => run.store(1, 99, run.load(0, 99)),
            _ => fault(run),
        }
    };
    Fake::new(&[1, 2], kernel)
        .with(("x", "float32"), &[100], &[0.0], READ)
        .with(("out", "float32"), &[100], &[before], WRITTEN)
}

#[test]
fn a_skipped_write_an_overrun_and_a_race_lose() {
    let overruns = |run: &mut Run| (99..101).for_each(|at| run.store(1, at, run.load(0, 99)));
    let races = |run: &mut Run| {
        run.store(
            1,
            99,
            run.load(0, 99) * (1.0 + (run.number % 3) as f32 * 1.2e-7),
        )
    };
    let faults = [
        (drop_it as fn(&mut Run), WrongOutput),
        (overruns, Crash),
        (races, UnrepeatableOutput),
    ];
    for (fault, kind) in faults {
        assert_eq!(copying(fault, 0.0).tune().failures(), [None, Some(kind)]);
    }
}

fn drop_it(_: &mut Run) {}

#[test]
fn a_workspace_is_the_users_call_and_the_line_suits_where_it_goes() {
    let kernel = |run: &mut Run| {
        run.store(1, 0, run.load(0, 0));
        run.store(2, 0, run.block as f32);
    };
    let mut fake = Fake::new(&[1, 2], kernel)
        .with(("x", "float32"), &[1], &[1.0], READ)
        .with(("out", "float32"), &[1], &[0.0], WRITTEN)
        .with(("work", "int32"), &[1], &[0.0], WRITTEN);
    (fake.hint.pattern, fake.hint.ignore) = ("lib.kernel".to_owned(), vec!["log".to_owned()]);
    let lines = [
        (SettingsOrigin::Decorator, r#"ignore=["log", "work"]"#),
        (
            SettingsOrigin::Patch,
            r#"kernels={"lib.kernel": {"ignore": ["log", "work"]}}"#,
        ),
        (
            SettingsOrigin::Run,
            r#""lib.kernel" = { ignore = ["log", "work"] }"#,
        ),
    ];
    for (origin, line) in lines {
        fake.hint.origin = origin;
        assert_eq!(fake.tune().last_line(), line);
    }
    fake.arguments[2].ignored = true;
    assert_eq!(fake.tune().block, 2);
}

#[test]
fn a_kernel_that_cannot_be_read_is_not_tuned_on_zeros_nor_excused_anything() {
    let unknown = |x: &[f32]| {
        let fake = row_sums(&[1, 32, 64], x, 1024, |run, _| usize::from(run.block == 64));
        fake.described(|_, it| (it.usages, it.is_opaque) = (vec![Usage::UNKNOWN; 2], true))
    };
    let blind = unknown(&[0.0]).serve(&tempfile::tempdir().unwrap(), &mut Default::default());
    assert!(blind.is_err_and(|error| error.to_string().contains("all zeros")));
    assert_eq!(
        unknown(&normal(8192, 8)).tune().failures(),
        [None, None, Some(WrongOutput)]
    );
}

#[test]
fn sums_of_groups_may_not_be_merged_nor_their_boundaries_slip() {
    let x = normal(1024, 5);
    let merging = |run: &mut Run| {
        for (program, column) in (0..256 / run.block).flat_map(|p| (0..4).map(move |c| (p, c))) {
            let rows = program * run.block..(program + 1) * run.block;
            let total = rows.map(|row| run.load(0, 4 * row + column)).sum();
            run.store(1, 4 * (program * run.block / 32) + column, total);
        }
    };
    let fake = Fake::new(&[32, 64], merging)
        .with(("x", "float32"), &[256, 4], &x, READ)
        .with(("out", "float32"), &[8, 4], &[0.0], SUM);
    assert_eq!(fake.on_grid(|block| 256 / block).tune().block, 32);

    let slipping = |run: &mut Run| {
        for group in 0..16 {
            let [low, high] = [group, group + 1].map(|edge| 60 * edge / run.block * run.block);
            let total = (low..high).map(|at| run.load(0, at)).sum();
            run.store(1, group, total);
        }
    };
    let fake = Fake::new(&[4, 8], slipping)
        .with(("x", "float32"), &[960], &x, READ)
        .with(("out", "float32"), &[16], &[0.0], SUM);
    assert_eq!(fake.on_grid(|_| 16).tune().block, 4);
}

#[test]
fn a_wrong_argmax_of_one_row_is_caught() {
    for width in [90, 180, 360, 720] {
        let kernel = move |run: &mut Run| {
            let seen = 0..width / run.block * run.block;
            let pick = seen.max_by(|&a, &b| run.load(0, a).total_cmp(&run.load(0, b)));
            run.store(1, 0, pick.unwrap() as f32);
        };
        let picked = Usage {
            selected: true,
            ..WRITTEN
        };
        let fake = Fake::new(&[1, width * 9 / 10], kernel)
            .with(("logits", "float32"), &[width], &normal(width, 1), READ)
            .with(("pick", "int32"), &[1], &[0.0], picked);
        assert_eq!(fake.tune().block, 1, "{width}");
    }
}

#[test]
fn a_dropped_tail_loses_after_a_warm_up_on_zeros_that_are_integers_or_that_steer() {
    let kernel = |run: &mut Run| {
        (0..160 / run.block * run.block).for_each(|at| run.store(1, at, run.load(0, at)));
    };
    for (dtype, steers) in [("int32", false), ("float32", true)] {
        let fake = Fake::new(&[32, 128], kernel)
            .with(("x", dtype), &[160], &[0.0], Usage { steers, ..READ })
            .with(("out", dtype), &[256], &[0.0], WRITTEN);
        assert_eq!(fake.tune().block, 32, "{dtype}");
    }
    let sums = |run: &mut Run| {
        let terms = (0..160 / run.block * run.block).map(|at| run.load(0, at));
        run.store(1, 0, terms.sum());
    };
    let fake = Fake::new(&[32, 128], sums)
        .with(("x", "int8"), &[160], &[0.0], READ)
        .with(("out", "float32"), &[1], &[0.0], SUM);
    assert_eq!(fake.tune().block, 32);
}

#[test]
fn a_config_that_ignores_a_weight_of_ones_loses_on_fractions_alone() {
    let kernel = |run: &mut Run| {
        for at in 0..64 {
            let weight = run.load(0, at);
            // The host's probes may nudge a 1, which a GPU's leave alone.
            assert!((0.0..1.01).contains(&weight));
            run.store(1, at, if run.block == 2 { 1.0 } else { weight });
        }
    };
    let mut fake = Fake::new(&[1, 2], kernel)
        .with(("weight", "float32"), &[64], &[1.0], READ)
        .with(("out", "float32"), &[64], &[0.0], WRITTEN);
    fake.arguments[0].values = Values::Fractions;
    assert_eq!(fake.tune().failures(), [None, Some(WrongOutput)]);
}

#[test]
fn a_config_that_finds_its_answer_in_memory_of_its_own_loses() {
    let kept = Mutex::new([0.0; 64]);
    let kernel = move |run: &mut Run| {
        let mut kept = kept.lock().unwrap();
        (0..64 / run.block * run.block).for_each(|at| kept[at] = 2.0 * run.load(0, at));
        (0..64).for_each(|at| run.store(1, at, kept[at]));
    };
    let mut fake = Fake::new(&[1, 4, 12], kernel)
        .with(("x", "float32"), &[64], &normal(64, 1), READ)
        .with(("out", "float32"), &[64], &[0.0], WRITTEN);
    fake.arguments[0].values = Values::Given;
    fake.settings.may_keep_memory = true;
    assert_eq!(fake.tune().failures(), [None, None, Some(WrongOutput)]);
}
