//! Writes one trial out as a folder that reproduces it wherever it is put.

mod copies;
mod script;

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use super::door::{Commands, broken, copy_tree, metric};
use super::{Filling, MetricFile, Program, ProgramError, Template};
use crate::child::{Children, End, Launch};
use crate::client::SavedDesign;
use crate::engine::{Context, Fault};
use crate::store::{FailureKind, Finding, Trial};
use copies::Copies;

const SCRIPT: &str = "replay.sh";
const PREPARED: &str = "prepared";
const DESIGN: &str = "design.json";

/// What the replay that made the bundle left in its `{dir}`.
const RECORDED: &str = "recorded";

impl Program {
    /// Writes the trial with this `number`, counted from 1, or else the winner, into `folder`, and
    /// replays it there for its log and metrics. Gives a warning if that ends otherwise.
    pub fn bundle(
        &self,
        finding: &Finding,
        number: Option<usize>,
        folder: &Path,
        context: &Context,
    ) -> Result<Option<String>, ProgramError> {
        let trial = match number {
            Some(number) => number
                .checked_sub(1)
                .and_then(|place| finding.trials.get(place)),
            None => finding.trial(&finding.winner.design),
        };
        let count = finding.trials.len();
        let trial = trial.ok_or_else(|| {
            ProgramError::Input(format!(
                "there is no such trial; the search has 1 to {count}"
            ))
        })?;
        if folder.exists()
            && !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none())
        {
            let folder = folder.display();
            return Err(ProgramError::Input(format!(
                "{folder} is in the way; name a new or an empty folder"
            )));
        }
        let commands = Commands::new(self, None);
        let prepared = commands.prepared(context)?;
        let write = || -> io::Result<_> {
            fs::create_dir_all(folder)?;
            let folder = folder.canonicalize()?;
            let copies = Copies::make(self, &trial.choice.config, &folder)?;
            if let Some(prepared) = &prepared {
                copy_tree(prepared, &folder.join(PREPARED))?;
            }
            fs::write(
                folder.join(DESIGN),
                serde_json::to_vec(&trial.choice.design)?,
            )?;
            fs::write(
                folder.join(SCRIPT),
                script::render(self, &trial.choice.config, &copies),
            )?;
            fs::set_permissions(folder.join(SCRIPT), fs::Permissions::from_mode(0o755))?;
            Ok((folder, copies))
        };
        let (folder, copies) = write().map_err(broken("write the bundle"))?;
        let succeeded = self.replay(&folder, context)?;
        let description = self.describe(finding, trial, succeeded, &folder, &copies);
        fs::write(folder.join("trial.json"), format!("{description:#}\n"))
            .map_err(broken("write the bundle"))?;
        Ok(surprise(trial, succeeded))
    }

    /// Says whether every command succeeded.
    fn replay(&self, folder: &Path, context: &Context) -> Result<bool, Fault> {
        let launch = Launch {
            words: &["/bin/sh", SCRIPT, RECORDED].map(Into::into),
            folder,
            variables: &[],
            timeout: self.steps().map(|step| step.timeout).sum(),
        };
        let finished = Children::default().run(&launch, || context.should_stop());
        let finished = finished.map_err(broken("replay the trial"))?;
        fs::write(folder.join("log.txt"), finished.output).map_err(broken("write the bundle"))?;
        match finished.end {
            End::Stopped => Err(Fault::Stopped),
            End::Exited(status, _) => Ok(status.success()),
            End::TimedOut | End::NotStarted(_) => Ok(false),
        }
    }

    fn describe(
        &self,
        finding: &Finding,
        trial: &Trial,
        succeeded: bool,
        folder: &Path,
        copies: &Copies,
    ) -> serde_json::Value {
        let (config, dir) = (&trial.choice.config, folder.join(RECORDED));
        let filling = Filling {
            dir: &dir,
            ..Filling::shown(config, "")
        };
        let locate = |file: &Template| match file.uses_dir() {
            true => file.expand(filling).into(),
            false => folder.join(copies.place_of(&self.folder.join(file.expand(filling)))),
        };
        let replayed = |source: &MetricFile| metric::read_first(source, locate).ok();
        let estimate = self.estimate.as_ref().map(|estimate| &estimate.source);
        let commands = self
            .commands()
            .map(|step| (step.stage.name().to_owned(), step.for_shell(config).into()));
        let SavedDesign { design, points } = SavedDesign::of(&trial.choice.design, Some(finding));
        json!({
            "name": self.name,
            "design": design,
            "points": points,
            "config": config,
            "commands": serde_json::Map::from_iter(commands),
            "samples": Vec::from_iter(trial.samples.iter().map(|sample| self.turned(*sample))),
            "estimate": estimate.zip(trial.estimate).map(|(source, value)| source.turned(value)),
            "failure": trial.failure,
            "replayed": {
                "succeeded": succeeded,
                "metric": self.metric.as_ref().and_then(replayed),
                "estimate": estimate.and_then(replayed),
            },
        })
    }
}

fn surprise(trial: &Trial, succeeded: bool) -> Option<String> {
    use FailureKind::{BuildError, Crash, Timeout};
    let kind = trial.failure.as_ref().map(|failure| failure.kind);
    let text = match (
        matches!(kind, Some(BuildError | Crash | Timeout)),
        succeeded,
    ) {
        (false, false) => {
            "the trial fails in the bundle, as log.txt shows; if it misses a file, list that in `inputs`"
        }
        (true, true) => "the trial failed in the search, and does not in the bundle",
        _ => return None,
    };
    Some(text.to_owned())
}
