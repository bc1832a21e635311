//! The build command: resumes the compilation with one design. Each loop that has plans is one
//! decision point.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use tunewright::client;
use tunewright::client::ClientError;
use tunewright_core::{Config, Value};
use tunewright_program::{ProgramError, protocol};

use crate::hints::{Hints, LoopHints};
use crate::loops::Loop;
use crate::places::SourcePosition;
use crate::stages::{Stages, Start};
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
    let (start, sites): (Start, Vec<LoopSite>) =
        work::load(&prepared.as_ref().unwrap_or(&stages.work).join(SITES))?;
    let design =
        decide(&sites, &stages.loops).map_err(|error| ProgramError::failed(&error.to_string()))?;

    let object = dir.join(OBJECT);
    stages.build(start, &design, &object)?;
    tools::run(&mut stages.link(&[object], &dir.join(run_command::NAME))).map(drop)
}

/// Meets every point, and takes the plans that this process was told to.
fn decide(sites: &[LoopSite], loops: &[Loop]) -> Result<LoopHints, ClientError> {
    let (mut design, names) = (LoopHints::new(), point_names(loops));
    for LoopSite { place, plans, .. } in sites.iter().filter(|site| !site.plans.is_empty()) {
        let Some(point) = names.get(place) else {
            continue;
        };
        let subject = place.for_people();
        let mut scope = client::scope(point);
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
    let names = point_names(loops).into_iter();
    let hinted = names.filter_map(|(place, name)| match config.get(&name)? {
        Value::Text(id) => Some((place.clone(), Hints::from_id(id)?)),
        _ => None,
    });
    hinted.collect()
}

/// Overloads in two files may have a loop at the same line and column. Then the file tells the
/// second from the first.
fn point_names(loops: &[Loop]) -> BTreeMap<&SourcePosition, String> {
    let mut taken = HashSet::new();
    let named =
        loops::places(loops)
            .into_iter()
            .map(|place| match taken.insert(place.to_string()) {
                true => (place, place.to_string()),
                false => (place, format!("{}:{place}", place.file)),
            });
    named.collect()
}
