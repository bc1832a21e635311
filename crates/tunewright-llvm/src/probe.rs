//! Asks LLVM which hints it would honour for each loop, by trying each on all loops at once.

use tunewright_program::ProgramError;

use crate::hints::{Hints, LoopHints};
use crate::ir::IrModule;
use crate::places::SourcePosition;
use crate::stages::Stages;
use crate::{loops, marks, tools};

/// LLVM also takes 64, but may then need many seconds to generate one loop.
const WIDTHS: [u32; 6] = [1, 2, 4, 8, 16, 32];

/// A count that LLVM never picks by itself.
const ODD_UNROLL: u32 = 3;

/// A forced width lets LLVM reorder float arithmetic, unless the first flag forbids it. With the
/// second, such a loop is refused even where LLVM has a slower, ordered form that no pragma gives.
const IN_ORDER: [&str; 2] = [
    "-hints-allow-reordering=false",
    "-force-ordered-reductions=false",
];

/// What LLVM did to a loop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LoopShape {
    pub width: u32,
    pub interleave: u32,
    /// For a vector loop, this may be its remainder's.
    pub unroll: u32,
    /// Whether it was unrolled for a trip count that is known.
    pub is_counted: bool,
}

const UNTOUCHED: LoopShape = LoopShape {
    width: 1,
    interleave: 1,
    unroll: 1,
    is_counted: false,
};

/// How the copies of one source loop answer to hints. Each list has a shape for each copy.
pub struct Answers {
    pub unhinted: Vec<LoopShape>,
    /// The widths that some copy takes.
    pub widths: Vec<(u32, Vec<LoopShape>)>,
    /// Vectors would change the order of some copy's float arithmetic.
    pub would_reorder: bool,
    pub takes_unroll: bool,
}

pub fn ask(stages: &Stages, places: &[&SourcePosition]) -> Result<Vec<Answers>, ProgramError> {
    let saved = stages.saved()?;
    let probe = |width, unroll, flags: &[&str]| {
        let hints = Hints {
            width,
            unroll,
            interleave: None,
        };
        let design = places.iter().map(|&place| (place.clone(), hints)).collect();
        shapes(stages, &saved, &design, flags)
    };
    let unhinted = probe(None, None, &[])?;
    let unrolled = probe(None, Some(ODD_UNROLL), &[])?;
    let in_order = probe(Some(WIDTHS[1]), None, &IN_ORDER)?;
    let forced = WIDTHS.iter().map(|&width| probe(Some(width), None, &[]));
    let forced = forced.collect::<Result<Vec<_>, _>>()?;

    let answers = |place: &&SourcePosition| {
        let copies = loops::copies(&stages.loops, place);
        let own =
            |shapes: &[LoopShape]| copies.iter().map(|&copy| shapes[copy]).collect::<Vec<_>>();
        let widths = WIDTHS
            .into_iter()
            .zip(forced.iter().map(|shapes| own(shapes)));
        Answers {
            unhinted: own(&unhinted),
            widths: widths
                .filter(|(width, shapes)| shapes.iter().any(|shape| shape.width == *width))
                .collect(),
            would_reorder: copies
                .iter()
                .any(|&copy| in_order[copy].width < forced[1][copy].width),
            takes_unroll: own(&unrolled)
                .iter()
                .any(|shape| shape.unroll == ODD_UNROLL),
        }
    };
    Ok(places.iter().map(answers).collect())
}

/// One for each loop of the IR.
fn shapes(
    stages: &Stages,
    saved: &IrModule,
    design: &LoopHints,
    flags: &[&str],
) -> Result<Vec<LoopShape>, ProgramError> {
    let input = stages.work.join("probe.ll");
    let is_asked = |index: usize| {
        let mut origin = stages.loops[index].origin.iter();
        origin.any(|origin| design.contains_key(&origin.place))
    };
    marks::marked(saved, &stages.loops, design, is_asked).save(&input)?;
    let mut opt = stages.compiler.opt(&stages.passes.after, &input);
    opt.args(["-disable-output", "-pass-remarks=loop-(vectorize|unroll)"]);

    let mut shapes = vec![UNTOUCHED; stages.loops.len()];
    for line in tools::run(opt.args(flags))?.errors.lines() {
        if let Some((index, remark)) = remark(line)
            && let Some(shape) = shapes.get_mut(index)
        {
            note(shape, remark);
        }
    }
    Ok(shapes)
}

/// The loop and the text of `remark: FILE:LINE:0: TEXT`.
fn remark(line: &str) -> Option<(usize, &str)> {
    let (place, text) = line.strip_prefix("remark: ")?.rsplit_once(":0: ")?;
    Some((marks::marked_loop(place.rsplit_once(':')?.1)?, text))
}

fn note(shape: &mut LoopShape, remark: &str) {
    let after = |words: &str| {
        let mut digits = remark
            .split_once(words)?
            .1
            .split(|c: char| !c.is_ascii_digit());
        digits.next()?.parse::<u32>().ok()
    };
    shape.width = after("vectorization width: ").unwrap_or(shape.width);
    shape.interleave = after("interleaved count: ").unwrap_or(shape.interleave);
    if let Some(count) = after("by a factor of ").or_else(|| after("unrolled loop with ")) {
        shape.unroll = count;
        shape.is_counted |= !remark.contains("run-time");
    }
}
