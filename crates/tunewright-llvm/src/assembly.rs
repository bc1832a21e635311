//! Finds the machine code of each loop in the assembly of a marked module.

use std::collections::BTreeMap;

use crate::loops::Loop;
use crate::marks;

/// Instructions that run together, such as a loop's vector body or its remainder.
#[derive(Debug, PartialEq)]
pub struct Body<'a> {
    /// The index of the loop that it comes from.
    pub of: usize,
    /// How many of that loop's iterations one pass through it does.
    pub step: u32,
    /// The vectoriser made it. Such bodies run first, and leave the rest to the others.
    pub is_vector: bool,
    pub instructions: Vec<&'a str>,
}

#[derive(Clone, Copy)]
struct Mark {
    of: usize,
    step: u32,
}

/// The code of one machine loop, less its inner loops, or all the code that is in none.
#[derive(Default)]
struct Region<'a> {
    instructions: Vec<(Option<Mark>, &'a str)>,
    /// The loops whose instructions end its blocks. The outermost of them closes it.
    closers: Vec<usize>,
    is_vector: bool,
    /// The header of the machine loop around it.
    parent: Option<&'a str>,
}

pub fn bodies<'a>(assembly: &'a str, loops: &[Loop]) -> Vec<Body<'a>> {
    let (mut looping, mut straight) = (Vec::new(), Vec::new());
    let mut steps = BTreeMap::new();
    for (header, region) in regions(assembly, loops.len()) {
        let closers = header.iter().flat_map(|_| &region.closers);
        let owner = closers.copied().min_by_key(|&of| loops[of].depth);
        let mut parts: BTreeMap<usize, Body> = BTreeMap::new();
        for (mark, instruction) in region.instructions {
            let Some(Mark { of, step }) = mark.or(owner.map(|of| Mark { of, step: 1 })) else {
                continue;
            };
            let instructions = Vec::new();
            let part = parts.entry(of).or_insert(Body {
                of,
                step,
                is_vector: false,
                instructions,
            });
            part.step = part.step.max(step);
            part.instructions.push(instruction);
        }
        if let Some(body) = owner.and_then(|of| parts.remove(&of)) {
            steps.insert(header, body.step);
            let is_vector = region.is_vector;
            looping.push((region.parent, Body { is_vector, ..body }));
        }
        straight.extend(parts.into_values());
    }

    // An unrolled outer loop leaves a copy of its inner loops for its last few iterations.
    let around = |parent| steps.get(&parent).copied().unwrap_or(1);
    let mut main_steps = vec![1; loops.len()];
    for (parent, body) in &looping {
        main_steps[body.of] = main_steps[body.of].max(around(*parent));
    }
    looping.retain(|(parent, body)| around(*parent) == main_steps[body.of]);
    let mut looping = Vec::from_iter(looping.into_iter().map(|(_, body)| body));

    // Other code with a loop's mark only sets it up, unless the loop was unrolled away.
    let longest = |bodies: &[Body], of: usize| {
        bodies
            .iter()
            .filter(|body| body.of == of)
            .map(|body| body.step)
            .max()
    };
    straight.retain(|body| longest(&looping, body.of) < Some(body.step));
    // Unrolling an outer loop also raises the marks of the loops within it, which only multiply.
    let outer_step = |of: usize| {
        let outer = loops[of].parent?;
        longest(&looping, outer).max(longest(&straight, outer))
    };
    let outer_steps: Vec<_> = looping.iter().map(|body| outer_step(body.of)).collect();
    for (body, outer_step) in looping.iter_mut().zip(outer_steps) {
        body.step = (body.step / outer_step.unwrap_or(1)).max(1);
    }
    looping.extend(straight);
    looping
}

/// By the label of the machine loop's header, which `llc` gives in a comment on every block.
fn regions(assembly: &str, loops: usize) -> BTreeMap<Option<&str>, Region<'_>> {
    let mut regions: BTreeMap<_, Region> = BTreeMap::new();
    let (mut label, mut header, mut mark, mut last) = ("", None, None, None::<Mark>);
    let (mut is_vector, mut parent) = (false, None);
    for line in assembly.lines() {
        let is_label = line.starts_with(".LBB");
        if is_label || line.contains(" %bb.") || line.starts_with(".Lfunc_end") {
            let ended = regions.entry(header.take()).or_default();
            ended.closers.extend(last.take().map(|mark| mark.of));
            label = line
                .split(':')
                .next()
                .unwrap_or_default()
                .trim_start_matches(".L");
            (is_vector, parent) = (line.contains("vector.body"), None);
        }
        if line.contains("Loop Header: Depth=") {
            header = Some(label);
            let region = regions.entry(header).or_default();
            (region.is_vector, region.parent) = (is_vector, parent);
        } else if let Some((_, rest)) = line.split_once("Parent Loop ") {
            parent = rest.split(' ').next();
        } else if let Some((_, rest)) = line.split_once("in Loop: Header=") {
            header = rest.split(' ').next();
        } else if let Some(location) = line.strip_prefix("\t.loc\t") {
            mark = read_mark(location).filter(|mark| mark.of < loops);
        } else if line
            .strip_prefix('\t')
            .is_some_and(|text| text.starts_with(char::is_alphabetic))
        {
            regions
                .entry(header)
                .or_default()
                .instructions
                .push((mark, line));
            last = mark.or(last);
        }
    }
    regions
}

/// From `FILE LINE COLUMN ... discriminator N`.
fn read_mark(location: &str) -> Option<Mark> {
    let mut words = location.split_whitespace();
    let of = marks::marked_loop(words.nth(1)?)?;
    let discriminator = words.skip_while(|word| *word != "discriminator").nth(1);
    let step = duplication_factor(
        discriminator
            .and_then(|word| word.parse().ok())
            .unwrap_or(0),
    );
    Some(Mark { of, step })
}

/// The second number in a discriminator. A zero takes 1 bit, one below 32 takes 7, and others 14.
fn duplication_factor(discriminator: u32) -> u32 {
    let width = |bits: u32| match (bits & 1, bits & 0x40) {
        (1, _) => 1,
        (_, 0) => 7,
        _ => 14,
    };
    let bits = discriminator >> width(discriminator);
    let low = (bits >> 1) & 0x1f;
    let factor = match width(bits) {
        1 => 0,
        7 => low,
        _ => low | ((bits >> 2) & 0xfe0),
    };
    factor.max(1)
}
