//! Tells the user of rejected configs, and how to admit one where that could be their call.

use std::collections::BTreeSet;

use itertools::Itertools;
use tunewright_core::check::Remedy;
use tunewright_core::measure::typical;
use tunewright_core::space::describe;
use tunewright_engine::store::{Choice, Failure, Finding};

/// A warning spells out this many rejections, and counts the rest.
const REJECTIONS_SHOWN: usize = 3;

const LATER_REJECTIONS: &str =
    "\nFurther rejections give no warning: tunewright.summary() and the log have them all.";

/// Where a kernel's settings are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingsOrigin {
    /// In `tunewright.autotune`.
    #[default]
    Decorator,
    /// In `tunewright.tunable`.
    Tunable,
    /// In `tunewright.patch`.
    Patch,
    /// In the file that `tunewright run --kernels` takes.
    Run,
}

/// What a line to paste must say besides the remedy.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct SettingsHint {
    /// Where it goes.
    pub origin: SettingsOrigin,
    /// A pattern that matches the kernel.
    pub pattern: String,
    /// What is ignored already.
    pub ignore: Vec<String>,
    /// What is zeroed already.
    pub reset_to_zero: Vec<String>,
}

/// Configs that compiled and then misbehaved, which points to a fault in the kernel.
#[derive(Clone, Debug)]
pub enum Rejections {
    /// Those of one search.
    InSearch {
        /// In the order of their trials.
        rejected: Vec<(Choice, Failure)>,
        /// How many configs were tried.
        total: usize,
        /// The place of the fastest that has a remedy, and its speed over the winner's.
        fastest: Option<(usize, f64)>,
    },
    /// A winner that failed on a later call.
    GaveWay {
        /// It, and how it failed.
        rejected: Box<(Choice, Failure)>,
        /// What stands in for it.
        successor: Choice,
        /// How many times as long that takes.
        slowdown: Option<f64>,
    },
}

/// How much is said of [`Rejections`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// The first few, as the only warning of a process.
    Warning,
    /// Every one.
    Full,
}

impl Rejections {
    /// Those of the search that gave `finding`, if it has any.
    pub fn in_search(finding: &Finding) -> Option<Self> {
        let failures = (finding.trials.iter()).filter_map(|t| Some((t, t.failure.as_ref()?)));
        let rejected = Vec::from_iter(failures.filter(|(_, failure)| failure.is_misbehaviour()));
        let winner = finding.trial(&finding.winner.design);
        let best = winner.map_or(finding.best_metric, |winner| typical(&winner.samples));
        let open = (rejected.iter().enumerate())
            .filter(|(_, (trial, failure))| failure.remedy.is_some() && !trial.samples.is_empty());
        let gains = open.map(|(place, (trial, _))| (place, best / typical(&trial.samples)));
        let owned = (rejected.iter()).map(|&(trial, it)| (trial.choice.clone(), it.clone()));
        (!rejected.is_empty()).then(|| Self::InSearch {
            rejected: owned.collect(),
            total: finding.trials.len(),
            fastest: gains.max_by(|a, b| a.1.total_cmp(&b.1)),
        })
    }

    /// How many configs they are.
    pub fn count(&self) -> usize {
        match self {
            Self::InSearch { rejected, .. } => rejected.len(),
            Self::GaveWay { .. } => 1,
        }
    }

    /// The reasons, the speed that was given up, and last the line to paste if there is one.
    pub fn text(&self, hint: &SettingsHint, length: Length) -> String {
        let (shown, later) = match length {
            Length::Warning => (REJECTIONS_SHOWN, LATER_REJECTIONS),
            Length::Full => (usize::MAX, ""),
        };
        match self {
            Self::InSearch {
                rejected,
                total,
                fastest,
            } => {
                let mut text = format!("{} of {total} configs were rejected:", rejected.len());
                for (choice, failure) in rejected.iter().take(shown) {
                    text += &format!("\n  {}: {failure}", describe(&choice.config));
                }
                if rejected.len() > shown {
                    text += "\n  ...";
                }
                text += later;
                if let Some((place, gain)) = *fastest {
                    let speed = match gain > 1.0 {
                        true => format!("is {gain:.2} times as fast as the winner"),
                        false => "is no faster than the winner, so no speed was given up".into(),
                    };
                    let (choice, failure) = &rejected[place];
                    let config = describe(&choice.config);
                    text += &format!("\n{config} {speed}.{}", hint.advice(failure));
                }
                text
            }
            Self::GaveWay {
                rejected,
                successor,
                slowdown,
            } => {
                let (choice, failure) = &**rejected;
                let speed = slowdown.map(|it| format!(", which took {it:.2} times as long"));
                format!(
                    "{} is rejected for calls of this shape and constants: {failure}{later}\n\
                     Such calls get {}{}.{}",
                    describe(&choice.config),
                    describe(&successor.config),
                    speed.unwrap_or_default(),
                    hint.advice(failure)
                )
            }
        }
    }
}

impl SettingsHint {
    /// A sentence and the line to paste, if `failure` has a remedy.
    pub fn advice(&self, failure: &Failure) -> String {
        // A function has no `reset_to_zero`.
        let applies =
            |it: &&Remedy| self.origin != SettingsOrigin::Tunable || it.reset_to_zero.is_empty();
        let Some(remedy) = failure.remedy.as_deref().filter(applies) else {
            return String::new();
        };
        let (pattern, settings) = (quoted(&self.pattern), self.settings(remedy));
        let entry = |(name, value): &(&str, String)| match self.origin {
            SettingsOrigin::Decorator | SettingsOrigin::Tunable => format!("{name}={value}"),
            SettingsOrigin::Patch => format!("\"{name}\": {value}"),
            SettingsOrigin::Run => format!("{name} = {value}"),
        };
        let entries = settings.iter().map(entry).join(", ");
        let (place, line) = match self.origin {
            SettingsOrigin::Decorator => ("tunewright.autotune", entries),
            SettingsOrigin::Tunable => ("tunewright.tunable", entries),
            SettingsOrigin::Patch => (
                "tunewright.patch",
                format!("kernels={{{pattern}: {{{entries}}}}}"),
            ),
            SettingsOrigin::Run => (
                "the top of the file for tunewright run --kernels",
                format!("{pattern} = {{ {entries} }}"),
            ),
        };
        format!(" If its difference does no harm, admit it by adding this to {place}:\n{line}")
    }

    /// Names and values, in a form that Python and TOML both read.
    fn settings(&self, remedy: &Remedy) -> Vec<(&'static str, String)> {
        let list = |added: &BTreeSet<String>, present: &[String]| {
            let all = BTreeSet::from_iter(added.iter().chain(present).map(|name| quoted(name)));
            (!added.is_empty()).then(|| format!("[{}]", all.iter().join(", ")))
        };
        let settings = [
            ("ignore", list(&remedy.ignore, &self.ignore)),
            (
                "reset_to_zero",
                list(&remedy.reset_to_zero, &self.reset_to_zero),
            ),
            ("rtol", remedy.rtol.map(|rtol| format!("{rtol:e}"))),
            ("atol", remedy.atol.map(|atol| format!("{atol:e}"))),
        ];
        let given = settings
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)));
        given.collect()
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
