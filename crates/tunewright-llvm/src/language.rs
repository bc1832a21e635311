//! Whether a file is C or C++.

use std::path::Path;

use serde::{Deserialize, Serialize};

const CPP_EXTENSIONS: [&str; 9] = ["cc", "cp", "cpp", "cxx", "c++", "C", "CC", "CPP", "ii"];

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub enum Language {
    C,
    Cpp,
}

impl Language {
    /// By its extension. `None` for what is no source, such as an object or a library.
    pub fn of(file: &Path) -> Option<Self> {
        match file.extension()?.to_str()? {
            "c" => Some(Self::C),
            extension => CPP_EXTENSIONS.contains(&extension).then_some(Self::Cpp),
        }
    }

    /// As `-x` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cpp => "c++",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::C, Self::Cpp]
            .into_iter()
            .find(|it| it.name() == name)
    }

    /// Clang refuses the other language's standard, which one list of flags for both may hold.
    pub(crate) fn takes(self, flag: &str) -> bool {
        let standard = flag.strip_prefix("-std=").or(flag.strip_prefix("--std="));
        standard.is_none_or(|standard| standard.contains("++") == (self == Self::Cpp))
    }
}
