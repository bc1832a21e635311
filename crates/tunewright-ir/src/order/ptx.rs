//! Reads PTX as a list of instructions with their source positions.

use foldhash::HashMap;

use super::terms::digest;

/// A source position together with the calls that it was inlined through.
#[derive(Clone, Copy, Default)]
pub struct Position<'a> {
    /// Zero where the PTX gives none.
    pub digest: u64,
    /// The innermost `file.py:line:column` that is not in Triton's own library.
    pub shown: &'a str,
}

pub struct Instruction<'a> {
    pub opcode: &'a str,
    /// The text of the first operand, and of all the others.
    pub target: &'a str,
    pub sources: &'a str,
    pub position: Position<'a>,
    /// The number of its basic block.
    pub block: usize,
}

/// The names of the registers in the text of some operands, without their `%`.
pub fn registers(operands: &str) -> impl Iterator<Item = &str> {
    operands
        .split('%')
        .skip(1)
        .map(|rest| &rest[..rest.bytes().take_while(u8::is_ascii_alphanumeric).count()])
}

pub fn instructions(ptx: &str) -> impl Iterator<Item = Instruction<'_>> {
    let mut callers = HashMap::default();
    let (mut position, mut block) = (Position::default(), 0);
    let code = ptx
        .lines()
        .map(str::trim_ascii)
        .take_while(|line| !line.starts_with(".section"));
    code.filter_map(move |line| {
        if let Some(directive) = line
            .strip_prefix(".loc")
            .filter(|d| d.starts_with([' ', '\t']))
        {
            position = locate(directive, &mut callers);
            return None;
        }
        block += usize::from(line.starts_with("$L__BB") || line.starts_with("// %bb"));
        let line = match line.strip_prefix('@') {
            Some(predicated) => predicated.split_once([' ', '\t'])?.1.trim_ascii_start(),
            None => line,
        };
        if !line.starts_with(|c: char| c.is_ascii_lowercase()) {
            return None;
        }
        let (opcode, operands) = line.split_once([' ', '\t'])?;
        let operands = operands.trim_ascii_start();
        let end = if operands.starts_with('{') { '}' } else { ',' };
        let (target, sources) = operands.split_once(end).unwrap_or((operands, ""));
        Some(Instruction {
            opcode,
            target,
            sources,
            position,
            block,
        })
    })
}

/// A `.loc` names its callers either in its comment or by `inlined_at`, which refers to the latest
/// `.loc` for that place.
fn locate<'a>(directive: &'a str, callers: &mut HashMap<&'a str, Position<'a>>) -> Position<'a> {
    let (fields, comment) = directive.split_once("//").unwrap_or((directive, directive));
    let caller = fields
        .split_once("inlined_at ")
        .and_then(|(_, at)| callers.get(at.trim()));
    let caller = caller.copied().unwrap_or_default();
    let mut frames = comment.split(['@', '[', ']']).map(str::trim);
    let own = frames.find(|frame| !frame.is_empty() && !frame.starts_with("standard.py"));
    let position = Position {
        digest: digest((comment, caller.digest)),
        shown: own.unwrap_or(caller.shown),
    };
    callers.insert(
        fields.split(',').next().unwrap_or_default().trim(),
        position,
    );
    position
}
