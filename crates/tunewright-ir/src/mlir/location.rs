//! Resolves aliases: source locations, which tie one stage of the IR to the next, and layouts.

use super::{Module, Op, text};

/// Enough for any real chain of inlined calls. It ends the expansion of aliases that form a cycle.
const MAX_EXPANSIONS: usize = 128;

impl<'a> Module<'a> {
    /// The pieces of `text`, with each alias replaced by its definition.
    fn pieces(&self, text: &'a str) -> Vec<&'a str> {
        let (mut pending, mut pieces) = (vec![text], Vec::new());
        for _ in 0..MAX_EXPANSIONS {
            let Some(next) = pending.pop() else { break };
            let found = next.match_indices('#').find_map(|(at, _)| {
                let name = text::alias(&next[at..])?;
                Some((at, name, *self.aliases.get(name)?))
            });
            match found {
                Some((at, name, definition)) => {
                    pieces.push(&next[..at]);
                    pending.extend([&next[at + name.len()..], definition]);
                }
                None => pieces.push(next),
            }
        }
        pieces.extend(pending.into_iter().rev());
        pieces
    }

    /// `text` without aliases, whose names differ from one compilation to the next.
    pub fn expand(&self, text: &'a str) -> String {
        self.pieces(text).concat()
    }

    /// Each `"file":line:column` of the operation, from the innermost call outwards.
    pub fn frames(&self, op: &Op<'a>) -> Vec<&'a str> {
        let frame = |piece: &'a str| {
            let (before, _) = piece.rsplit_once("\":")?;
            let frame = &piece[before.rfind('"')?..];
            Some(frame.trim_end_matches(|c: char| !c.is_ascii_digit()))
        };
        self.pieces(op.location)
            .into_iter()
            .filter_map(frame)
            .collect()
    }

    /// The innermost `file.py:line` of the operation that is not in Triton's own library.
    pub fn source_line(&self, op: &Op<'a>) -> Option<String> {
        let frame = self
            .frames(op)
            .into_iter()
            .find(|f| !f.contains("/triton/language/"))?;
        let (path, position) = frame.rsplit_once("\":")?;
        Some(format!(
            "{}:{}",
            path.rsplit(['/', '"']).next()?,
            position.split(':').next()?
        ))
    }
}
