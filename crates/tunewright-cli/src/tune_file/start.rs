//! `start` in `[search]`: known designs, which are tried first.

use tunewright_core::Design;
use tunewright_program::Program;

use super::design::positions;
use super::mistake::Mistake;
use super::node::TomlNode;

pub fn read(node: &TomlNode, program: &Program) -> Result<Vec<Design>, Mistake> {
    if program.parameters.is_empty() {
        let problem = "there are no parameters for `start` to set";
        return Err(node.key_mistake(problem, "add [parameters], or remove this"));
    }
    node.each(|item| design(item, program))
}

fn design(node: &TomlNode, program: &Program) -> Result<Design, Mistake> {
    let settings = node.table().map_err(|_| {
        let cure = format!("write start = [{{ {} = ... }}]", program.parameters[0].name);
        node.wrong_type("parameters with their values", cure)
    })?;
    let path = positions(&settings, program)?;
    if !program.space.admits(&path) {
        let cure = "change a value, or set more parameters: those left out are the baseline's";
        return Err(node.mistake("this design breaks a constraint", cure));
    }
    Ok(program.space.design(&path))
}
