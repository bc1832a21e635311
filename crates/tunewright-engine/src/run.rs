//! One search from its baseline to its verdict, and the steps that its stages share.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use tunewright_core::{Budget, Design, Path, Space};

use super::evaluator::{Evaluation, Evaluator};
use super::history::{TrialHistory, locate};
use super::{
    Bench, Builder, Candidate, Context, Event, Job, Outcome, Source, TuneError, WorkerPool,
};
use crate::event::Reporter;
use crate::halt::Halt;
use crate::job::Start;
use crate::store::{Choice, CutShort, Finding, KeyLock, Recent, Trial};

/// The winner, and how it did against the baseline.
#[derive(Clone)]
pub(super) struct Decision {
    pub winner: Path,
    pub baseline_metric: f64,
    pub best_metric: f64,
    pub margin: Option<f64>,
}

/// What the store holds from searches that finished.
pub(super) struct Past {
    /// What this search continues.
    pub earlier: Option<Finding>,
    /// That would have answered the job, but for hints that it was not given.
    pub only_hints: bool,
    /// The winner of a record that does not say what it depends on.
    pub unverified: Option<Design>,
    pub recent: Recent,
}

pub(super) struct Run<'a, 'r, B: Builder> {
    pub job: &'a Job<'a>,
    /// The job's, with what the trials have added to it.
    pub space: Cow<'a, Space>,
    pub builder: &'a B,
    pub bench: &'a mut dyn Bench<B::Built>,
    pub pool: Option<&'a dyn WorkerPool<B::Built>>,
    pub reporter: &'a mut Reporter<'r>,
    pub key_lock: Option<&'a KeyLock>,
    pub context: Context<'a>,
    pub history: TrialHistory<B::Built>,
    /// The builds that wait for the end of the search to be measured.
    pub screened: HashMap<Path, B::Built>,
    pub began: Instant,
    /// Known once it has been measured.
    pub baseline: Option<Path>,
    /// The wall time of the leader's last sample, for planning under a time budget.
    pub sample_time: Duration,
    pub recent: Recent,
    /// How many trials came from the record that is continued.
    pub inherited: usize,
    /// That record's winner.
    pub incumbent: Option<Path>,
    /// Builds have said that they survive a design that does not fit.
    pub recovers: bool,
    /// A stored winner that is tried first.
    pub unverified: Option<Design>,
    pub cut_short: Option<CutShort>,
    /// The strategy is not asked.
    pub only_hints: bool,
    /// The trials that may meet the target, and have not been confirmed.
    pub promising: Vec<Path>,
    pub is_simplifying: bool,
    /// Those of the record that is continued included.
    pub simplifying_trials: usize,
    pub simplified_from: Option<Choice>,
    /// The search's winner, if simplifying it was interrupted.
    pub confirmed: Option<Decision>,
    pub abandoned_compiles: usize,
    new_trials: usize,
    /// How long the runs that this one follows had searched.
    earlier_seconds: f64,
    /// The part of that which counts toward the time budget.
    pub resumed_time: Duration,
    pub finals_began: Option<Instant>,
}

