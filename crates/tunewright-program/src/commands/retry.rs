//! `[retry]` on this machine: a command that fails gets further attempts.

use tunewright_engine::store::FailureKind;
use tunewright_engine::{Context, Fault};

use super::Commands;

impl Commands<'_> {
    /// A command that timed out gets none, since each would cost as much again.
    pub(super) fn retrying<T>(
        &self,
        context: &Context,
        mut attempt: impl FnMut() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let Some(retry) = &self.file.retry else {
            return attempt();
        };
        for _ in 1..retry.attempts {
            match attempt() {
                Err(Fault::Failed(failure)) if failure.kind != FailureKind::Timeout => {}
                ended => return ended,
            }
            context.pause(retry.cooldown);
        }
        attempt()
    }
}
