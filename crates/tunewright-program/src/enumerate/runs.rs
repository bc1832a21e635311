//! Runs the compiler once for each part of the tree that no other run reports.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;
use std::time::Duration;

use tunewright_engine::store::{Choice, FailureKind};
use tunewright_engine::{Context, Fault, catch_panic};

use super::probe::{ProbeResult, Probes};
use super::tree::{Enumeration, Tree};
use crate::CommandStep;
use crate::child::Usage;
use crate::commands::blame::with_its_log;
use crate::commands::{Commands, Purpose, Workspace, broken};
use crate::program::Program;
use crate::protocol::{MAX_POINTS, TraceEntry};

/// How often the traces of runs that may fork are read.
const POLL: Duration = Duration::from_millis(25);

/// A run that has been started.
struct Run {
    /// The node that its design leads to.
    top: usize,
    workspace: Arc<Workspace>,
    abandoned: Arc<AtomicBool>,
    /// The bytes and the lines of its trace that have been read.
    read: (u64, usize),
    /// Where its own decisions have led so far, and how many they are.
    at: (usize, usize),
    has_forked: bool,
}

impl Drop for Run {
    fn drop(&mut self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }
}

pub fn enumerate(
    program: &Program,
    step: &CommandStep,
    limit: usize,
    jobs: usize,
    context: &Context,
    on_progress: &mut dyn FnMut(usize),
) -> Result<Option<Enumeration>, Fault> {
    let commands = &Commands::new(program, None);
    let (mut tree, mut probes) = (Tree::new(), Probes::new(limit));
    let mut waiting = VecDeque::from([Tree::ROOT]);
    let (mut runs, mut may_fork) = (0, true);
    let (sender, receiver) = channel();
    std::thread::scope(|scope| {
        // Dropped on every way out, which stops the runs that the scope then waits for.
        let mut running: HashMap<usize, Run> = HashMap::new();
        loop {
            match probes.advance(&tree) {
                _ if tree.least_designs > limit => return Ok(None),
                ProbeResult::TooLarge => return Ok(None),
                ProbeResult::Needs(node) => {
                    let place = waiting.iter().position(|other| *other == node);
                    place.into_iter().for_each(|place| waiting.swap(0, place));
                }
                ProbeResult::Nothing => {}
            }
            // Forks go through a tree in their own order, and probes would have to wait for them.
            if tree.widest > limit as f64 {
                may_fork = false;
                let forked = running.values().filter(|run| run.has_forked);
                forked.for_each(|run| run.abandoned.store(true, Ordering::Relaxed));
            }
            while running.len() < jobs
                && let Some(top) = waiting.pop_front()
            {
                let choice = Choice {
                    design: tree.design(top),
                    ..Choice::default()
                };
                let mut workspace = commands.workspace(&choice, context)?;
                workspace.purpose = Purpose::Enumerate { may_fork };
                let run = Run::new(top, workspace);
                let (workspace, abandoned) = (run.workspace.clone(), run.abandoned.clone());
                let sender = sender.clone();
                let work = move || {
                    let ended = catch_panic(|| {
                        commands.execute(step, &workspace, &context.until(&abandoned))
                    });
                    drop(workspace);
                    let _ = sender.send((top, ended.unwrap_or_else(|why| Err(Fault::Broken(why)))));
                };
                let started = std::thread::Builder::new().spawn_scoped(scope, work);
                started.map_err(broken("start a build"))?;
                running.insert(top, run);
                runs += 1;
            }
            if running.is_empty() {
                let (designs, rows) = (tree.least_designs, tree.rows());
                return Ok(Some(Enumeration {
                    designs,
                    rows,
                    runs,
                }));
            }
            let ended = receiver.recv_timeout(POLL).ok();
            if context.should_stop() {
                return Err(Fault::Stopped);
            }
            match ended.and_then(|(top, ended)| Some((running.remove(&top)?, ended))) {
                Some((run, ended)) => {
                    let top = run.top;
                    may_fork &= run.conclude(ended, &mut tree)?;
                    waiting.extend(tree.unknown_below(top));
                }
                None => running
                    .values_mut()
                    .try_for_each(|run| run.read(false, &mut tree))?,
            }
            on_progress(tree.least_designs);
        }
    })
}

