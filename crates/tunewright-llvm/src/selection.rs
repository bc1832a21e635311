//! Which loops `--function` leaves to tune.

use std::collections::BTreeSet;

use tunewright_core::spelling::nearest;
use tunewright_program::ProgramError;

use crate::places::SourcePosition;
use crate::stages::Stages;
use crate::{loops, names};

/// More would bury the error.
const MAX_LISTED: usize = 20;

/// The source's loops that are written in one of `functions`, or all if none is named.
pub fn places<'s>(
    stages: &'s Stages,
    functions: &[String],
) -> Result<Vec<&'s SourcePosition>, ProgramError> {
    let mut places = Vec::from_iter(loops::places(&stages.loops));
    let is_in = |place: &SourcePosition, wanted: &str| names::is_named(&place.function, wanted);
    let is_unknown = |wanted: &&String| !places.iter().any(|place| is_in(place, wanted));
    if let Some(wanted) = functions.iter().find(is_unknown) {
        let problem = match stages.statements.iter().any(|it| is_in(&it.place, wanted)) {
            true => format!("LLVM removes every loop of `{wanted}` before the vectoriser"),
            false => format!("no function `{wanted}` has a loop written in it"),
        };
        places.retain(|place| !stages.compiler.is_system_header(place.file.as_ref()));
        let help = help(wanted, &places);
        return Err(ProgramError::input(&format!("--function: {problem}{help}")));
    }
    places.retain(|place| functions.is_empty() || functions.iter().any(|it| is_in(place, it)));
    Ok(places)
}

fn help(wanted: &str, places: &[&SourcePosition]) -> String {
    let known = BTreeSet::from_iter(places.iter().map(|place| &*place.function));
    let known = Vec::from_iter(known);
    let plain = known.iter().filter_map(|name| name.rsplit("::").next());
    if let Some(meant) = nearest(wanted, &Vec::from_iter(known.iter().copied().chain(plain))) {
        return format!("\nhelp: did you mean `{meant}`?");
    }
    match known.split_at(known.len().min(MAX_LISTED)) {
        ([], _) => String::new(),
        (all, []) => format!("\nhelp: these have loops: {}", all.join(", ")),
        (first, rest) => format!(
            "\nhelp: these have loops: {}, and {} more that --list shows",
            first.join(", "),
            rest.len()
        ),
    }
}
