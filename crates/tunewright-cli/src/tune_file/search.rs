//! `[search]`: the strategy, its settings and its budget.

use std::num::NonZeroUsize;

use tunewright_core::Budget;
use tunewright_core::strategy::{NodeValue, Settings, StrategyKind};
use tunewright_program::SearchOptions;

use super::mistake::{Mistake, suggest};
use super::node::{TomlNode, TomlTable};
use super::schema;

pub fn read(node: &TomlNode) -> Result<SearchOptions, Mistake> {
    let (table, mut usual) = (
        node.section::<schema::SearchKeys>()?,
        SearchOptions::default(),
    );
    if let Some(gap) = table.read("baseline_gap_percent", |gap| gap.at_least(1))? {
        usual.machines.baseline_gap_percent = gap;
    }
    let strategy = table.read("strategy", |node| one_of(node, StrategyKind::ALL))?;
    Ok(SearchOptions {
        strategy: strategy.unwrap_or(usual.strategy),
        settings: settings(&table)?,
        budget: Budget {
            trials: table.read("trials", |trials| trials.at_least(1))?,
            time: table.read("time", TomlNode::duration)?,
        },
        seed: table
            .read("seed", |seed| seed.at_least(0))?
            .unwrap_or(usual.seed),
        prior: table.read("prior", TomlNode::flag)?.unwrap_or(usual.prior),
        ..usual
    })
}

fn settings(table: &TomlTable) -> Result<Settings, Mistake> {
    let mut settings = Settings::default();
    let counts = [
        ("neighbours", 1, &mut settings.neighbours),
        ("least_distance", 1, &mut settings.least_distance),
        ("plans", 2, &mut settings.plans),
    ];
    for (key, least, setting) in counts {
        let count = table.read(key, |node| node.at_least(least))?;
        *setting = count.and_then(NonZeroUsize::new).unwrap_or(*setting);
    }
    let node_value = table.read("node_value", |node| one_of(node, NodeValue::ALL))?;
    settings.node_value = node_value.unwrap_or(settings.node_value);
    Ok(settings)
}

fn one_of<T: Copy>(node: &TomlNode, choices: &[(T, &str)]) -> Result<T, Mistake> {
    let name = node.text()?;
    let chosen = choices.iter().find(|(_, known)| *known == name);
    chosen.map(|(choice, _)| *choice).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|(_, name)| *name).collect();
        node.mistake(
            format!("there is no {} `{name}`", node.name),
            suggest(name, &names),
        )
    })
}
