//! Lengths of time, as people write them.

use std::time::Duration;

/// Beyond any real limit, and far from overflowing a clock.
const MAX_DURATION: Duration = Duration::from_secs(365 * 24 * 60 * 60);

const FORMS: &str = r#"write seconds, or a number with a unit: 90, "500ms", "1.5 min", "2h""#;

/// A positive length of time. A bare number is seconds. The error says what to write instead.
pub fn parse(text: &str) -> Result<Duration, String> {
    // In capitals, `M` would be months.
    let text = text.trim().to_lowercase();
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text).ok(),
    };
    match duration {
        None => Err(FORMS.to_owned()),
        Some(Duration::ZERO) => Err("give more than zero, or leave it out".to_owned()),
        Some(duration) if duration > MAX_DURATION => Err("give a year at most".to_owned()),
        Some(duration) => Ok(duration),
    }
}

/// An age past which things are removed. Whoever writes `30` may well mean days.
pub fn parse_age(text: &str) -> Result<Duration, String> {
    match text.trim().parse::<f64>() {
        Ok(_) => Err(r#"give a unit, as in 30d, 12h or "2 weeks""#.to_owned()),
        Err(_) => parse(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_gives_the_same_time() {
        for text in [
            "90",
            "90.0",
            "90s",
            " 90 seconds",
            "1.5 min",
            "1m30s",
            "1.5M",
            "90000ms",
        ] {
            assert_eq!(parse(text), Ok(Duration::from_secs(90)), "{text}");
        }
    }

    #[test]
    fn what_is_no_positive_time_is_refused() {
        for text in [
            "", "0", "0s", "-1", "nan", "inf", "1e30", "1,5s", "1:30", "soon", "9 years",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
