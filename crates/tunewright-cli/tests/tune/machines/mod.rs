//! Measuring on other machines. Each is a real worker, with a temporary folder of its own.

mod baselines;
mod faults;
mod gpus;
mod keys;
mod ssh;
mod stages;
mod travel;

use std::fs;
use std::ops::Deref;
use std::process::Command;

use serde_json::Value;

use crate::project::{Ended, Project};

const TUNEWRIGHT: &str = env!("CARGO_BIN_EXE_tunewright");

/// A line for a run script: does `what` for the first run of X=`x` on any machine.
fn once_for(x: u32, what: &str) -> String {
    format!(r#"[ $x = {x} ] && mkdir "$LAB/done-{x}" 2>/dev/null && {{ {what}; }}"#)
}

struct Lab(Project);

impl Deref for Lab {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Lab {
    /// The metric is `X`, which goes down from 20 to 1. Scripts see `$MACHINE` and `$LAB`.
    fn new(names: &[&str]) -> Self {
        let lab = Self(Project::new());
        lab.values(20);
        lab.append("[retry]\nattempts = 2\ncooldown = 0");
        for name in names {
            let connect = format!("connect = ['./connect.sh', '{name}']");
            lab.append(&format!(
                "[[machines]]\nname = '{name}'\n{connect}\nprogram = '{TUNEWRIGHT}'"
            ));
        }
        fs::create_dir(lab.path("tmp")).unwrap();
        lab.on_connect("");
        lab.on_run("");
        lab
    }

    fn values(&self, count: u32) {
        let text = self.read("tune.toml");
        let old = text.lines().find(|line| line.starts_with("X = ")).unwrap();
        self.edit(old, &format!("X = {:?}", Vec::from_iter((1..=count).rev())));
    }

    fn append(&self, lines: &str) {
        self.write(
            "tune.toml",
            format!("{}\n{lines}\n", self.read("tune.toml")),
        );
    }

    /// Puts `lines` before the worker starts.
    fn on_connect(&self, lines: &str) {
        let start = r#"export MACHINE=$1 LAB="$PWD" TMPDIR="$PWD/tmp-$1"; shift
            mkdir -p "$TMPDIR"; echo $MACHINE >> connections; cd /"#;
        self.script("connect.sh", &format!("{start}\n{lines}\nexec \"$@\""));
    }

    fn on_run(&self, lines: &str) {
        (self.0).on_run(&format!("echo $MACHINE=$x >> \"$LAB/log\"\n{lines}"));
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut command = self.0.command(&[flags, &["--json"]].concat());
        command.env("TMPDIR", self.path("tmp"));
        command
    }

    fn tune(&self, flags: &[&str]) -> Ended {
        Ended::of(&mut self.command(flags))
    }

    /// Each run's machine and `X`, in order.
    fn runs(&self) -> Vec<(String, u32)> {
        let log = self.read("log");
        let runs = log.lines().map(|line| line.split_once('=').unwrap());
        runs.map(|(machine, x)| (machine.into(), x.parse().unwrap()))
            .collect()
    }

    fn record(&self) -> Value {
        let folder = fs::read_dir(self.cache()).unwrap().next().unwrap().unwrap();
        let files = fs::read_dir(folder.path())
            .unwrap()
            .map(|file| file.unwrap().path());
        let records: Vec<_> = files
            .filter(|path| path.extension().unwrap() == "json")
            .collect();
        assert_eq!(records.len(), 1);
        serde_json::from_slice(&fs::read(&records[0]).unwrap()).unwrap()
    }

    /// The winner is X=1, and each `X` is on record once, with no failure.
    #[track_caller]
    fn assert_nothing_is_lost(&self, count: u64) {
        let finding = &self.record()["finding"];
        assert_eq!(finding["winner"]["config"]["X"], 1);
        let trials = finding["trials"].as_array().unwrap().iter();
        let trials = trials.inspect(|trial| assert_eq!(trial["failure"], Value::Null));
        let mut tried = Vec::from_iter(trials.filter_map(|t| t["choice"]["config"]["X"].as_u64()));
        tried.sort();
        assert_eq!(tried, Vec::from_iter(1..=count));
    }

    fn is_empty(&self, folder: &str) -> bool {
        fs::read_dir(self.path(folder)).unwrap().next().is_none()
    }
}
