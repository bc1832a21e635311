//! Tells the user of a tuning that lasts.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::Scope;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_engine::Event;

use super::host::Host;

/// A shorter tuning says nothing.
const QUIET_TIME: Duration = Duration::from_secs(2);
const TICK: Duration = Duration::from_millis(500);

/// The loop can be silent for as long as a compile takes, so a thread keeps the time.
pub struct ProgressTicker<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    host: &'env Host,
    ticker: Option<Sender<String>>,
    planned: Option<usize>,
}

impl<'scope, 'env> ProgressTicker<'scope, 'env> {
    pub fn new(scope: &'scope Scope<'scope, 'env>, host: &'env Host) -> Self {
        Self {
            scope,
            host,
            ticker: None,
            planned: None,
        }
    }

    pub fn see(&mut self, event: &Event) {
        let status = match *event {
            Event::Waiting => "waiting for another process that tunes it".to_owned(),
            Event::Started { planned, resumed } => {
                self.planned = planned;
                self.tried(resumed, None)
            }
            Event::Trial {
                finished, scores, ..
            } => self.tried(finished, scores),
            _ => return,
        };
        let (scope, host) = (self.scope, self.host);
        let ticker = self.ticker.get_or_insert_with(|| start_ticker(scope, host));
        let _ = ticker.send(status);
    }

    fn tried(&self, finished: usize, scores: Option<(f64, f64)>) -> String {
        let planned = self.planned.map(|planned| format!(" of {planned}"));
        let gain = scores.map(|(baseline, best)| baseline / best);
        let gain = (gain.filter(|gain| gain.is_finite()))
            .map(|gain| format!(", the best {gain:.2} times as fast as the baseline"));
        let [planned, gain] = [planned, gain].map(Option::unwrap_or_default);
        format!("{finished}{planned} configs tried{gain}")
    }
}

/// It ends when the sender is dropped.
fn start_ticker<'scope>(scope: &'scope Scope<'scope, '_>, host: &'scope Host) -> Sender<String> {
    let (sender, receiver) = channel();
    let tick = move || {
        let (began, mut status) = (Instant::now(), String::new());
        let show = |status: &str, is_last: bool| {
            let is_cut_short = host.interrupted.load(Relaxed);
            let arguments = (status, began.elapsed().as_secs_f64(), is_last, is_cut_short);
            host.tell(|session| session.getattr("progress")?.call1(arguments).map(drop));
        };
        let mut due = QUIET_TIME;
        loop {
            match receiver.recv_timeout(due.saturating_sub(began.elapsed())) {
                Ok(news) => status = news,
                Err(RecvTimeoutError::Timeout) => {
                    show(&status, false);
                    due = began.elapsed() + TICK;
                }
                Err(RecvTimeoutError::Disconnected) if due > QUIET_TIME => {
                    return show(&status, true);
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    };
    // Without a thread there is only no progress to see.
    let _ = std::thread::Builder::new().spawn_scoped(scope, tick);
    sender
}
