//! Latency events as text for people: LATENCY GRAPH and LATENCY DOCTOR.

use std::collections::BTreeMap;

use slotwise_config::{Fsync, Settings};

use super::events::{History, Spike};

const GRAPH_WIDTH: usize = 80;
const GRAPH_ROWS: u64 = 4;
/// The top of a bar that reaches a third, two thirds and all of the way up its row.
const TOPS: [char; 3] = ['_', 'o', '#'];

/// Such as `45s` or `3h`.
fn age(spike: &Spike, now: i64) -> String {
    let seconds = (now - spike.unix_seconds).max(0);
    let units = [(24 * 60 * 60, 'd'), (60 * 60, 'h'), (60, 'm')];
    let (length, unit) = units.into_iter().find(|unit| seconds >= unit.0).unwrap_or((1, 's'));
    format!("{}{unit}", seconds / length)
}

/// A bar for each spike, from the lowest to the highest, with its age written downwards below it.
pub(super) fn graph(event: &str, history: &History, now: i64) -> String {
    let (low, high) = (history.millis().min().unwrap_or(0), history.millis().max().unwrap_or(0));
    let worst = history.worst_millis;
    let mut lines = vec![
        format!("{event} - high {high} ms, low {low} ms (all time high {worst} ms)"),
        "-".repeat(GRAPH_WIDTH),
    ];
    let steps = GRAPH_ROWS * TOPS.len() as u64;
    let height =
        |spike: &Spike| ((spike.millis - low) * steps / (high - low).max(1)).min(steps - 1);
    let spikes: Vec<Spike> = history.spikes.iter().copied().collect();
    for (index, spikes) in spikes.chunks(GRAPH_WIDTH).enumerate() {
        lines.extend((index > 0).then(String::new));
        for floor in (0..GRAPH_ROWS).rev().map(|row| row * TOPS.len() as u64) {
            let cell = |spike| match height(spike).checked_sub(floor) {
                Some(above) => TOPS.get(above as usize).copied().unwrap_or('|'),
                None => ' ',
            };
            lines.push(spikes.iter().map(cell).collect());
        }
        lines.push(" ".repeat(spikes.len()));
        let ages: Vec<String> = spikes.iter().map(|spike| age(spike, now)).collect();
        for row in 0..ages.iter().map(String::len).max().unwrap_or(0) {
            lines.push(ages.iter().map(|age| age.chars().nth(row).unwrap_or(' ')).collect());
        }
    }
    lines.join("\n") + "\n"
}

pub(super) fn report(
    events: &BTreeMap<&'static str, History>,
    settings: &Settings,
    now: i64,
) -> String {
    let threshold = settings.latency_monitor_threshold;
    let mut text = match (threshold, events.len()) {
        (0, _) => "Latency monitoring is off. CONFIG SET latency-monitor-threshold <milliseconds> \
                   records all work that takes so long.\n"
            .to_owned(),
        (_, 0) => format!("Nothing has taken {threshold} ms or longer.\n"),
        _ => format!("These events took {threshold} ms or longer.\n"),
    };
    for (event, history) in events {
        let count = history.spikes.len();
        let mean = history.millis().sum::<u64>() / count as u64;
        text += &format!(
            "\n{event}: {count} spike{} of {mean} ms on average, the latest {} ago. The worst took \
             {} ms.\n  {}\n",
            if count == 1 { "" } else { "s" },
            age(&history.spikes[count - 1], now),
            history.worst_millis,
            advice(event, history, settings),
        );
    }
    text
}

fn advice(event: &str, history: &History, settings: &Settings) -> &'static str {
    let is_logged = settings.slowlog_max_len > 0
        && (settings.slowlog_log_slower_than as u64) / 1000 <= history.worst_millis;
    match event {
        "command" if is_logged => {
            "SLOWLOG GET names the commands. Each holds up its shards, and a script that may touch \
             any key holds up all. Walk large keys with the SCAN family, and remove them with \
             UNLINK."
        }
        "command" => {
            "The slow log is not set to show these commands. Lower slowlog-log-slower-than, which \
             is in microseconds, and keep slowlog-max-len above 0."
        }
        "expire-cycle" => {
            "Expiry works in short slices, so large values were probably freed in it. Set \
             lazyfree-lazy-expire to yes."
        }
        "eviction-cycle" => {
            "Lower maxmemory-eviction-tenacity for shorter slices, set lazyfree-lazy-eviction to \
             yes if values are large, or raise maxmemory."
        }
        "snapshot-slice" | "loading-slice" => {
            "A value is saved or loaded in one piece. redis-cli --bigkeys finds the large ones."
        }
        "active-defrag-cycle" => "Lower active-defrag-cycle-max, or set activedefrag to no.",
        "aof-fsync-always" if settings.appendfsync == Fsync::Always => {
            "Every reply waits for the disk to sync. Use a faster disk, or set appendfsync to \
             everysec if a loss of power may cost a second of writes."
        }
        "aof-write" | "aof-fsync-always" | "aof-rename" => {
            "Replies wait for the AOF's disk. Keep other work off it, or use a faster one."
        }
        _ => {
            "This work is short, so its thread was probably kept from running. Give each shard a \
             CPU of its own, and check for swapping, CPU quotas and stolen time."
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_has_a_bar_and_an_age_for_each_spike() {
        let spikes = [(-7200, 20), (-125, 50), (-12, 120), (-1, 30)];
        let spikes = spikes.map(|(unix_seconds, millis)| Spike { unix_seconds, millis }).into();
        let graph = graph("command", &History { spikes, worst_millis: 300 }, 0);
        let lines: Vec<&str> = graph.lines().collect();
        assert_eq!(lines[0], "command - high 120 ms, low 20 ms (all time high 300 ms)");
        assert_eq!(lines[2..], ["  # ", "  | ", " _| ", "_||o", "    ", "2211", "hm2s", "  s "]);
    }
}
