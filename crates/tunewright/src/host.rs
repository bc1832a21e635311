//! The processor that this program runs on, as a key names it.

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
