use std::fs;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use tunewright::client;
use tunewright::client::{PassError, Passes, Pipeline, Tuning};

use crate::process::Project;

/// Logs its passes. Its program reports the time in `time`, and is wrong if that is 1.
#[derive(Default)]
struct Measured {
    base: u32,
    time: u32,
}

impl Passes for Measured {
    fn run(&mut self, name: &str) -> Result<(), PassError> {
        let mut log = OpenOptions::new()
            .append(true)
            .create(true)
            .open("passes")?;
        log.write_all(format!("{name}\n").as_bytes())?;
        match name {
            "early" => self.base = client::choose("before the cut", [10, 0])?,
            _ => self.time = client::choose("time", [9, 1, 3, 5])?,
        }
        Ok(())
    }

    fn save(&mut self, folder: &Path) -> Result<(), PassError> {
        Ok(fs::write(folder.join("base"), self.base.to_string())?)
    }

    fn load(&mut self, folder: &Path) -> Result<(), PassError> {
        self.base = fs::read_to_string(folder.join("base"))?.parse()?;
        Ok(())
    }
}

pub fn compile() -> Result<(), PassError> {
    let tuning = Tuning::new("measured")
        .command(["sh", "cc.sh"])
        .run(["sh", "{dir}/program", "{dir}"])
        .metric(["{dir}/absent", "{dir}/time"], "ms")
        .check("{dir}/out");
    let mut compile = Measured::default();
    let tuned = Pipeline::new(["early", "late"], "late")?
        .tuning(tuning)
        .run(&mut compile)?;
    let (time, is_wrong) = (compile.base + compile.time, compile.time == 1);
    if let Some(dir) = client::candidate_dir() {
        let program = format!(r#"echo '{{"ms": {time}}}' > "$1/time"; echo {is_wrong} > "$1/out""#);
        fs::write(dir.join("program"), program)?;
    }
    if let Some(tuned) = tuned {
        println!("{:?} after {} trials", tuned.verdict(), tuned.trials());
        tuned.bundle(None, Path::new(&format!("bundle-{}", tuned.trials())))?;
    }
    println!("time {time}");
    Ok(())
}

#[test]
fn a_compiler_tunes_itself_behind_its_flag_and_carries_on_with_the_winner() {
    let project = Project::new();
    let cycles = |line: &str, variables| {
        let printed = project.run(line, variables);
        assert!(printed.succeeded, "{}", printed.err);
        (
            project.read("a.s").lines().last().unwrap().to_owned(),
            printed,
        )
    };
    let (untuned, tuning) = ("minicc a.calc -o a.s", "minicc a.calc -o a.s --tune");
    let baseline = cycles(untuned, &[]).0;
    assert_eq!(cycles(tuning, &[("MODE", "off")]).0, baseline);
    let (best, _) = cycles(tuning, &[]);
    assert_eq!((&*baseline, &*best), ("; 16 cycles", "; 12 cycles"));
    let (again, printed) = cycles(tuning, &[]);
    assert_eq!(again, best);
    printed.has("\n0 trials");
}

#[test]
fn resuming_at_the_cut_gives_the_bytes_of_a_full_compile() {
    let project = Project::new();
    for folder in ["state", "resumed", "full"] {
        fs::create_dir(project.path(folder)).unwrap();
    }
    let line = "minicc a.calc --tune";
    assert_eq!(
        project.run(line, &[("PREPARE", "state")]).err,
        "pass parse\npass fold\n"
    );
    let mut outputs = Vec::new();
    for design in [
        "[]",
        r#"["mul", "mul", "shift3", "mul", "shift3", "with red"]"#,
    ] {
        project.write("design", design);
        let candidate = [("DESIGN", "design"), ("TRACE", "trace")];
        let resumed = project.run(
            line,
            &[&candidate[..], &[("DIR", "resumed"), ("PREPARED", "state")]].concat(),
        );
        assert_eq!(resumed.err, "pass reduce\npass fuse\n");
        project
            .run(line, &[&candidate[..], &[("DIR", "full")]].concat())
            .has("pass parse");
        assert_eq!(project.read("resumed/out.s"), project.read("full/out.s"));
        outputs.push(project.read("full/out.s"));
    }
    assert_ne!(outputs[0], outputs[1]);
    assert!(
        !project.path("cache").exists(),
        "a candidate started tuning"
    );
}

#[test]
fn candidates_skip_the_early_passes_and_are_measured_checked_and_bundled() {
    let project = Project::new();
    project
        .run("measured", &[])
        .has("Improvement after 4 trials\ntime 13");
    let passes = project.read("passes");
    assert_eq!(
        (
            passes.matches("early").count(),
            passes.matches("late").count()
        ),
        (1, 5)
    );
    assert_eq!(project.read("bundle-4/prepared/passes.json"), r#"["late"]"#);
    assert!(
        project
            .shell("bundle-4/replay.sh", "measured", &[])
            .succeeded
    );
    assert_eq!(project.read("bundle-4/replay/time"), "{\"ms\": 13}\n");
    project
        .run("measured", &[])
        .has("Improvement after 0 trials\ntime 13");
}

#[test]
fn a_search_that_fails_leaves_a_working_compile() {
    let project = Project::new();
    project
        .run("measured", &[("MODE", "sometimes")])
        .has("warning: not tuned: TUNEWRIGHT_MODE")
        .has("time 19");
    let error = Tuning::new("x").start().unwrap_err();
    assert!(
        error.to_string().contains("an `estimate` or a `run`"),
        "{error}"
    );
}