impl Run {
    fn new(top: usize, workspace: Workspace) -> Self {
        Self {
            top,
            workspace: Arc::new(workspace),
            abandoned: Arc::default(),
            read: (0, 0),
            at: (Tree::ROOT, 0),
            has_forked: false,
        }
    }

    /// Takes in the new lines of the trace. The last needs no line break if it `is_whole`.
    fn read(&mut self, is_whole: bool, tree: &mut Tree) -> Result<(), Fault> {
        let Ok(mut file) = File::open(self.workspace.trace_file()) else {
            return Ok(());
        };
        let mut bytes = Vec::new();
        let read = file
            .seek(SeekFrom::Start(self.read.0))
            .and_then(|_| file.read_to_end(&mut bytes));
        read.map_err(broken("read a trace"))?;
        for line in bytes.split_inclusive(|byte| *byte == b'\n') {
            if !is_whole && !line.ends_with(b"\n") {
                break;
            }
            self.read = (self.read.0 + line.len() as u64, self.read.1 + 1);
            let text = String::from_utf8_lossy(line);
            let text = text.trim_start_matches('\u{feff}').trim();
            if !text.is_empty() {
                let entry = TraceEntry::parse(text)
                    .map_err(|flaw| format!("line {} of a trace {flaw}", self.read.1));
                entry
                    .and_then(|entry| self.take_in(entry, tree))
                    .map_err(Fault::Broken)?;
            }
        }
        Ok(())
    }

    fn take_in(&mut self, entry: TraceEntry, tree: &mut Tree) -> Result<(), String> {
        let mut fork_at = |design: &[_], tree: &Tree| {
            self.has_forked = true;
            let node = tree
                .find(design)
                .filter(|_| design.starts_with(&self.workspace.choice.design));
            node.ok_or("a fork reported plans that its run never offered")
        };
        match entry {
            TraceEntry::End { end } => tree.end(fork_at(&end, tree)?, None),
            TraceEntry::Decision(line) => match &line.after {
                Some(after) => tree.decide(fork_at(after, tree)?, line).map(drop),
                None if self.at.1 == MAX_POINTS => Err(format!(
                    "a trace has more than {MAX_POINTS} decision points"
                )),
                None => {
                    let ((node, depth), chosen) = (self.at, line.chosen.clone());
                    self.at = (tree.decide(node, line)?, depth + 1);
                    match self.workspace.choice.design.get(depth) {
                        Some(asked) if *asked != chosen => Err(format!(
                            "at depth {depth} the compiler took {chosen}, and TUNEWRIGHT_DESIGN says {asked}"
                        )),
                        _ => Ok(()),
                    }
                }
            },
        }
    }

    /// Enters the end of its design in the tree, and says whether later runs may still fork.
    fn conclude(mut self, ended: Result<Usage, Fault>, tree: &mut Tree) -> Result<bool, Fault> {
        self.read(ended.is_ok(), tree)?;
        let (mut node, depth) = self.at;
        let (mut reason, mut may_fork) = (None, true);
        match ended {
            Ok(_) => {}
            Err(Fault::Stopped) => may_fork = false,
            // The time went on its forks, so its own design is still open.
            Err(Fault::Failed(failure))
                if self.has_forked && failure.kind == FailureKind::Timeout =>
            {
                may_fork = false
            }
            Err(Fault::Failed(failure)) if depth == 0 && self.top == Tree::ROOT => {
                let failure = with_its_log(&failure);
                return Err(Fault::Broken(format!(
                    "the build failed before its first decision point\n{failure}"
                )));
            }
            Err(Fault::Failed(failure)) => {
                reason = Some(failure.to_string());
                if depth < self.workspace.choice.design.len() {
                    node = self.top;
                }
            }
            Err(fault) => return Err(fault),
        }
        if may_fork {
            tree.end(node, reason).map_err(Fault::Broken)?;
        }
        let workspace = self.workspace.clone();
        drop(self);
        Arc::into_inner(workspace)
            .into_iter()
            .for_each(Workspace::remove);
        Ok(may_fork)
    }
}
