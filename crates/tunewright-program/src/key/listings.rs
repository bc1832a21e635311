//! The new files that would change what a command does, because it lists their folder.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use tunewright_engine::files;
use tunewright_engine::files::name_of;
use tunewright_engine::store::digest;

/// The last part of a pattern that stands for every name, and for the names of folders.
const ALL: &str = "**";
const FOLDERS: &str = "*/";

/// Tools open these by name, whatever else they look for.
const WELL_KNOWN: [&str; 2] = ["CMakeLists.txt", "CMakeCache.txt"];

/// A folder that a command has listed.
pub struct Listed<'a> {
    pub path: &'a Path,
    /// The way to it from the program's folder.
    pub name: &'a str,
    /// The files in it that were read, and never written.
    pub inputs: Vec<&'a Path>,
    pub has_outputs: bool,
    pub has_listed_folder: bool,
}

impl Listed<'_> {
    /// No call shows the pattern that was looked for, so it follows from what was read then.
    pub fn patterns(&self) -> BTreeSet<String> {
        let inside = |last: &str| Path::new(self.name).join(last).display().to_string();
        // The program's own folder holds all sorts of things.
        let is_top = Path::new(self.name).iter().all(|part| part == "..");
        let mut files = entries(self.path).into_iter().filter(|it| it.is_file());
        if !is_top && !self.has_outputs && files.all(|file| self.inputs.contains(&&*file)) {
            return [inside(ALL)].into();
        }
        let inputs = self.inputs.iter();
        let inputs = inputs.filter(|path| !WELL_KNOWN.iter().any(|name| path.ends_with(name)));
        let kinds = inputs.filter_map(|path| match path.extension() {
            Some(extension) => Some(format!("*.{}", extension.display())),
            None => (!is_top).then(|| "*".to_owned()),
        });
        let has_folders = self.has_listed_folder || !(is_top || self.has_outputs);
        let patterns = kinds.chain(has_folders.then(|| FOLDERS.to_owned()));
        patterns.map(|pattern| inside(&pattern)).collect()
    }
}

/// A digest of the names that match `pattern`, which starts in `folder`.
pub fn value(folder: &Path, pattern: &str) -> Option<String> {
    let whole = folder.join(pattern);
    let listed = whole.parent().filter(|it| it.is_dir())?;
    let mut paths = entries(listed);
    paths.retain(|path| match pattern {
        _ if pattern.ends_with(ALL) => true,
        _ if pattern.ends_with(FOLDERS) => path.is_dir(),
        _ => path.extension() == whole.extension(),
    });
    paths.retain(|path| !is_result(path));
    paths.sort();
    let names = paths.iter().filter_map(|path| path.file_name());
    Some(digest(names.map(|name| name.as_encoded_bytes())))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let is_hidden = |name: &str| name.starts_with('.') || name == "__pycache__";
    let all = files::entries(folder);
    all.filter(|path| !is_hidden(&name_of(path))).collect()
}

/// An export or a saved design must not make the search that it came from stale.
fn is_result(path: &Path) -> bool {
    let mut start = String::new();
    if path.extension().is_some_and(|it| it == "json") && path.is_file() {
        let _ = fs::File::open(path).and_then(|file| file.take(64).read_to_string(&mut start));
    }
    let start: String = start.split_whitespace().collect();
    start.starts_with(r#"{"design":["#) || start.starts_with(r#"{"format":1,"winners":"#)
}

/// The modules that Python `source` imports, by the first part of their names.
pub fn imports(source: &str) -> impl Iterator<Item = &str> {
    let statements = source.split(['\n', ';', ':']).map(str::trim_start);
    let lists = statements.filter_map(|it| it.strip_prefix("import ").or(it.strip_prefix("from ")));
    let names = lists.flat_map(|list| list.split(',').chain(list.split(" import ").skip(1)));
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    names.filter_map(move |name| name.split(|c| !is_in_name(c)).find(|part| !part.is_empty()))
}
