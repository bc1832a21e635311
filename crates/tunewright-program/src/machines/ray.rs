//! A Ray cluster, reached through one Python process that passes bytes to and from its actors.

use std::io;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tempfile::TempDir;

use super::connector::Connector;
use super::wire::{Reader, Wait, is_closed};

/// The `tunewright` command of the Python package names its own interpreter here.
const PYTHON: &str = "_TUNEWRIGHT_PYTHON";

/// A socket's whole path has about 100 bytes.
const MAX_TEMP_DIR: usize = 64;

/// A GPU or a node.
#[derive(Debug, Deserialize)]
pub struct Actor {
    pub node: String,
    /// Which of its node's GPUs it has, if it has one.
    pub gpu: Option<usize>,
    /// In a cluster with GPUs, a node without any only builds.
    pub measures: bool,
    /// How many builds it may run at once.
    pub builds: usize,
}

pub struct Bridge {
    socket: PathBuf,
    /// Closing it ends the process.
    _lifeline: std::fs::File,
    _process: Connector,
    _folder: TempDir,
}

impl Bridge {
    pub fn start(address: &str, uses_gpus: bool, wait: Wait) -> Result<(Self, Vec<Actor>), String> {
        let temporary = Some(std::env::temp_dir());
        let temporary = temporary.filter(|path| path.as_os_str().len() <= MAX_TEMP_DIR);
        let folder = tempfile::Builder::new()
            .prefix("tunewright-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(temporary.as_deref().unwrap_or(Path::new("/tmp")))
            .map_err(|error| error.to_string())?;
        let socket = folder.path().join("ray");
        let python = std::env::var(PYTHON).unwrap_or_else(|_| "python3".to_owned());
        let devices = if uses_gpus { "gpus" } else { "nodes" };
        let path = socket.to_string_lossy();
        let words = [
            &python,
            "-m",
            "tunewright._ray.bridge",
            address,
            &path,
            devices,
        ];
        let started = Connector::start(&words.map(str::to_owned), Path::new("."));
        let (mut process, output, lifeline) = started.map_err(|error| error.to_string())?;
        let actors = match Reader::new(output).message(wait) {
            Ok(actors) => actors,
            Err(error) if is_closed(&error) => {
                let mut words = process.last_words();
                if words.contains("No module named 'tunewright") {
                    words += "; run pip install 'tunewright[ray]'";
                }
                return Err(format!("Ray was not reached{words}"));
            }
            Err(error) => return Err(format!("Ray was not reached: {error}")),
        };
        let bridge = Self {
            socket,
            _lifeline: lifeline,
            _process: process,
            _folder: folder,
        };
        Ok((bridge, actors))
    }

    /// The input and output of a new worker in `actor`.
    pub fn dial(&self, actor: usize) -> io::Result<UnixStream> {
        let mut socket = UnixStream::connect(&self.socket)?;
        socket.write_all(format!("{actor}\n").as_bytes())?;
        Ok(socket)
    }
}
