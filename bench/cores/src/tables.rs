//! The tables of `docs/scaling.md`: each load at each shard count.

use anyhow::{Context, Result};

use crate::costs;
use crate::profile::Profile;

/// A name, and the arguments of its run.
const LOADS: [(&str, &str); 11] = [
    ("GET", "GET {key}"),
    ("SET", "SET {key} {value}"),
    ("GET, 2 connections a core", "--connections 2 GET {key}"),
    ("GET routed", "GET {own}"),
    ("GET p16", "--pipeline 16 GET {key}"),
    ("SET p16", "--pipeline 16 SET {key} {value}"),
    ("SET p16 routed", "--pipeline 16 SET {own} {value}"),
    ("SET p16, AOF", "--pipeline 16 --set appendonly yes SET {key} {value}"),
    ("MGET of 8", "MGET {key} {key} {key} {key} {key} {key} {key} {key}"),
    ("Script, declared key", "EVAL return(redis.call('GET',KEYS[1])) 1 {key}"),
    ("Script, undeclared key", "EVAL return(redis.call('GET',ARGV[1])) 0 {key}"),
];

/// A title, and a cell of its table.
type Figure = (&'static str, fn(&Profile) -> String);

const FIGURES: [Figure; 7] = [
    ("Instructions for each command", |it| format!("{:.0}", it.instructions)),
    ("Messages for each command", |it| rounded(it.counts.messages)),
    ("Wake-ups for each command", |it| rounded(it.counts.wake_ups)),
    ("The sequencer's mutex: locks for 100 commands × instructions under each", |it| {
        let (locks, held) = (it.sequencer.count, it.sequencer.instructions);
        if locks > 0.0 {
            format!("{} × {:.0}", rounded(100.0 * locks), held / locks)
        } else {
            "0".into()
        }
    }),
    ("The sequencer's mutex, derived: nanoseconds each time, and its share of the time", |it| {
        let (locks, held) = (it.sequencer.count, it.sequencer.instructions);
        if locks > 0.0 {
            let nanos = costs::under_mutex(held / locks);
            format!("{nanos:.0}, {:.1}%", 100.0 * locks * nanos / it.counts.nanos)
        } else {
            "0".into()
        }
    }),
    ("Instructions in the ordered stage for each command", |it| rounded(it.stage.instructions)),
    ("Projected millions of commands a second", |it| rounded(1e3 / it.counts.nanos)),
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
            println!("| {name} | {} |", Vec::from_iter(profiles.iter().map(cell)).join(" | "));
        }
    }
    Ok(())
}

/// About two significant digits.
fn rounded(figure: f64) -> String {
    match figure {
        ..0.0005 => "0".into(),
        ..0.1 => format!("{figure:.3}"),
        ..1.0 => format!("{figure:.2}"),
        ..10.0 => format!("{figure:.1}"),
        _ => format!("{figure:.0}"),
    }
}
