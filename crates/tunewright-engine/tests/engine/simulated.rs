//! A front end whose candidates are numbers: their true times, with noise, drift and faults.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tunewright_core::space::Parameter;
use tunewright_core::{Space, Value};
use tunewright_engine::store::{Failure, FailureKind, Key, Store};
use tunewright_engine::{
    Bench, Builder, Candidate, Context, Event, Fault, Job, Metric, Mode, Outcome, Query, TuneError,
};

pub const NOISY: Metric = Metric::Noisy {
    patience: Duration::from_secs(3600),
    shares_cpu: true,
};

pub const STALL: Duration = Duration::from_millis(100);

/// One parameter, `n`, that numbers the candidates.
pub fn numbered(count: usize, constraints: &[String]) -> Space {
    let values = (0..count as i64).map(Value::Int).collect();
    let name = "n".to_owned();
    Space::grid(vec![Parameter { name, values }], constraints).unwrap()
}

/// With several parameters, each is a bit of the candidate's number.
pub fn number(path: &[usize]) -> usize {
    path.iter().enumerate().map(|(bit, plan)| plan << bit).sum()
}

pub fn job<'a>(space: &'a Space, store: &std::path::Path, metric: Metric) -> Job<'a> {
    let key = Key {
        name: "simulated".into(),
        ..Key::default()
    };
    Job::new(Query::new(key, space, Store::at(store)), metric)
}

#[derive(Default)]
pub struct Compiler {
    pub broken: Vec<usize>,
    pub delay: Duration,
    pub keeps_builds: bool,
    pub built: Mutex<Vec<usize>>,
    pub running: AtomicUsize,
    pub most_running: AtomicUsize,
}

impl Builder for Compiler {
    type Built = usize;

    fn build(&self, candidate: &Candidate, _: &Context) -> Result<usize, Fault> {
        let number = number(&candidate.path);
        self.most_running
            .fetch_max(self.running.fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(self.delay);
        self.running.fetch_sub(1, SeqCst);
        self.built.lock().unwrap().push(number);
        if self.broken.contains(&number) {
            return Err(
                Failure::new(FailureKind::BuildError, format!("{number} is broken")).into(),
            );
        }
        Ok(number)
    }

    fn restore(&self, candidate: &Candidate, _: &Context) -> Option<usize> {
        self.keeps_builds.then_some(number(&candidate.path))
    }

    fn is_usable(&self, winner: &Candidate, _: &Context) -> bool {
        !self.broken.contains(&number(&winner.path))
    }
}

pub struct Machine {
    pub times: Vec<f64>,
    /// The standard deviation of each sample, as a fraction. Drift and spikes scale with it.
    pub noise: f64,
    pub wrong: Vec<usize>,
    /// Candidates that crash once they have been sampled this often.
    pub crash_after: HashMap<usize, usize>,
    /// A candidate and which of its samples, for each that the machine stalls in.
    pub stalls: Vec<(usize, usize)>,
    /// The user presses Ctrl-C at the check after this many.
    pub checks_before_interrupt: usize,
    pub compiler: Compiler,
    pub samples: Vec<usize>,
    pub checked: Vec<usize>,
    pub overlapped: bool,
    pub warnings: Vec<String>,
    rng: ChaCha8Rng,
    phase: f64,
    wander: f64,
}

impl Machine {
    pub fn new(times: &[f64], noise: f64, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Self {
            times: times.to_vec(),
            noise,
            wrong: Vec::new(),
            crash_after: HashMap::new(),
            stalls: Vec::new(),
            checks_before_interrupt: usize::MAX,
            compiler: Compiler::default(),
            samples: vec![0; times.len()],
            checked: Vec::new(),
            overlapped: false,
            warnings: Vec::new(),
            phase: rng.random_range(0.0..6.3),
            wander: 0.0,
            rng,
        }
    }

    pub fn tune(&mut self, job: &Job) -> Result<Outcome, TuneError> {
        self.tune_in(Mode::Tune, job)
    }

    pub fn tune_in(&mut self, mode: Mode, job: &Job) -> Result<Outcome, TuneError> {
        let compiler = std::mem::take(&mut self.compiler);
        let mut warnings = Vec::new();
        let outcome = tunewright_engine::tune(
            job,
            mode,
            &compiler,
            &mut Device(self, &compiler),
            &mut |event| {
                if let Event::StoreFailed(error) = event {
                    warnings.push(error.to_string());
                }
            },
        );
        (self.compiler, self.warnings) = (compiler, warnings);
        outcome
    }

    pub fn built(&self) -> Vec<usize> {
        self.compiler.built.lock().unwrap().clone()
    }

    fn normal(&mut self) -> f64 {
        (0..12).map(|_| self.rng.random::<f64>()).sum::<f64>() - 6.0
    }

    /// White noise, a slow wave twice its size, a random walk, and a doubling every 50th sample.
    fn disturbance(&mut self) -> f64 {
        self.phase += 0.02;
        self.wander = 0.995 * self.wander + 0.1 * self.normal();
        let spike = self.noise > 0.0 && self.rng.random_bool(0.02);
        let spread = self.normal() + 2.0 * self.phase.sin() + self.wander;
        (self.noise * spread).exp() * if spike { 2.0 } else { 1.0 }
    }
}

struct Device<'a>(&'a mut Machine, &'a Compiler);

impl Bench<usize> for Device<'_> {
    fn set_reference(&mut self, baseline: &usize, context: &Context) -> Result<Option<f64>, Fault> {
        self.check(baseline, context)
    }

    fn restore_reference(&mut self, _: &usize) -> bool {
        true
    }

    fn check(&mut self, candidate: &usize, _: &Context) -> Result<Option<f64>, Fault> {
        if self.0.checked.len() == self.0.checks_before_interrupt {
            return Err(Fault::Stopped);
        }
        self.0.checked.push(*candidate);
        if self.0.wrong.contains(candidate) {
            return Err(Failure::new(FailureKind::WrongOutput, "differs").into());
        }
        Ok(None)
    }

    fn sample(
        &mut self,
        round: &[&usize],
        _: &Context,
    ) -> Result<Vec<Result<f64, Failure>>, Fault> {
        let Self(machine, compiler) = self;
        let sample = |&&number: &&usize| {
            machine.overlapped |= compiler.running.load(SeqCst) > 0;
            if machine.crash_after.get(&number) == Some(&machine.samples[number]) {
                return Err(Failure::new(FailureKind::Crash, "segfault"));
            }
            machine.samples[number] += 1;
            if machine.stalls.contains(&(number, machine.samples[number])) {
                std::thread::sleep(STALL);
                return Ok(100.0 * machine.times[number]);
            }
            Ok(machine.times[number] * machine.disturbance())
        };
        Ok(round.iter().map(sample).collect())
    }
}
