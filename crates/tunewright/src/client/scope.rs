//! A decision point whose plans are added one by one.

use std::fmt::Display;

use tunewright_core::roofline::Attributes;
use tunewright_program::ClientError;

use super::process::{is_off, with_session};
use super::{Label, Offer, Roofline};

/// An open decision point. [`scope`](super::scope) makes one.
#[derive(Debug)]
#[must_use = "no decision is made until `take`"]
pub struct Scope<'a, T> {
    offer: Offer<'a>,
    plans: Vec<T>,
    is_off: bool,
}

/// The plan that was just added. Ids and descriptions are formatted only if tuning is on.
#[derive(Debug)]
pub struct Added<'s> {
    label: &'s mut Label,
    default: &'s mut usize,
    position: usize,
    is_off: bool,
}

impl<'a, T> Scope<'a, T> {
    pub(super) fn new(point: &'a str) -> Self {
        Self {
            offer: Offer {
                point,
                ..Offer::default()
            },
            plans: Vec::new(),
            is_off: is_off(),
        }
    }

    /// Adds a plan. The first is the default, unless another is made so.
    pub fn add(&mut self, plan: T) -> Added<'_> {
        let position = self.plans.len();
        self.plans.push(plan);
        self.offer.labels.push(Label::default());
        Added {
            label: &mut self.offer.labels[position],
            default: &mut self.offer.default,
            position,
            is_off: self.is_off,
        }
    }

    /// Has the plans' [attributes](Added::attributes) order a search, and perhaps pick the default.
    pub fn roofline(&mut self, roofline: Roofline) -> &mut Self {
        self.offer.roofline = Some(roofline);
        self
    }

    /// Closes the point, and gives the plan that was chosen.
    pub fn take(mut self) -> Result<T, ClientError> {
        let position = match self.is_off {
            true => self.offer.default_plan()?,
            false => with_session(|session| session.decide(&self.offer))?,
        };
        Ok(self.plans.swap_remove(position))
    }
}

impl Added<'_> {
    /// Gives it an id of its own in place of its position. The point's other plans need one too.
    pub fn id(self, id: impl Display) -> Self {
        self.label.id = Some(if self.is_off {
            String::new()
        } else {
            id.to_string()
        });
        self
    }

    /// Says what it does, for `tunewright space`.
    pub fn describe(self, description: impl Display) -> Self {
        self.label.description = (!self.is_off).then(|| description.to_string());
        self
    }

    /// Says what it would ask of the device, for [`Scope::roofline`].
    pub fn attributes(self, attributes: Attributes) -> Self {
        self.label.attributes = Some(attributes);
        self
    }

    /// Makes it the plan that is taken without tuning.
    pub fn by_default(self) -> Self {
        *self.default = self.position;
        self
    }
}
