//! How alike the model takes two designs' targets to be.

use super::algebra::decay;
use super::encoding::{Hunches, Input, Role};

/// What each hunch adds to the expected target before any trial, and the variance of that. Trials
/// overrule each: an odd or extreme size is suspect but not barred, and an earlier run is half
/// believed.
const HUNCH_WEIGHTS: Hunches = [2.4, 0.5, 1.4];
const HUNCH_DOUBTS: Hunches = [0.1, 0.2, 0.1];

/// The variance of the targets' common level. Trials crowd where targets are low, so their mean
/// is not that of the space.
const LEVEL_DOUBT: f32 = 1.0;

/// The share of a gap that grows with the plain difference instead of its square. Timings jump
/// from one size to the next, which a perfectly smooth model cannot follow.
const ROUGHNESS: f32 = 0.3;

/// This share of the signal fades so many times as quickly. A second peak may then lie right behind
/// a poor design, as where a larger tile pays only with more warps.
const LOCAL: (f32, f32) = (0.3, 6.0);

/// More categories than this share the weight of so many. Otherwise two designs that differ in half
/// of 50 flags would say nothing of each other, and the search could only flip one at a time.
const FEW_CATEGORIES: f32 = 13.0;

/// The parts of the covariance that are learnt from the trials.
#[derive(Clone, Debug)]
pub(super) struct Kernel {
    /// How much a difference in each feature matters.
    pub weights: Vec<f32>,
    /// The variance that the features explain.
    pub signal: f32,
    /// The variance that they do not.
    pub noise: f32,
    /// The share of the signal that fades quickly. Many flags leave too few trials to learn that.
    local: f32,
}

impl Kernel {
    /// What is expected before any trial: that order matters most, and that noise is small.
    pub fn usual(roles: impl Iterator<Item = Role>) -> Self {
        let roles = Vec::from_iter(roles);
        let categories = roles.iter().filter(|role| **role == Role::Category).count();
        let crowding = (categories as f32 / FEW_CATEGORIES).max(1.0);
        let weight = |role| match role {
            Role::Order | Role::Presence => 0.65,
            Role::Forecast => 0.25,
            Role::Roundness => 0.15,
            Role::Category => 0.15 / crowding,
            Role::Identity => 0.03,
        };
        Self {
            weights: roles.into_iter().map(weight).collect(),
            signal: 1.3,
            noise: 0.01 * crowding,
            local: LOCAL.0 / crowding.powi(2),
        }
    }

    pub fn between(&self, one: &Input, other: &Input) -> f32 {
        let pairs = one.features.iter().zip(&other.features);
        let gaps = pairs
            .zip(&self.weights)
            .map(|((a, b), weight)| weight * gap(*a, *b));
        self.at(gaps.sum()) + shared_trend(one.hunches, other.hunches)
    }

    /// The covariance at a weighted sum of gaps.
    #[inline]
    pub fn at(&self, distance: f32) -> f32 {
        let (share, rate) = (self.local, LOCAL.1);
        self.signal * ((1.0 - share) * decay(distance) + share * decay(rate * distance))
    }

    /// How quickly the covariance falls there.
    pub fn fall_at(&self, distance: f32) -> f32 {
        let (share, rate) = (self.local, LOCAL.1);
        self.signal * ((1.0 - share) * decay(distance) + share * rate * decay(rate * distance))
    }
}

/// How far apart two values of a feature are, from 0 to 1.
#[inline]
pub(super) fn gap(one: f32, other: f32) -> f32 {
    let difference = (one - other).abs();
    let capped = if difference < 1.0 { difference } else { 1.0 };
    capped * (ROUGHNESS + (1.0 - ROUGHNESS) * capped)
}

/// The target that the hunches suggest.
#[inline]
pub(super) fn trend(hunches: Hunches) -> f32 {
    HUNCH_WEIGHTS[0] * hunches[0] + HUNCH_WEIGHTS[1] * hunches[1] + HUNCH_WEIGHTS[2] * hunches[2]
}

/// The covariance that comes of not knowing the targets' level, nor how far the hunches hold.
#[inline]
pub(super) fn shared_trend(one: Hunches, other: Hunches) -> f32 {
    let shared = |hunch: usize| HUNCH_DOUBTS[hunch] * one[hunch] * other[hunch];
    LEVEL_DOUBT + shared(0) + shared(1) + shared(2)
}
