//! What each dependency is like now.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tunewright_cuda::Identity;
use tunewright_engine::files::entries;
use tunewright_engine::host::gpu_identity;
use tunewright_engine::store::{ABSENT, Dependency, Fields, digest, digest_file};

use super::places::Places;
use super::{listings, variables};

/// Begins the value of a file that the commands make if it is missing.
pub const GENERATED: &str = "generated ";

/// What a record with the list `stored` would list today. `known` keeps values between calls.
pub fn all(places: &Places, stored: &Fields, known: &mut Fields) -> Fields {
    let (mut now, mut named) = (Fields::new(), Vec::new());
    for (name, then) in stored {
        let value = match Dependency::parse(name) {
            Some(Dependency::Variable(name) | Dependency::SystemVariable(name)) => {
                named.push(name);
                continue;
            }
            Some(Dependency::Observation(_)) => then,
            Some(dependency) => {
                (known.entry(name.clone())).or_insert_with(|| value(places, dependency))
            }
            // A later release has listed it, and it cannot be vouched for.
            None => continue,
        };
        let made = then.strip_prefix(GENERATED);
        let is_as_made = made.is_some_and(|made| value == made || value == ABSENT);
        now.insert(name.clone(), if is_as_made { then } else { value }.clone());
    }
    now.extend(variables::dependencies(
        named.into_iter(),
        &variables::environment(),
    ));
    now
}

pub fn value(places: &Places, dependency: Dependency) -> String {
    let value = match dependency {
        Dependency::File(name) => contents(&places.folder.join(name)),
        Dependency::SystemFile(path) => size_and_time(Path::new(path)),
        Dependency::Program(name) => on_path(&places.folder, name).and_then(|path| contents(&path)),
        Dependency::SystemProgram(name) => {
            on_path(&places.folder, name).and_then(|path| size_and_time(&path))
        }
        Dependency::Listing(pattern) => listings::value(&places.folder, pattern),
        Dependency::Tree(_) => {
            let files = places.all_files();
            let names = files.iter().flat_map(|it| it.strip_prefix(&places.folder));
            Some(digest(names.map(|it| it.as_os_str().as_encoded_bytes())))
        }
        Dependency::Gpu(aspect) => gpus(aspect == "model"),
        Dependency::Variable(_) | Dependency::SystemVariable(_) | Dependency::Observation(_) => {
            None
        }
    };
    value.unwrap_or_else(|| ABSENT.to_owned())
}

pub fn on_path(folder: &Path, name: &str) -> Option<PathBuf> {
    which::which_in(name, std::env::var_os("PATH"), folder).ok()
}

pub fn digest_plain_file(path: &Path) -> Option<String> {
    // Opening a pipe would wait for ever.
    path.is_file().then(|| digest_file(path).ok())?
}

fn contents(path: &Path) -> Option<String> {
    path.metadata().ok()?;
    let target = || Some(format!("a link to {}", fs::read_link(path).ok()?.display()));
    Some((digest_plain_file(path).or_else(target)).unwrap_or_else(|| "present".to_owned()))
}

/// A compiler and its libraries are too large to read for each look-up.
fn size_and_time(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    Some(digest([format!(
        "{path:?} {} {}.{}",
        file.len(),
        file.mtime(),
        file.mtime_nsec()
    )]))
}

/// The GPUs that a command would see: their models, or else all that is known of them.
fn gpus(only_models: bool) -> Option<String> {
    let describe = |gpu: Identity| match only_models {
        true => gpu.model,
        false => format!(
            "{} {}",
            Vec::from_iter(gpu_identity(&gpu).into_values()).join(" "),
            gpu.driver
        ),
    };
    let mut gpus = Vec::from_iter(Identity::any().into_iter().flatten().map(describe));
    if gpus.is_empty() {
        // Other makers' cards are known by their PCI ids.
        gpus.extend(entries("/sys/class/drm".as_ref()).filter_map(|card| {
            let id = |name| fs::read_to_string(card.join("device").join(name)).ok();
            Some(format!("{}:{}", id("vendor")?.trim(), id("device")?.trim()))
        }));
        gpus.sort();
    }
    gpus.dedup();
    (!gpus.is_empty()).then(|| gpus.join(", "))
}
