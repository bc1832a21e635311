//! Moves each loop to a source line of its own, so that remarks and machine code can be traced to
//! one copy of it, whatever was inlined. A marked module is only ever analysed.

use crate::hints::LoopHints;
use crate::ir::IrModule;
use crate::loops::Loop;
use crate::{hints, ir};

/// Past the end of any real file.
const FIRST_LINE: usize = 1 << 30;

/// A copy of `module` with the hints of `design`, and with marks.
pub fn marked(module: &IrModule, loops: &[Loop], design: &LoopHints) -> IrModule {
    let mut module = module.clone();
    hints::apply(&mut module, loops, design);
    for (index, found) in loops.iter().enumerate() {
        let Some(scope) = &found.scope else { continue };
        let mark = format!("!DILocation(line: {}, scope: {scope})", FIRST_LINE + index);
        let inner = loops.iter().filter(|inner| inner.parent == Some(index));
        let inner: Vec<_> = inner.flat_map(|inner| &inner.blocks).collect();
        let own = found.blocks.iter().filter(|block| !inner.contains(block));
        for line in own.cloned().flatten() {
            ir::reattach(&mut module.lines[line], "dbg", &mark);
        }
        if let Some(origin) = &found.origin {
            mark_start(&mut module, origin.latch, mark);
        }
    }
    for line in &mut module.lines {
        if line.starts_with('!') && line.contains("distinct !DICompileUnit(") {
            *line = for_profiling(line);
        }
    }
    module
}

/// The index of the loop whose mark is `line`.
pub fn marked_loop(line: &str) -> Option<usize> {
    line.parse::<usize>().ok()?.checked_sub(FIRST_LINE)
}

/// Remarks name the first location among a loop's properties.
fn mark_start(module: &mut IrModule, latch: usize, mark: String) {
    let node = ir::attachment(&module.lines[latch], "llvm.loop").and_then(|id| module.node(id));
    let properties = node.and_then(|node| node.split_once(", ")?.1.strip_suffix('}'));
    let operands: Vec<String> = [mark]
        .into_iter()
        .chain(properties.map(Into::into))
        .collect();
    let node = module.add_loop_node(&operands);
    ir::reattach(&mut module.lines[latch], "llvm.loop", &node);
}

/// In such a unit, the vectoriser and the unroller note on each instruction how many iterations
/// of the source it stands for.
fn for_profiling(unit: &str) -> String {
    let unit = unit.replace("emissionKind: NoDebug", "emissionKind: LineTablesOnly");
    let unit = unit.replace(", debugInfoForProfiling: true", "");
    unit.replacen(
        ", emissionKind:",
        ", debugInfoForProfiling: true, emissionKind:",
        1,
    )
}
