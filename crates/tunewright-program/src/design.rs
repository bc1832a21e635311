//! A finished design, and how it can stop fitting its program.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tunewright_core::PlanId;
use tunewright_engine::store::Finding;
use tunewright_engine::text_file;

use super::ClientError;

/// The plans to take, as they are kept in a JSON file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct SavedDesign {
    /// The id of the plan at each point.
    pub design: Vec<PlanId>,
    /// The name of each point, if that is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub points: Vec<String>,
}

/// The first place at which a design is not one of the program's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Misfit {
    /// The point has no plan with the design's id.
    UnknownId {
        /// The points before it.
        depth: usize,
        /// Its name.
        point: String,
        /// The design's id.
        id: PlanId,
    },
    /// The design gives a plan's id as a string where it is a number, or the other way round.
    OtherType {
        /// The points before it.
        depth: usize,
        /// Its name.
        point: String,
        /// The design's id.
        id: PlanId,
    },
    /// The plan is there, but with those before it breaks a constraint.
    Excluded {
        /// The points before it.
        depth: usize,
        /// Its name.
        point: String,
        /// The design's id.
        id: PlanId,
    },
    /// The design was made for another point.
    OtherPoint {
        /// The points before it.
        depth: usize,
        /// Its name.
        point: String,
        /// The name of the design's point.
        expected: String,
    },
    /// The design ends before this point.
    TooShort {
        /// The points before it.
        depth: usize,
        /// Its name.
        point: String,
    },
    /// The design goes on after the program's last point.
    TooLong {
        /// How many points the program met.
        depth: usize,
    },
}

impl SavedDesign {
    /// Reads a list of ids, or an object that has one as its `design`.
    pub fn load(path: &Path) -> Result<Self, ClientError> {
        let unreadable = |why: String| {
            ClientError::File(format!("cannot read the design {}: {why}", path.display()))
        };
        let text = text_file::read(path).map_err(|error| unreadable(error.to_string()))?;
        let value: serde_json::Value = serde_json::from_str(&text)
            .map_err(|error| unreadable(format!("it is not JSON: {error}")))?;
        let read = match value.is_array() {
            true => Vec::deserialize(value).map(Self::from),
            false => Self::deserialize(value),
        };
        read.map_err(|_| unreadable(r#"give a list of plan ids, such as ["w8", 2], or an object with one as its `design`"#.to_owned()))
    }

    /// Writes it as JSON.
    pub fn save(&self, path: &Path) -> Result<(), ClientError> {
        let text = serde_json::to_string_pretty(self).map_err(std::io::Error::from);
        text.and_then(|text| std::fs::write(path, text + "\n"))
            .map_err(|error| {
                ClientError::File(format!(
                    "cannot write the design {}: {error}",
                    path.display()
                ))
            })
    }

    /// A design that `finding` tried.
    #[doc(hidden)]
    pub fn of(design: &[PlanId], finding: Option<&Finding>) -> Self {
        let points = finding
            .into_iter()
            .flat_map(|finding| finding.points_of(design));
        Self {
            design: design.to_vec(),
            points: points.map(|point| point.name.clone()).collect(),
        }
    }

    /// The position among `plans` of the one to take at `point`.
    #[doc(hidden)]
    pub fn plan_at(&self, depth: usize, point: &str, plans: &[PlanId]) -> Result<usize, Misfit> {
        let named = || point.to_owned();
        let Some(id) = self.design.get(depth) else {
            return Err(Misfit::TooShort {
                depth,
                point: named(),
            });
        };
        if let Some(expected) = self
            .points
            .get(depth)
            .filter(|name| *name != point)
            .cloned()
        {
            return Err(Misfit::OtherPoint {
                depth,
                point: named(),
                expected,
            });
        }
        let position = plans.iter().position(|plan| plan == id);
        position.ok_or_else(|| {
            let (point, id) = (named(), id.clone());
            match plans.iter().any(|plan| plan.to_string() == id.to_string()) {
                true => Misfit::OtherType { depth, point, id },
                false => Misfit::UnknownId { depth, point, id },
            }
        })
    }
}

impl From<Vec<PlanId>> for SavedDesign {
    fn from(design: Vec<PlanId>) -> Self {
        let points = Vec::new();
        Self { design, points }
    }
}

impl Misfit {
    /// How many of the design's plans were taken before it.
    pub fn depth(&self) -> usize {
        match self {
            Self::UnknownId { depth, .. }
            | Self::OtherType { depth, .. }
            | Self::Excluded { depth, .. }
            | Self::OtherPoint { depth, .. }
            | Self::TooShort { depth, .. }
            | Self::TooLong { depth } => *depth,
        }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the design does not fit at depth {}: ", self.depth())?;
        match self {
            Self::UnknownId { point, id, .. } => write!(f, "`{point}` has no plan {id}"),
            Self::OtherType { point, id, .. } => match id {
                PlanId::Index(_) => write!(
                    f,
                    r#"`{point}` has the plan "{id}", a string, and the design gives the number {id}"#
                ),
                PlanId::Name(_) => write!(
                    f,
                    r#"`{point}` has the plan {id}, a number, and the design gives the string "{id}""#
                ),
            },
            Self::Excluded { point, id, .. } => write!(f, "{id} for `{point}` breaks a constraint"),
            Self::OtherPoint {
                point, expected, ..
            } => {
                write!(
                    f,
                    "it was made for `{expected}`, and the program is at `{point}`"
                )
            }
            Self::TooShort { point, .. } => write!(f, "it ends before `{point}`"),
            Self::TooLong { .. } => return f.write_str("the program meets no further point"),
        }?;
        f.write_str("; defaults are taken from there")
    }
}
