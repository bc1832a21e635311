//! The best so far, over trials and over time.

use maud::{Markup, html};
use tunewright_engine::store::{Scale, Unit};

use super::axis::{Axis, bounds};
use super::plot::{LEFT, Plot, RIGHT, marks};
use super::search::{SearchSection, caption};

/// Where failures are marked, above the plot.
const FAILED: f64 = 8.0;

pub fn render(search: &SearchSection) -> Markup {
    let trials = &search.finding.trials;
    if trials.len() < 2 {
        return html! {};
    }
    let numbers: Vec<f64> = (1..=trials.len()).map(|number| number as f64).collect();
    // A record that has no clock readings is shown as if one trial followed another.
    let mut clock = 0.0;
    let ends = trials.iter().map(|trial| {
        let spent = trial.build_seconds + trial.measure_seconds;
        clock = trial.ended_seconds.unwrap_or(clock + spent).max(clock);
        clock
    });
    let ends: Vec<f64> = ends.collect();
    html! {
        section {
            h2 { "Best so far" }
            p.legend {
                span.quiet { (caption(&search.guide_scale)) }
                span.trial { "a trial" }
                span.best { "best so far" }
                span.winner { "chosen" }
                span.baseline { "baseline" }
                @if search.failed > 0 { span.failed { "failed" } }
            }
            div.pair {
                (chart(search, "By trial", &numbers, &Scale::default()))
                (chart(search, "By time", &ends, &Scale::time(Unit::Seconds)))
            }
        }
    }
}

fn chart(search: &SearchSection, title: &str, along: &[f64], along_scale: &Scale) -> Markup {
    let scale = &search.guide_scale;
    let across = Axis::even(0.0, bounds(along.iter().copied()).1);
    let up = Axis::around(search.guides.iter().flatten().map(|it| scale.oriented(*it)));
    let plot = Plot { across, up };
    let x = |value: f64| plot.x(value);
    let y = |guide: f64| plot.y(scale.oriented(guide));

    let trials = || along.iter().zip(&search.guides).zip(&search.finding.trials);
    let scored = || trials().filter_map(|((at, guide), trial)| Some((x(*at), (*guide)?, trial)));
    let failed = trials().filter(|(_, trial)| trial.failure.is_some());
    let (mut best, mut steps) = (f64::INFINITY, String::new());
    for (x, guide, _) in scored() {
        if guide < best {
            steps += &match best.is_finite() {
                true => format!("H{x}V{}", y(guide)),
                false => format!("M{x} {}", y(guide)),
            };
            best = guide;
        }
    }
    let is_marked = |tick: &f64| along_scale.unit.is_some() || tick.fract() == 0.0;
    html! {
        figure {
            figcaption { (title) @if up.is_log { span.quiet { " · log scale" } } }
            svg viewBox="0 0 520 290" role="img" aria-label={ "Best so far. " (title) } {
                (plot.frame(along_scale, scale, is_marked))
                path.trial.crowded[along.len() > 500] d=(marks(scored().map(|(x, guide, _)| (x, y(guide))), "h0")) {}
                path.failed d=(marks(failed.map(|((at, _), _)| (x(*at), FAILED)), "v8")) {}
                @if let Some(baseline) = search.baseline_guide() {
                    path.baseline d={ "M" (LEFT) " " (y(baseline)) "H" (RIGHT) } {}
                }
                @if best.is_finite() { path.best d={ (steps) "H" (RIGHT) } {} }
                @for (x, guide, trial) in scored().filter(|(.., trial)| search.is_winner(trial)) {
                    circle.winner cx=(x) cy=(y(guide)) r="5.5" { title { (search.design(trial)) } }
                }
            }
        }
    }
}
