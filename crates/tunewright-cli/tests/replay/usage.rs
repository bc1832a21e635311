//! What a replay shows to a strategy, what it reports, and what it refuses.

use std::collections::HashSet;

use tempfile::NamedTempFile;
use tunewright_core::strategy::StrategyKind;

use crate::{replay, run};

fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    file
}

/// 400 rows, in which every seventh fails.
fn table(time: impl Fn(usize) -> f64) -> NamedTempFile {
    let line = |row: usize| {
        let time = if row % 7 == 3 {
            String::new()
        } else {
            time(row).to_string()
        };
        format!("{},w{},{time},{row}\n", row / 20, row % 20)
    };
    file(format!(
        "a,b,time_ms,compile_ms\n{}",
        (0..400).map(line).collect::<String>()
    ))
}

fn bowl(row: usize) -> f64 {
    (10 + (row / 20).abs_diff(13) + (row % 20).abs_diff(6)) as f64
}

#[test]
fn the_score_is_the_best_time_over_the_best_that_was_tried() {
    let table = file("\u{feff}n,time_ms\r\n1,\r\n2,8\r\n3,4\r\n4,1\r\n");
    let report = replay(
        table.path(),
        "--strategy exhaustive --trials 3 --seeds 2",
        None,
    );
    assert_eq!((report.score, report.runs), (0.25, vec![vec![0, 1, 2]; 2]));
    let report = replay(table.path(), "--trials 1 --seeds 1", None);
    assert_eq!((report.score, report.runs), (0.0, vec![vec![0]]));
    let text = String::from_utf8(run(table.path(), "", None).stdout).unwrap();
    assert!(
        text.contains("trials    4 on average\nscore     1.000"),
        "{text}"
    );
}

#[test]
fn no_strategy_sees_a_row_that_it_has_not_tried() {
    for (_, name) in StrategyKind::ALL {
        for jobs in [1, 16] {
            let flags = format!("--strategy {name} --trials 30 --seeds 1 --jobs {jobs}");
            let seen = replay(table(bowl).path(), &flags, None);
            let tried: HashSet<usize> = seen.runs[0].iter().copied().collect();
            assert!(tried.len() == seen.runs[0].len() && tried.len() <= 30);
            let altered = table(|row| if tried.contains(&row) { bowl(row) } else { 0.5 });
            assert_eq!(
                replay(altered.path(), &flags, None).runs,
                seen.runs,
                "{flags}"
            );
        }
    }
}

#[test]
fn with_sixteen_jobs_a_trial_is_chosen_without_the_fifteen_results_before_it() {
    let flags = "--trials 40 --seeds 1 --jobs 16";
    let rows = replay(table(bowl).path(), flags, None).runs.remove(0);
    let late = |row| {
        if rows[10..].contains(&row) {
            1.0 / bowl(row)
        } else {
            bowl(row)
        }
    };
    let other = replay(table(late).path(), flags, None).runs.remove(0);
    assert_eq!(other[..26], rows[..26]);
    assert_ne!(other, rows);
}

#[test]
fn a_prior_puts_the_other_tables_best_row_right_after_the_baseline() {
    let (table, earlier) = (table(|_| 1.0), table(bowl));
    let report = replay(table.path(), "--trials 2 --seeds 1", Some(earlier.path()));
    assert_eq!(report.runs, [[0, 13 * 20 + 6]]);

    let foreign = run(
        table.path(),
        "--trials 2",
        Some(file("z,time_ms\n1,1\n").path()),
    );
    assert!(String::from_utf8_lossy(&foreign.stderr).contains("the prior is of no use"));
}

#[test]
fn a_bad_table_is_refused_with_its_cause() {
    let cases: [(&[u8], &str); 13] = [
        (b"", "must name each parameter and `time_ms`"),
        (b"n;tme_ms\n1;2\n", "is `tme_ms` meant to be that?"),
        (b"n,n,time_ms\n1,2,3\n", "two columns called `n`"),
        (b"n,time_ms\n1,\n", "no row has a `time_ms`"),
        (b"n,time_ms\n1,2\n2,fast\n", "line 3: `time_ms` is `fast`"),
        (b"n,time_ms\n1,0\n", "above zero"),
        (
            b"n,time_ms\n1,2\n1,2,3\n",
            "line 3: `3` is in column 3, which has no name",
        ),
        (
            b"n\ttime_ms\n1\t1,234\n",
            "could mark decimals or thousands",
        ),
        (
            b"n;time_ms\n1;2,5\n\n2;2.5\n",
            "line 4: `2.5` has the decimal mark `.`, and line 2",
        ),
        (b"n,time_ms\n1,2,5\n", "needs quotes"),
        (b"n,time_ms\n1,2\n2", "line 3: it ends before its `time_ms`"),
        (
            b"n,time_ms,Time_MS\n1,2,3\n",
            "two columns called `time_ms`",
        ),
        (b"\x1f\x8b\x08", "cannot read"),
    ];
    for (contents, cause) in cases {
        let output = run(file(contents).path(), "", None);
        let told = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && told.contains(cause),
            "{told}"
        );
    }
}
