//! Finds out, once, which loops a search covers and what it may ask of each.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use tunewright_program::ProgramError;

use crate::counts::Count;
use crate::hints::{Hints, LoopHints};
use crate::loops::Loop;
use crate::offer::PlanRules;
use crate::options::LoopOptions;
use crate::places::SourcePosition;
use crate::run_command::RunCommand;
use crate::stages::{Stages, Start};
use crate::start::StartTimes;
use crate::{counts, estimate, loops, probe, run_command, selection, work};

/// A loop with less of the estimated cycles could not give a gain that can be measured.
const MIN_SHARE: f64 = 0.01;

/// A loop of the source, with what the survey found out about it.
#[derive(Deserialize, Serialize)]
pub struct LoopSite {
    pub place: SourcePosition,
    /// The loops of the IR that come from it.
    pub copies: Vec<usize>,
    /// Its part of the estimated cycles of all loops, if they were counted.
    pub share: Option<f64>,
    /// Its cycles for each iteration with no change, if it ran.
    pub estimate: Option<f64>,
    pub is_in_system_header: bool,
    /// Why it has no plans, or fewer than one might expect.
    pub note: Option<String>,
    /// The changes that it can take. Once they have estimates, the best is first.
    pub plans: Vec<LoopPlan>,
}

impl LoopSite {
    /// Whether it is one of the many that any C++ file gets from its library.
    pub fn is_incidental(&self) -> bool {
        self.is_in_system_header
            && self.plans.is_empty()
            && self.share.is_none_or(|share| share < MIN_SHARE)
    }
}

#[derive(Deserialize, Serialize)]
pub struct LoopPlan {
    pub hints: Hints,
    /// The loop's cycles for each iteration of the source.
    pub estimate: Option<f64>,
    /// The iterations that one pass through the loop does, once it has an estimate.
    pub step: u32,
    /// Whether the loop's decision point offers it.
    pub is_shortlisted: bool,
}

#[derive(Default)]
pub struct Survey {
    /// The loop with the most cycles is first.
    pub sites: Vec<LoopSite>,
    /// For each loop of the IR.
    pub counts: Vec<Count>,
    /// Measured once there are plans to build.
    pub start_times: Option<StartTimes>,
}

impl Survey {
    pub fn take(
        options: &LoopOptions,
        stages: &Stages,
        program: &RunCommand,
        interrupt: &AtomicBool,
    ) -> Result<Self, ProgramError> {
        let loops = &stages.loops;
        let places: Vec<&SourcePosition> = selection::places(stages, &options.functions)?;
        if places.is_empty() {
            return Ok(Self::default());
        }
        let dir = work::scratch(&stages.work)?;
        counts::build(stages, dir.path(), &dir.path().join(run_command::NAME))?;
        program.run_once(options, dir.path(), || interrupt.load(Ordering::Relaxed))?;
        let counted = counts::read(dir.path(), loops.len());
        let is_counted = counted.is_some();
        let counts = counted.unwrap_or_else(|| {
            (options.tell)("warning: the program left no count of its loops, as after `_exit`, so all are tuned",
            );
            vec![Count::ASSUMED; loops.len()]
        });
        let estimates = estimate::of_loops(stages, &LoopHints::new(), &counts)?;
        let all_cycles = estimates.iter().map(|it| it.cycles).sum::<f64>().max(1.0);
        let share_of = |place: &SourcePosition| {
            let copies = loops::copies(loops, place).into_iter();
            copies.map(|copy| estimates[copy].cycles).sum::<f64>() / all_cycles
        };
        // A function that the user names matters, however small its part of the program is.
        let least_share = |place: &SourcePosition| match &options.functions[..] {
            [] => MIN_SHARE,
            _ => {
                let own = places
                    .iter()
                    .filter(|other| other.function == place.function);
                MIN_SHARE * own.map(|other| share_of(other)).sum::<f64>()
            }
        };
        let is_asked_for = options.all_loops || !options.functions.is_empty();

        let mut sites = Vec::new();
        for (&place, answers) in places.iter().zip(probe::ask(stages, &places)?) {
            let copies = loops::copies(loops, place);
            let any = |test: fn(&Loop) -> bool| copies.iter().any(|&copy| test(&loops[copy]));
            let share = share_of(place);
            let is_in_system_header = stages.compiler.is_system_header(place.file.as_ref());
            let trips = copies.iter().map(|&copy| counts[copy].trips());
            let offer = PlanRules {
                answers,
                may_reorder: options.reorder_floats,
                has_near_dependence: any(|copy| copy.has_near_dependence),
                is_outer: copies.iter().all(|&copy| loops::height(loops, copy) > 0),
                trips: trips.fold(0.0, f64::max) as u32,
            };
            let estimate = estimate::per_iteration(&copies, &estimates, &counts);
            let left_alone = if any(|copy| copy.origin.iter().any(|origin| origin.has_own_hints)) {
                Some("it has hints of its own, from a pragma or from -fno-unroll-loops or -O1")
            } else if estimate.is_none() {
                Some("it never ran")
            } else if is_in_system_header && !is_asked_for {
                Some("a system header is no place for a pragma; --all-loops tunes it for -o")
            } else if is_counted && share < least_share(place) && !options.all_loops {
                Some("too little of the time; --all-loops tunes it")
            } else {
                None
            };
            let changes = left_alone.map_or_else(|| offer.changes(), |_| Vec::new());
            let plans = changes.into_iter().map(|hints| LoopPlan {
                hints,
                estimate: None,
                step: 1,
                is_shortlisted: false,
            });
            sites.push(LoopSite {
                place: place.clone(),
                copies,
                share: is_counted.then_some(share),
                estimate,
                is_in_system_header,
                note: left_alone.or(offer.note()).map(Into::into),
                plans: plans.collect(),
            });
        }
        let share = |site: &LoopSite| site.share.unwrap_or(0.0);
        sites.sort_by(|one, other| share(other).total_cmp(&share(one)));
        Ok(Self {
            sites,
            counts,
            start_times: None,
        })
    }

    pub fn start(&self) -> Start {
        self.start_times.map(StartTimes::best).unwrap_or_default()
    }

    pub fn has_plans(&self) -> bool {
        self.sites.iter().any(|site| !site.plans.is_empty())
    }
}
