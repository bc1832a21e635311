//! Each loop that has plans is one decision point.

use tunewright::client::{self, ClientError};
use tunewright_core::{Config, Value};

use crate::hints::{Hints, LoopHints};
use crate::loops::{self, Loop};
use crate::site::LoopSite;

/// The id of the default.
const NO_CHANGE: &str = "keep";

/// Meets every point, and takes the plans that this process was told to.
pub fn decide(sites: &[LoopSite]) -> Result<LoopHints, ClientError> {
    let mut design = LoopHints::new();
    for LoopSite { place, plans, .. } in sites.iter().filter(|site| !site.plans.is_empty()) {
        let (point, subject) = (place.to_string(), place.for_people());
        let mut scope = client::scope(&point);
        scope
            .add(None)
            .id(NO_CHANGE)
            .describe(format!("no change at {subject}"));
        for plan in plans.iter().filter(|plan| plan.is_shortlisted) {
            let added = scope.add(Some(plan.hints)).id(plan.hints.id());
            added.describe(format!("{} at {subject}", plan.hints.pragma()));
        }
        design.extend(scope.take()?.map(|hints| (place.clone(), hints)));
    }
    client::done()?;
    Ok(design)
}

/// The design of a trial. It goes by the names of points and plans, so that a stored winner needs
/// no survey.
pub fn design_of(config: &Config, loops: &[Loop]) -> LoopHints {
    let places = loops::places(loops).into_iter();
    let hinted = places.filter_map(|place| match config.get(&place.to_string())? {
        Value::Text(id) => Some((place.clone(), Hints::from_id(id)?)),
        _ => None,
    });
    hinted.collect()
}
