//! What a worker measures on, and the key that a winner of its gets.

use serde::{Deserialize, Serialize};
use tunewright_cuda::Identity;
use tunewright_engine::host::with_device;
use tunewright_engine::store::{Fields, Key};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct WorkerDevice {
    pub gpu: Option<Identity>,
    pub cpu: Fields,
    /// The digests of the programs that it was asked about.
    pub programs: Fields,
}

impl WorkerDevice {
    pub fn model(&self) -> &str {
        let cpu = self.cpu.get("model").map_or("", String::as_str);
        self.gpu.as_ref().map_or(cpu, |gpu| &gpu.model)
    }

    /// Tells it from the other devices of its machine.
    pub fn id(&self) -> &str {
        self.gpu.as_ref().map_or("cpu", |gpu| &gpu.uuid)
    }

    /// `local`, with this device in place of the one that compiles.
    pub fn key(&self, local: &Key) -> Key {
        let mut key = with_device(local.clone(), self.gpu.as_ref(), || self.cpu.clone());
        for (name, digest) in &self.programs {
            if local.versions.get(name) != Some(digest) {
                (key.versions).insert(format!("the worker's {name}"), digest.clone());
            }
        }
        key
    }
}
