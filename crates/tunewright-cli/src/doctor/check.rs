//! One thing that the doctor has looked at.

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Ok,
    /// Something optional is not here.
    Absent,
    NotTried,
    Problem,
}

/// These fields can be added to, but never renamed or removed.
#[derive(Serialize)]
pub(super) struct Check {
    pub(super) topic: &'static str,
    pub(super) status: Status,
    pub(super) text: String,
    pub(super) cure: Option<String>,
}

impl Status {
    pub(super) fn of(self, topic: &'static str, text: impl Into<String>) -> Check {
        Check {
            topic,
            status: self,
            text: text.into(),
            cure: None,
        }
    }
}

impl Check {
    pub(super) fn problem(
        topic: &'static str,
        text: impl Into<String>,
        cure: impl Into<String>,
    ) -> Self {
        Self {
            cure: Some(cure.into()),
            ..Status::Problem.of(topic, text)
        }
    }
}
