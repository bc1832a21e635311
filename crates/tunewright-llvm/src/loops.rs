//! The loops that reach the vectoriser, and their places in the source.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::ir;
use crate::ir::{IrFunction, IrModule};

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

/// Where a loop begins in the source.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct SourcePosition {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub function: String,
}

impl SourcePosition {
    pub fn for_people(&self) -> String {
        format!("{}:{} in {}", self.file, self.line, self.function)
    }
}

/// The name of its decision point.
impl fmt::Display for SourcePosition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.function, self.line, self.column)
    }
}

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
    pub properties: Vec<String>,
    pub has_own_hints: bool,
}

/// The loops that [`ANALYSES`] printed for `module`, each after the one around it.
pub fn find(module: &IrModule, printed: &str) -> Vec<Loop> {
    let mut loops: Vec<Loop> = Vec::new();
    let sections: Vec<&str> = printed.split("Loop info for function ").skip(1).collect();
    for (function, sections) in module.functions().iter().zip(sections.chunks_exact(2)) {
        let limited = limited_headers(sections[1]);
        let mut around: Vec<usize> = Vec::new();
        for ((depth, blocks), (_, named)) in listed(sections[0]).zip(listed(sections[1])) {
            let Some(found) = describe(module, function, &blocks) else {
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

/// The source's loops, in order.
pub fn places(loops: &[Loop]) -> BTreeSet<&SourcePosition> {
    let origins = loops.iter().flat_map(|found| &found.origin);
    origins.map(|origin| &origin.place).collect()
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
    let limited = pairs.filter(|(_, verdict)| verdict.contains("maximum safe vector width"));
    limited
        .filter_map(|(header, _)| header.trim().strip_suffix(':'))
        .collect()
}

fn describe(module: &IrModule, function: &IrFunction, blocks: &[&str]) -> Option<Loop> {
    let lines = |block: &&str| function.blocks.get(name(block)).cloned();
    let header = lines(blocks.first()?)?;
    let (_, predecessors) = module.lines[header.start - 1].split_once("; preds = ")?;
    let outside = (predecessors.split(','))
        .filter(|predecessor| blocks.iter().all(|block| name(block) != name(predecessor)));
    let latches = blocks.iter().filter(|block| block.contains("<latch>"));
    Some(Loop {
        origin: match latches.collect::<Vec<_>>()[..] {
            [latch] => origin(module, lines(latch)?.last()?),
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

fn origin(module: &IrModule, latch: usize) -> Option<LoopOrigin> {
    let node = module.node(ir::attachment(&module.lines[latch], "llvm.loop")?)?;
    let operands = node.split_once('{')?.1.strip_suffix('}')?.split(", ");
    let properties: Vec<String> = operands.skip(1).map(Into::into).collect();
    let nodes = || properties.iter().filter_map(|id| module.node(id));
    let is_hint = |node: &str| {
        HINTS
            .iter()
            .any(|hint| node.contains(&format!("llvm.loop.{hint}")))
    };
    Some(LoopOrigin {
        place: place(module, nodes().find(|node| node.contains("!DILocation("))?)?,
        latch,
        has_own_hints: nodes().any(is_hint),
        properties,
    })
}

fn place(module: &IrModule, location: &str) -> Option<SourcePosition> {
    let scope = module.follow(location, "scope")?;
    let mut scopes = std::iter::successors(Some(scope), |scope| module.follow(scope, "scope"));
    let function = scopes.find(|scope| scope.contains("!DISubprogram("))?;
    let number = |name| ir::field(location, name).and_then(|text| text.parse().ok());
    Some(SourcePosition {
        file: file(module.follow(scope, "file")?)?,
        line: number("line")?,
        column: number("column").unwrap_or(0),
        function: ir::unescape(ir::field(function, "name")?),
    })
}

/// The path from the current folder. Clang may split a path anywhere between the two fields.
fn file(node: &str) -> Option<String> {
    let part = |name| ir::field(node, name).map(ir::unescape);
    let path = std::path::Path::new(&part("directory")?).join(part("filename")?);
    let here = std::env::current_dir().unwrap_or_default();
    Some(
        path.strip_prefix(here)
            .unwrap_or(&path)
            .display()
            .to_string(),
    )
}
