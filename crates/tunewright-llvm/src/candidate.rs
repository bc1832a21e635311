//! The build command: resumes the compilation with one design.

use std::path::Path;

use tunewright_program::{ProgramError, protocol};

use crate::site::LoopSite;
use crate::stages::Stages;
use crate::work::{self, SITES};
use crate::{points, run_command, tools};

/// In a candidate's folder.
pub const OBJECT: &str = "object.o";

pub fn build(stages_file: &Path, dir: &Path) -> Result<(), ProgramError> {
    let dir = &work::absolute(dir)?;
    let stages = Stages {
        work: work::absolute(work::folder_of(stages_file))?,
        ..work::load(stages_file)?
    };
    let prepared = protocol::path_in(protocol::PREPARED);
    let sites: Vec<LoopSite> = work::load(&prepared.as_ref().unwrap_or(&stages.work).join(SITES))?;
    let design =
        points::decide(&sites).map_err(|error| ProgramError::failed(&error.to_string()))?;

    let object = dir.join(OBJECT);
    stages.build(&design, &object)?;
    tools::run(&mut stages.link(&[object], &dir.join(run_command::NAME))).map(drop)
}
