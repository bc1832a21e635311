//! What each run showed beside the one number that the engine gets: its workload's metric, and the
//! values that have limits. It is kept on disk, for a search that resumes.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tunewright_core::measure::typical;
use tunewright_core::{Design, PlanId};
use tunewright_engine::store::{Failure, FailureKind, Finding, LimitResult, WorkloadResult};

use super::Workspace;
use super::printed::Quantity;
use crate::program::{Limit, Program};

/// A noisy value is beyond its limit only once the median of this many is.
const MIN_NOISY_SAMPLES: usize = 3;

#[derive(Deserialize, Serialize)]
pub struct RunReading {
    pub design: Design,
    pub workload: usize,
    /// As the engine's scores are.
    pub metric: f64,
    /// One for each limit.
    pub limited: Vec<f64>,
}

#[derive(Deserialize, Serialize)]
enum Line {
    Run(RunReading),
    Unit(usize, Option<f64>),
}

#[derive(Default)]
pub struct Readings {
    runs: HashMap<(Design, usize), Vec<RunReading>>,
    /// The unit in which each source first gave its number.
    units: BTreeMap<usize, Option<f64>>,
    baseline: Design,
    file: PathBuf,
}

/// How a candidate stands to the limits.
pub enum Compliance {
    Within,
    NeedsRun,
    Beyond(Failure),
}

impl Readings {
    pub fn beside(baseline: &Workspace) -> Self {
        let file = baseline.beside_dir("readings.jsonl");
        let text = std::fs::read_to_string(&file).unwrap_or_default();
        let mut readings = Self {
            baseline: baseline.choice.design.clone(),
            file,
            ..Self::default()
        };
        (text.lines().flat_map(serde_json::from_str)).for_each(|line| readings.take(line));
        readings
    }

    fn take(&mut self, line: Line) {
        match line {
            Line::Run(run) => {
                let runs = self.runs.entry((run.design.clone(), run.workload));
                runs.or_default().push(run);
            }
            Line::Unit(source, unit) => drop(self.units.insert(source, unit)),
        }
    }

    fn keep(&mut self, line: Line) {
        // Without it, a resumed search learns them from its next runs.
        let file = File::options().create(true).append(true).open(&self.file);
        let text = serde_json::to_string(&line).unwrap_or_default();
        let _ = file.and_then(|mut file| writeln!(file, "{text}"));
        self.take(line);
    }

    pub fn add(&mut self, run: RunReading) {
        self.keep(Line::Run(run));
    }

    /// A program may print `990 µs` for one candidate and `1.01 ms` for the next.
    pub fn in_first_unit(
        &mut self,
        source: usize,
        Quantity { value, unit }: Quantity,
    ) -> Result<f64, Failure> {
        if !self.units.contains_key(&source) {
            self.keep(Line::Unit(source, unit));
        }
        match (unit, self.units[&source]) {
            (Some(unit), Some(first)) => Ok(value * (unit / first)),
            (None, None) => Ok(value),
            _ => Err(Failure::new(
                FailureKind::NoMetric,
                format!("the unit of {value} is not the baseline's, and cannot be converted to it"),
            )),
        }
    }

    fn of(&self, design: &[PlanId], workload: usize) -> &[RunReading] {
        let runs = self.runs.get(&(design.to_vec(), workload));
        runs.map_or(&[], Vec::as_slice)
    }

    /// The typical values of a design and of the baseline. The baseline's are from as many of its
    /// latest runs, which in the finals were made by turns with the design's.
    fn pair(
        &self,
        (design, workload): (&[PlanId], usize),
        value: impl Fn(&RunReading) -> f64,
    ) -> Option<[f64; 2]> {
        let both = [design, &self.baseline].map(|design| self.of(design, workload));
        let shared = Some(both[0].len().min(both[1].len())).filter(|count| *count > 0)?;
        let latest = |runs: &[RunReading]| {
            let runs = runs.iter().rev().take(shared.max(MIN_NOISY_SAMPLES));
            typical(&Vec::from_iter(runs.map(&value)))
        };
        Some(both.map(latest))
    }

    pub fn compliance(&self, program: &Program, design: &[PlanId], workload: usize) -> Compliance {
        let is_settled = |limit: &Limit| {
            limit.source.exact || self.of(design, workload).len() >= MIN_NOISY_SAMPLES
        };
        let mut compliance = Compliance::Within;
        for (place, limit) in program.limits.iter().enumerate() {
            let pair = self.pair((design, workload), |run| run.limited[place]);
            match pair.and_then(|pair| breach(limit, pair)) {
                Some(reason) if is_settled(limit) => {
                    return Compliance::Beyond(Failure::new(FailureKind::BeyondLimit, reason));
                }
                None if is_settled(limit) || design != self.baseline => {}
                _ => compliance = Compliance::NeedsRun,
            }
        }
        compliance
    }

