//! What a worker measures on, and the key that a winner of its gets.

use serde::{Deserialize, Serialize};
use tunewright_cuda::Identity;
use tunewright_engine::host::gpu_identity;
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
        let mut key = local.clone();
        key.device = self
            .gpu
            .as_ref()
            .map_or_else(|| self.cpu.clone(), gpu_identity);
        let driver = self.gpu.iter().map(|gpu| gpu.driver.clone());
        (key.versions).extend(driver.map(|driver| ("driver".to_owned(), driver)));
        for (name, digest) in &self.programs {
            if local.versions.get(name) != Some(digest) {
                (key.versions).insert(format!("the worker's {name}"), digest.clone());
            }
        }
        key
    }
}
