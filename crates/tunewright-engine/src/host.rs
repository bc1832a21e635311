//! This machine's devices: how a key names them, and taking turns on them.

use std::fs::{File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::OFlags;
use tunewright_cuda::Identity;

use crate::store::{Fields, digest};

/// The lines of `/proc/cpuinfo` that name the model, on x86, Arm, POWER and RISC-V.
const MODEL_LINES: [&str; 7] = [
    "model name",
    "cpu family",
    "model",
    "CPU implementer",
    "CPU part",
    "cpu",
    "uarch",
];
const FEATURE_LINES: [&str; 3] = ["flags", "Features", "isa"];

/// The CPU's model and features.
pub fn cpu_identity() -> Fields {
    identity_from(&std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default())
}

/// A GPU's model and, unless `TUNEWRIGHT_DEVICE_KEY` is `model`, which card it is.
pub fn gpu_identity(gpu: &Identity) -> Fields {
    let mut fields = Fields::from([
        ("kind".into(), "gpu".into()),
        ("model".into(), gpu.model.clone()),
    ]);
    if !DeviceKey::from_env().is_ok_and(|key| key == DeviceKey::Model) {
        fields.insert("uuid".into(), gpu.uuid.clone());
        fields.insert("pci_bus_id".into(), gpu.pci_bus_id.clone());
    }
    fields
}

/// Which GPUs share a stored winner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeviceKey {
    /// Only the card that measured it.
    Card,
    /// Every card of its model.
    Model,
}

impl DeviceKey {
    /// What `TUNEWRIGHT_DEVICE_KEY` says, or why that is not understood.
    pub fn from_env() -> Result<Self, String> {
        let text = std::env::var_os("TUNEWRIGHT_DEVICE_KEY").unwrap_or_default();
        match text.to_string_lossy().trim().to_ascii_lowercase().as_str() {
            "" | "card" => Ok(Self::Card),
            "model" => Ok(Self::Model),
            other => Err(format!(
                "TUNEWRIGHT_DEVICE_KEY is `{other}`; use card or model"
            )),
        }
    }
}

/// While one is held, no other thread or process of this machine measures on the same GPU.
#[derive(Debug)]
pub struct DeviceLock(Option<File>);

impl DeviceLock {
    /// A holder that is stuck must not stall the others for good.
    const MAX_WAIT: Duration = Duration::from_secs(60);
    const POLL: Duration = Duration::from_micros(200);

    /// Waits for the GPU called `uuid`. Where no lock can be had, measuring goes on without.
    pub fn acquire(uuid: &str) -> Self {
        let path = std::env::temp_dir().join(format!("tunewright-gpu-{}.lock", digest([uuid])));
        let file = open_for_locking(&path);
        let began = Instant::now();
        while let Ok(Err(TryLockError::WouldBlock)) = file.as_ref().map(File::try_lock)
            && began.elapsed() < Self::MAX_WAIT
        {
            std::thread::sleep(Self::POLL);
        }
        Self(file.ok())
    }
}

impl Drop for DeviceLock {
    fn drop(&mut self) {
        // Closing is not enough: a forked child shares the lock and would keep it.
        let _ = self.0.as_ref().map(File::unlock);
    }
}

/// Any user may have made the file: locking needs only to read it, and nothing is written.
pub fn open_for_locking(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options
        .read(true)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32);
    let mut making = options.clone();
    making.write(true).create_new(true).mode(0o644);
    loop {
        match options.open(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            opened => return opened,
        }
        match making.open(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made,
        }
    }
}

fn identity_from(cpuinfo: &str) -> Fields {
    let first_value = |wanted: &&str| {
        let mut lines = cpuinfo.lines().filter_map(|line| line.split_once(':'));
        let (_, value) = lines.find(|(name, _)| name.trim() == *wanted)?;
        Some(value.trim())
    };
    let model: Vec<&str> = MODEL_LINES.iter().filter_map(first_value).collect();
    let features = FEATURE_LINES.iter().filter_map(first_value);
    let mut features: Vec<&str> = features.flat_map(str::split_whitespace).collect();
    features.sort_unstable();
    Fields::from([
        ("kind".into(), "cpu".into()),
        ("arch".into(), std::env::consts::ARCH.into()),
        ("model".into(), model.join(" / ")),
        ("features".into(), digest(features)),
    ])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_held_by_one_at_a_time_and_another_gpu_is_free() {
        let uuid = |card| format!("test card {card}");
        let (sender, acquired) = std::sync::mpsc::channel();
        let held = DeviceLock::acquire(&uuid(0));
        for card in [0, 1] {
            let sender = sender.clone();
            // Each opens the file anew, so threads exclude each other as processes do.
            std::thread::spawn(move || {
                let _held = DeviceLock::acquire(&uuid(card));
                sender.send(card).unwrap();
            });
        }
        assert_eq!(acquired.recv(), Ok(1));
        assert!(acquired.recv_timeout(Duration::from_millis(100)).is_err());
        drop(held);
        assert_eq!(acquired.recv_timeout(DeviceLock::MAX_WAIT / 2), Ok(0));
    }

    #[test]
    fn the_model_and_features_count_but_the_clock_does_not() {
        let cpu = |clock, flags| {
            identity_from(&format!(
                "model\t: 85\nmodel name\t: Xeon\ncpu MHz\t: {clock}\nflags\t: {flags}\n"
            ))
        };
        assert_eq!(cpu(2000, "sse avx")["model"], "Xeon / 85");
        assert_eq!(cpu(2000, "sse avx"), cpu(3100, "avx sse"));
        assert_ne!(cpu(2000, "sse avx"), cpu(2000, "sse"));
    }
}
