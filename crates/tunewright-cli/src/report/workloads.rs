//! The gain on each workload.

use maud::{Markup, html};
use tunewright_engine::store::Finding;

use crate::show::number;
use crate::show::printable::printable;

pub fn render(finding: &Finding) -> Markup {
    html! {
        @if !finding.workloads.is_empty() {
            section {
                h2 { "Workloads" }
                table.choices {
                    tr { th {} th { "Weight" } th { "Winner" } th { "Baseline" } th { "Gain" } }
                    @for workload in &finding.workloads {
                        tr {
                            th { (printable(&workload.name)) }
                            td { (number::rounded(workload.weight)) }
                            td { (number::scaled(&finding.scale, workload.best_metric)) }
                            td { (number::scaled(&finding.scale, workload.baseline_metric)) }
                            td { (format!("{:+.1}%", workload.improvement_percent())) }
                        }
                    }
                }
            }
        }
    }
}
