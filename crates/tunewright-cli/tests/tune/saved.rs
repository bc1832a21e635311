//! Files as editors, shells and spreadsheets save them, and the limits on what they hold.

use serde_json::Value;

use crate::project::Project;

fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let (windows, marked) = (text.replace('\n', "\r\n"), format!("\u{feff}{text}"));
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    vec![
        utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        windows.into_bytes(),
        marked.into_bytes(),
    ]
}

#[test]
fn a_tune_file_and_an_export_mean_the_same_in_every_encoding() {
    let project = Project::new();
    project.edit("demo", "démo 測");
    project.edit(
        r#""run.sh", "{dir}""#,
        "'run.sh', '{dir}', '''two\nlines'''",
    );
    project.json(&[]);
    let export = project.cache_command(&["export"]).stdout;
    let forms = saved_forms(&project.read("tune.toml")).into_iter();
    for (tune_file, export) in forms.zip(saved_forms(&export)) {
        project.cache_command(&["clear"]).prints("removed 1 item");
        project.write("tune.toml", tune_file);
        project.write("all winners.json", export);
        project
            .cache_command(&["import", "my projéct/all winners.json"])
            .exits(0);
        assert_eq!(project.json(&[])["source"], "cache");
    }
}

#[test]
fn a_metric_file_means_the_same_in_every_encoding() {
    for form in saved_forms("{\"cost\": {\"unit\": \"µs\",\n\"total\": \"1.25e1\"}}\n") {
        let project = Project::new();
        project.write("saved", form);
        project.on_run(r#"cp saved "$dir/metrics.json"; echo right > "$dir/out"; exit"#);
        assert_eq!(project.json(&["--trials", "1"])["baseline_metric"], 12.5);
    }
}

#[test]
fn a_table_means_the_same_however_a_spreadsheet_saved_it() {
    let clean = "tile,größe,time_ms\n1024,0.5,1234.5\n16,0.5,\n32,1.5,2.125\n64,1.5,8.5\n";
    let german = clean.replace(',', ";").replace('.', ",");
    let mut forms = saved_forms(clean);
    forms.extend(
        [
            german.replace("1234,5", "1.234,5").replace("1024", "1.024"),
            german.replace(';', "\t"),
            format!("sep=;\n{german}"),
            format!("time_ms of the \"gemm;;\n;;\n{german};;\n\n"),
            clean.replace(',', "\t"),
            clean.replace('\n', "\r"),
            clean.replace('\n', "\n\n,,\n"),
            clean.replace('\n', ",,\n"),
            clean.replace(',', " , "),
            clean
                .replace("1234.5", "\"1,234.5\"")
                .replace(",\n", ",NaN\n"),
            clean
                .replace("tile", "Tile")
                .replace("time_ms", "Time (ms)"),
        ]
        .map(String::into_bytes),
    );

    let project = Project::new();
    project.write("clean.csv", clean);
    // With the clean table as its prior, names and values must be the same too.
    let replay = |name: &str, prior: &str| -> Value {
        let flags = "--trials 2 --seeds 1 --json --prior".split(' ');
        let words: Vec<&str> = ["replay", name]
            .into_iter()
            .chain(flags)
            .chain([prior])
            .collect();
        let ended = project.call(&words).exits(0);
        assert_eq!(ended.stderr, "");
        ended.json()
    };
    let (clean, other) = ("my projéct/clean.csv", "my projéct/my table.csv");
    let expected = replay(clean, clean);
    // A code page's bytes spoil only the spelling of a name.
    project.write(
        "my table.csv",
        Vec::from_iter(german.chars().map(|c| c as u8)),
    );
    assert_eq!(replay(other, other), expected);
    assert_eq!(expected["runs"].to_string(), "[[0,2]]");
    for form in forms {
        project.write("my table.csv", &form);
        assert_eq!(replay(other, clean), expected, "{}", form.escape_ascii());
    }
}

#[test]
fn what_is_past_a_limit_is_refused_in_a_few_lines() {
    let many = |count: usize, item: fn(usize) -> String| (0..count).map(item).collect::<String>();
    for (text, cause) in [
        (
            format!("{} = 1", "z".repeat(1 << 20)),
            "use one of baseline",
        ),
        (
            format!(
                "constraints = [{}]\nparameters.X = [1]",
                "'X',".repeat(10_001)
            ),
            "more than 10000 constraints",
        ),
        (" ".repeat((16 << 20) + 1), "larger than 16 MiB"),
        (format!("x = {}", "[".repeat(10_000)), "not valid TOML"),
        (
            format!("[parameters]\nX = [{}]", many(100_001, |n| format!("{n},"))),
            "more than 100000 values",
        ),
        (
            format!(
                "[parameters]\n{}",
                many(10_001, |n| format!("X{n} = [1]\n"))
            ),
            "more than 10000 parameters",
        ),
        (
            format!(
                "constraints = ['{}X']\nparameters.X = [1]",
                "(".repeat(5000)
            ),
            "nest",
        ),
    ] {
        let project = Project::new();
        project.write("tune.toml", text);
        assert!(
            project.tune(&[]).exits(2).tells(cause).stderr.len() < 3000,
            "{cause}"
        );
    }
}

#[test]
fn a_compiler_that_decides_without_end_is_refused() {
    let project = Project::tree();
    let line = r#"{"point":"p","plans":[0],"chosen":0}"#;
    project.compiler(
        &format!("yes '{line}' | head -n 10001 > \"$TUNEWRIGHT_TRACE\"; cost=1"),
        "",
    );
    for command in ["tune", "space"] {
        project
            .run(command, &[])
            .exits(1)
            .tells("more than 10000 decision points");
    }
}
