//! Something that a program's commands were seen to use, and the records that list such things.

use std::fmt;

/// The value of a file that is not there, or of a variable that is not set.
pub const ABSENT: &str = "absent";

/// A name among a key's dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency<'a> {
    /// A file of the project, by its path from the program's folder.
    File(&'a str),
    /// A file that came with the machine, by its absolute path.
    SystemFile(&'a str),
    /// The names of the files that match, such as `src/*.c`.
    Listing(&'a str),
    /// The names of all files below a folder.
    Tree(&'a str),
    /// A program of the project that is found in `PATH`.
    Program(&'a str),
    /// Any other program that is found there.
    SystemProgram(&'a str),
    /// An environment variable.
    Variable(&'a str),
    /// One that says where things lie on this machine.
    SystemVariable(&'a str),
    /// The GPUs' `model`, or which `card` they are and their driver.
    Gpu(&'a str),
    /// By which `method` the others were found. It keeps the list from being empty.
    Observation(&'a str),
}

impl<'a> Dependency<'a> {
    const KINDS: [fn(&'a str) -> Self; 10] = [
        Self::File,
        Self::SystemFile,
        Self::Listing,
        Self::Tree,
        Self::Program,
        Self::SystemProgram,
        Self::Variable,
        Self::SystemVariable,
        Self::Gpu,
        Self::Observation,
    ];

    fn parts(self) -> (&'static str, &'a str) {
        match self {
            Self::File(name) => ("file ", name),
            Self::SystemFile(name) => ("system file ", name),
            Self::Listing(name) => ("the list of ", name),
            Self::Tree(name) => ("the tree of ", name),
            Self::Program(name) => ("program ", name),
            Self::SystemProgram(name) => ("system program ", name),
            Self::Variable(name) => ("variable ", name),
            Self::SystemVariable(name) => ("system variable ", name),
            Self::Gpu(name) => ("GPU ", name),
            Self::Observation(name) => ("observation ", name),
        }
    }

    /// The reverse of its `Display`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut kinds = Self::KINDS.iter();
        kinds.find_map(|kind| text.strip_prefix(kind("").parts().0).map(kind))
    }

    /// Whether it stays behind when a winner is exported.
    pub fn is_local(self) -> bool {
        matches!(
            self,
            Self::SystemFile(_)
                | Self::SystemProgram(_)
                | Self::SystemVariable(_)
                | Self::Tree(_)
                | Self::Gpu("card")
        )
    }
}

impl fmt::Display for Dependency<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = self.parts();
        write!(f, "{kind}{name}")
    }
}
