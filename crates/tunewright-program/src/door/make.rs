//! `make` goes by the times of files, so it sees nothing to do when only a parameter has changed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use tunewright_engine::mutex::lock;
use tunewright_engine::store::{Choice, digest};
use tunewright_engine::{Context, Fault};

use super::product::gather;
use super::{Commands, Workspace, broken};
use crate::{Filling, Stage, Step};

/// Reaches GNU make behind any script, and leaves the user's `MAKEFLAGS` alone.
const ALWAYS_MAKE: (&str, &str) = ("GNUMAKEFLAGS", "-B");

/// Marks a workspace whose build must remake everything.
const FORCED: &str = "forced";

const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];

/// After full rebuilds of this many pairs have changed nothing, equal builds are taken to be truly equal.
const MAX_PROBES: usize = 2;

const STALE: &str = "different parameters gave the same build, because `make` reused files outside \
                     {dir}\nhelp: have the Makefile put its objects and its product into {dir}; or \
                     build and run in the project's folder, with no {dir} in [build], which \
                     remakes everything for each candidate";

/// What the builds so far say about whether parameters reach the product.
#[derive(Default)]
pub struct Builds {
    /// The candidate that first gave each product.
    products: HashMap<String, Choice>,
    probes: usize,
    /// Then the builds that ran beside the probe are worth nothing either.
    is_stale: bool,
}

impl Builds {
    fn is_settled(&self) -> bool {
        self.is_stale || self.products.len() > 1 || self.probes >= MAX_PROBES
    }
}

impl Commands<'_> {
    /// What makes `step` remake everything, if it finds the last candidate's files in its way.
    pub(super) fn make_variable(
        &self,
        step: &Step,
        workspace: &Workspace,
    ) -> Option<(&'static str, Option<&'static OsStr>)> {
        let is_forced = match step.stage {
            Stage::Build => self.schedule.ahead.is_none() || workspace.beside_dir(FORCED).exists(),
            // With no step before it, the run may build too. That must not add to a wall time,
            // unless it is the build that is tuned.
            Stage::Run => {
                let is_first = self.file.build.is_none() && self.file.prepare.is_none();
                is_first && (self.file.metric.is_some() || tunes_make(step))
            }
            Stage::Prepare | Stage::Check => false,
        };
        is_forced.then(|| (ALWAYS_MAKE.0, Some(OsStr::new(ALWAYS_MAKE.1))))
    }

    /// Builds that run side by side cannot all remake the files that they share. So if they give
    /// one product, and a full rebuild gives another, the search has to stop.
    pub(super) fn refuse_stale_build(
        &self,
        build: &Step,
        workspace: &Workspace,
        context: &Context,
    ) -> Result<(), Fault> {
        let folder = self.file.folder_of(build);
        let may_use_make = MAKEFILES.iter().any(|name| folder.join(name).exists())
            || build.templates().any(|word| word.text().contains("make"));
        let builds = &mut *lock(&self.builds);
        if may_use_make
            && !builds.is_settled()
            && let Some(product) = self.built(workspace)
        {
            let own = &workspace.choice;
            let first = builds.products.entry(product.clone());
            let first = first.or_insert_with(|| own.clone()).clone();
            let words = |choice: &Choice| build.words(Filling::shown(&choice.config, "{dir}"));
            if words(&first) != words(own) {
                builds.probes += 1;
                // The shared files may be right for one of the two.
                for choice in [own, &first] {
                    let remade = self.remake(build, choice, context)?;
                    builds.is_stale |= remade.is_some_and(|remade| remade != product);
                }
            }
        }
        match builds.is_stale {
            true => Err(Fault::Broken(STALE.to_owned())),
            false => Ok(()),
        }
    }

    /// The product of a full rebuild, if that works.
    fn remake(
        &self,
        build: &Step,
        choice: &Choice,
        context: &Context,
    ) -> Result<Option<String>, Fault> {
        let spare = self.workspace(choice, context)?;
        fs::write(spare.beside_dir(FORCED), "").map_err(broken("mark a build"))?;
        let remade = self
            .execute(build, &spare, context)
            .map(|_| self.built(&spare));
        spare.remove();
        match remade {
            Err(Fault::Failed(_)) => Ok(None),
            remade => remade,
        }
    }

    /// A digest of what a build left, whatever is then run with it.
    fn built(&self, workspace: &Workspace) -> Option<String> {
        let named = self.file.product.iter().map(|it| self.path(it, workspace));
        let whole = self.file.product.is_empty().then(|| workspace.dir());
        let mut parts = Vec::new();
        for path in named.chain(whole) {
            gather(&path, &[], &mut parts)?;
        }
        Some(digest(parts))
    }
}

/// Whether the program is `make`, or a line for a shell has both `make` and a placeholder.
fn tunes_make(step: &Step) -> bool {
    let lines = step.command.iter().filter(|word| !word.is_literal());
    let lines = lines.chain(step.command.first());
    let mut words = lines.flat_map(|line| line.text().split_whitespace());
    words.any(|word| {
        ["make", "gmake"]
            .iter()
            .any(|name| Path::new(word).ends_with(name))
    })
}
