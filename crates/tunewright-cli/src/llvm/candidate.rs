//! The build command of the tune file: resumes the compilation with one design.

use std::path::Path;

use tunewright::client::protocol;

use super::site::Site;
use super::stages::Stages;
use super::work::{self, SITES};
use super::{points, program, tools};
use crate::exit::Error;

/// In a candidate's folder.
pub const OBJECT: &str = "object.o";

pub fn build(stages_file: &Path, dir: &Path) -> Result<(), Error> {
    let dir = &work::absolute(dir)?;
    let stages = Stages {
        work: work::absolute(work::folder_of(stages_file))?,
        ..work::load(stages_file)?
    };
    let prepared = protocol::path_in(protocol::PREPARED);
    let sites: Vec<Site> = work::load(&prepared.as_ref().unwrap_or(&stages.work).join(SITES))?;
    let design = points::decide(&sites).map_err(|error| Error::failed(&error.to_string()))?;

    let object = dir.join(OBJECT);
    stages.build(&design, &object)?;
    tools::run(&mut stages.link(&[object], &dir.join(program::NAME))).map(drop)
}
