//! `tunewright report`, in a real browser.

use serde_json::{Value, json};
use tunewright_engine::store::{
    Choice, Failure, FailureKind, Finding, Key, Scale, Store, Trial, Unit,
};

use crate::looking::FILE;
use crate::project::{Ended, Project};

const HOSTILE: &str = r#"</script></noscript></title><img src=x onerror="window.ran=1"><!--'&amp;"#;

const BROWSER_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync --dump-dom";

/// Trial 7001 is the fastest, and every tenth fails with a long log of its own.
fn ten_thousand_trials() -> Finding {
    let trial = |number: i64| {
        let values = [
            ("TILE", (number % 100).into()),
            ("WARPS", (number / 100).into()),
            (HOSTILE, HOSTILE.into()),
        ];
        Trial {
            choice: Choice {
                design: vec![number.to_string().as_str().into()],
                config: values
                    .into_iter()
                    .map(|(name, value)| (name.to_owned(), value))
                    .collect(),
            },
            samples: vec![2.0 + (number % 100) as f64 + (number - 7000).abs() as f64 / 1000.0],
            failure: (number % 10 == 9).then(|| Failure {
                log: format!("{HOSTILE}\n{}", number.to_string().repeat(1000)),
                ..Failure::new(FailureKind::BuildError, format!("{HOSTILE} {number}"))
            }),
            build_seconds: 0.5,
            ..Trial::default()
        }
    };
    let trials: Vec<Trial> = (0..10_000).map(trial).collect();
    Finding {
        winner: trials[7000].choice.clone(),
        baseline: trials[0].choice.clone(),
        baseline_metric: 9.0,
        best_metric: 2.0,
        margin: Some(0.09),
        scale: Scale::time(Unit::Milliseconds),
        notes: vec![HOSTILE.to_owned()],
        trials,
        ..Finding::default()
    }
}

/// What `visit.js` sees of the page.
fn visit(project: &Project, page: &str) -> Value {
    project.write(
        "visited.html",
        format!("{page}<script>{}</script>", include_str!("visit.js")),
    );
    let mut browser = project.program("chromium");
    browser.args(BROWSER_FLAGS.split_whitespace());
    browser.args(
        rustix::process::geteuid()
            .is_root()
            .then_some("--no-sandbox"),
    );
    browser.arg(format!(
        "--user-data-dir={}",
        project.path("profile").display()
    ));
    let dump = Ended::of(browser.arg(project.path("visited.html")))
        .exits(0)
        .stdout;
    let (_, seen) = dump
        .split_once("data-seen=\"")
        .expect("the script did not finish");
    let codes = seen.split('"').next().unwrap().split(',');
    serde_json::from_slice(&codes.map(|code| code.parse().unwrap()).collect::<Vec<u8>>()).unwrap()
}

#[test]
fn the_page_of_a_whole_store_works_in_a_browser_and_its_names_stay_text() {
    let project = Project::tree();
    project.json(&[]);
    let key = Key {
        name: HOSTILE.to_owned(),
        input: [(HOSTILE.to_owned(), HOSTILE.to_owned())].into(),
        ..Key::default()
    };
    Store::at(project.cache())
        .publish(&key, &ten_thousand_trials(), |_| true)
        .unwrap();
    project
        .call(&["report", "-o", "my projéct/all.html"])
        .exits(0);
    let page = project.read("all.html");
    assert!(page.len() < 3 << 20, "{} bytes", page.len());

    let seen = visit(&project, &page);
    assert_eq!(seen["harm"], json!([]));
    assert_eq!(seen["names"], json!([HOSTILE, "demo"]));
    let (large, tree) = (&seen["searches"][0], &seen["searches"][1]);
    assert_eq!(
        (&large["title"], &large["gain"]),
        (&json!(HOSTILE), &json!("77.8% ± 1.0%"))
    );
    assert_eq!(
        (&large["visible"], &large["charts"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(large["effects"], json!(["TILE", "WARPS"]));
    assert_eq!(
        large["reasons"],
        json!([format!("1000 ×{HOSTILE} 9, or the like")])
    );
    assert!(large["log"].as_str().unwrap().starts_with(HOSTILE));
    assert_eq!(
        (&large["rows"], &large["status"]),
        (&json!(100), &json!("1–100 of 10000"))
    );
    assert_eq!(
        (&large["fastest"], &large["slowest"]),
        (&json!("7001"), &json!("99"))
    );
    assert_eq!(
        (&large["next"], &large["filtered"]),
        (&json!("101–200 of 10000"), &json!(["7001"]))
    );
    assert!(large["elements"].as_u64() < Some(3000));
    assert_eq!(tree["taken"], json!(["fuse 2", "w8 2", "b 2"]));
    assert_eq!(tree["branches"][0], "2 trials below keep");
}

#[test]
fn a_tune_files_page_shows_its_current_search_in_its_own_terms() {
    let project = Project::new();
    project
        .call(&["report", FILE])
        .exits(1)
        .tells("run `tunewright tune` first");
    project.json(&[]);
    project.edit("exact = true", "exact = true\nmaximize = true");
    project.call(&["report", FILE]).exits(1).tells("the source");
    project.json(&[]);
    project
        .call(&["report", FILE, "-o", "my projéct/one.html"])
        .exits(0);
    let page = project.read("one.html");
    for text in [
        "The baseline stays",
        "<strong>5</strong>",
        "cost.total, higher is better",
        "Building",
    ] {
        assert!(page.contains(text), "no {text}");
    }
    assert_eq!(page.matches("<main").count(), 1);
    project
        .call(&["report", "-o", "gone/page.html"])
        .exits(1)
        .tells("cannot write gone/page.html: its folder does not exist");
    for command in [&["report"][..], &["cache", "export"]] {
        let slip = project.call(&[command, &["-o", FILE]].concat());
        slip.exits(2).tells("would overwrite");
    }
    assert_eq!(project.json(&[])["source"], "cache");
}
