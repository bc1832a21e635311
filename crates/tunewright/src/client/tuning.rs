//! A compiler that tunes itself: it runs its own command line once for each candidate.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tempfile::TempDir;
use tunewright_core::numerics::Numerics;
use tunewright_core::strategy::StrategyKind;
use tunewright_engine::store::Store;
use tunewright_engine::{Event, Mode, Source};
use tunewright_program::compare::Format;
use tunewright_program::{
    Check, CommandStep, Estimate, MetricSource, Prepare, Program, SearchOptions, Stage, Template,
};

use super::process::{warn, with_session};
use super::tuned::failed;
use super::{ClientError, Role, Session, Tuned, candidate_dir};

/// The files in which a value may be, and its key path.
type Reading = (Vec<String>, String);

/// How a compiler's own search scores its candidates. In commands and in the names of files,
/// `{dir}` is the [candidate's folder](super::candidate_dir).
///
/// ```no_run
/// use tunewright::client::Tuning;
///
/// let tuning = Tuning::new("mycc").estimate(["{dir}/report.json"], "cycles").trials(50);
/// if let Err(error) = tuning.start() {
///     eprintln!("not tuned: {error}");
/// }
/// // From here on, each point takes the winner's plan.
/// ```
#[derive(Clone, Debug)]
#[must_use = "nothing is tuned until `start`"]
pub struct Tuning {
    name: String,
    command: Option<Vec<OsString>>,
    inputs: Vec<PathBuf>,
    outputs: Vec<PathBuf>,
    estimate: Option<Reading>,
    shortlist: usize,
    run: Option<Vec<String>>,
    metric: Option<Reading>,
    check: Option<String>,
    timeout: Option<Duration>,
    search: SearchOptions,
    mode: Option<Mode>,
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Tuning {
    /// The winner is stored under `name`, for this command line and these inputs.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            command: None,
            inputs: Vec::new(),
            outputs: Vec::new(),
            estimate: None,
            shortlist: Estimate::DEFAULT_SHORTLIST,
            run: None,
            metric: None,
            check: None,
            timeout: None,
            search: SearchOptions::default(),
            mode: None,
        }
    }

    /// Runs this for each candidate, in place of this process's own command line.
    pub fn command(mut self, words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.command = Some(words.into_iter().map(Into::into).collect());
        self
    }

    /// A file or folder that the winner depends on. Files below the current folder that the
    /// command line names count already.
    pub fn input(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.push(path.into());
        self
    }

    /// A file that the command line names, as it names it, and that the winner does not depend on.
    pub fn output(mut self, path: impl Into<PathBuf>) -> Self {
        self.outputs.push(path.into());
        self
    }

    /// Each candidate writes its estimate at the dotted `key` of one of these JSON files, and the
    /// first that exists counts. Lower is better. With [`Tuning::run`] it only screens.
    pub fn estimate(
        mut self,
        files: impl IntoIterator<Item = impl Into<String>>,
        key: impl Into<String>,
    ) -> Self {
        self.estimate = Some((strings(files), key.into()));
        self
    }

    /// How many of the best by estimate are run. The default is 5.
    pub fn shortlist(mut self, count: usize) -> Self {
        self.shortlist = count.max(1);
        self
    }

    /// Measures a candidate with this command: by its wall time, or by [`Tuning::metric`].
    pub fn run(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.run = Some(strings(words));
        self
    }

    /// The run writes its own measurement, in the way of [`Tuning::estimate`].
    pub fn metric(
        mut self,
        files: impl IntoIterator<Item = impl Into<String>>,
        key: impl Into<String>,
    ) -> Self {
        self.metric = Some((strings(files), key.into()));
        self
    }

    /// A file that the last command writes, and that must be the same bytes as the baseline's.
    pub fn check(mut self, file: impl Into<String>) -> Self {
        self.check = Some(file.into());
        self
    }

    /// The limit for each command. The default is ten minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        // A longer one could overflow the clock.
        self.timeout = Some(timeout.min(Duration::from_secs(u32::MAX.into())));
        self
    }

    /// How to pick candidates.
    pub fn strategy(mut self, strategy: StrategyKind) -> Self {
        self.search.strategy = strategy;
        self
    }

    /// Tries at most this many designs, the baseline included.
    pub fn trials(mut self, trials: usize) -> Self {
        self.search.budget.trials = Some(trials);
        self
    }

    /// Spends about this long at most.
    pub fn time(mut self, time: Duration) -> Self {
        self.search.budget.time = Some(time);
        self
    }

    /// Fixes the search's random choices.
    pub fn seed(mut self, seed: u64) -> Self {
        self.search.seed = seed;
        self
    }

    /// How many candidates compile at once. The default is the number of cores.
    pub fn jobs(mut self, jobs: usize) -> Self {
        self.search.jobs = Some(jobs);
        self
    }

    /// Whether to search even if a winner is stored, and replace it.
    pub fn retune(mut self, retune: bool) -> Self {
        self.search.retune = retune;
        self
    }

    /// Keeps winners in this folder, and not in the environment's store.
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.search.store = Store::at(folder);
        self
    }

    /// Overrules `TUNEWRIGHT_MODE`, for a binding that has modes of its own.
    #[doc(hidden)]
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self
    }

    /// Finds the winner, in the store or by a search, and has the points that follow take it. Call
    /// it before the first point. After an error they take their defaults.
    ///
    /// It does nothing, and gives `None`, in a candidate, in a process that was given a design, and
    /// where `TUNEWRIGHT_MODE` forbids a search and no winner is used.
    pub fn start(&self) -> Result<Option<Tuned>, ClientError> {
        self.start_with(None, None, &mut |_| {})
    }

    pub(super) fn is_wanted() -> Result<bool, ClientError> {
        Ok(candidate_dir().is_none() && super::role()? == Role::Off)
    }

    /// [`Tuning::start`], with the saved state that candidates resume from.
    #[doc(hidden)]
    pub fn start_with(
        &self,
        prepared: Option<TempDir>,
        interrupt: Option<&AtomicBool>,
        on_event: &mut dyn FnMut(Event),
    ) -> Result<Option<Tuned>, ClientError> {
        if !Self::is_wanted()? {
            return Ok(None);
        }
        let mode = self.mode.map_or_else(Mode::from_env, Ok).map_err(failed)?;
        let mut program = self.program()?;
        program.prepare = prepared
            .as_ref()
            .map(|folder| Prepare::Done(folder.path().to_owned()));
        let searched = program.tune(&self.search, mode, interrupt, &mut |event| {
            if let Event::StoreFailed(error) = &event {
                warn(error);
            }
            on_event(event);
        });
        let searched = searched.map_err(failed)?;
        searched.warnings.iter().for_each(warn);
        let outcome = searched.outcome;
        if outcome.source == Source::Interrupted {
            return Err(failed("interrupted"));
        }
        let Some(finding) = outcome.finding else {
            return Ok(None);
        };
        let tuned = Tuned {
            program,
            finding,
            key: searched.key,
            trials: outcome.trials,
            _prepared: prepared,
        };
        with_session(|session| {
            *session = Session::applying(tuned.design());
            Ok(Some(tuned))
        })
    }

    fn program(&self) -> Result<Program, ClientError> {
        let text = |word: &std::ffi::OsStr| {
            let text = word.to_str().map(str::to_owned);
            text.ok_or_else(|| failed(format!("`{}` is not UTF-8", word.display())))
        };
        let names = |paths: &[PathBuf]| -> Result<Vec<String>, ClientError> {
            paths.iter().map(|path| text(path.as_os_str())).collect()
        };
        let folder = std::env::current_dir()
            .map_err(|error| failed(format!("there is no current folder: {error}")))?;
        let mut program = Program::new(self.name.clone(), folder);
        (program.inputs, program.outputs) = (names(&self.inputs)?, names(&self.outputs)?);

        let words = self.command.clone().map_or_else(own_command, Ok)?;
        let words = words.iter().map(|word| Ok(Template::literal(&text(word)?)));
        let mut build =
            CommandStep::new(Stage::Build, words.collect::<Result<_, _>>()?, self.timeout);
        if let Some(words) = &self.run {
            let run = CommandStep::new(Stage::Run, templates(words)?, self.timeout);
            build.finds_dir = run.uses_dir();
            program.run = Some(run);
        }
        program.build = Some(build);
        match (&self.run, &self.estimate, &self.metric) {
            (None, None, None) => return Err(failed("give the tuning an `estimate` or a `run`")),
            (None, Some(_), Some(_)) => {
                return Err(failed("`estimate` and `metric` together need a `run`"));
            }
            _ => {}
        }
        program.metric = self
            .metric
            .as_ref()
            .map(|metric| source(metric, false))
            .transpose()?;
        if let Some(estimate) = &self.estimate {
            let (source, shortlist) = (source(estimate, true)?, self.shortlist);
            program.set_estimate(Estimate { source, shortlist });
        }
        if let Some(file) = templates(self.check.as_slice())?.pop() {
            program.check = Some(Check::of_file(file, Format::Bytes, Numerics::Exact));
        }
        Ok(program)
    }
}

fn own_command() -> Result<Vec<OsString>, ClientError> {
    let program = std::env::current_exe()
        .map_err(|error| failed(format!("cannot find this program: {error}")))?;
    Ok([program.into()]
        .into_iter()
        .chain(std::env::args_os().skip(1))
        .collect())
}

fn templates(texts: &[String]) -> Result<Vec<Template>, ClientError> {
    let parse = |text: &String| {
        Template::parse(text, &[]).map_err(|error| failed(format!("in `{text}`, {error}")))
    };
    texts.iter().map(parse).collect()
}

fn source((files, key): &Reading, exact: bool) -> Result<MetricSource, ClientError> {
    Ok(MetricSource {
        files: templates(files)?,
        reading: tunewright_program::Reading::Key(key.clone()),
        exact,
        maximize: false,
    })
}
