//! A call that may measure nothing now, and takes nothing on trust either.

use tunewright_engine::store::Record;
use tunewright_engine::{Mode, Source, Start, TuneError};

use super::{Served, Server};
use crate::KernelBackend;
use crate::winners::ranking;

impl<B: KernelBackend> Server<'_, '_, B> {
    /// What tuning would give, if that needs no run. Otherwise the baseline.
    pub(super) fn serve_or_defer(&mut self) -> Result<Served, TuneError> {
        let start = self.job.plan.start;
        let known = self.winners.clone().take(&self.job.query.key);
        let known = known.filter(|_| start != Start::Retune);
        let was_known = known.is_some();
        let is_whole = |it: &Record| !(it.key.size.is_unknown() || self.is_remedied(&it.finding));
        let stored = || self.stored().filter(|it| start.reuses() && is_whole(it));
        let is_proven = |server: &mut Self, record: &Record| {
            let finding = &record.finding;
            let verdict = |choice| finding.verdicts.get(&server.call.class(choice)).copied();
            let best = ranking(finding).find(|choice| verdict(choice) != Some(false));
            best.filter(|choice| verdict(choice).is_some())
                .is_some_and(|choice| server.recheck(finding).builds(choice))
        };
        let mut record = known.or_else(stored);
        if let Some(record) = record.take_if(|record| is_proven(self, record)) {
            let was_known = was_known || self.winners.knows(&record);
            return self.serve_from(record, Source::Store, was_known);
        }
        self.mode = Mode::Off;
        let (is_deferred, finding) = (true, record.map(|record| record.finding));
        (self.run_engine()).map(|served| Served {
            is_deferred,
            finding,
            ..served
        })
    }
}
