//! Estimates every plan, and shortlists the best of each loop.
//!
//! Screening whole designs would not do: where `llvm-mca` is wrong about one loop, every design
//! that it favours has that loop's bad plan, and the gains of all other loops are lost with it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tunewright_program::ProgramError;

use crate::counts::Count;
use crate::options::LoopOptions;
use crate::stages::Stages;
use crate::survey::{LoopPlan, Survey};
use crate::{estimate, loops};

/// The indexes of a site, and of one of its plans.
type Pick = (usize, usize);

pub fn draw_up(
    options: &LoopOptions,
    stages: &Stages,
    survey: &mut Survey,
    interrupt: &AtomicBool,
) -> Result<(), ProgramError> {
    let batches = batches(stages, survey);
    (options.tell)(&format!(
        "estimating {} plans",
        batches.iter().flatten().count()
    ));
    let next = AtomicUsize::new(0);
    let work = || {
        let mut estimates = Vec::new();
        while let Some(batch) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
            if interrupt.load(Ordering::Relaxed) {
                return Err(ProgramError::failed("interrupted"));
            }
            estimates.extend(batch.iter().zip(estimate_batch(stages, survey, batch)));
        }
        Ok(estimates)
    };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let estimates = std::thread::scope(|scope| {
        let jobs = options.jobs.unwrap_or_else(cores).min(batches.len());
        let workers: Vec<_> = (0..jobs).map(|_| scope.spawn(work)).collect();
        let ended = workers.into_iter().map(|worker| worker.join());
        let ended = ended.map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        ended.collect::<Result<Vec<_>, _>>()
    })?;
    for (&(site, plan), estimate) in estimates.into_iter().flatten() {
        survey.sites[site].plans[plan].estimate = estimate;
    }

    let cost = |plan: &LoopPlan| plan.estimate.unwrap_or(f64::INFINITY);
    for site in &mut survey.sites {
        site.plans
            .sort_by(|one, other| cost(one).total_cmp(&cost(other)));
        site.plans
            .iter_mut()
            .take(options.measure)
            .for_each(|plan| plan.is_shortlisted = true);
    }
    Ok(())
}

/// One compile serves a plan of each loop, so long as none of those loops is inside another.
fn batches(stages: &Stages, survey: &Survey) -> Vec<Vec<Pick>> {
    let mut batches: BTreeMap<_, Vec<Pick>> = BTreeMap::new();
    for (index, site) in survey.sites.iter().enumerate() {
        let height = site
            .copies
            .iter()
            .map(|&copy| loops::height(&stages.loops, copy))
            .max();
        for plan in 0..site.plans.len() {
            batches
                .entry((height, plan))
                .or_default()
                .push((index, plan));
        }
    }
    batches.into_values().collect()
}

/// Plans that a tool fails on get no estimate, and so come last.
fn estimate_batch(stages: &Stages, survey: &Survey, batch: &[Pick]) -> Vec<Option<f64>> {
    let picks = || {
        batch
            .iter()
            .map(|&(site, plan)| (&survey.sites[site], plan))
    };
    let design = picks()
        .map(|(site, plan)| (site.place.clone(), site.plans[plan].hints))
        .collect();
    let mut counts = vec![Count::default(); survey.counts.len()];
    for &copy in picks().flat_map(|(site, _)| &site.copies) {
        counts[copy] = survey.counts[copy];
    }
    let cycles = estimate::cycles(stages, &design, &counts).ok();
    let estimate = |copies| estimate::per_iteration(copies, cycles.as_ref()?, &counts);
    picks().map(|(site, _)| estimate(&site.copies)).collect()
}
