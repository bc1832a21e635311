//! Tells the project's files from the machine's, and from those that never count.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::named::seen_from;

/// What these hold is not files, or changes by itself.
const VOLATILE: [&str; 7] = [
    "/proc",
    "/sys",
    "/dev",
    "/run",
    "/etc/ld.so.cache",
    "/etc/hosts",
    "/etc/resolv.conf",
];

/// Tools keep these up to date by themselves, from files that do count.
const CACHES: [&str; 6] = [
    "__pycache__",
    ".git",
    ".ccache",
    ".nv",
    "CMakeFiles",
    ".tunewright-old",
];
const TOOL_CACHES: [&str; 5] = ["ccache", "sccache", "go-build", "pip", "uv"];

/// Installed packages, wherever they lie.
const PACKAGES: [&str; 5] = [
    "site-packages",
    "dist-packages",
    "node_modules",
    ".venv",
    "venv",
];

/// Unrelated things lie side by side in these.
const SHARED: [&str; 4] = ["/usr/local", "/usr/src", "/usr/share", "/var/lib"];

pub struct Places {
    /// The program's folder, with no link in its path.
    pub folder: PathBuf,
    /// As the commands may spell it.
    spelled: PathBuf,
    /// The top of its repository, or else the folder.
    root: PathBuf,
    home: PathBuf,
    store: Vec<PathBuf>,
}

fn has_part(path: &Path, names: &[&str]) -> bool {
    path.iter()
        .any(|part| names.iter().any(|name| part == *name))
}

impl Places {
    pub fn new(folder: &Path, store: Option<&Path>) -> Self {
        let real = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        let home = std::env::home_dir().unwrap_or_default();
        let mut above = real.ancestors().filter(|it| !home.starts_with(it));
        let root = above.find(|it| it.join(".git").exists()).unwrap_or(&real);
        let store = store.map(|it| [Some(it.to_owned()), it.canonicalize().ok()]);
        Self {
            root: root.to_owned(),
            spelled: folder.to_owned(),
            store: store.into_iter().flatten().flatten().collect(),
            folder: real,
            home,
        }
    }

    /// One spelling for `path`. Links stay, so that turning one to another file is noticed.
    pub fn normal(&self, path: &Path) -> PathBuf {
        let (mut normal, rest) = match path.strip_prefix(&self.spelled) {
            Ok(inner) => (self.folder.clone(), inner),
            Err(_) => (PathBuf::new(), path),
        };
        for part in rest.components() {
            if part != Component::ParentDir {
                normal.push(part);
                continue;
            }
            if normal.is_symlink() {
                normal = normal.canonicalize().unwrap_or(normal);
            }
            normal.pop();
        }
        normal
    }

    pub fn is_ignored(&self, path: &Path) -> bool {
        if self
            .store
            .iter()
            .any(|store| path.starts_with(store) && !self.folder.starts_with(store))
        {
            return true;
        }
        match path.strip_prefix(&self.folder) {
            Ok(inner) => has_part(inner, &CACHES),
            Err(_) => {
                let is_volatile = VOLATILE.iter().any(|it| path.starts_with(it));
                (is_volatile && !path.starts_with("/dev/shm") && !path.starts_with("/run/media"))
                    || has_part(path, &CACHES)
                    || (has_part(path, &[".cache"]) && has_part(path, &TOOL_CACHES))
            }
        }
    }

    pub fn is_in_root(&self, path: &Path) -> bool {
        path.starts_with(&self.root)
    }

    /// The way to `path` from the program's folder, if the two would be moved together.
    pub fn in_project(&self, path: &Path, was_relative: bool) -> Option<String> {
        let way = seen_from(&self.folder, path);
        let shared = self.folder.ancestors().find(|it| path.starts_with(it))?;
        let is_near = shared.components().count() > 2
            && !self.home.starts_with(shared)
            && !SHARED.iter().any(|it| shared == Path::new(it));
        let is_own =
            self.is_in_root(path) || is_near || (was_relative && shared.parent().is_some());
        (is_own && !has_part(&way, &PACKAGES)).then(|| way.to_str().map(str::to_owned))?
    }

    /// Every file below the program's folder that may count. Links to folders are not followed.
    pub fn all_files(&self) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.folder.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.path() {
                    path if self.is_ignored(&path) => {}
                    path if entry.file_type().is_ok_and(|it| it.is_dir()) => folders.push(path),
                    path => files.extend(path.is_file().then_some(path)),
                }
            }
        }
        files.sort();
        files
    }
}
