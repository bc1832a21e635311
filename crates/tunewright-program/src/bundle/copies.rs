//! A bundle's copies of the files that its commands read.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tunewright_core::Config;

use crate::key::{Named, headers, tidy};
use crate::program::Program;

const INPUTS: &str = "inputs";

/// The files keep their places relative to each other, so that relative paths still lead to them.
pub struct Copies {
    /// The nearest folder that holds them all.
    root: PathBuf,
    /// What a command finds in the bundle if it names this, or a path below it.
    pub moved: Vec<PathBuf>,
}

impl Copies {
    /// `used` are the project's files that the search was seen to read.
    pub fn make(
        program: &Program,
        config: &Config,
        used: &[PathBuf],
        bundle: &Path,
    ) -> io::Result<Self> {
        let program_folder = tidy(&program.folder);
        let mut named = Named::by_candidate(program, program.commands(), config).files;
        named.retain(|name| !program.outputs.contains(name));
        let named = named.iter().map(|name| tidy(&program_folder.join(name)));
        let mut files: Vec<PathBuf> = named
            .filter(|path| path.starts_with(&program_folder) && path.is_file())
            .collect();
        files.extend_from_slice(used);
        files.extend(program.input_paths().map(|input| tidy(&input)));
        let folders = program.steps().map(|step| tidy(&program.folder_of(step)));
        let mut folders: Vec<PathBuf> = folders.chain([program_folder.clone()]).collect();

        let root = program.folder_with(files.iter().chain(&folders).cloned());
        // Inputs that lie far apart must not bring the system's headers along.
        let project = root.parent().map_or(&program_folder, |_| &root);
        let searched = headers::search_path(program, config, project);
        files.extend(headers::included_by(&files, &searched, project));
        folders.extend(searched);
        let copies = Self {
            root,
            moved: [&files[..], &folders].concat(),
        };
        for folder in &folders {
            fs::create_dir_all(bundle.join(copies.place_of(folder)))?;
        }
        for file in &files {
            copy(file, &bundle.join(copies.place_of(file)), bundle)?;
        }
        Ok(copies)
    }

    /// Where `path` lies, from the top of the bundle. One that lies outside stays as it is.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        let path = tidy(path);
        match path.strip_prefix(&self.root) {
            Ok(inner) => Path::new(INPUTS).iter().chain(inner).collect(),
            Err(_) => path,
        }
    }
}

/// Copies what the key reads: files, also behind links, and folders that are no links.
fn copy(from: &Path, to: &Path, bundle: &Path) -> io::Result<()> {
    if from.is_file() && !to.exists() {
        fs::create_dir_all(to.parent().unwrap_or(to))?;
        fs::copy(from, to)?;
    } else if from.is_dir() && from.canonicalize()? != bundle {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() || entry.path().is_file() {
                copy(&entry.path(), &to.join(entry.file_name()), bundle)?;
            }
        }
    }
    Ok(())
}