impl<'a, 'r, B: Builder> Run<'a, 'r, B> {
    pub fn new(
        job: &'a Job<'a>,
        builder: &'a B,
        bench: &'a mut dyn Bench<B::Built>,
        reporter: &'a mut Reporter<'r>,
        key_lock: Option<&'a KeyLock>,
        context: Context<'a>,
        Past {
            earlier,
            only_hints,
            unverified,
            recent,
        }: Past,
    ) -> Self {
        let (mut history, mut space) = (TrialHistory::new(), Cow::Borrowed(job.query.space));
        let mut take_over = |trials: &[Trial]| {
            for trial in trials {
                if let Some(path) = locate(&mut space, trial) {
                    history.add(&path, trial.clone());
                }
            }
            let trials = history.paths().iter().filter_map(|path| history.get(path));
            let ends = trials.filter_map(|trial| trial.ended_seconds);
            (history.count(), ends.fold(0.0, f64::max))
        };
        let (inherited, inherited_seconds) =
            take_over(earlier.as_ref().map_or(&[], |earlier| &earlier.trials));
        let (_, earlier_seconds) = take_over(key_lock.map_or(&[], KeyLock::earlier_trials));
        let resumed_time = Duration::try_from_secs_f64(earlier_seconds - inherited_seconds).ok();
        let earlier = earlier.as_ref();
        let incumbent = earlier.and_then(|earlier| space.path_of(&earlier.winner.design));
        Self {
            incumbent: incumbent.map(|path| history.original(&path)),
            earlier_seconds,
            resumed_time: resumed_time
                .filter(|_| job.plan.resumes_time)
                .unwrap_or_default(),
            finals_began: None,
            job,
            builder,
            bench,
            pool: None,
            reporter,
            key_lock,
            context: Context {
                folder: key_lock.and_then(KeyLock::folder),
                key_lock,
                ..context
            },
            history,
            began: context.now(),
            baseline: None,
            sample_time: Duration::ZERO,
            recent,
            inherited,
            space,
            screened: HashMap::new(),
            recovers: false,
            unverified,
            cut_short: earlier.and_then(|it| it.cut_short).filter(|_| only_hints),
            only_hints,
            promising: Vec::new(),
            is_simplifying: false,
            simplifying_trials: earlier.map_or(0, |it| it.simplifying_trials.min(inherited)),
            simplified_from: None,
            confirmed: None,
            abandoned_compiles: 0,
            new_trials: 0,
        }
    }

