//! Builds in the workers of a cluster, and here once none of those is left.

use std::sync::Mutex;
use std::time::Duration;

use tunewright_engine::mutex::lock;
use tunewright_engine::{Context, Fault};

use super::{Commands, Workspace};
use crate::CommandStep;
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

impl Commands<'_> {
    pub(super) fn build_somewhere(
        &self,
        build: &CommandStep,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<Duration, Fault> {
        let run = |link: &mut Link| self.run_on(link, build, workspace, context);
        match self.builders.and_then(|builders| builders.build(&run)) {
            Some(returned) => self.take_back(returned?, build, workspace, context),
            None => self.retrying(context, || self.execute(build, workspace, context)),
        }
    }
}
