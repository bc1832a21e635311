//! Whether tuning may measure, may only remember, or is off.

use std::str::FromStr;

const VARIABLE: &str = "TUNEWRIGHT_MODE";

/// How much tunewright does for a key that it has not met in this process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Mode {
    /// Uses a stored winner, or else searches for one.
    #[default]
    Tune,
    /// Uses a stored winner, or else the baseline. Never measures.
    Frozen,
    /// Uses the baseline. Touches no file.
    Off,
}

/// A name that no [`Mode`] has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{origin} is `{text}`; use tune, background, frozen or off")]
pub struct UnknownMode {
    origin: &'static str,
    text: String,
}

impl Mode {
    /// The mode that `TUNEWRIGHT_MODE` names, or [`Mode::Tune`] if it is unset or empty.
    pub fn from_env() -> Result<Self, UnknownMode> {
        Ok(Self::named_by_env()?.unwrap_or_default())
    }

    #[doc(hidden)]
    pub fn named_by_env<T: FromStr<Err = UnknownMode>>() -> Result<Option<T>, UnknownMode> {
        let text = std::env::var_os(VARIABLE).unwrap_or_default();
        match text.to_string_lossy().trim() {
            "" => Ok(None),
            name => name.parse().map(Some).map_err(|error| UnknownMode {
                origin: VARIABLE,
                ..error
            }),
        }
    }
}

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        match text.to_ascii_lowercase().as_str() {
            // Only a front end that has later calls can put a search off.
            "tune" | "background" => Ok(Self::Tune),
            "frozen" => Ok(Self::Frozen),
            "off" => Ok(Self::Off),
            _ => Err(UnknownMode {
                origin: "the mode",
                text: text.to_owned(),
            }),
        }
    }
}
