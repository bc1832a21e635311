//! What is asked of one loop: as a pragma, and as the metadata that Clang makes of that pragma.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ir::IrModule;
use crate::places::SourcePosition;

/// `None` leaves a choice to LLVM.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Hints {
    pub width: Option<u32>,
    pub interleave: Option<u32>,
    pub unroll: Option<u32>,
}

/// The hints of the loops that have any.
pub type LoopHints = BTreeMap<SourcePosition, Hints>;

impl Hints {
    /// Such as `w16-i2` or `u4`.
    pub fn id(self) -> String {
        let counts = [
            ('w', self.width),
            ('i', self.interleave),
            ('u', self.unroll),
        ]
        .into_iter();
        let parts = counts.filter_map(|(letter, count)| Some(format!("{letter}{}", count?)));
        parts.collect::<Vec<_>>().join("-")
    }

    pub fn from_id(id: &str) -> Option<Self> {
        let count = |letter| {
            id.split('-')
                .find_map(|part| part.strip_prefix(letter)?.parse().ok())
        };
        let [width, interleave, unroll] = ['w', 'i', 'u'].map(count);
        Some(Self {
            width,
            interleave,
            unroll,
        })
        .filter(|hints| hints.id() == id)
    }

    /// What follows `#pragma`.
    pub fn pragma(self) -> String {
        let clauses = [
            self.width.map(|width| format!(" vectorize_width({width})")),
            self.interleave
                .map(|count| format!(" interleave_count({count})")),
            self.unroll.map(|count| match count {
                1 => " unroll(disable)".to_owned(),
                _ => format!(" unroll_count({count})"),
            }),
        ];
        "clang loop".to_owned() + &clauses.into_iter().flatten().collect::<String>()
    }

    fn properties(self) -> impl Iterator<Item = String> {
        let is_vector = self.width.is_some_and(|width| width > 1);
        let properties = [
            self.unroll.map(|count| match count {
                1 => r#"unroll.disable""#.to_owned(),
                _ => format!(r#"unroll.count", i32 {count}"#),
            }),
            self.width
                .map(|width| format!(r#"vectorize.width", i32 {width}"#)),
            self.width
                .map(|_| r#"vectorize.scalable.enable", i1 false"#.to_owned()),
            self.interleave
                .map(|count| format!(r#"interleave.count", i32 {count}"#)),
            is_vector.then(|| r#"vectorize.enable", i1 true"#.to_owned()),
        ];
        (properties.into_iter().flatten()).map(|rest| format!(r#"!{{!"llvm.loop.{rest}}}"#))
    }
}

/// Gives every copy of a loop its hints, as a pragma would. `nodes` hold the loops' properties.
pub fn apply<'l>(
    module: &mut IrModule,
    nodes: impl Iterator<Item = (&'l SourcePosition, &'l str)>,
    design: &LoopHints,
) {
    let hinted = nodes.filter_map(|(place, node)| Some((node, design.get(place)?)));
    for (node, hints) in BTreeMap::from_iter(hinted) {
        module.extend_loop_node(node, hints.properties());
    }
}
