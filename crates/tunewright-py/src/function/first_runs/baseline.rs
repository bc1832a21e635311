//! What the baseline's first runs show: which arrays it writes, and which may get other values.

use std::time::Instant;

use tunewright_core::Path;
use tunewright_core::numerics::Element;
use tunewright_engine::mutex::lock;
use tunewright_engine::{Fault, blame};
use tunewright_kernel::{Argument, Span, Values, hang_limit};

use super::FirstRuns;

const UNSEEN: &str = "it returned nothing and changed none of its arguments, so no config can be \
                      checked";

impl FirstRuns<'_> {
    pub(super) fn observe_baseline(&mut self, path: &Path) -> Result<(), Fault> {
        let began = Instant::now();
        self.copies.load()?;
        let (found, launched) = self.run(path, "baseline")?;
        let mut written = self.written(&launched)?;
        self.compiles.baseline_time = began.elapsed();

        let (began, blank) = (Instant::now(), self.blank()?);
        let values = Vec::from_iter(blank.iter().map(|is_so| self.values(*is_so)));
        self.copies.load_changed(&values)?;
        // Other values may be outside what the function is meant for.
        if let Ok((_, launched)) = blame(self.run(path, "whole"))? {
            let more = self.written(&launched)?;
            written.iter_mut().zip(more).for_each(|(a, b)| *a |= b);
        }
        lock(&self.launches.get().0).limit = Some(hang_limit(began.elapsed()));
        let is_seen = found.has_results || written.is_empty() || written.contains(&true);
        if self.is_checked && !is_seen {
            return Err(Fault::Broken(UNSEEN.to_owned()));
        }

        let mut arguments = self.copies.arguments().to_vec();
        for (place, argument) in arguments.iter_mut().enumerate() {
            // Any float may decide an address or a loop's end, so only these are replaced.
            let is_free = argument.element.float.is_some() && (blank[place] || written[place]);
            argument.values = self.values(is_free);
        }
        self.arguments = arguments;
        for (number, (name, dtype, length)) in (1..).zip(&found.results) {
            let span = self.copies.device().allocate(*length)?;
            let is_digest = number == found.results.len();
            self.arguments.push(buffer(name, dtype, span, is_digest));
        }
        self.baseline = self.usages_of(&written, &launched, &found);
        if self.host.gate.is_some() && self.is_checked {
            let longest = found.results.iter().map(|(.., length)| *length).max();
            self.set_control(path, longest.unwrap_or(1))?;
        }
        Ok(())
    }

    fn values(&self, is_free: bool) -> Values {
        match is_free {
            false => Values::Given,
            true if self.place.is_host() => Values::Any,
            // An assert on a GPU would end the program.
            true => Values::Fractions,
        }
    }

    /// For each argument, whether it is floats that are all the same, on which a wrong config could
    /// pass.
    fn blank(&mut self) -> Result<Vec<bool>, Fault> {
        let mut blank = Vec::new();
        for place in 0..self.copies.arguments().len() {
            let Argument { span, element, .. } = self.copies.arguments()[place];
            let is_array = element.float.is_some() && span.length > element.bytes as u64;
            blank.push(is_array && self.copies.is_uniform(place)?);
        }
        Ok(blank)
    }
}

fn buffer(name: &str, dtype: &str, span: Span, is_digest: bool) -> Argument {
    let element = Element::named(dtype).unwrap_or(Element::BYTE);
    Argument {
        name: name.to_owned(),
        parameter: None,
        span,
        storage: span,
        element,
        axes: vec![(span.length / element.bytes as u64, 1)],
        movable: true,
        ignored: false,
        zeroed: false,
        is_digest,
        values: Values::Given,
    }
}
