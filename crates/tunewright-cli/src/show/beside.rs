//! What a result has beside its one metric: the gain on each workload, and the values with limits.

use serde_json::{Value, json};
use tunewright_engine::store::{Choice, Finding, LimitResult, WorkloadResult};

use super::number;

/// A limit, with the values of the winner and the baseline if they are known.
pub struct Limited<'a> {
    pub limit: &'a LimitResult,
    pub best: Option<f64>,
    pub baseline: Option<f64>,
}

impl<'a> Limited<'a> {
    pub fn all(finding: &'a Finding) -> impl Iterator<Item = Self> {
        finding.limits.iter().enumerate().map(|(place, limit)| {
            let of = |choice: &Choice| finding.trial(&choice.design)?.limited.get(place).copied();
            Self {
                limit,
                best: of(&finding.winner),
                baseline: of(&finding.baseline),
            }
        })
    }

    pub fn name(&self) -> &'a str {
        Some(&*self.limit.scale.name)
            .filter(|it| !it.is_empty())
            .unwrap_or("value")
    }

    pub fn text(&self) -> String {
        let shown = |value: f64| number::scaled(&self.limit.scale, value);
        let bounds = [
            ("the baseline's", self.baseline),
            ("at least", self.limit.at_least),
            ("at most", self.limit.at_most),
        ];
        let bounds = bounds
            .into_iter()
            .filter_map(|(what, value)| Some(format!("{what} {}", shown(value?))));
        let best = self.best.map_or("not recorded".to_owned(), shown);
        format!(
            "{} is {best} ({})",
            self.name(),
            Vec::from_iter(bounds).join(", ")
        )
    }

    pub fn json(self) -> Value {
        let LimitResult {
            at_least, at_most, ..
        } = self.limit;
        json!({
            "name": self.name(),
            "best": self.best,
            "baseline": self.baseline,
            "at_least": at_least,
            "at_most": at_most,
        })
    }
}

/// A line for each workload, with its figures in columns.
pub fn workload_lines(finding: &Finding) -> Vec<String> {
    let cells = |it: &WorkloadResult| {
        let [best, baseline] =
            [it.best_metric, it.baseline_metric].map(|it| number::scaled(&finding.scale, it));
        match finding.is_tuned() {
            true => [
                it.name.clone(),
                format!("{:.1}%", it.improvement_percent()),
                format!("{best}, from {baseline}"),
            ],
            false => [it.name.clone(), baseline, String::new()],
        }
    };
    let rows = Vec::from_iter(finding.workloads.iter().map(cells));
    let width = |column: usize| {
        rows.iter()
            .map(|it| it[column].chars().count())
            .max()
            .unwrap_or(0)
    };
    let (names, gains) = (width(0), width(1));
    let line = |[name, gain, rest]: &[String; 3]| {
        format!("{name:names$}  {gain:>gains$}  {rest}")
            .trim_end()
            .to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn workloads_json(finding: &Finding) -> Vec<Value> {
    let one = |it: &WorkloadResult| {
        json!({
            "name": it.name,
            "weight": it.weight,
            "baseline_metric": finding.scale.oriented(it.baseline_metric),
            "best_metric": finding.scale.oriented(it.best_metric),
            "improvement_percent": it.improvement_percent(),
        })
    };
    finding.workloads.iter().map(one).collect()
}
