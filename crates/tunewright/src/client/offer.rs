//! A decision point, with nothing of its plans but what is said about them.

use serde_json::Value;
use tunewright_core::roofline::Attributes;
use tunewright_core::{PlanId, roofline};
use tunewright_program::ClientError;
use tunewright_program::protocol::{Line, repeated};

/// What is said of a plan.
#[derive(Clone, Debug, Default)]
pub struct Label {
    /// Its own stable id. Either every plan of a point has one, or none has.
    pub id: Option<String>,
    /// What it does, for people.
    pub description: Option<String>,
    /// What it would ask of the device.
    pub attributes: Option<Attributes>,
}

/// How a point uses the [roofline rule](crate::roofline), for a device with this many bytes on the
/// chip. Plans with no attributes are left out of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Roofline {
    /// The rule's order is that of a search's first trials.
    Orders(u64),
    /// Its pick is also the default, unless it has none.
    Decides(u64),
}

/// A decision point.
#[derive(Clone, Debug, Default)]
pub struct Offer<'a> {
    /// Its name, which is the same in every process.
    pub point: &'a str,
    /// One for each plan.
    pub labels: Vec<Label>,
    /// The position of the plan to take without tuning.
    pub default: usize,
    /// Whether the plans' attributes are used.
    pub roofline: Option<Roofline>,
}

impl Offer<'_> {
    /// The position of the plan that is taken without tuning.
    pub fn default_plan(&self) -> Result<usize, ClientError> {
        let named = self
            .labels
            .iter()
            .filter(|label| label.id.is_some())
            .count();
        match self.labels.len() {
            0 => Err(self.flaw("has no plans")),
            count if named != 0 && named != count => Err(self.flaw(format!(
                "mixes ids and positions: {named} of its {count} plans have an id; give one to all or to none"
            ))),
            count if self.default >= count => Err(self.flaw("has a default that is none of its plans")),
            _ => Ok(match self.roofline {
                Some(Roofline::Decides(_)) => self.order().first().copied().unwrap_or(self.default),
                _ => self.default,
            }),
        }
    }

    /// The plans that the roofline rule could pick, the best first.
    fn order(&self) -> Vec<usize> {
        let Some(Roofline::Orders(capacity) | Roofline::Decides(capacity)) = self.roofline else {
            return Vec::new();
        };
        let labels = self.labels.iter().enumerate();
        let described = labels.filter_map(|(plan, label)| Some((plan, label.attributes?)));
        let viable =
            described.filter(|(_, attributes)| roofline::pick(&[*attributes], capacity).is_ok());
        let (plans, attributes): (Vec<usize>, Vec<Attributes>) = viable.unzip();
        let order = roofline::order(&attributes, capacity).into_iter();
        order.map(|place| plans[place]).collect()
    }

    pub(super) fn ids(&self) -> Result<Vec<PlanId>, ClientError> {
        let id = |(plan, label): (usize, &Label)| {
            label.id.clone().map_or(PlanId::Index(plan), PlanId::Name)
        };
        let ids: Vec<PlanId> = self.labels.iter().enumerate().map(id).collect();
        match repeated(&ids) {
            Some(id) => Err(self.flaw(format!("has two plans with the id {id}"))),
            None => Ok(ids),
        }
    }

    pub(super) fn line(&self, ids: &[PlanId], chosen: usize) -> Line {
        let descriptions = || self.labels.iter().map(|label| label.description.as_deref());
        Line {
            after: None,
            recovers: false,
            point: self.point.to_owned(),
            plans: ids.to_vec(),
            chosen: ids[chosen].clone(),
            descriptions: match descriptions().flatten().next() {
                Some(_) => descriptions().map(Option::unwrap_or_default).collect(),
                None => Value::Null,
            },
            order: self
                .order()
                .into_iter()
                .map(|plan| ids[plan].clone())
                .collect(),
        }
    }

    fn flaw(&self, flaw: impl Into<String>) -> ClientError {
        ClientError::Point {
            point: self.point.to_owned(),
            flaw: flaw.into(),
        }
    }
}
