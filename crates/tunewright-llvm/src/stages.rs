//! One compilation, in stages. All before the vectoriser runs once, and its state is saved.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use tunewright_program::ProgramError;

use crate::hints::LoopHints;
use crate::ir::IrModule;
use crate::loops::Loop;
use crate::passes::PassList;
use crate::tools::Tools;
use crate::{hints, loops, tools};

/// The user's flags come later, and so overrule these.
const BASELINE_FLAGS: [&str; 2] = ["-O3", "-march=native"];

/// The IR at the cut.
pub const SAVED: &str = "saved.ll";
/// What one whole run of Clang makes.
pub const BASELINE: &str = "baseline.o";

/// Clang with the user's flags.
#[derive(Deserialize, Serialize)]
pub struct Clang {
    pub tools: Tools,
    pub flags: Vec<String>,
    /// Where the user's paths start.
    pub folder: PathBuf,
    /// The flag that gives `opt` and `llc` Clang's model. The costs of addresses depend on it.
    pub relocation: String,
}

impl Clang {
    /// Every stage gets every flag, after its inputs as libraries need to be.
    pub fn clang(&self, inputs: impl FnOnce(&mut Command) -> &mut Command) -> Command {
        let mut command = Command::new(&self.tools.clang);
        command.current_dir(&self.folder).arg("-Qunused-arguments");
        inputs(command.args(BASELINE_FLAGS)).args(&self.flags);
        command
    }

    /// The whole compilation of a C file.
    pub fn compile(&self, source: &Path, output: &Path) -> Command {
        let mut command = self.clang(|clang| clang.args(["-c", "-x", "c"]).arg(source));
        command.arg("-o").arg(output);
        command
    }

    /// Clang prints its passes as `opt` does, and knows what the user's flags do to them.
    fn learn_pipeline(&mut self, work: &Path) -> Result<PassList, ProgramError> {
        let mut print = self.compile("/dev/null".as_ref(), &work.join("empty.o"));
        let said = tools::run(print.args(["-w", "-v", "-mllvm", "-print-pipeline-passes"]))?;
        let mut words = said
            .errors
            .split(' ')
            .skip_while(|word| *word != "-mrelocation-model");
        self.relocation = format!("-relocation-model={}", words.nth(1).unwrap_or("static"));
        PassList::cut(&said.output).ok_or_else(|| {
            ProgramError::input("with these flags Clang runs no vectoriser; leave out -O0")
        })
    }

    pub fn opt(&self, passes: &str, input: &Path) -> Command {
        let mut command = Command::new(&self.tools.opt);
        let own_flags = self.flags.windows(2).filter(|pair| pair[0] == "-mllvm");
        command
            .args(own_flags.map(|pair| &pair[1]))
            .arg(&self.relocation);
        command.arg(format!("-passes={passes}")).arg(input);
        command
    }
}

/// A compilation that has stopped before the vectoriser.
#[derive(Deserialize, Serialize)]
pub struct Stages {
    pub compiler: Clang,
    pub passes: PassList,
    pub loops: Vec<Loop>,
    /// What is linked with the object. Relative paths are in the work folder.
    pub linked: Vec<PathBuf>,
    /// The work folder. Absolute.
    #[serde(skip)]
    pub work: PathBuf,
}

impl Stages {
    pub fn begin(mut compiler: Clang, source: &Path, work: &Path) -> Result<Self, ProgramError> {
        let baseline = &mut compiler.compile(source, &work.join(BASELINE));
        tools::run_for(baseline, |log| does_not_compile(source, &log))?;

        // Asking for remarks keeps source locations in the IR, and none of them in the object.
        // The order of a value's uses sways later passes, so it is kept too.
        let front = work.join("front.bc");
        tools::run(compiler.compile(source, &front).args([
            "-emit-llvm",
            "-Rpass=^$",
            "-Xclang",
            "-disable-llvm-passes",
            "-Xclang",
            "-emit-llvm-uselists",
        ]))?;
        let passes = compiler.learn_pipeline(work)?;
        let mut before = compiler.opt(&passes.before, "front.bc".as_ref());
        tools::run(before.current_dir(work).args([
            "-S",
            "-preserve-ll-uselistorder",
            "-o",
            SAVED,
        ]))?;

        let saved = work.join(SAVED);
        let printed = tools::run(compiler.opt(loops::ANALYSES, &saved).arg("-disable-output"))?;
        Ok(Self {
            loops: loops::find(&IrModule::load(&saved)?, &printed.errors),
            compiler,
            passes,
            linked: Vec::new(),
            work: work.to_owned(),
        })
    }

    /// Adds a file to every link. A C file is compiled first, and only once.
    pub fn add_linked(&mut self, file: &Path) -> Result<(), ProgramError> {
        if file.extension().is_none_or(|extension| extension != "c") {
            self.linked.push(self.compiler.folder.join(file));
            return Ok(());
        }
        let object = PathBuf::from(format!("linked-{}.o", self.linked.len()));
        let compile = &mut self.compiler.compile(file, &self.work.join(&object));
        tools::run_for(compile, |log| does_not_compile(file, &log))?;
        self.linked.push(object);
        Ok(())
    }

    pub fn saved(&self) -> Result<IrModule, ProgramError> {
        IrModule::load(&self.work.join(SAVED))
    }

    /// Builds `design`. With no hints that is the baseline itself, whatever resuming would give.
    pub fn build(&self, design: &LoopHints, object: &Path) -> Result<(), ProgramError> {
        if design.is_empty() {
            return tools::write(object, tools::read(&self.work.join(BASELINE))?);
        }
        self.resume(design, object)
    }

    /// Whether resuming with no hints gives the bytes of a whole run.
    pub fn is_faithful(&self) -> Result<bool, ProgramError> {
        let resumed = self.work.join("resumed.o");
        self.resume(&LoopHints::new(), &resumed)?;
        Ok(tools::read(&resumed)? == tools::read(&self.work.join(BASELINE))?)
    }

    fn resume(&self, design: &LoopHints, object: &Path) -> Result<(), ProgramError> {
        let mut module = self.saved()?;
        hints::apply(&mut module, &self.loops, design);
        let optimised = self.optimise(&module, object)?;
        let mut generate = self.compiler.clang(|clang| clang.arg("-c").arg(optimised));
        generate.args(["-Xclang", "-disable-llvm-passes", "-o"]);
        tools::run(generate.arg(object)).map(drop)
    }

    /// Runs the remaining passes. Their input and their result, which is given, lie beside `stem`.
    pub fn optimise(&self, module: &IrModule, stem: &Path) -> Result<PathBuf, ProgramError> {
        let (input, output) = (stem.with_extension("ll"), stem.with_extension("bc"));
        module.save(&input)?;
        tools::run(
            self.compiler
                .opt(&self.passes.after, &input)
                .arg("-o")
                .arg(&output),
        )?;
        Ok(output)
    }

    /// The command that links `own` with the user's other files.
    pub fn link(&self, own: &[PathBuf], program: &Path) -> Command {
        let others = self.linked.iter().map(|file| self.work.join(file));
        let mut command = self.compiler.clang(|clang| clang.args(own).args(others));
        command.args(["-lm", "-o"]).arg(program);
        command
    }
}

fn does_not_compile(source: &Path, log: &str) -> ProgramError {
    ProgramError::input(&format!("{} does not compile: {log}", source.display()))
}
