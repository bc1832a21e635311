//! What passes between tunewright and a compiler: variables one way, and a trace the other.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tunewright_core::space::Step;
use tunewright_core::{Design, PlanId, Point};
pub use tunewright_engine::files::path_in;
use tunewright_engine::text_file;

/// The path of the design to follow.
pub const DESIGN: &str = "TUNEWRIGHT_DESIGN";
/// The path to append a line to at each point.
pub const TRACE: &str = "TUNEWRIGHT_TRACE";
/// Set if nothing after the last point matters.
pub const ENUMERATE: &str = "TUNEWRIGHT_ENUMERATE";
/// Set if the trace may also report the designs that begin with the given one.
pub const FORK: &str = "TUNEWRIGHT_FORK";
/// A command's own folder.
pub const DIR: &str = "TUNEWRIGHT_DIR";
/// The folder to fill, for the stage that runs once.
pub const PREPARE: &str = "TUNEWRIGHT_PREPARE";
/// That folder, for every later command.
pub const PREPARED: &str = "TUNEWRIGHT_PREPARED";

/// Thousands of points with thousands of plans each.
const MAX_TRACE_MIB: usize = 256;

/// A tree's memory grows with the square of its depth, and is near a gigabyte here.
pub const MAX_POINTS: usize = 10_000;

const MAX_PLANS: usize = 100_000;

/// Why a point gave no plan, or a search no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The plans of a point cannot be chosen from.
    #[error("the decision point `{point}` {flaw}")]
    Point {
        /// Its name.
        point: String,
        /// What is wrong with it.
        flaw: String,
    },
    /// A design or a trace cannot be read or written.
    #[error("{0}")]
    File(String),
    /// The compiler's own search failed. It can carry on with its defaults.
    #[error("{0}")]
    Tuning(String),
}

/// One decision.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Line {
    /// The plans taken before it, on the lines of a fork.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Design>,
    pub point: String,
    pub plans: Vec<PlanId>,
    pub chosen: PlanId,
    /// A list in the order of the plans, or an object with their ids as keys.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub descriptions: Value,
    /// The plans worth trying first, the best first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub order: Vec<PlanId>,
    /// Given an id that it lacks, the compiler takes its defaults from there.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recovers: bool,
}

/// A line of a trace.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum TraceEntry {
    Decision(Line),
    /// A fork's design is complete.
    End {
        end: Design,
    },
}

impl Line {
    pub fn step(&self) -> Step {
        let (name, plans) = (self.point.clone(), self.plans.clone());
        Step {
            point: Point { name, plans },
            chosen: self.chosen.clone(),
        }
    }

    pub fn description(&self, plan: usize) -> Option<&str> {
        let by_id = || self.descriptions.get(self.plans.get(plan)?.to_string());
        self.descriptions.get(plan).or_else(by_id)?.as_str()
    }
}

impl TraceEntry {
    /// The error follows the words "line N of the trace".
    pub fn parse(text: &str) -> Result<Self, String> {
        let value: Value =
            serde_json::from_str(text).map_err(|error| format!("is not JSON: {error}"))?;
        if let Some(Ok(end)) = value.get("end").map(Design::deserialize) {
            return Ok(Self::End { end });
        }
        let line = Line::deserialize(value).map_err(|error| match error.to_string() {
            why if why.contains("PlanId") => {
                "has an id that is neither a string nor a whole number of 0 or more".to_owned()
            }
            why => format!("is no decision: {why}"),
        })?;
        if line.plans.len() > MAX_PLANS {
            return Err(format!("has more than {MAX_PLANS} plans"));
        }
        if let Some(id) = repeated(&line.plans) {
            return Err(format!("lists the plan {id} twice"));
        }
        if !line.plans.contains(&line.chosen) {
            let chosen = serde_json::json!(line.chosen);
            return Err(format!(
                "has chosen {chosen}, which is not one of its plans"
            ));
        }
        Ok(Self::Decision(line))
    }
}

pub fn repeated(plans: &[PlanId]) -> Option<&PlanId> {
    let mut seen = HashSet::new();
    plans.iter().find(|plan| !seen.insert(*plan))
}

/// The decisions of one build, up to the first flaw, and that flaw.
pub fn read_trace(path: &Path) -> (Vec<Line>, Option<String>) {
    let mut lines = Vec::new();
    let text = match text_file::read_up_to(path, MAX_TRACE_MIB) {
        Ok(text) => text,
        Err(error) => return (lines, Some(format!("the trace cannot be read: {error}"))),
    };
    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
    {
        match TraceEntry::parse(line) {
            Ok(TraceEntry::Decision(line)) if line.after.is_none() && lines.len() == MAX_POINTS => {
                let flaw = format!("the trace has more than {MAX_POINTS} decision points");
                return (Vec::new(), Some(flaw));
            }
            Ok(TraceEntry::Decision(line)) if line.after.is_none() => lines.push(line),
            Ok(_) => {}
            Err(flaw) => return (lines, Some(format!("line {number} of the trace {flaw}"))),
        }
    }
    (lines, None)
}
