//! A candidate's check and first samples, on whichever bench and thread that happens.

use std::time::{Duration, Instant};

use tunewright_core::measure::screen::needs_sample;

use super::run::finite;
use super::{Bench, Context, Fault, Fleet, Metric};
use crate::store::{Failure, FailureKind};

#[derive(Clone, Copy)]
pub(super) struct Examiner {
    pub metric: Metric,
    /// The best score so far.
    pub leader: f64,
}

#[derive(Default)]
pub(super) struct Evidence {
    pub samples: Vec<f64>,
    pub failure: Option<Failure>,
    pub machine: Option<String>,
    pub time: Duration,
    /// The wall time of a sample that was as good as the leader's, if one was.
    pub sample_time: Option<Duration>,
}

impl Examiner {
    /// A candidate's own failure is part of the evidence.
    pub fn examine<Built>(
        self,
        bench: &mut dyn Bench<Built>,
        built: &Built,
        context: &Context,
    ) -> Result<Evidence, Fault> {
        let began = Instant::now();
        let evidence = match bench.check(built, context) {
            Ok(first) => self.first_look(bench, built, first, context),
            // It is safe to run, and its speed shows the user what refusing it costs.
            Err(Fault::Failed(refusal))
                if refusal.kind == FailureKind::OtherRounding || refusal.remedy.is_some() =>
            {
                let failure = Some(refusal);
                let timed = self.first_look(bench, built, None, context);
                timed.map(|timed| Evidence { failure, ..timed })
            }
            Err(fault) => Err(fault),
        };
        let evidence = match evidence {
            Err(Fault::Failed(failure)) => Evidence {
                failure: Some(failure),
                ..Evidence::default()
            },
            evidence => evidence?,
        };
        let time = began.elapsed();
        Ok(Evidence { time, ..evidence })
    }

    /// The same, on the next machine to be free. Nothing is kept from one that is lost.
    pub fn examine_in<Built>(
        self,
        fleet: &dyn Fleet<Built>,
        built: &Built,
        context: &Context,
    ) -> Result<Evidence, Fault> {
        let mut evidence = Evidence::default();
        let work = &mut |bench: &mut dyn Bench<Built>| {
            evidence = self.examine(bench, built, context)?;
            Ok(())
        };
        evidence.machine = Some(fleet.lend(work, context)?);
        Ok(evidence)
    }

    /// The first samples of a candidate that passed its check, which may have given one already.
    pub fn first_look<Built>(
        self,
        bench: &mut dyn Bench<Built>,
        built: &Built,
        first: Option<f64>,
        context: &Context,
    ) -> Result<Evidence, Fault> {
        let mut evidence = Evidence::default();
        evidence.samples.extend(first.map(finite).transpose()?);
        let wanted = |samples: &[f64]| match self.metric {
            Metric::Exact => samples.is_empty(),
            Metric::Noisy { .. } => needs_sample(samples, self.leader),
        };
        while wanted(&evidence.samples) {
            let began = Instant::now();
            let value = bench.sample(&[built], context)?.pop();
            let value = finite(value.unwrap_or(Ok(f64::NAN))?)?;
            if value <= self.leader {
                evidence.sample_time = Some(began.elapsed());
            }
            evidence.samples.push(value);
        }
        Ok(evidence)
    }
}
