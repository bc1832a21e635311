//! One compile's way through its decision points, for Python.

use pyo3::prelude::*;
use tunewright::client;
use tunewright::client::{Label, Offer, Role, Roofline, SavedDesign};
use tunewright_core::roofline::Attributes;
use tunewright_core::space::Step;
use tunewright_core::{PlanId, Point, roofline};
use tunewright_engine::Facts;

use super::forks;
use super::found::raised;
use crate::plain::Plain;

/// [`Attributes`], in the order of their fields.
pub type Costs = (u64, u64, f64, f64);

/// A plan's id, description and attributes.
type Said = (Option<String>, Option<String>, Option<Costs>);

#[pyclass(name = "Session", module = "tunewright._native")]
#[derive(Default)]
pub struct PySession {
    session: client::Session,
    /// What a candidate in this process has met. It takes the place of a trace.
    pub(super) facts: Option<Facts>,
}

impl PySession {
    /// A candidate in this process, whose plans all have ids.
    pub(super) fn candidate(start: &[PlanId]) -> Self {
        Self {
            session: client::Session::applying(start.to_vec().into()),
            facts: Some(Facts {
                recovers: true,
                ..Facts::default()
            }),
        }
    }
}

#[pymethods]
impl PySession {
    /// One that is off.
    #[new]
    fn new() -> Self {
        Self::default()
    }

    /// One that follows a finished design, given as its points with the ids of their plans.
    #[staticmethod]
    fn applying(design: Plain<Vec<(String, PlanId)>>) -> Self {
        let (points, design) = design.0.into_iter().unzip();
        Self {
            session: client::Session::applying(SavedDesign { design, points }),
            facts: None,
        }
    }

    #[staticmethod]
    fn from_env() -> PyResult<Self> {
        Ok(Self {
            session: client::Session::from_env().map_err(raised)?,
            facts: None,
        })
    }

    #[getter]
    fn role(&self) -> &'static str {
        match self.session.role() {
            Role::Off => "off",
            Role::Candidate => "candidate",
            Role::Enumerating => "enumerating",
            Role::Applying => "applying",
        }
    }

    /// The depth at which the design stopped fitting, and what happened there.
    #[getter]
    fn misfit(&self) -> Option<(usize, String)> {
        let misfit = self.session.misfit();
        misfit.map(|misfit| (misfit.depth(), misfit.to_string()))
    }

    /// The position of the plan to take. `roofline` is a capacity, and whether the rule decides.
    fn decide(
        &mut self,
        point: &str,
        plans: Vec<Said>,
        default: usize,
        roofline: Option<(u64, bool)>,
    ) -> PyResult<usize> {
        let offer = Offer {
            point,
            labels: plans.into_iter().map(label).collect(),
            default,
            roofline: roofline.map(|(capacity, decides)| match decides {
                true => Roofline::Decides(capacity),
                false => Roofline::Orders(capacity),
            }),
        };
        let chosen = self.session.decide(&offer).map_err(raised)?;
        if let Some(facts) = &mut self.facts {
            note(
                facts,
                &offer,
                chosen,
                roofline.map(|(capacity, _)| capacity),
            );
        }
        Ok(chosen)
    }

    /// Makes a copy of this process with `fork` for each other plan of the point just decided, if
    /// that is allowed and safe. In such a copy, gives its plan.
    fn branch(&mut self, fork: &Bound<PyAny>) -> Option<usize> {
        let plan = forks::branch(self.session.branches(), fork)?;
        self.session.branch(plan).then_some(plan)
    }

    /// Notes that the last point has been met.
    fn finish(&mut self) -> PyResult<()> {
        self.session.finish().map_err(raised)
    }

    /// As a fork exits with no call of `finish`. Its design is complete only if it ends well.
    fn leave(&mut self) {
        forks::on_success(|| drop(self.session.finish()));
    }
}

fn label((id, description, attributes): Said) -> Label {
    let attributes =
        attributes.map(
            |(on_chip_bytes, spill_bytes, compute_time, memory_time)| Attributes {
                on_chip_bytes,
                spill_bytes,
                compute_time,
                memory_time,
            },
        );
    Label {
        id,
        description,
        attributes,
    }
}

/// Adds a decision to the trace, and a lead where the roofline rule would have made another.
fn note(facts: &mut Facts, offer: &Offer, chosen: usize, capacity: Option<u64>) {
    let labels = || offer.labels.iter();
    let id = |label: &Label| PlanId::Name(label.id.clone().unwrap_or_default());
    let plans: Vec<PlanId> = labels().map(id).collect();
    let attributes: Option<Vec<Attributes>> = labels().map(|label| label.attributes).collect();
    if let Some((attributes, capacity)) = attributes.zip(capacity)
        && let Ok(pick) = roofline::pick(&attributes, capacity)
        && pick != chosen
    {
        let before = facts.trace.iter().map(|step| &step.chosen);
        facts
            .leads
            .push(before.chain([&plans[pick]]).cloned().collect());
    }
    facts.trace.push(Step {
        chosen: plans[chosen].clone(),
        point: Point {
            name: offer.point.to_owned(),
            plans,
        },
    });
}
