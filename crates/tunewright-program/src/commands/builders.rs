//! Builds in the workers of a cluster, and here once none of those is left.

use std::sync::Mutex;

use tunewright_engine::Fault;
use tunewright_engine::mutex::lock;

use crate::machines::{Link, Returned, WorkerSlots};

pub struct BuildPool<'a> {
    links: Vec<Mutex<&'a mut Link>>,
    slots: WorkerSlots,
}

impl<'a> BuildPool<'a> {
    pub fn new(links: Vec<&'a mut Link>) -> Self {
        Self {
            slots: WorkerSlots::new(links.len()),
            links: links.into_iter().map(Mutex::new).collect(),
        }
    }
}

/// Hides how long the links are borrowed for.
pub(super) trait RemoteBuilds: Sync {
    /// `None` if there is no worker to build in.
    fn build(
        &self,
        run: &dyn Fn(&mut Link) -> Result<Returned, Fault>,
    ) -> Option<Result<Returned, Fault>>;
}

impl RemoteBuilds for BuildPool<'_> {
    fn build(
        &self,
        run: &dyn Fn(&mut Link) -> Result<Returned, Fault>,
    ) -> Option<Result<Returned, Fault>> {
        loop {
            let taken = self.slots.take()?;
            let link = &mut **lock(&self.links[taken.place]);
            match run(link) {
                Err(_) if link.is_retired() => self.slots.retire(taken.place),
                returned => return Some(returned),
            }
        }
    }
}
