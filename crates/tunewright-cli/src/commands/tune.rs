//! `tunewright tune`: hands a tune file to the engine, and prints what comes of it.

use std::time::Duration;

use tunewright::Mode;
use tunewright::engine::{self, Job, Metric, PriorFrom, Source, TuneError};
use tunewright::store::{FailureKind, Fields, Key, Store};
use tunewright_core::Budget;
use tunewright_core::space::describe;

use crate::args::TuneArgs;
use crate::door::{CommandBench, Commands, Schedule};
use crate::exit::{self, Error};
use crate::key::{self, OutputWatch};
use crate::show::progress::Progress;
use crate::show::{json, summary, terminal};
use crate::signals::Interrupt;
use crate::tune_file::TuneFile;

/// What a close call may cost a short search: some dozens of rounds of a small benchmark.
const PATIENCE: Duration = Duration::from_secs(5);

/// Two searches at once would spoil each other's timings, so one waits long for the other.
const LOCK_WAIT: Duration = Duration::from_secs(60 * 60);

pub fn run(args: &TuneArgs) -> Result<u8, Error> {
    let mode = Mode::from_env().map_err(|error| Error::usage(&error.to_string()))?;
    let file = TuneFile::load(&args.file)?;
    warn_of_surprises(args, &file, mode);

    let store = Store::from_env();
    let outputs = match mode {
        Mode::Off => Fields::new(),
        Mode::Tune | Mode::Frozen => store.notes(&key::settings(&file)),
    };
    let key = key::complete(&file, &outputs)?;
    let outputs = OutputWatch::new(&file, &key, &store, outputs);
    let interrupt = Interrupt::listen()
        .map_err(|error| Error::failed(&format!("cannot handle signals: {error}")))?;
    let job = Job {
        interrupt: Some(interrupt.flag()),
        ..job(args, &file, key.clone(), mode)
    };
    let outcome = {
        let commands = Commands::new(&file, &outputs);
        let mut progress = Progress::new(&file);
        let bench = &mut CommandBench::new(&commands);
        engine::tune(&job, &commands, bench, &mut |event| progress.show(event)).map_err(explain)?
    };

    if outcome.source == Source::Search {
        warn_of_changes(&file, &key, &outputs.into_outputs());
    }
    for note in outcome.finding.iter().flat_map(|finding| &finding.notes) {
        terminal::warn(note);
    }
    terminal::print(&if args.json {
        json::render(&file, &outcome)?
    } else {
        summary::render(&file, &outcome, mode)
    })?;
    Ok(match outcome.source {
        Source::Interrupted => interrupt.exit_code(),
        _ => exit::RESULT,
    })
}

fn job<'a>(args: &TuneArgs, file: &'a TuneFile, key: Key, mode: Mode) -> Job<'a> {
    let metric = if file.is_exact() {
        Metric::Exact
    } else {
        Metric::Noisy {
            patience: PATIENCE,
            shares_cpu: true,
        }
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    Job {
        retune: args.retune,
        continues: args.continues,
        strategy: args.strategy.unwrap_or(file.search.strategy),
        settings: file.search.settings,
        prior: PriorFrom::store_if(file.search.prior),
        budget: Budget {
            trials: args.trials.or(file.search.budget.trials),
            time: args.time.or(file.search.budget.time),
        },
        seed: args.seed.unwrap_or(file.search.seed),
        jobs: args.jobs.unwrap_or_else(cores),
        lock_wait: LOCK_WAIT,
        ..Job::new(key, &file.space, mode, metric)
    }
}

fn warn_of_surprises(args: &TuneArgs, file: &TuneFile, mode: Mode) {
    if (args.retune || args.continues) && mode != Mode::Tune {
        let flag = if args.retune { "retune" } else { "continue" };
        terminal::warn(&format!(
            "--{flag} does nothing, because TUNEWRIGHT_MODE forbids searching"
        ));
    }
    if mode == Mode::Tune && Schedule::of(file).in_place.is_some() {
        terminal::warn(
            "[build] does not use {dir}, so candidates are built one at a time, and again whenever \
             another has been built since; write its product into {dir} to tune faster",
        );
    }
}

fn warn_of_changes(file: &TuneFile, key: &Key, outputs: &Fields) {
    if let Ok(after) = key::complete(file, outputs)
        && let Some(name) = key::changed_file(key, &after)
    {
        terminal::warn(&format!(
            "`{name}` changed during the search, so the next run will search again; if a command \
             writes it, have it write into {{dir}}"
        ));
    }
}

fn explain(error: TuneError) -> Error {
    let TuneError::Baseline { choice, failure } = error else {
        return Error::failed(&error.to_string());
    };
    let cure = match failure.kind {
        FailureKind::WrongOutput | FailureKind::UnrepeatableOutput => {
            "[check] must describe what the last command writes, on every run"
        }
        FailureKind::Timeout => "raise `timeout`, or put faster values first",
        _ => "the baseline is the first value of each parameter, and it has to work",
    };
    let log: String = failure
        .log
        .lines()
        .map(|line| format!("  {line}\n"))
        .collect();
    let baseline = describe(&choice.config);
    Error::failed(&format!(
        "the baseline ({baseline}) failed\n{failure}\n\n{log}\nhelp: {cure}"
    ))
}
