//! The failed trials, by kind and by reason, with their logs.

use std::collections::HashSet;

use maud::{Markup, html};

use super::search::SearchSection;
use crate::show::printable::printable;
use crate::show::{FailedTrial, by_reason, failures, number};

/// These keep a page with thousands of failures small. The table has every trial's reason.
const MAX_REASONS: usize = 25;
const MAX_LOGS: usize = 12;

pub fn render(search: &SearchSection) -> Markup {
    let kinds = failures(search.finding);
    html! {
        section.failures {
            h2 { "Failures" }
            @if kinds.is_empty() { p.quiet { "No trial failed." } }
            @for (kind, failed) in &kinds {
                h3 { span.bad { (kind) } " " span.quiet { (number::trials(failed.len())) } }
                @let reasons = by_reason(failed);
                @for alike in reasons.iter().take(MAX_REASONS) { (reason(search, alike)) }
                @if reasons.len() > MAX_REASONS {
                    p.quiet { (reasons.len() - MAX_REASONS) " rarer reasons are in the table of trials." }
                }
            }
        }
    }
}

fn reason(search: &SearchSection, alike: &[FailedTrial]) -> Markup {
    let first = &alike[0].failure.reason;
    let mut logs = HashSet::new();
    html! {
        details {
            summary {
                span.count { (alike.len()) " ×" } (printable(first))
                @if alike.iter().any(|it| it.failure.reason != *first) { span.quiet { ", or the like" } }
            }
            @for FailedTrial { number, trial, failure } in alike.iter().take(MAX_LOGS) {
                p { "Trial " (number) ": " code { (search.design(trial)) } }
                @if failure.reason != *first { p.quiet { (printable(&failure.reason)) } }
                @if !failure.log.is_empty() {
                    @if logs.insert(&failure.log) {
                        pre { @for line in failure.log.lines() { (printable(line)) "\n" } }
                    } @else {
                        p.quiet { "The same log as above." }
                    }
                }
            }
            @if alike.len() > MAX_LOGS {
                p.quiet { (alike.len() - MAX_LOGS) " more; " code { "tunewright cache show --json" } " has every log." }
            }
        }
    }
}
