//! In `exact` mode, holds a winner to its baseline's arithmetic for each new class of call.

use pyo3::prelude::*;
use tunewright_kernel::Code;

use super::call::ColdCall;
use super::triton_call::PyConfig;
use crate::plain::Plain;

impl<'py> ColdCall<'_, 'py> {
    /// `winner`, if it keeps the baseline's arithmetic as both are compiled for this call.
    pub fn qualify(&self, winner: PyConfig<'py>) -> PyResult<PyConfig<'py>> {
        let baseline = match self.state.baseline.get(self.py()) {
            Some(baseline) => baseline,
            None => self.baseline(&self.triton.candidates()?)?,
        };
        if winner.eq(&baseline)? {
            return Ok(winner);
        }
        self.set_baseline(&baseline);
        let known = self.keys.keeps_arithmetic.bind(self.py());
        // If both would compile as they did in the search, neither need be compiled to tell.
        let as_searched: Option<String> = self.triton.ask("hash_of", (&baseline,))?;
        if known.contains((as_searched, &winner))? {
            return Ok(winner);
        }
        // If it is the baseline that does not build, its launch will say why.
        let texts: Option<[Plain<Code>; 2]> = self.triton.ask("texts", (&winner, &baseline))?;
        let Some([Plain(ours), Plain(theirs)]) = texts else {
            return Ok(baseline);
        };
        let pair = (&theirs.hash, &theirs.passed, &ours.hash, &ours.passed);
        if !known.contains(pair)? {
            let departure = ours.departure_from(&theirs);
            known.set_item(pair, departure.is_none())?;
            let note = departure.map(|why| format!("the baseline serves this call: {why}"));
            self.triton.log(Vec::from_iter(note))?;
        }
        let keeps = known.as_any().get_item(pair)?.is_truthy()?;
        Ok(if keeps { winner } else { baseline })
    }
}
