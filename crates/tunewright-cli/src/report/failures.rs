//! The failed trials, by kind and by reason, with their logs.

use std::collections::{BTreeMap, HashSet};

use maud::{Markup, html};
use tunewright_engine::store::{Failure, FailureKind, Trial};

use super::search::SearchSection;
use crate::show::printable::printable;
use crate::show::{by_reason, number};

/// These keep a page with thousands of failures small. The table has every trial's reason.
const MAX_REASONS: usize = 25;
const MAX_LOGS: usize = 12;

/// With its number, from 1.
type Failed<'a> = (usize, &'a Trial, &'a Failure);

pub fn render(search: &SearchSection) -> Markup {
    let mut kinds: BTreeMap<FailureKind, Vec<Failed>> = BTreeMap::new();
    for (number, trial) in (1..).zip(&search.finding.trials) {
        if let Some(failure) = &trial.failure {
            kinds
                .entry(failure.kind)
                .or_default()
                .push((number, trial, failure));
        }
    }
    html! {
        section.failures {
            h2 { "Failures" }
            @if kinds.is_empty() { p.quiet { "No trial failed." } }
            @for (kind, failed) in &kinds {
                h3 { span.bad { (kind) } " " span.quiet { (number::trials(failed.len())) } }
                @let reasons = by_reason(failed, |it| &it.2.reason);
                @for alike in reasons.iter().take(MAX_REASONS) { (reason(search, alike)) }
                @if reasons.len() > MAX_REASONS {
                    p.quiet { (reasons.len() - MAX_REASONS) " rarer reasons are in the table of trials." }
                }
            }
        }
    }
}

fn reason(search: &SearchSection, alike: &[Failed]) -> Markup {
    let first = &alike[0].2.reason;
    let mut logs = HashSet::new();
    html! {
        details {
            summary {
                span.count { (alike.len()) " ×" } (printable(first))
                @if alike.iter().any(|it| it.2.reason != *first) { span.quiet { ", or the like" } }
            }
            @for (number, trial, failure) in alike.iter().take(MAX_LOGS) {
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