    /// Why the baseline itself may not win, if it may not.
    pub fn baseline_breach(&self, program: &Program) -> Option<Failure> {
        (0..program.runs_per_sample()).find_map(|workload| {
            match self.compliance(program, &self.baseline, workload) {
                Compliance::Beyond(failure) => Some(failure),
                _ => None,
            }
        })
    }

    /// Each limit's value for a design, on the workload where that is worst.
    fn limited(&self, program: &Program, design: &[PlanId]) -> Option<Vec<f64>> {
        let worst = |(place, limit): (usize, &Limit)| {
            let workloads = 0..program.runs_per_sample();
            let pairs =
                workloads.filter_map(|it| self.pair((design, it), |run| run.limited[place]));
            let worse = if limit.at_most.is_some() {
                f64::max
            } else {
                f64::min
            };
            pairs.map(|[own, _]| own).reduce(worse)
        };
        program.limits.iter().enumerate().map(worst).collect()
    }

    pub fn annotate(&self, program: &Program, finding: &mut Finding) {
        for trial in &mut finding.trials {
            let design = trial.same_as.as_ref().unwrap_or(&trial.choice.design);
            trial.limited = (self.limited(program, design)).unwrap_or(trial.limited.clone());
            // It shows what the limit costs.
            let is_beyond = trial
                .failure
                .as_ref()
                .is_some_and(|it| it.kind == FailureKind::BeyondLimit);
            if is_beyond && trial.samples.is_empty() {
                let workloads = 0..program.runs_per_sample();
                let own = workloads.map(|it| Some(self.pair((design, it), |run| run.metric)?[0]));
                let scores: Option<Vec<f64>> = own.collect();
                trial
                    .samples
                    .extend(scores.and_then(|it| program.combined(&it).ok()));
            }
        }
        let baseline = self.limited(program, &self.baseline).unwrap_or_default();
        let limit = |(limit, baseline): (&Limit, f64)| LimitResult {
            scale: limit.source.scale(),
            at_least: limit.at_least.map(|it| it.value(baseline)),
            at_most: limit.at_most.map(|it| it.value(baseline)),
        };
        finding.limits = program.limits.iter().zip(baseline).map(limit).collect();
        let winner = finding
            .trial(&finding.winner.design)
            .and_then(|it| it.same_as.clone());
        let winner = winner.unwrap_or(finding.winner.design.clone());
        let workloads = program.workloads.iter().enumerate();
        let workloads = workloads.filter_map(|(place, workload)| {
            let [best_metric, baseline_metric] = self.pair((&winner, place), |run| run.metric)?;
            Some(WorkloadResult {
                name: workload.name.clone(),
                weight: workload.weight,
                baseline_metric,
                best_metric,
            })
        });
        finding.workloads = workloads.collect();
    }
}

fn breach(limit: &Limit, [own, baseline]: [f64; 2]) -> Option<String> {
    let [least, most] = [limit.at_least, limit.at_most].map(|it| Some(it?.value(baseline)));
    let below = least.filter(|least| own < *least).map(|it| ("below", it));
    let (side, bound) = below.or(most.filter(|most| own > *most).map(|it| ("above", it)))?;
    let scale = limit.source.scale();
    let name = Some(&*scale.name).filter(|it| !it.is_empty());
    let name = name.or(limit.source.files.first().map(|it| it.text()));
    let [own, bound] = [own, bound].map(|it| format!("{it:.5e}").parse().unwrap_or(it));
    Some(format!("{} is {own}, {side} the limit of {bound}", name?))
}

impl Program {
    /// The weighted geometric mean of a score for each workload.
    pub(super) fn combined(&self, scores: &[f64]) -> Result<f64, Failure> {
        if let [only] = scores {
            return Ok(*only);
        }
        let total: f64 = self.workloads.iter().map(|it| it.weight).sum();
        let mut mean = 0.0;
        for (workload, score) in self.workloads.iter().zip(scores) {
            let value = self.oriented(*score);
            if value <= 0.0 {
                let name = &workload.name;
                let reason =
                    format!("the metric is {value} on {name}, and workloads need one above 0");
                return Err(Failure::new(FailureKind::NoMetric, reason));
            }
            mean += value.ln() * (workload.weight / total);
        }
        // The logarithms must not turn 4 into 3.9999999999999996.
        let mean: f64 = mean.exp();
        Ok(self.oriented(format!("{mean:.13e}").parse().unwrap_or(mean)))
    }
}
