//! A small compiler that tunes itself: `minicc SOURCE [-o OUTPUT] [--tune]`.

mod machine;
mod passes;

use std::fs;
use std::path::{Path, PathBuf};

use machine::Instruction;
use tunewright::client;
use tunewright::client::{PassError, Passes, Pipeline, Tuning};

struct Compile {
    source: PathBuf,
    code: Vec<Instruction>,
}

impl Passes for Compile {
    fn run(&mut self, name: &str) -> Result<(), PassError> {
        eprintln!("pass {name}");
        let code = std::mem::take(&mut self.code);
        self.code = match name {
            "parse" => passes::parse(&fs::read_to_string(&self.source)?)?,
            "fold" => passes::fold(code),
            "reduce" => passes::reduce(code)?,
            "fuse" => passes::fuse(code)?,
            _ => return Err(format!("there is no pass {name}").into()),
        };
        Ok(())
    }

    fn save(&mut self, folder: &Path) -> Result<(), PassError> {
        Ok(fs::write(
            folder.join("code.json"),
            serde_json::to_vec(&self.code)?,
        )?)
    }

    fn load(&mut self, folder: &Path) -> Result<(), PassError> {
        self.code = serde_json::from_slice(&fs::read(folder.join("code.json"))?)?;
        Ok(())
    }
}

/// Compiles as the `arguments` say.
pub fn compile(arguments: &[String]) -> Result<(), PassError> {
    let source: PathBuf = arguments
        .first()
        .ok_or("usage: minicc SOURCE [-o OUTPUT] [--tune]")?
        .into();
    let output = arguments.iter().skip_while(|word| *word != "-o").nth(1);
    let mut pipeline = Pipeline::new(["parse", "fold", "reduce", "fuse"], "reduce")?;
    if arguments.iter().any(|word| word == "--tune") {
        let tuning = Tuning::new("minicc")
            .input(&source)
            .estimate(["{dir}/report.json"], "cycles");
        pipeline = pipeline.tuning(output.iter().fold(tuning, Tuning::output));
    }
    let mut compile = Compile {
        source,
        code: Vec::new(),
    };
    if let Some(tuned) = pipeline.run(&mut compile)? {
        let (trials, gain) = (tuned.trials(), tuned.improvement_percent());
        eprintln!("{trials} trials, {gain:.0}% fewer cycles");
    }
    client::done()?;

    let cycles = machine::cycles(&compile.code);
    let lines: String = compile
        .code
        .iter()
        .map(|line| format!("{line}\n"))
        .collect();
    let assembly = format!("{lines}; {cycles} cycles\n");
    match (client::candidate_dir(), output) {
        (Some(dir), _) => {
            fs::write(dir.join("out.s"), assembly)?;
            fs::write(
                dir.join("report.json"),
                format!(r#"{{"cycles": {cycles}}}"#),
            )?;
        }
        (None, Some(output)) => fs::write(output, assembly)?,
        (None, None) => print!("{assembly}"),
    }
    Ok(())
}

fn main() -> Result<(), PassError> {
    compile(&Vec::from_iter(std::env::args().skip(1)))
}
