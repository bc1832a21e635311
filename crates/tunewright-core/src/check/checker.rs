//! The verdicts that every front end shares: on the baseline's repeats, on a candidate's first run,
//! and on its repeats.

use serde::{Deserialize, Serialize};

use crate::numerics::Numerics;

/// Further runs of the baseline and of a candidate, to see whether their outputs change.
pub const REPEATS: usize = 2;

/// A few repeats see only part of the baseline's spread, and a candidate has its own on top.
pub(super) const SPREAD_FACTOR: f64 = 4.0;

/// One wrong candidate is only wrong. When this many agree, the baseline is as likely to be.
const MIN_DISSENTERS: usize = 2;

/// How an output compares with the baseline's. The text follows "differs from the baseline's".
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// Every byte is the same.
    Identical,
    /// It differs in a legitimate way.
    Close(String),
    /// It differs in any other way.
    Different(String),
}

/// A later run of a candidate whose first run passed.
#[derive(Clone, Debug)]
pub struct Repeat {
    /// How it compares with the baseline's output.
    pub agreement: Agreement,
    /// It has the bytes of the first run.
    pub is_as_first: bool,
    /// Something other than a race, such as float atomics, can explain other bytes.
    pub may_vary: bool,
}

/// Why a candidate may not win.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rejection {
    /// Its output is not the baseline's.
    Wrong(String),
    /// Its output is close, where the same bytes are required.
    OtherRounding(String),
    /// Its output changes from run to run.
    Unrepeatable(String),
}

/// What checking has shown about the baseline. It can be saved, for a search that resumes.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Checker {
    unrepeatable: Option<String>,
    spread: f64,
    keeps_baseline: bool,
    compared: usize,
    dissenting: usize,
}

impl Checker {
    /// Takes in a run of the baseline in which `name` differed from the first by up to `size`.
    /// That is infinite if no tolerance could cover it.
    pub fn baseline_changed(&mut self, numerics: Numerics, name: &str, (how, size): (&str, f64)) {
        let how = format!("{name} changes from run to run {how}");
        let spread = SPREAD_FACTOR * size;
        if numerics == Numerics::Exact || !spread.is_finite() {
            (self.keeps_baseline, self.unrepeatable) = (true, Some(how));
        } else if !self.keeps_baseline && spread >= self.spread {
            (self.spread, self.unrepeatable) = (spread, Some(how));
        }
    }

    /// How the baseline differs from itself between runs, if it does.
    pub fn unrepeatable(&self) -> Option<&str> {
        self.unrepeatable.as_deref()
    }

    /// The most that is added to the tolerance of a number for that.
    pub fn spread(&self) -> f64 {
        self.spread
    }

    /// Whether it differs in a way that the mode cannot allow for, so that no candidate may win.
    pub fn keeps_baseline(&self) -> bool {
        self.keeps_baseline
    }

    /// The verdict on a candidate's first output, which is called `name`.
    pub fn verdict(
        &mut self,
        numerics: Numerics,
        name: &str,
        agreement: Agreement,
    ) -> Result<(), Rejection> {
        self.compared += 1;
        let reason = |how| format!("{name} differs from the baseline's {how}");
        match (numerics, agreement) {
            (Numerics::Exact | Numerics::Close, Agreement::Different(how)) => {
                Err(Rejection::Wrong(reason(how)))
            }
            (Numerics::Exact, Agreement::Close(how)) => Err(Rejection::OtherRounding(reason(how))),
            _ => Ok(()),
        }
    }

    /// The verdict on a later one.
    pub fn verdict_on_repeat(&self, name: &str, repeat: Repeat) -> Result<(), Rejection> {
        Err(Rejection::Unrepeatable(match repeat.agreement {
            Agreement::Different(how) => {
                format!("{name} passed at first, and then differed from the baseline's {how}")
            }
            _ if repeat.is_as_first || repeat.may_vary => return Ok(()),
            _ => format!("{name} changes from run to run, and the baseline's does not"),
        }))
    }

    /// How many candidates have been checked.
    pub fn compared(&self) -> usize {
        self.compared
    }

    /// How many of them were wrong in the same way as the first.
    pub fn dissenting(&self) -> usize {
        self.dissenting
    }

    /// Counts one more of those.
    pub fn add_dissenter(&mut self) {
        self.dissenting += 1;
    }

    /// A warning, if all the `candidates` agree with each other and not with the baseline.
    pub fn doubt(&self, candidates: &str) -> Option<String> {
        let count = self.dissenting;
        (count >= MIN_DISSENTERS && count == self.compared).then(|| {
            format!(
                "all {count} other {candidates} agree with each other and not with the baseline, \
                 so the baseline may be the wrong one"
            )
        })
    }
}
