//! Which of a design's departures from the baseline to undo together.

use tunewright_core::{Path, Space};

/// The places of the parameters in which `design` differs from `baseline`.
pub(super) fn departures(design: &[usize], baseline: &[usize]) -> Vec<usize> {
    let differs = |place: &usize| baseline.get(*place) != Some(&design[*place]);
    (0..design.len()).filter(differs).collect()
}

/// `design` with the baseline's values at `places`.
pub(super) fn undone(design: &Path, baseline: &[usize], places: &[usize]) -> Path {
    let mut simpler = design.clone();
    for &place in places {
        simpler[place] = baseline[place];
    }
    simpler
}

/// The departures in groups of `size`. A group that a constraint ties to one more departure takes
/// that along, and one that breaks a constraint even so is left out.
pub(super) fn groups(
    space: &Space,
    design: &Path,
    baseline: &[usize],
    size: usize,
) -> Vec<Vec<usize>> {
    let all = departures(design, baseline);
    let allowed = |group: &[usize]| {
        let widened = all.iter().map(|other| [group, &[*other]].concat());
        let mut choices = [group.to_vec()].into_iter().chain(widened);
        choices.find(|places| space.admits(&undone(design, baseline, places)))
    };
    all.chunks(size).filter_map(allowed).collect()
}
