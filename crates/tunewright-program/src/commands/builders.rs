//! Builds in the workers of a cluster, and here once none of those is left.

use std::sync::Mutex;

use tunewright_engine::Fault;
use tunewright_engine::mutex::lock;

use crate::machines::{Link, WorkerSlots};

pub struct BuildPool {
    links: Vec<Mutex<Link>>,
    slots: WorkerSlots,
}

impl BuildPool {
    pub fn new(links: Vec<Link>) -> Self {
        Self {
            slots: WorkerSlots::new(links.len()),
            links: links.into_iter().map(Mutex::new).collect(),
        }
    }

    /// `None` if there is no worker to build in.
    pub fn build<T>(
        &self,
        run: impl Fn(&mut Link) -> Result<T, Fault>,
    ) -> Option<Result<T, Fault>> {
        loop {
            let taken = self.slots.take()?;
            let link = &mut *lock(&self.links[taken.place]);
            match run(link) {
                Err(_) if link.is_retired() => self.slots.retire(taken.place),
                returned => return Some(returned),
            }
        }
    }
}
