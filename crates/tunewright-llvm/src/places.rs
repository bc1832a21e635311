//! The loops of the source, as Clang's front end leaves them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::ir::IrModule;
use crate::{ir, names};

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

/// A loop statement in the front end's IR. A template has one in each of its instances.
#[derive(Deserialize, Serialize)]
pub struct Statement {
    pub place: SourcePosition,
    /// The node with its properties, such as `!8`.
    pub node: String,
}

/// A file, a line and a column. All loops that begin there would share a pragma.
type Start = (String, usize, usize);

/// Only before inlining does a loop lie in the function whose symbol gives its qualified name.
pub struct Places {
    pub statements: Vec<Statement>,
    functions: BTreeMap<Start, String>,
}

impl Places {
    pub fn find(front: &IrModule) -> Self {
        let mut places = Self {
            statements: Vec::new(),
            functions: BTreeMap::new(),
        };
        for function in front.functions() {
            let lines = front.lines[function.body.clone()].iter();
            let mut nodes = Vec::from_iter(lines.filter_map(|it| ir::attachment(it, "llvm.loop")));
            nodes.sort_unstable();
            nodes.dedup();
            let scope = function.scope.and_then(|id| front.node(id));
            let plain = scope.and_then(|scope| ir::field(scope, "name"));
            let plain = plain.map_or(function.symbol.clone(), ir::unescape);
            for node in nodes {
                let Some(start) = start(front, node) else {
                    continue;
                };
                let name = || names::of_function(&function.symbol, &plain);
                places.functions.entry(start).or_insert_with(name);
                let statement = places.of(front, node).map(|place| Statement {
                    place,
                    node: node.to_owned(),
                });
                places.statements.extend(statement);
            }
        }
        places
    }

    /// The place of the loop whose properties are `node`, in the IR of any stage.
    pub fn of(&self, module: &IrModule, node: &str) -> Option<SourcePosition> {
        let (start, function) = self.functions.get_key_value(&start(module, node)?)?;
        Some(SourcePosition {
            file: start.0.clone(),
            line: start.1,
            column: start.2,
            function: function.clone(),
        })
    }
}

fn start(module: &IrModule, node: &str) -> Option<Start> {
    let properties = module.loop_properties(node)?;
    let mut nodes = properties.iter().filter_map(|id| module.node(id));
    let location = nodes.find(|node| node.contains("!DILocation("))?;
    let scope = module.follow(location, "scope")?;
    let number = |name| ir::field(location, name).and_then(|text| text.parse().ok());
    let file = file(module.follow(scope, "file")?)?;
    Some((file, number("line")?, number("column").unwrap_or(0)))
}

/// The path from the current folder. Clang may split a path anywhere between the two fields.
fn file(node: &str) -> Option<String> {
    let part = |name| ir::field(node, name).map(ir::unescape);
    let path = Path::new(&part("directory")?).join(part("filename")?);
    let path = path.canonicalize().unwrap_or(path);
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).unwrap_or(&path);
    Some(path.display().to_string())
}
