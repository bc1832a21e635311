//! The engine's events: a live bar on a terminal, and plain lines anywhere else.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tunewright_core::Budget;
use tunewright_core::strategy::StrategyKind;
use tunewright_engine::store::{Choice, Trial};
use tunewright_engine::{Candidate, Event};

use super::printable::printable;
use super::terminal::tell;
use super::{departures, number};
use crate::args::MAX_LISTED;
use crate::tune_file::TuneFile;

/// Keeps the clock moving during a long build, too seldom to disturb a measurement.
const TICK: Duration = Duration::from_secs(1);

const BAR: &str = "[{bar:20}] {pos}/{len} {elapsed:>3}  {wide_msg}";
const COUNTER: &str = "{pos} trials {elapsed:>3}  {wide_msg}";

pub struct Progress<'a> {
    file: &'a TuneFile,
    /// There from the start of a search, if standard error is a terminal.
    bar: Option<ProgressBar>,
    planned: Option<usize>,
    failed: usize,
    /// That of a tree is unknown to a run that resumes.
    baseline: Option<Choice>,
}

impl<'a> Progress<'a> {
    pub fn new(file: &'a TuneFile) -> Self {
        let first = (!file.space.grows()).then(|| vec![0; file.parameters.len()]);
        Self {
            file,
            bar: None,
            planned: None,
            failed: 0,
            baseline: first.map(|path| Candidate::at(&file.space, path).choice),
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Waiting => {
                self.line("waiting for another process that is tuning the same thing")
            }
            Event::Missed(reason) => self.line(reason),
            Event::StillWaiting => {}
            Event::StoreFailed(error) => self.line(&format!("warning: {error}")),
            Event::Started { planned, resumed } => self.start(planned, resumed),
            Event::Trial {
                trial,
                finished,
                scores,
            } => self.trial(trial, finished, scores),
            Event::Measured(trial) => self.measured(trial),
            Event::Racing { round, entrants } => {
                self.round(round, &format!("racing the best {entrants}"));
            }
            Event::Confirming { round, entrants } => {
                let finalists = entrants.saturating_sub(1);
                self.round(
                    round,
                    &format!("confirming the best {finalists} against the baseline"),
                );
            }
            Event::Simplifying { departures } => self.simplify(departures),
            Event::Comparing { round, entrants } => {
                let simpler = number::counted(entrants.saturating_sub(1), "simpler design");
                self.round(round, &format!("comparing {simpler} with the winner"));
            }
        }
    }

    fn simplify(&mut self, departures: usize) {
        // The trials to come are beyond the plan.
        self.planned = None;
        if let (Some(bar), Ok(style)) = (&self.bar, ProgressStyle::with_template(COUNTER)) {
            bar.set_style(style);
        }
        self.line(&format!(
            "simplifying the winner, which differs from the baseline in {departures} parameters"
        ));
    }

    fn start(&mut self, planned: Option<usize>, resumed: usize) {
        self.planned = planned;
        let mut line = format!("tuning {}", self.file.name);
        if let Some(planned) = planned {
            line += &format!(": up to {}", number::trials(planned));
        }
        if resumed > 0 {
            line += &format!(", resuming after {}", number::trials(resumed));
        }
        self.line(&line);

        let target = ProgressDrawTarget::stderr();
        if !target.is_hidden()
            && let Ok(style) = ProgressStyle::with_template(planned.map_or(COUNTER, |_| BAR))
        {
            let bar = ProgressBar::with_draw_target(planned.map(|count| count as u64), target)
                .with_style(style.progress_chars("=> "))
                .with_position(resumed as u64);
            bar.enable_steady_tick(TICK);
            self.bar = Some(bar);
        }
    }

    fn trial(&mut self, trial: &Trial, finished: usize, scores: Option<(f64, f64)>) {
        self.failed += usize::from(trial.failure.is_some());
        let metric = |guide| number::guide(self.file, guide);
        if finished == 1 {
            self.baseline = Some(trial.choice.clone());
            self.warn_if_endless(trial);
        }
        let Some(bar) = &self.bar else {
            let total = self
                .planned
                .map(|total| format!("/{total}"))
                .unwrap_or_default();
            let failure = trial.failure.as_ref().map(ToString::to_string);
            let result = failure.unwrap_or_else(|| metric(trial.guide()));
            let config = departures(self.file, &trial.choice, self.baseline.as_ref());
            let twin = trial
                .same_as
                .as_ref()
                .map_or("", |_| " (the same bytes as an earlier trial)");
            return self.line(&format!("[{finished}{total}] {config}: {result}{twin}"));
        };
        bar.set_position(finished as u64);
        if let Some((baseline, best)) = scores {
            let (baseline, best, failed) = (metric(baseline), metric(best), self.failed);
            bar.set_message(format!("baseline {baseline}, best {best}, {failed} failed"));
        }
    }

    fn measured(&self, trial: &Trial) {
        let failure = trial.failure.as_ref().map(ToString::to_string);
        let result = failure.unwrap_or_else(|| number::metric(self.file, trial.score()));
        let config = departures(self.file, &trial.choice, self.baseline.as_ref());
        let text = format!("measured {config}: {result}");
        match &self.bar {
            Some(bar) => bar.set_message(printable(&text)),
            None => self.line(&text),
        }
    }

    fn warn_if_endless(&self, baseline: &Trial) {
        let search = &self.file.search;
        let plans = baseline.points.iter().map(|point| point.plans.len());
        if (search.strategy, search.budget) == (StrategyKind::Exhaustive, Budget::default())
            && plans.fold(1, usize::saturating_mul) > MAX_LISTED
        {
            self.line(&format!(
                "warning: the baseline's points suggest more than {MAX_LISTED} designs, and \
                 `exhaustive` tries them all; give a budget, or use `auto`, `mcts` or `sequential`"
            ));
        }
    }

    fn round(&self, round: usize, activity: &str) {
        match &self.bar {
            Some(bar) => bar.set_message(format!("{activity}, round {round}")),
            None if round == 1 => self.line(activity),
            None => {}
        }
    }

    fn line(&self, text: &str) {
        let write = || tell(&printable(text));
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
