//! The first designs, which are chosen before there is anything to learn from.

use itertools::Itertools;
use rand_chacha::ChaCha8Rng;

use super::encoding::Input;
use super::features::Features;
use super::kernel::{shared_trend, trend};
use super::pool::drawn;
use crate::{Path, Space};

/// Each is the best of this many draws. More would push them all into the corners of the space.
const DRAWS: usize = 32;

/// A random design that is `open`, leaning to those that the hunches favour and that are unlike
/// the `earlier` ones.
pub(super) fn opening<'a>(
    space: &Space,
    features: &Features,
    earlier: impl Iterator<Item = &'a Path>,
    open: impl Fn(&Path) -> bool,
    rng: &mut ChaCha8Rng,
) -> Option<Path> {
    let mut paths = drawn(space, DRAWS, rng);
    paths.retain(open);
    let (earlier, kernel) = (features.of(space, earlier), features.usual_kernel());
    let objection = |input: &Input| {
        let likeness = |other: &Input| {
            kernel.between(input, other) - shared_trend(input.hunches, other.hunches)
        };
        trend(input.hunches) + earlier.iter().map(likeness).fold(0.0, f32::max)
    };
    let inputs = features.of(space, &paths);
    let least = inputs
        .iter()
        .map(objection)
        .position_min_by(f32::total_cmp)?;
    Some(paths.swap_remove(least))
}
