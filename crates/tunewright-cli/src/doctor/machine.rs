//! The devices, the driver, and the variables that are set.

use std::path::Path;

use tunewright_core::numerics::Numerics;
use tunewright_core::spelling::nearest;
use tunewright_cuda::Identity;
use tunewright_engine::Mode;
use tunewright_engine::host::{DeviceKey, cpu_identity};

use tunewright_program::threads::cores;

use super::check::{Check, Status};
use crate::show::number::counted;

const PREFIX: &str = "TUNEWRIGHT_";

/// Those that a user sets.
const VARIABLES: [&str; 9] = [
    "BACKEND",
    "BACKGROUND_SHARE",
    "CACHE_DIR",
    "DEVICE_KEY",
    "MISSES",
    "MODE",
    "NUMERICS",
    "PROGRESS",
    "WINNERS",
];

pub fn devices() -> Vec<Check> {
    let model = cpu_identity().remove("model").unwrap_or_default();
    let cpu = format!("{model}, {}", counted(cores(), "core"));
    let mut checks = vec![Status::Ok.of("cpu", cpu)];
    match Identity::all() {
        Ok(gpus) => {
            checks.extend(gpus.first().map(|it| Status::Ok.of("driver", &it.driver)));
            checks.extend(gpus.iter().enumerate().map(|(number, gpu)| {
                let (model, place, uuid) = (&gpu.model, &gpu.pci_bus_id, &gpu.uuid);
                Status::Ok.of("gpu", format!("{number}: {model} at {place}, {uuid}"))
            }));
        }
        Err(error) if Path::new("/dev/nvidiactl").exists() => checks.push(Check::problem(
            "gpu",
            format!("the machine has an NVIDIA GPU that cannot be used: {error}"),
            "see that `nvidia-smi` works, that libcuda.so.1 is for CUDA 12 or later and on the \
             library path, and that CUDA_VISIBLE_DEVICES names a GPU",
        )),
        Err(error) => checks.push(Status::Absent.of("gpu", error.to_string())),
    }
    checks
}

pub fn variables() -> Vec<Check> {
    let mut checks = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let Some(end) = name.strip_prefix(PREFIX).filter(|_| !value.is_empty()) else {
            continue;
        };
        let choices = match end {
            "MODE" if Mode::from_env().is_err() => Some("tune, background, frozen or off"),
            "DEVICE_KEY" if DeviceKey::from_env().is_err() => Some("card or model"),
            "NUMERICS" if value.trim().parse::<Numerics>().is_err() => {
                Some("exact, close or unchecked")
            }
            _ => None,
        };
        let meant = nearest(end, &VARIABLES).filter(|meant| *meant != end);
        checks.push(match (choices, meant) {
            (Some(choices), _) => Check::problem(
                "variable",
                format!("{name} is `{value}`"),
                format!("use {choices}"),
            ),
            (_, Some(meant)) => Check::problem(
                "variable",
                format!("{name} is not read"),
                format!("did you mean {PREFIX}{meant}?"),
            ),
            _ => Status::Ok.of("variable", format!("{name}={value}")),
        });
    }
    checks
}
