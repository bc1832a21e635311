//! Hands a program to the engine.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tunewright_core::Budget;
use tunewright_core::space::describe;
use tunewright_core::strategy::{Settings, StrategyKind};
use tunewright_engine::store::{Failure, FailureKind, Fields, Key, Scale, Store, Unit};
use tunewright_engine::{Event, Fault, Job, Metric, Mode, Outcome, PriorFrom, TuneError};

use super::commands::{Backups, CommandBench, Commands, Observed, Reference};
use super::key::{self, Tracker};
use super::{Program, ProgramError, Schedule};
use crate::machines::Machines;

/// What a close call may cost a short search: some dozens of rounds of a small benchmark.
const PATIENCE: Duration = Duration::from_secs(5);

/// Two searches at once would spoil each other's timings, so one waits long for the other.
const LOCK_WAIT: Duration = Duration::from_secs(60 * 60);

/// How to search. None of it is part of the key.
#[derive(Clone, Debug)]
pub struct SearchOptions {
    pub strategy: StrategyKind,
    pub settings: Settings,
    pub budget: Budget,
    pub seed: u64,
    pub prior: bool,
    /// `None` is the number of cores.
    pub jobs: Option<usize>,
    pub retune: bool,
    pub continues: bool,
    pub store: Store,
    pub machines: Machines,
}

impl Default for SearchOptions {
    fn default() -> Self {
        Self {
            strategy: StrategyKind::default(),
            settings: Settings::default(),
            budget: Budget::default(),
            seed: 0,
            prior: true,
            jobs: None,
            retune: false,
            continues: false,
            store: Store::from_env(),
            machines: Machines::default(),
        }
    }
}

pub struct Searched {
    pub outcome: Outcome,
    /// What it was looked up under.
    pub key: Key,
    /// Whether `tune` mode would now take a stored winner, and not search.
    pub is_answered: bool,
    /// What the user should hear of, the finding's notes among it.
    pub warnings: Vec<String>,
}

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Program {
    /// Finds the winner: in the store, or else by searching if `mode` allows.
    pub fn tune(
        &self,
        search: &SearchOptions,
        mode: Mode,
        interrupt: Option<&AtomicBool>,
        on_event: &mut dyn FnMut(Event),
    ) -> Result<Searched, ProgramError> {
        self.recover_results();
        Backups::new(&self.folder).restore();
        let mut outputs = match mode {
            Mode::Off => Fields::new(),
            Mode::Tune | Mode::Frozen => search.store.notes(&key::settings(self)),
        };
        outputs.extend(
            self.outputs
                .iter()
                .map(|name| (name.clone(), String::new())),
        );
        let key = key::complete(self, &outputs)?;
        let tracker = Tracker::new(self, &key, &search.store, outputs);
        let is_local = search.machines.list.is_empty() || mode == Mode::Off;
        let mut job = Job {
            store: search.store.clone(),
            retune: search.retune,
            continues: search.continues,
            extends: true,
            dependencies: Some(&tracker),
            strategy: search.strategy,
            settings: search.settings,
            prior: PriorFrom::store_if(search.prior),
            budget: search.budget,
            seed: search.seed,
            jobs: if Schedule::of(self).is_serial {
                1
            } else {
                search.jobs.unwrap_or_else(cores)
            },
            shortlist: self.estimate.as_ref().map(|estimate| estimate.shortlist),
            scale: self.scale(),
            lock_wait: LOCK_WAIT,
            interrupt,
            ..Job::new(
                key.clone(),
                &self.space,
                mode,
                self.kind_of_metric(is_local),
            )
        };
        let outcome = if is_local {
            let (commands, reference) = (
                Commands::new(self, Some(&tracker)),
                Reference::new(search.budget.time),
            );
            let bench = &mut Observed::new(CommandBench::new(&commands, &reference), &commands);
            tunewright_engine::tune(&job, &commands, bench, on_event)
                .map_err(|error| self.explain(error))?
        } else {
            self.tune_remotely((&mut job, search), &tracker, on_event)?
        };

        let mut warnings = Vec::new();
        if let Some(name) = tracker.edited() {
            warnings.push(format!(
                "`{name}` changed during the search, so nothing is stored and the next run will \
                 search again; if a command writes it, have it write into {{dir}}"
            ));
        }
        warnings.extend(
            outcome
                .finding
                .iter()
                .flat_map(|finding| finding.notes.clone()),
        );
        Ok(Searched {
            outcome,
            key: tunewright_engine::answering_key(&job),
            is_answered: mode != Mode::Off
                && tunewright_engine::is_answered(&Job {
                    mode: Mode::Tune,
                    ..job
                }),
            warnings,
        })
    }

    fn scale(&self) -> Scale {
        let named = |metric: &super::MetricFile| Scale {
            name: metric.key.clone().unwrap_or_default(),
            unit: None,
            maximize: metric.maximize,
        };
        (self.metric.as_ref()).map_or(Scale::time(Unit::Seconds), named)
    }

    fn kind_of_metric(&self, shares_cpu: bool) -> Metric {
        if self.is_exact() {
            return Metric::Exact;
        }
        Metric::Noisy {
            patience: PATIENCE,
            shares_cpu,
        }
    }

    pub(super) fn explain(&self, error: TuneError) -> ProgramError {
        let TuneError::Baseline { choice, failure } = error else {
            return ProgramError::Failed(error.to_string());
        };
        let cure = match failure.kind {
            FailureKind::WrongOutput | FailureKind::UnrepeatableOutput => {
                "[check] must describe what the last command writes, on every run"
            }
            FailureKind::Timeout => "raise `timeout`, or put faster values first",
            _ if self.space.grows() => {
                "the baseline is the default at each point, and it has to work"
            }
            _ => "the baseline is the first value of each parameter, and it has to work",
        };
        let baseline = match describe(&choice.config) {
            nothing if nothing.is_empty() => nothing,
            values => format!(" ({values})"),
        };
        let failure = with_its_log(&failure);
        ProgramError::Failed(format!(
            "the baseline{baseline} failed\n{failure}\nhelp: {cure}"
        ))
    }
}

/// The reason, and below it the log, indented.
pub(super) fn with_its_log(failure: &Failure) -> String {
    let log: String = failure
        .log
        .lines()
        .map(|line| format!("  {line}\n"))
        .collect();
    format!("{failure}\n\n{log}")
}

impl From<Fault> for ProgramError {
    fn from(fault: Fault) -> Self {
        Self::Failed(match fault {
            Fault::Failed(failure) => with_its_log(&failure),
            fault => tunewright_engine::TuneError::from(fault).to_string(),
        })
    }
}
