//! The loops that reach the vectoriser.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::ir;
use crate::ir::{IrFunction, IrModule};
use crate::places::{Places, SourcePosition};

/// The last analysis knows blocks only by name, so the loops are printed again once all have one.
pub const ANALYSES: &str = "function(print<loops>,instnamer,print<loops>,print<access-info>)";

/// The properties that a pragma leaves on a loop.
const HINTS: [&str; 5] = [
    "vectorize",
    "interleave",
    "unroll",
    "distribute",
    "isvectorized",
];

/// A loop of the IR. Inlining and unswitching make several from one loop of the source.
#[derive(Deserialize, Serialize)]
pub struct Loop {
    /// `None` for one that no loop statement gave, as with `goto`.
    pub origin: Option<LoopOrigin>,
    pub parent: Option<usize>,
    pub depth: usize,
    /// Its function's node of debug information.
    pub scope: Option<String>,
    /// The lines of the blocks that lead into it.
    pub entrances: Vec<Range<usize>>,
    pub header: Range<usize>,
    /// Those of inner loops included.
    pub blocks: Vec<Range<usize>>,
    /// An iteration needs the memory of one a fixed distance before it.
    pub has_near_dependence: bool,
}

#[derive(Deserialize, Serialize)]
pub struct LoopOrigin {
    pub place: SourcePosition,
    /// The line of the branch that carries the loop's properties.
    pub latch: usize,
    /// The node with those properties. Copies of a loop may share one.
    pub node: String,
    pub has_own_hints: bool,
}

/// The loops that [`ANALYSES`] printed for `module`, each after the one around it.
pub fn find(module: &IrModule, places: &Places, printed: &str) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    let sections = sections(printed);
    for function in &module.functions() {
        let Some(&(lists, accesses)) = sections.get(&*function.symbol) else {
            continue;
        };
        let (limited, lists) = (limited_headers(accesses), Vec::from_iter(listed(lists)));
        let (numbered, named) = lists.split_at(lists.len() / 2);
        let mut around: Vec<usize> = Vec::new();
        for (&(depth, ref blocks), (_, named)) in numbered.iter().zip(named) {
            let Some(found) = describe(module, places, function, blocks) else {
                continue;
            };
            around.retain(|&outer| loops[outer].depth < depth);
            loops.push(Loop {
                parent: around.last().copied(),
                depth,
                has_near_dependence: limited.contains(name(named[0])),
                ..found
            });
            around.push(loops.len() - 1);
        }
    }
    loops
}

/// For each function's symbol, the text that lists its loops twice, and the text on their accesses.
/// Only the heading between the two is printed by every release.
fn sections(printed: &str) -> HashMap<&str, (&str, &str)> {
    let headings = [
        "Loop access info in function '",
        "'Loop Access Analysis' for function '",
    ];
    let heading = headings[usize::from(!printed.contains(headings[0]))];
    let parts = Vec::from_iter(printed.split(heading));
    let sections = parts.windows(2).filter_map(|pair| {
        let (symbol, accesses) = pair[1].split_once("':\n")?;
        Some((symbol, (pair[0], accesses)))
    });
    sections.collect()
}

/// Each loop's place, with the node of its properties.
pub fn nodes(loops: &[Loop]) -> impl Iterator<Item = (&SourcePosition, &str)> {
    let origins = loops.iter().flat_map(|found| &found.origin);
    origins.map(|origin| (&origin.place, &*origin.node))
}

/// The source's loops, in order.
pub fn places(loops: &[Loop]) -> BTreeSet<&SourcePosition> {
    nodes(loops).map(|(place, _)| place).collect()
}

/// The indexes of the loops that come from `place`.
pub fn copies(loops: &[Loop], place: &SourcePosition) -> Vec<usize> {
    let is_copy = |&at: &usize| loops[at].origin.iter().any(|origin| origin.place == *place);
    (0..loops.len()).filter(is_copy).collect()
}

/// How many levels of loops there are within the loop at `index`.
pub fn height(loops: &[Loop], index: usize) -> usize {
    let depth = loops[index].depth;
    let within = loops[index + 1..]
        .iter()
        .take_while(|inner| inner.depth > depth);
    within.map(|inner| inner.depth - depth).max().unwrap_or(0)
}

/// Each loop's depth and blocks, such as `%12<header>`. The header is first.
fn listed(section: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    section.lines().filter_map(|line| {
        let (depth, blocks) = line
            .split_once("Loop at depth ")?
            .1
            .split_once(" containing: ")?;
        Some((depth.parse().ok()?, blocks.split(',').collect()))
    })
}

fn name(block: &str) -> &str {
    let block = block.trim().trim_start_matches('%');
    block.split_once('<').map_or(block, |(name, _)| name)
}

fn limited_headers(section: &str) -> HashSet<&str> {
    let pairs = section.lines().zip(section.lines().skip(1));
    let limited = pairs.filter(|(_, verdict)| verdict.contains("safe with a maximum"));
    limited
        .filter_map(|(header, _)| header.trim().strip_suffix(':'))
        .collect()
}

fn describe(
    module: &IrModule,
    places: &Places,
    function: &IrFunction,
    blocks: &[&str],
) -> Option<Loop> {
    let lines = |block: &&str| function.blocks.get(name(block)).cloned();
    let header = lines(blocks.first()?)?;
    let (_, predecessors) = module.lines[header.start - 1].split_once("; preds = ")?;
    let outside = (predecessors.split(','))
        .filter(|predecessor| blocks.iter().all(|block| name(block) != name(predecessor)));
    let latches = blocks.iter().filter(|block| block.contains("<latch>"));
    Some(Loop {
        origin: match latches.collect::<Vec<_>>()[..] {
            [latch] => origin(module, places, lines(latch)?.last()?),
            _ => None,
        },
        parent: None,
        depth: 0,
        scope: function.scope.map(Into::into),
        entrances: outside
            .map(|block| lines(&block).unwrap_or(function.entry.clone()))
            .collect(),
        header,
        blocks: blocks.iter().map(lines).collect::<Option<_>>()?,
        has_near_dependence: false,
    })
}

fn origin(module: &IrModule, places: &Places, latch: usize) -> Option<LoopOrigin> {
    let node = ir::attachment(&module.lines[latch], "llvm.loop")?;
    let properties = module.loop_properties(node)?;
    let is_hint = |node: &str| {
        HINTS
            .iter()
            .any(|hint| node.contains(&format!("llvm.loop.{hint}")))
    };
    Some(LoopOrigin {
        place: places.of(module, node)?,
        latch,
        node: node.to_owned(),
        has_own_hints: properties
            .iter()
            .filter_map(|id| module.node(id))
            .any(is_hint),
    })
}
