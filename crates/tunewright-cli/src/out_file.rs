//! Writes a command's result to a file, whole or not at all, and never over the user's own.

use std::fs::{File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

use tunewright_engine::store::{Key, digest_file};
use tunewright_engine::text_file;

use crate::exit::Error;

/// Less the umask, as for any file that a user makes.
const MODE: u32 = 0o666;

/// Enough of a file to tell what it is.
const HEAD_BYTES: u64 = 1 << 20;

/// What a command writes.
#[derive(Clone, Copy)]
pub enum OutputKind {
    Design,
    Export,
    Table,
    ServingTable,
    Report,
    Object,
    AnnotatedSource,
}

impl OutputKind {
    /// Whether a file that begins with `head` is an earlier result of this kind, or holds that
    /// place by its `extension` and has no other data.
    fn may_replace(self, head: &[u8], extension: &str) -> bool {
        let (text, _) = text_file::decode(head);
        let compact: String = text.split_whitespace().collect();
        let is_spare_json = extension == "json" && !compact.starts_with(['{', '[']);
        let has_field =
            |name| compact.starts_with('{') && compact.contains(&format!("\"{name}\":["));
        match self {
            Self::Design => {
                has_field("design") && !has_field("winners") && !has_field("trials")
                    || is_spare_json
            }
            Self::Export => has_field("winners") || is_spare_json,
            Self::Table => {
                text.lines()
                    .take(1)
                    .any(|header| header.contains("bench_ms"))
                    || (extension == "csv" && text.lines().count() == 1)
            }
            Self::ServingTable => is_serving_table(&text) || is_spare_json,
            Self::Report => {
                text.contains("tunewright report</title>")
                    || (extension == "html" && !text.contains('<'))
            }
            // The type of an ELF file that is yet to be linked is 1.
            Self::Object => {
                extension == "o" || (head.starts_with(b"\x7fELF") && head.get(16) == Some(&1))
            }
            Self::AnnotatedSource => extension == "c",
        }
    }
}

/// Whether it holds only configs by size, beside the version that vLLM's own script notes.
fn is_serving_table(text: &str) -> bool {
    use serde_json::{Map, Value};
    let is_config =
        |config: &Map<_, Value>| !config.values().any(|v| v.is_object() || v.is_array());
    let is_entry = |(name, value): (&String, &Value)| {
        let is_size = name.parse::<i128>().is_ok();
        name == "triton_version" || (is_size && value.as_object().is_some_and(is_config))
    };
    serde_json::from_str::<Map<_, _>>(text).is_ok_and(|table| table.iter().all(is_entry))
}

/// Refuses a `path` that holds something other than an earlier result, or an input of `keys`.
/// `report -o tune.toml` is a slip for `report tune.toml`, and would cost the user that file.
pub fn check<'k>(
    path: &Path,
    kind: OutputKind,
    keys: impl IntoIterator<Item = &'k Key>,
) -> Result<(), Error> {
    let real = path.canonicalize().ok();
    let Some(real) = real.filter(|real| real.is_file() && !is_stream(path)) else {
        return Ok(());
    };
    let mut head = Vec::new();
    File::open(&real)
        .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
        .map_err(|error| cannot_write(path, &error))?;
    let extension = real.extension().unwrap_or_default().to_string_lossy();
    // By name and contents, since a key does not say where its project is.
    let digest = digest_file(&real).map_err(|error| cannot_write(path, &error))?;
    let name = real.file_name().unwrap_or_default().to_string_lossy();
    let mut inputs = keys
        .into_iter()
        .flat_map(|key| key.input.iter().chain(&key.dependencies));
    let refuse = |what: &str, cure: &str| {
        let path = path.display();
        Err(Error::usage(format!(
            "the output would overwrite {path}, which {what}\nhelp: {cure}"
        )))
    };
    if extension == "toml" && !head.is_empty() {
        return refuse("may be a tune file", "give a tune file without the flag");
    }
    if inputs.any(|input| *input.1 == digest && (!head.is_empty() || input.0.ends_with(&*name))) {
        return refuse("is an input of the search", "give another name");
    }
    if !head.is_empty() && !kind.may_replace(&head, &extension) {
        return refuse(
            "holds something else",
            "give another name, or remove the file first",
        );
    }
    Ok(())
}

/// Call [`check`] first.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<(), Error> {
    replace(path, contents.as_ref()).map_err(|error| cannot_write(path, &error))
}

/// Such a name may lead to a file that the shell has opened.
fn is_stream(path: &Path) -> bool {
    let streams = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];
    streams.iter().any(|stream| path.starts_with(stream))
}

fn cannot_write(path: &Path, error: &io::Error) -> Error {
    Error::failed(format!("cannot write {}: {error}", path.display()))
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let real = path.canonicalize().ok().filter(|_| !is_stream(path));
    let path = real.as_deref().unwrap_or(path);
    let old = path.symlink_metadata().ok();
    // Streams, pipes and devices are written through.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, contents);
    }
    let path = std::path::absolute(path)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(MODE))
        .tempfile_in(path.parent().unwrap_or(&path))
        // Its own text names the temporary file.
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => io::Error::other("its folder does not exist"),
            kind => kind.into(),
        })?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(contents)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}
