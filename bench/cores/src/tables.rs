//! The tables of `docs/scaling.md`: each load at each shard count.

use anyhow::{Context, Result};

use crate::costs;
use crate::profile::Profile;

/// A name, and the arguments of its run.
const LOADS: [(&str, &str); 9] = [
    ("GET", "GET {key}"),
    ("GET, 2 connections a core", "--connections 2 GET {key}"),
    ("GET routed", "GET {own}"),
    ("GET p16", "--pipeline 16 GET {key}"),
    ("SET p16", "--pipeline 16 SET {key} {value}"),
    ("SET p16, AOF", "--pipeline 16 --set appendonly yes SET {key} {value}"),
    ("MGET of 8", "MGET {key} {key} {key} {key} {key} {key} {key} {key}"),
    ("Script, declared key", "EVAL return(redis.call('GET',KEYS[1])) 1 {key}"),
    ("Script, undeclared key", "EVAL return(redis.call('GET',ARGV[1])) 0 {key}"),
];

/// A title, and a cell of its table. A row with no cell at all is left out.
type Figure = (&'static str, fn(&Profile) -> Option<String>);

const FIGURES: [Figure; 6] = [
    ("Instructions for each command", |it| Some(format!("{:.0}", it.instructions))),
    ("Messages / wake-ups for 100 commands", |it| {
        let [messages, wake_ups] =
            [it.counts.messages, it.counts.wake_ups].map(|each| rounded(100.0 * each));
        Some(format!("{messages} / {wake_ups}"))
    }),
    ("The sequencer's mutex: locks for 100 commands × instructions under each", |it| {
        let held = it.sequencer.each()?;
        Some(format!("{} × {held:.0}", rounded(100.0 * it.sequencer.count)))
    }),
    ("The sequencer's mutex, derived: nanoseconds under each lock, and share of the time", |it| {
        let nanos = costs::under_mutex(it.sequencer.each()?);
        Some(format!("{nanos:.0}, {:.0}%", 100.0 * it.sequencer.count * nanos / it.counts.nanos))
    }),
    ("The ordered stage's mutex: locks for 100 commands × instructions under each", |it| {
        let held = it.stage.each()?;
        Some(format!("{} × {held:.0}", rounded(100.0 * it.stage.count)))
    }),
    ("Projected millions of commands a second", |it| Some(rounded(1e3 / it.counts.nanos))),
];

pub fn print(shard_counts: &[usize]) -> Result<()> {
    let (file, mut rows) = (tempfile::NamedTempFile::new()?, Vec::new());
    for (name, load) in LOADS {
        eprintln!("Counting {name}");
        let profile = |shards| {
            let words = format!("--shards {shards} {load}");
            Profile::of(&Vec::from_iter(words.split(' ')), file.path()).context(words)
        };
        rows.push((name, shard_counts.iter().map(profile).collect::<Result<Vec<_>>>()?));
    }
    let headings = Vec::from_iter(shard_counts.iter().map(usize::to_string)).join(" | ");
    for (title, cell) in FIGURES {
        let rule = "---|".repeat(shard_counts.len());
        println!("\n### {title}\n\n| Shards | {headings} |\n|---|{rule}");
        for (name, profiles) in &rows {
            if profiles.iter().any(|profile| cell(profile).is_some()) {
                let cells = profiles.iter().map(|profile| cell(profile).unwrap_or("0".into()));
                println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
            }
        }
    }
    Ok(())
}

/// About two significant digits.
fn rounded(figure: f64) -> String {
    match figure {
        ..0.005 => "0".into(),
        ..1.0 => format!("{figure:.2}"),
        ..10.0 => format!("{figure:.1}"),
        _ => format!("{figure:.0}"),
    }
}
