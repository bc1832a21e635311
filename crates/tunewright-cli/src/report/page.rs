//! The page around the searches, and the parts of each in their order.

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use tunewright_engine::store::Record;

use super::search::SearchSection;
use super::{effects, failures, limits, progress, tables, time, tree, verdict, workloads};
use crate::selection::short_id;
use crate::show::printable::printable;
use crate::show::record;

/// The browser itself then keeps the page off the network.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub fn render(records: &[&Record]) -> Markup {
    let is_single = records.len() == 1;
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title {
                    @if is_single { (printable(&records[0].key.name)) " · " }
                    "tunewright report"
                }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                @if is_single {
                    main { (search(records[0])) }
                } @else {
                    @for record in records {
                        // With scripts on, a browser parses this only when the script asks it to.
                        main.hidden id=(short_id(record)) {
                            a href="#index" { "← All searches" }
                            noscript { (search(record)) }
                        }
                    }
                    (index(records))
                }
                footer { "Written by tunewright " (env!("CARGO_PKG_VERSION")) }
                script { (PreEscaped(include_str!("report.js"))) }
            }
        }
    }
}

fn index(records: &[&Record]) -> Markup {
    let tuned = records.iter().filter(|it| it.finding.is_tuned()).count();
    html! {
        main #index {
            header {
                h1 { "Stored searches" }
                p.quiet { (records.len()) " searches, of which " (tuned) " beat their baseline" }
            }
            section { (tables::searches(records)) }
        }
    }
}

fn search(record: &Record) -> Markup {
    let search = &SearchSection::new(&record.finding);
    let facts = [
        record::input(&record.key),
        record::device(record),
        record::date(record) + " UTC",
    ];
    let facts = facts.iter().filter(|it| !it.is_empty()).join("  ·  ");
    html! {
        header {
            h1 { (printable(&record.key.name)) }
            p.quiet { (printable(&facts)) }
        }
        (verdict::render(search, record.imported))
        @if !record.imported {
            (workloads::render(&record.finding))
            (limits::render(search))
            (progress::render(search))
            (effects::render(search))
            (tree::render(search))
            (failures::render(search))
            (time::render(search))
            section { h2 { "Trials" } (tables::trials(search)) }
        }
        section {
            h2 { "What this result holds for" }
            p.quiet { "A look-up uses record " code { (short_id(record)) } " while all of these stay the same." }
            table.key {
                @for (field, value) in record.key.fields() {
                    @if !value.is_empty() {
                        tr { th { (printable(&field)) } td { code { (printable(value)) } } }
                    }
                }
            }
        }
    }
}
