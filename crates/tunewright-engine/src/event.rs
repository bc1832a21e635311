//! What a look-up or a search reports on its way.

use crate::store::{StoreError, Trial};

/// Something that a user may want to see while the loop runs.
#[derive(Debug)]
pub enum Event<'a> {
    /// A winner is stored under this name, but not for this key. The text says what differs.
    Missed(&'a str),
    /// Another process is searching for the same key.
    Waiting,
    /// It still is, or the search waits for its builds. Sent many times a second, so that a front
    /// end can look for Ctrl-C.
    StillWaiting,
    /// The store failed. Tuning goes on without it. Sent at most once for a job.
    StoreFailed(&'a StoreError),
    /// A search begins.
    Started {
        /// The trials that it will have when it ends, if that is known.
        planned: Option<usize>,
        /// The trials taken over from interrupted runs, and from a record that is continued.
        resumed: usize,
    },
    /// A trial ended.
    Trial {
        /// What became of it.
        trial: &'a Trial,
        /// The trials so far, resumed ones included.
        finished: usize,
        /// The baseline's score and the best so far, once the baseline has one. They are estimates
        /// if the job has a shortlist.
        scores: Option<(f64, f64)>,
    },
    /// A trial that only had an estimate was checked and measured.
    Measured(&'a Trial),
    /// A round of the race among the best candidates begins.
    Racing {
        /// Counted from 1.
        round: usize,
        /// How many are still in.
        entrants: usize,
    },
    /// A round of the finalists against the baseline begins.
    Confirming {
        /// Counted from 1.
        round: usize,
        /// How many are still in, the baseline included.
        entrants: usize,
    },
    /// The winner is confirmed, and simpler designs are tried. Their trials cost no budget.
    Simplifying {
        /// In how many parameters it differs from the baseline.
        departures: usize,
    },
    /// A round of simpler designs against the winner begins.
    Comparing {
        /// Counted from 1.
        round: usize,
        /// How many are still in, the winner included.
        entrants: usize,
    },
}

pub(crate) struct Reporter<'a> {
    on_event: &'a mut dyn FnMut(Event),
    store_failed: bool,
}

impl<'a> Reporter<'a> {
    pub fn new(on_event: &'a mut dyn FnMut(Event)) -> Self {
        Self {
            on_event,
            store_failed: false,
        }
    }

    pub fn send(&mut self, event: Event) {
        (self.on_event)(event);
    }

    /// Carries on past a failure of the store, and reports only the first.
    pub fn store<T>(&mut self, result: Result<T, StoreError>) -> Option<T> {
        if let Err(error) = &result
            && !std::mem::replace(&mut self.store_failed, true)
        {
            self.send(Event::StoreFailed(error));
        }
        result.ok()
    }
}
