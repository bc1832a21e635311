//! A candidate's check and first samples, on whichever bench and thread that happens.

use std::time::Duration;

use tunewright_core::measure::screen::needs_sample;

use super::{Bench, Context, Fault, Metric, WorkerPool, blame};
use crate::halt::finite;
use crate::store::{Failure, FailureKind};

#[derive(Clone, Copy)]
pub(super) struct Evaluator {
    pub metric: Metric,
    /// The best score so far.
    pub leader: f64,
}

#[derive(Default)]
pub(super) struct Evaluation {
    pub samples: Vec<f64>,
    pub failure: Option<Failure>,
    pub machine: Option<String>,
    pub time: Duration,
    /// The wall time of a sample that was as good as the leader's, if one was.
    pub sample_time: Option<Duration>,
}

impl Evaluator {
    /// A candidate's own failure is part of the evidence.
    pub fn measure<Built>(
        self,
        bench: &mut dyn Bench<Built>,
        built: &Built,
        context: &Context,
    ) -> Result<Evaluation, Fault> {
        let began = context.now();
        let evaluation = match bench.check(built, context) {
            Ok(first) => self.first_look(bench, built, first, context),
            // It is safe to run, and its speed shows the user what refusing it costs.
            Err(Fault::Failed(refusal))
                if refusal.kind == FailureKind::OtherRounding || refusal.remedy.is_some() =>
            {
                let failure = Some(refusal);
                let timed = self.first_look(bench, built, None, context);
                timed.map(|timed| Evaluation { failure, ..timed })
            }
            Err(fault) => Err(fault),
        };
        let evaluation = blame(evaluation)?.unwrap_or_else(|failure| Evaluation {
            failure: Some(failure),
            ..Evaluation::default()
        });
        let time = context.since(began);
        Ok(Evaluation { time, ..evaluation })
    }

    /// The same, on the next machine to be free. Nothing is kept from one that is lost.
    pub fn evaluate_in<Built>(
        self,
        pool: &dyn WorkerPool<Built>,
        built: &Built,
        context: &Context,
    ) -> Result<Evaluation, Fault> {
        let mut evaluation = Evaluation::default();
        let work = &mut |bench: &mut dyn Bench<Built>| {
            evaluation = self.measure(bench, built, context)?;
            Ok(())
        };
        evaluation.machine = Some(pool.lend(work, context)?);
        Ok(evaluation)
    }

    /// The first samples of a candidate that passed its check, which may have given one already.
    pub fn first_look<Built>(
        self,
        bench: &mut dyn Bench<Built>,
        built: &Built,
        first: Option<f64>,
        context: &Context,
    ) -> Result<Evaluation, Fault> {
        let mut evaluation = Evaluation::default();
        evaluation.samples.extend(first.map(finite).transpose()?);
        let wanted = |samples: &[f64]| match self.metric {
            Metric::Exact => samples.is_empty(),
            Metric::Noisy { .. } => needs_sample(samples, self.leader),
        };
        while wanted(&evaluation.samples) {
            let began = context.now();
            let value = sample_one(bench, built, context)?;
            if value <= self.leader {
                evaluation.sample_time = Some(context.since(began));
            }
            evaluation.samples.push(value);
        }
        Ok(evaluation)
    }
}

pub(super) fn sample_one<Built>(
    bench: &mut dyn Bench<Built>,
    built: &Built,
    context: &Context,
) -> Result<f64, Fault> {
    let value = bench.sample(&[built], context)?.pop();
    Ok(finite(value.unwrap_or(Ok(f64::NAN))?)?)
}
