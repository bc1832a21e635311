//! Counts how often each loop runs, in one run of the program with counters added.

use std::fmt::Write;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use tunewright_program::ProgramError;

use crate::ir::IrModule;
use crate::loops::Loop;
use crate::stages::Stages;
use crate::tools;

/// Every process that holds the object appends its counts when it exits. It is IR, so that it
/// compiles under the flags of any language.
const REPORTER: &str = r#"
@file = internal global ptr null
@mode = private constant [2 x i8] c"a\00"
@format = private constant [14 x i8] c"%d %lld %lld\0A\00"
@llvm.global_dtors = appending global [1 x { i32, ptr, ptr }]
  [{ i32, ptr, ptr } { i32 65535, ptr @finish, ptr null }]
declare ptr @fopen(ptr, ptr)
declare i32 @fprintf(ptr, ptr, ...)
declare i32 @fclose(ptr)
declare void @tunewright_report()

define void @tunewright_note(i32 %loop, i64 %entries, i64 %iterations) {
  %file = load ptr, ptr @file
  call i32 (ptr, ptr, ...) @fprintf(ptr %file, ptr @format, i32 %loop, i64 %entries, i64 %iterations)
  ret void
}

define internal void @finish() {
  %file = call ptr @fopen(ptr @path, ptr @mode)
  %failed = icmp eq ptr %file, null
  br i1 %failed, label %end, label %report
report:
  store ptr %file, ptr @file
  call void @tunewright_report()
  call i32 @fclose(ptr %file)
  br label %end
end:
  ret void
}
"#;

/// These must stay at the start of their block. The last three go on from a `landingpad`.
const LEADING: [&str; 5] = [
    " = phi ",
    " = landingpad ",
    "    cleanup",
    "    catch ",
    "    filter ",
];

const REPORT: &str = "counts.txt";

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub entries: u64,
    pub iterations: u64,
}

impl Count {
    /// For a loop that was not counted: a run long enough for any vector.
    pub const ASSUMED: Self = Self {
        entries: 1,
        iterations: 4096,
    };

    /// The mean length of one run of the loop.
    pub fn trips(self) -> f64 {
        self.iterations as f64 / self.entries.max(1) as f64
    }
}

/// Builds a `program` that leaves its counts in `dir`.
pub fn build(stages: &Stages, dir: &Path, program: &Path) -> Result<(), ProgramError> {
    let (module, reporter) = (dir.join("counted.ll"), dir.join("reporter.ll"));
    counted(stages.saved()?, &stages.loops).save(&module)?;
    let report = dir.join(REPORT);
    let bytes = report.as_os_str().as_bytes().iter().chain(&[0]);
    let path = Vec::from_iter(bytes.map(|byte| format!("\\{byte:02X}")));
    let (length, path) = (path.len(), path.concat());
    let path = format!(r#"@path = private constant [{length} x i8] c"{path}""#);
    tools::write(&reporter, path + REPORTER)?;
    let unlinked = |log| {
        ProgramError::input(&format!(
            "the program does not link: {log}help: name a driver with `main`, and other files, \
             with --link; put libraries after `--`"
        ))
    };
    tools::run_for(
        stages.link(&[module, reporter], program).arg("-w"),
        unlinked,
    )
    .map(drop)
}

/// One for each of `loops`, unless the program ended without running its destructors.
pub fn read(dir: &Path, loops: usize) -> Option<Vec<Count>> {
    let mut counts = vec![Count::default(); loops];
    for line in std::fs::read_to_string(dir.join(REPORT)).ok()?.lines() {
        let mut numbers = line.split(' ').map(str::parse::<u64>);
        let mut next = || numbers.next()?.ok();
        let count = counts.get_mut(usize::try_from(next()?).ok()?)?;
        count.entries += next()?;
        count.iterations += next()?;
    }
    Some(counts)
}

/// Each counter is a variable that no pointer reaches, so LLVM can lift it out of its loop.
fn counted(mut module: IrModule, loops: &[Loop]) -> IrModule {
    let mut report = String::new();
    for (index, found) in loops.iter().enumerate() {
        let [entries, iterations] =
            ["entries", "iterations"].map(|what| format!("tw.{what}.{index}"));
        for entrance in &found.entrances {
            increment(&mut module, entrance, &entries);
        }
        increment(&mut module, &found.header, &iterations);
        for counter in [&entries, &iterations] {
            module
                .lines
                .push(format!("@{counter} = internal global i64 0"));
            let _ = writeln!(report, "  %{counter} = load i64, ptr @{counter}");
        }
        let arguments = format!("i32 {index}, i64 %{entries}, i64 %{iterations}");
        let _ = writeln!(report, "  call void @tunewright_note({arguments})");
    }
    module.forget_use_order();
    module.lines.push(format!(
        "declare void @tunewright_note(i32, i64, i64)\n\
         define void @tunewright_report() {{\n{report}  ret void\n}}"
    ));
    module
}

fn increment(module: &mut IrModule, block: &Range<usize>, counter: &str) {
    let mut lines = block.clone();
    let is_leading = |line: &str| LEADING.iter().any(|words| line.contains(words));
    let Some(at) = lines.find(|&at| !is_leading(&module.lines[at])) else {
        return;
    };
    let value = format!("%{counter}.{at}");
    let increment = format!(
        "  {value}.old = load i64, ptr @{counter}\n  {value}.new = add i64 {value}.old, 1\n  \
         store i64 {value}.new, ptr @{counter}\n"
    );
    module.lines[at].insert_str(0, &increment);
}