    pub fn finish(mut self) -> Result<Outcome, TuneError> {
        self.reporter.send(Event::Started {
            planned: self.planned_trials(),
            resumed: self.history.count(),
        });
        let (source, decision) = match self.decide() {
            Ok(decision) => (Source::Search, Some(decision)),
            Err(Halt::Stopped) => (
                Source::Interrupted,
                self.confirmed.take().or_else(|| self.best_so_far()),
            ),
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Unstable(reason)) => {
                self.key_lock.inspect(|key_lock| key_lock.disown_trials());
                return Err(TuneError::Broken(reason));
            }
        };
        // The verdict is given as the machine that reached it measures.
        let scale = self.primary().map_or(1.0, |primary| primary.scale);
        let untried_hints = self.untried_hints().cloned().collect();
        let space = &*self.space;
        let winner = match &decision {
            Some(decision) => decision.winner.clone(),
            None => space.paths().next().unwrap_or_default(),
        };
        let winner = Candidate::at(space, winner);
        let abandoned = (self.abandoned_compiles > 0).then(|| {
            let count = self.abandoned_compiles;
            format!(
                "configs left untried, since they compiled far more slowly than the rest: {count}"
            )
        });
        let mut finding = decision
            .zip(self.baseline)
            .map(|(decision, baseline)| Finding {
                winner: winner.choice.clone(),
                baseline: Candidate::at(space, baseline.clone()).choice,
                baseline_metric: decision.baseline_metric / scale,
                best_metric: decision.best_metric / scale,
                margin: decision.margin.map(|margin| margin / scale),
                seconds: self.context.since(self.began).as_secs_f64(),
                finals_seconds: (self.finals_began)
                    .map_or(0.0, |at| self.context.since(at).as_secs_f64()),
                scale: self.job.scale.clone(),
                omitted_trials: 0,
                cut_short: self.cut_short,
                untried_hints,
                simplified_from: self.simplified_from.filter(|_| decision.winner != baseline),
                simplifying_trials: self.simplifying_trials,
                forgone_percent: self.history.forgone_percent(),
                notes: Vec::from_iter(abandoned),
                trials: self.history.into_trials(),
                ..Finding::default()
            });
        finding.iter_mut().for_each(|f| self.bench.annotate(f));
        Ok(Outcome {
            winner,
            source,
            finding,
            key: None,
            trials: self.new_trials,
        })
    }

    /// Whether the run before ran out of time with all its trials done.
    pub fn resumes_finals(&self) -> bool {
        self.job.plan.resumes_time && self.new_trials == 0 && self.history.count() > self.inherited
    }

    pub fn best_so_far(&self) -> Option<Decision> {
        let baseline = self.baseline.as_ref()?;
        let best = self.by_scores(baseline, self.best_candidate(baseline).unwrap_or(baseline));
        Some(best).filter(|best| best.best_metric.is_finite())
    }

    /// The best trial, if it is better than the baseline.
    pub fn best_candidate(&self, baseline: &Path) -> Option<&Path> {
        self.history.better_than(baseline).first().copied()
    }

    pub fn by_scores(&self, baseline: &Path, winner: &Path) -> Decision {
        Decision {
            winner: winner.clone(),
            baseline_metric: self
                .history
                .get(baseline)
                .map_or(f64::INFINITY, Trial::score),
            best_metric: self.history.score(winner),
            margin: None,
        }
    }

    fn planned_trials(&self) -> Option<usize> {
        let plan = &self.job.plan;
        match plan.own_strategy {
            _ if self.only_hints => self.budget().trials,
            Some(_) => None,
            None => plan.strategy.planned_trials(&self.space, self.budget()),
        }
    }

    /// The job's budget, with room for the trials that cost none of it.
    pub fn budget(&self) -> Budget {
        let Budget { trials, time } = self.job.plan.budget;
        let free = match self.job.plan.start {
            Start::Continue => self.inherited,
            _ => self.simplifying_trials,
        };
        let trials = match self.only_hints {
            true => Some(self.history.count() + self.untried_hints().count()),
            false => trials.map(|trials| trials.saturating_add(free)),
        };
        Budget { trials, time }
    }

    /// The job's hints that are in the space, and have had no trial.
    pub fn untried_hints(&self) -> impl Iterator<Item = &Design> {
        let is_untried = |path: Path| self.history.get(&path).is_none();
        let hints = self.job.plan.hints.iter();
        hints.filter(move |design| self.space.path_of(design).is_some_and(is_untried))
    }

    /// Checks a trial's build and takes its first samples.
    pub fn measure(
        &mut self,
        trial: &mut Trial,
        built: &B::Built,
        context: &Context,
    ) -> Result<(), Halt> {
        let context = &Context {
            on_trial: Some(&trial.choice),
            ..*context
        };
        let evaluation = match self.pool {
            Some(pool) => self.evaluator().evaluate_in(pool, built, context),
            None => self.evaluator().measure(self.bench, built, context),
        };
        self.key_lock.inspect(|key_lock| key_lock.clear_risk());
        self.enter(evaluation?, trial);
        Ok(())
    }

    pub fn evaluator(&self) -> Evaluator {
        Evaluator {
            metric: self.job.metric,
            leader: self.history.leader(),
        }
    }

    pub fn enter(&mut self, evaluation: Evaluation, trial: &mut Trial) {
        self.sample_time = evaluation.sample_time.unwrap_or(self.sample_time);
        (trial.samples, trial.failure) = (evaluation.samples, evaluation.failure);
        (trial.machine, trial.measure_seconds) =
            (evaluation.machine, evaluation.time.as_secs_f64());
    }

    /// Enters a finished trial in the history and the journal, and reports it.
    pub fn record(&mut self, path: &Path, mut trial: Trial) {
        trial.ended_seconds =
            Some(self.earlier_seconds + self.context.since(self.began).as_secs_f64());
        self.history.add(path, trial.clone());
        self.new_trials += usize::from(!self.is_simplifying);
        self.watch(path);
        self.journal(path);
        let baseline = self.baseline.as_ref().map(|path| self.history.guide(path));
        self.reporter.send(Event::Trial {
            trial: &trial,
            finished: self.history.count(),
            scores: baseline.zip(self.history.best_guided().map(Trial::guide)),
        });
    }

    pub fn journal(&mut self, path: &[usize]) {
        if let (Some(key_lock), Some(trial)) = (self.key_lock, self.history.get(path)) {
            self.reporter.store(key_lock.journal(trial));
        }
    }

    pub fn nominate(&mut self, path: Path, built: Option<B::Built>) {
        for loser in self.history.nominate(path, built) {
            self.builder.discard(loser);
        }
    }
}
