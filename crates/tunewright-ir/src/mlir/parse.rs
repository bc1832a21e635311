//! Builds the tree of operations and resolves the names of values.

use std::str::Lines;

use foldhash::HashMap;

use super::{Block, Module, Op, ValueId, text};
use crate::Unreadable;

/// Far deeper than any kernel nests, and shallow enough to recurse on a small stack.
const DEEPEST_NESTING: usize = 24;
/// Bounds the memory that a few bytes such as `%a:999999999` can ask for.
const MAX_RESULTS: usize = 1024;

#[derive(Default)]
struct Names<'a> {
    /// The first value and the number of values behind each name.
    known: HashMap<&'a str, (ValueId, usize)>,
    count: usize,
}

impl<'a> Names<'a> {
    fn define(&mut self, name: &'a str, count: usize) -> std::ops::Range<ValueId> {
        self.known.insert(name, (self.count, count));
        self.count += count;
        self.count - count..self.count
    }

    fn find(&self, name: &str, rest: &str) -> Result<ValueId, Unreadable> {
        let index = number_after('#', rest).unwrap_or(0);
        match self.known.get(name) {
            Some(&(first, count)) if index < count => Ok(first + index),
            _ => Err(Unreadable::new(format!(
                "the IR uses %{name} before it defines it"
            ))),
        }
    }
}

fn number_after(mark: char, text: &str) -> Option<usize> {
    text::leading_number(text.strip_prefix(mark)?)
}

struct Parser<'a> {
    lines: Lines<'a>,
    names: Names<'a>,
    aliases: HashMap<&'a str, &'a str>,
}

impl<'a> Module<'a> {
    pub fn parse(source: &'a str) -> Result<Self, Unreadable> {
        let mut parser = Parser {
            lines: source.lines(),
            names: Names::default(),
            aliases: HashMap::default(),
        };
        let mut functions: Vec<Op> = Vec::new();
        while let Some(line) = parser.next_line() {
            let module = parser.op(line, 0)?;
            if module.name != "module" {
                return Err(Unreadable::new("the text is not an MLIR module"));
            }
            let ops = module
                .regions
                .into_iter()
                .flatten()
                .flat_map(|block| block.ops);
            functions.extend(ops.filter(|op| op.name == "tt.func"));
        }
        let mut used = vec![false; parser.names.count];
        for function in &functions {
            function.walk(&mut |op| op.operands.iter().for_each(|&id| used[id] = true));
        }
        Ok(Self {
            functions,
            aliases: parser.aliases,
            used,
        })
    }
}

impl<'a> Parser<'a> {
    fn next_line(&mut self) -> Option<&'a str> {
        for line in self.lines.by_ref().map(str::trim) {
            if line.starts_with('#') {
                self.aliases.extend(line.split_once(" = "));
            } else if !line.is_empty() && !line.starts_with("//") {
                return Some(line);
            }
        }
        None
    }

    fn op(&mut self, line: &'a str, depth: usize) -> Result<Op<'a>, Unreadable> {
        let (results, line) = match line.split_once(" = ") {
            Some(parts) if line.starts_with('%') => parts,
            _ => ("", line),
        };
        let (line, location) = text::take_location(line);
        let (name, rest) = line.split_at(line.find([' ', '(']).unwrap_or(line.len()));
        let mut op = Op {
            name: name.trim_matches('"'),
            text: rest.trim(),
            location,
            ..Op::default()
        };
        if op.name == "tt.func" {
            self.names.known.clear();
        }

        let has_regions = line.ends_with('{');
        let mut arguments = Vec::new();
        for (name, rest) in text::values(rest) {
            if has_regions && (rest.starts_with(" = ") || rest.starts_with(": ")) {
                arguments.extend(self.names.define(name, 1));
            } else {
                op.operands.push(self.names.find(name, rest)?);
            }
        }
        let mut last_line = rest;
        if has_regions {
            let closing = self.regions(&mut op, arguments, depth)?;
            (last_line, op.location) = text::take_location(closing);
        }
        op.types = last_line.rsplit_once(" : ").map_or("", |(_, types)| types);
        if op.name == "ttg.warp_specialize" {
            self.partitions(&mut op, depth)?;
        }

        for (name, rest) in text::values(results) {
            let count = number_after(':', rest).unwrap_or(1);
            if count > MAX_RESULTS - op.results.len() {
                return Err(Unreadable::new(format!("{} has too many results", op.name)));
            }
            op.results.extend(self.names.define(name, count));
        }
        Ok(op)
    }

    /// Reads the regions of a `ttg.warp_specialize`, each of which starts on a line of its own.
    fn partitions(&mut self, op: &mut Op<'a>, depth: usize) -> Result<(), Unreadable> {
        loop {
            let header = self
                .next_line()
                .filter(|line| line.starts_with("default") || line.starts_with("partition"))
                .ok_or_else(|| Unreadable::new(format!("the IR ends inside {}", op.name)))?;
            let partition = self.op(header, depth)?;
            op.regions.extend(partition.regions);
            if !partition.types.is_empty() {
                (op.types, op.location) = (partition.types, partition.location);
                return Ok(());
            }
        }
    }

    /// Reads the regions of `op` and returns the line that closes the last.
    fn regions(
        &mut self,
        op: &mut Op<'a>,
        arguments: Vec<ValueId>,
        depth: usize,
    ) -> Result<&'a str, Unreadable> {
        if depth > DEEPEST_NESTING {
            return Err(Unreadable::new("the IR nests too deeply"));
        }
        let mut blocks = Vec::new();
        let mut block = Block {
            arguments,
            ..Block::default()
        };
        while let Some(line) = self.next_line() {
            if line.starts_with('}') {
                blocks.push(std::mem::take(&mut block));
                op.regions.push(std::mem::take(&mut blocks));
                if !line.ends_with('{') {
                    return Ok(line);
                }
            } else if line.starts_with('^') {
                if !block.ops.is_empty() {
                    blocks.push(std::mem::take(&mut block));
                }
                block.label = line.split(['(', ':']).next().unwrap_or(line);
                for (name, _) in text::values(line) {
                    block.arguments.extend(self.names.define(name, 1));
                }
            } else {
                block.ops.push(self.op(line, depth + 1)?);
            }
        }
        Err(Unreadable::new(format!("the IR ends inside {}", op.name)))
    }
}
