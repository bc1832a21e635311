//! What a worker measures on, and the key that a winner of its gets.

use serde::{Deserialize, Serialize};
use tunewright_cuda::Identity;
use tunewright_engine::host::key_on;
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
        let Key {
            device, versions, ..
        } = key_on(&local.name, self.gpu.as_ref(), local.versions.clone());
        let device = if self.gpu.is_some() {
            device
        } else {
            self.cpu.clone()
        };
        let mut key = Key {
            device,
            versions,
            ..local.clone()
        };
        for (name, digest) in &self.programs {
            if local.versions.get(name) != Some(digest) {
                (key.versions).insert(format!("the worker's {name}"), digest.clone());
            }
        }
        key
    }
}
