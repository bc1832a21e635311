//! Writes what the user keeps of a winner: its object file, and its source with pragmas.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::LlvmArgs;
use super::hints::Design;
use super::pragmas::{self, Style};
use super::stages::Stages;
use super::tools;
use super::work::folder_of;
use crate::exit::Error;
use crate::show::terminal;

/// Says whether the pragmas give the same code as the object.
pub fn write(args: &LlvmArgs, stages: &Stages, design: &Design) -> Result<bool, Error> {
    let object = stages.work.join("winner.o");
    stages.build(design, &object)?;
    let reproduce = design.is_empty() || pragmas::reproduce(stages, &args.file, design, &object);
    if !reproduce {
        terminal::warn(
            "the pragmas do not compile to the code that was checked and measured, as when a \
             macro hides a loop; keep the object file, or test them yourself",
        );
    }
    if let Some(output) = &args.output {
        replace(output, &tools::read(&object)?)?;
    }
    if let Some(output) = &args.annotate {
        let is_elsewhere = |file: &str| !pragmas::is_same_file(&args.file, file.as_ref());
        for place in design.keys().filter(|place| is_elsewhere(&place.file)) {
            let (file, line) = (&place.file, place.line);
            terminal::warn(&format!(
                "--annotate leaves {file} alone; add the pragma at its line {line}"
            ));
        }
        replace(
            output,
            &pragmas::annotate(&args.file, design, Style::Lines)?,
        )?;
    }
    Ok(reproduce)
}

/// Whole or not at all, since the file may be the user's source.
fn replace(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let attempt = || -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return fs::write(path, contents);
        }
        let permissions = old.map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let mut file = tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(folder_of(&path))?;
        file.write_all(contents)?;
        Ok(file.persist(path).map(drop)?)
    };
    attempt().map_err(|why| Error::failed(&format!("cannot write {}: {why}", path.display())))
}
