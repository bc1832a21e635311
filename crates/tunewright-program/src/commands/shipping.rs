//! The files that travel with every command.

use std::sync::Mutex;

use crate::machines::Digests;

#[derive(Default)]
pub struct Shipping {
    pub(super) digests: Digests,
    /// Held from a build in place until its product has left.
    pub(super) in_place: Mutex<()>,
}
