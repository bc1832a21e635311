//! The build command: resumes the compilation with one design. Each loop that has plans is one
//! decision point.

use std::path::Path;

use tunewright::client;
use tunewright::client::ClientError;
use tunewright_core::{Config, Value};
use tunewright_program::{ProgramError, protocol};

use crate::hints::{Hints, LoopHints};
use crate::loops::Loop;
use crate::stages::Stages;
use crate::survey::LoopSite;
use crate::work::SITES;
use crate::{loops, run_command, tools, work};

/// In a candidate's folder.
pub const OBJECT: &str = "object.o";

/// The id of the default plan.
const NO_CHANGE: &str = "keep";

pub fn build(stages_file: &Path, dir: &Path) -> Result<(), ProgramError> {
    let dir = &work::absolute(dir)?;
    let stages = Stages {
        work: work::absolute(work::folder_of(stages_file))?,
        ..work::load(stages_file)?
    };
    let prepared = protocol::path_in(protocol::PREPARED);
    let sites: Vec<LoopSite> = work::load(&prepared.as_ref().unwrap_or(&stages.work).join(SITES))?;
    let design = decide(&sites).map_err(|error| ProgramError::failed(&error.to_string()))?;

    let object = dir.join(OBJECT);
    stages.build(&design, &object)?;
    tools::run(&mut stages.link(&[object], &dir.join(run_command::NAME))).map(drop)
}

/// Meets every point, and takes the plans that this process was told to.
fn decide(sites: &[LoopSite]) -> Result<LoopHints, ClientError> {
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
