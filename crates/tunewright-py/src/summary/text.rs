//! The summary as a table, with what is too long for it below.

use std::collections::BTreeMap;

use tunewright_cli::lined_up;
use tunewright_kernel::Length;

use super::kernel::{Detail, KernelSummary, Outcome, Reason, Stage, Tally};

const HEADINGS: [&str; 5] = ["kernel", "rejected", "time", "gain", "what happened"];

pub fn render(kernels: &BTreeMap<String, KernelSummary>) -> String {
    let (mut rows, mut details) = (vec![HEADINGS.map(str::to_owned)], Vec::new());
    for (full_name, kernel) in kernels {
        let namesakes = kernels.keys().filter(|it| short(it) == short(full_name));
        let name = match namesakes.count() {
            1 => short(full_name),
            _ => full_name,
        };
        let was_reached = (kernel.listed.outcomes.keys())
            .chain(kernel.explored.outcomes.keys())
            .any(|outcome| !is_passed_over(outcome));
        let stages = [
            (Stage::Listed, &kernel.listed),
            (Stage::Explored, &kernel.explored),
        ];
        rows.extend((stages.into_iter()).filter_map(|stage| row(name, stage, was_reached)));
        for (key, detail) in &kernel.details {
            let text = format!("\n\n{name}, for {key}: {}", describe_detail(detail));
            // Calls of several sizes may each read the same winner.
            if !details.contains(&text) {
                details.push(text);
            }
        }
    }
    lined_up("", &rows) + &details.concat()
}

fn short(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn is_passed_over(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::LeftAlone(Reason::PassedOver(_)))
}

/// A wrapper's own `run` may hand its calls on to us. The kernel then `was_reached` after all.
fn row(name: &str, (stage, tally): (Stage, &Tally), was_reached: bool) -> Option<[String; 5]> {
    let mut outcomes = Vec::from_iter(&tally.outcomes);
    outcomes.retain(|(it, _)| !(was_reached && is_passed_over(it)));
    // Of wrappers around wrappers, one is enough.
    outcomes.dedup_by(|a, b| is_passed_over(a.0) && is_passed_over(b.0));
    let mut outcomes =
        Vec::from_iter(
            outcomes
                .into_iter()
                .map(|(outcome, count)| match (outcome, count) {
                    (Outcome::LeftAlone(_), _) | (_, 1) => describe(stage, outcome),
                    _ => format!("{} ({count} times)", describe(stage, outcome)),
                }),
        );
    outcomes.extend((tally.waiting > 0).then(|| match stage {
        Stage::Listed => "still being tuned in the background".to_owned(),
        Stage::Explored => "still being explored in the background".to_owned(),
    }));
    let rejected = (tally.tried > 0).then(|| format!("{} of {}", tally.rejected, tally.tried));
    let time = (!tally.time.is_zero()).then(|| format!("{:.2} s", tally.time.as_secs_f64()));
    let gain = tally.gains.map(|(least, greatest)| {
        let mut ends = [least, greatest].map(|it| format!("{it:.2}x")).to_vec();
        ends.dedup();
        ends.join(" to ")
    });
    let [rejected, time, gain] = [rejected, time, gain].map(|it| it.unwrap_or("-".to_owned()));
    (!outcomes.is_empty()).then(|| [name.to_owned(), rejected, time, gain, outcomes.join("; ")])
}

fn describe(stage: Stage, outcome: &Outcome) -> String {
    let text = match (stage, outcome) {
        (Stage::Listed, Outcome::LeftAlone(why)) => return format!("left alone: {}", reason(why)),
        (_, Outcome::LeftAlone(why)) => return format!("not explored: {}", reason(why)),
        (Stage::Listed, Outcome::Tuned) => "tuned",
        (Stage::Listed, Outcome::Stored) => "read from the store",
        (Stage::Listed, Outcome::Missed) => "frozen miss, served by the baseline",
        (Stage::Listed, Outcome::MissedInCapture) => "no winner during graph capture",
        (_, Outcome::Borrowed) => "frozen miss, served by another key's winner",
        (_, Outcome::Tuned) => "explored",
        (_, Outcome::Stored) => "explored earlier, read from the store",
        (_, Outcome::Missed) => "not explored: frozen miss",
        (_, Outcome::MissedInCapture) => "not explored: a graph was being captured",
    };
    text.to_owned()
}

fn reason(reason: &Reason) -> String {
    let first_line = |text: &str| text.lines().next().unwrap_or_default().to_owned();
    let text = match reason {
        Reason::PassedOver(class) => {
            return format!("passed over, since {class} has its own `run`");
        }
        Reason::Failed(error) => return format!("tuning failed ({})", first_line(error)),
        Reason::Unexplorable(why) => return first_line(why),
        Reason::OneConfig => "one config",
        Reason::Plain => "a plain kernel, which only `explore` tunes",
        Reason::Excluded => "excluded",
        Reason::ModeOff => "mode off",
        Reason::NotLive => "no stored winner, and `live` is off",
        Reason::SetByProgram => "its `cache` held a config already",
        Reason::UnusableKey => "a value cannot be part of its key",
        Reason::NoWork => "a call had no work",
        Reason::CannotMeasure => "a call was a warm-up, or came from within another search",
        Reason::Unbuildable => "no config builds",
        Reason::OutOfMemory => "too little free memory",
        Reason::Refused => "the driver refused to launch a winner",
        Reason::OutOfTime => "`total_time` was spent",
        Reason::NoTime => "it got none of the time for exploring",
    };
    text.to_owned()
}

fn describe_detail(detail: &Detail) -> String {
    match detail {
        Detail::Rejected(both) => both.0.text(&both.1, Length::Full),
        Detail::Changed { source, gain } => {
            let gain = gain.map(|gain| format!(" {gain:.2}x"));
            format!(
                "exploring gained{} with\n  {source}",
                gain.unwrap_or_default()
            )
        }
    }
}
