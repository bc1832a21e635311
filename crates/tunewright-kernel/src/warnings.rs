//! Tells the user of rejected configs, and how to admit one where that could be their call.

use std::collections::BTreeSet;

use itertools::Itertools;
use tunewright_core::check::Remedy;
use tunewright_core::measure::typical;
use tunewright_core::space::describe;
use tunewright_engine::store::{Choice, Failure, Finding};

/// A warning spells out this many rejections, and counts the rest.
const REJECTIONS_SHOWN: usize = 3;

/// Where a kernel's settings are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SettingsOrigin {
    /// In `tunewright.autotune`.
    #[default]
    Decorator,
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

impl SettingsHint {
    /// The warning for a search. Configs that compile and then misbehave point to a fault in the
    /// kernel.
    pub fn rejections(&self, finding: &Finding) -> Option<String> {
        let failures = (finding.trials.iter()).filter_map(|t| Some((t, t.failure.as_ref()?)));
        let rejected = Vec::from_iter(failures.filter(|(_, failure)| failure.is_misbehaviour()));
        let (count, total) = (rejected.len(), finding.trials.len());
        let mut text = (count > 0).then(|| format!("{count} of {total} configs were rejected:"))?;
        for (trial, failure) in rejected.iter().take(REJECTIONS_SHOWN) {
            text += &format!("\n  {}: {failure}", describe(&trial.choice.config));
        }
        if count > REJECTIONS_SHOWN {
            text += "\n  ...";
        }
        let winner = finding.trial(&finding.winner.design);
        let best = winner.map_or(finding.best_metric, |winner| typical(&winner.samples));
        let open = rejected
            .iter()
            .filter(|(t, f)| f.remedy.is_some() && !t.samples.is_empty());
        let gains = open.map(|(trial, failure)| (best / typical(&trial.samples), trial, failure));
        if let Some((gain, trial, failure)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) {
            let speed = match gain > 1.0 {
                true => format!("is {gain:.2} times as fast as the winner"),
                false => "is no faster than the winner, so no speed was given up".to_owned(),
            };
            let config = describe(&trial.choice.config);
            text += &format!("\n{config} {speed}.{}", self.advice(failure));
        }
        Some(text)
    }

    /// The warning for a winner that failed on a later call, and that `successor` stands in for.
    pub(crate) fn giving_way(
        &self,
        (choice, failure): (&Choice, &Failure),
        (successor, slowdown): (&Choice, Option<f64>),
    ) -> String {
        let speed = slowdown.map(|factor| format!(", which took {factor:.2} times as long"));
        format!(
            "{} is rejected for calls of this shape and constants: {failure}\nThey get {}{}.{}",
            describe(&choice.config),
            describe(&successor.config),
            speed.unwrap_or_default(),
            self.advice(failure)
        )
    }

    /// A sentence and the line to paste, if `failure` has a remedy.
    pub fn advice(&self, failure: &Failure) -> String {
        let Some(remedy) = &failure.remedy else {
            return String::new();
        };
        let (pattern, settings) = (quoted(&self.pattern), self.settings(remedy));
        let entry = |(name, value): &(&str, String)| match self.origin {
            SettingsOrigin::Decorator => format!("{name}={value}"),
            SettingsOrigin::Patch => format!("\"{name}\": {value}"),
            SettingsOrigin::Run => format!("{name} = {value}"),
        };
        let entries = settings.iter().map(entry).join(", ");
        let (place, line) = match self.origin {
            SettingsOrigin::Decorator => ("tunewright.autotune", entries),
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
