//! Finds a Clang, and the LLVM tools of the same release.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use tunewright_program::ProgramError;

use crate::tools;

/// The first release with only opaque pointers and only the new pass manager in `opt`.
const OLDEST: u32 = 16;

/// What the help suggests. Debian 12 and 13 and Ubuntu 24.04 all have it.
const SUGGESTED: u32 = 19;

#[derive(Deserialize, Serialize)]
pub struct Toolchain {
    pub release: u32,
    pub clang: PathBuf,
    pub opt: PathBuf,
    pub llc: PathBuf,
    pub mca: PathBuf,
    pub objcopy: PathBuf,
}

impl Toolchain {
    /// That of `named`. With none, the first that is usable of `preferred`, `clang`, and each
    /// `clang-N` from the newest down.
    pub fn find(named: Option<&Path>, preferred: Option<&Path>) -> Result<Self, ProgramError> {
        if let Some(name) = named {
            let missing = || format!("--clang: there is no program {}", name.display());
            let found = on_path(name).ok_or_else(missing).and_then(Self::around);
            return found.map_err(|why| ProgramError::input(&why));
        }
        let usual = preferred.into_iter().chain([Path::new("clang")]);
        let names = usual.map(PathBuf::from).chain(versioned_names());
        let mut flaws = Vec::new();
        for clang in names.filter_map(|name| on_path(&name)) {
            match Self::around(clang) {
                Ok(toolchain) => return Ok(toolchain),
                Err(flaw) if flaws.contains(&flaw) => {}
                Err(flaw) => flaws.push(flaw),
            }
        }
        if flaws.is_empty() {
            flaws.push("neither `clang` nor a name such as `clang-19` is on PATH".to_owned());
        }
        Err(ProgramError::failed(&format!(
            "{}\nhelp: name a Clang with --clang, or on Debian or Ubuntu run \
             `apt install clang-{SUGGESTED} llvm-{SUGGESTED}`",
            flaws.join("\n")
        )))
    }

    fn around(clang: PathBuf) -> Result<Self, String> {
        let shown = clang.display();
        let release = release_of(&clang, "clang version ")
            .ok_or_else(|| format!("{shown} does not say that it is Clang"))?;
        if release < OLDEST {
            return Err(format!(
                "{shown} is Clang {release}, and {OLDEST} or later is needed"
            ));
        }
        let tool = |name| {
            find_tool(name, &clang, release).ok_or_else(|| {
                format!(
                    "{shown} is Clang {release}, but no `{name}` of that release is beside it or \
                     on PATH; Debian has it in llvm-{release}, and conda-forge in llvm-tools"
                )
            })
        };
        Ok(Self {
            release,
            opt: tool("opt")?,
            llc: tool("llc")?,
            mca: tool("llvm-mca")?,
            objcopy: tool("llvm-objcopy")?,
            clang,
        })
    }
}

/// A name with the release in it is trusted, which saves starting the program.
fn find_tool(name: &str, clang: &Path, release: u32) -> Option<PathBuf> {
    let real = clang.canonicalize().ok()?;
    let places = |name: &str| {
        let places = [
            clang.with_file_name(name),
            real.with_file_name(name),
            name.into(),
        ];
        places.into_iter().filter_map(|place| on_path(&place))
    };
    let is_of_release = |tool: &PathBuf| release_of(tool, "LLVM version ") == Some(release);
    (places(&format!("{name}-{release}")).next()).or_else(|| places(name).find(is_of_release))
}

/// Links stay as they are, since a program may go by the name that it is started with.
fn on_path(name: &Path) -> Option<PathBuf> {
    std::path::absolute(which::which(name).ok()?).ok()
}

/// Every `clang-N` on `PATH`, the newest first.
fn versioned_names() -> impl Iterator<Item = PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).filter_map(|folder| folder.read_dir().ok());
    let names = folders.flatten().flatten().map(|entry| entry.file_name());
    let releases: BTreeSet<u32> = names
        .filter_map(|name| name.to_str()?.strip_prefix("clang-")?.parse().ok())
        .collect();
    let newest_first = releases.into_iter().rev();
    newest_first.map(|release| format!("clang-{release}").into())
}

/// The number that follows `lead` in what `--version` prints.
fn release_of(program: &Path, lead: &str) -> Option<u32> {
    let said = tools::run(Command::new(program).arg("--version")).ok()?;
    let (_, version) = said.output.split_once(lead)?;
    version.split('.').next()?.parse().ok()
}
