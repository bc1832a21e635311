//! Files outside `{dir}` that one run creates, and that the next refuses to overwrite.
//!
//! Not all that a run creates can go: it may be a log, or a cache that later runs need. So a file
//! counts only once a run has failed with it, and has worked and created it again without it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tunewright_engine::Fault;
use tunewright_engine::files::discard;
use tunewright_engine::store::FailureKind;

use super::Workspace;
use super::blame::broken;
use super::result_file::SetAside;

#[derive(Default)]
pub struct Leftovers {
    /// When the search began, by the clock of the files. Older files are the user's.
    since: Option<SystemTime>,
    /// Holds the folders of the candidates.
    own: PathBuf,
    pub known: BTreeSet<PathBuf>,
}

impl Leftovers {
    pub fn since_the_start_of(baseline: &Workspace) -> Self {
        Self {
            since: created(&baseline.dir()),
            own: baseline.root().to_owned(),
            known: BTreeSet::new(),
        }
    }

    /// Runs a command in `folder`, and again if an earlier run's files may have made it fail.
    pub fn around<T>(
        &mut self,
        folder: &Path,
        mut run: impl FnMut() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.remove();
        let before = SystemTime::now();
        let failure = match run() {
            Err(Fault::Failed(failure)) if failure.kind != FailureKind::Timeout => failure,
            ended => return ended,
        };
        // The log has the command too.
        let is_mark = |c: char| c.is_whitespace() || "'\"`‘’:;,=<>()".contains(c);
        let words = failure.log.split(is_mark);
        let paths = words.map(|word| folder.join(word.trim_end_matches('.')));
        let suspects: BTreeSet<PathBuf> = paths
            .filter(|it| {
                self.is_suspect(it, before)
                    && !self.own.starts_with(it)
                    && !it.starts_with(&self.own)
            })
            .collect();
        if suspects.is_empty() {
            return Err(failure.into());
        }
        let aside: Result<Vec<_>, _> = suspects
            .iter()
            .map(|path| SetAside::of_any_kind(path))
            .collect();
        let aside = aside.map_err(broken("move an earlier run's file away"))?;
        self.remove();
        match run() {
            Ok(_) if suspects.iter().all(|path| path.exists()) => {}
            Ok(_) | Err(Fault::Failed(_)) => return Err(failure.into()),
            Err(fault) => return Err(fault),
        }
        drop(aside);
        self.known.extend(suspects);
        self.remove();
        run()
    }

    /// A program that a build has left there is none.
    fn is_suspect(&self, path: &Path, before: SystemTime) -> bool {
        let is_data =
            |file: fs::Metadata| file.is_dir() || (file.is_file() && file.mode() & 0o111 == 0);
        let times = self.since.zip(created(path));
        times.is_some_and(|(since, made)| (since..before).contains(&made))
            && path.symlink_metadata().is_ok_and(is_data)
    }

    fn remove(&self) {
        self.known.iter().for_each(|path| discard(path));
    }
}

/// The next search would take them for the user's, and fail.
impl Drop for Leftovers {
    fn drop(&mut self) {
        self.remove();
    }
}

fn created(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.created().ok()
}
