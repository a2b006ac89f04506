//! INFO. It holds every shard, so its figures are of one instant, and each one is measured: a
//! field of Redis's that has no meaning here is left out.

mod activity;
mod cores;
mod distributions;
mod persistence;
mod state;

use std::fmt::{Display, Write};

use slotwise_commands::prelude::*;

use crate::exec::Exec;
use crate::registry::{Declaration, Handler, declare};

pub(super) const INFO: Declaration = declare("info", -1, Handler::Alone(info))
    .flags(LOADING | STALE)
    .categories(&[Category::DANGEROUS])
    .on_all_shards()
    .tips(&["nondeterministic_output", "request_policy:all_shards", "response_policy:special"])
    .docs("1.0.0", "[section [section ...]]", "Reports the server's state and statistics.");

/// The text of the reply.
#[derive(Default)]
struct Report(String);

impl Report {
    fn field(&mut self, name: impl Display, value: impl Display) {
        let start = self.0.len();
        let _ = write!(self.0, "{name}:{value}");
        // A path or an error code must not start a line of its own.
        if self.0[start..].contains(['\r', '\n']) {
            let line = self.0.split_off(start);
            self.0 += &line.replace(['\r', '\n'], " ");
        }
        self.0 += "\r\n";
    }

    /// A size in bytes, and again for people to read.
    fn size(&mut self, name: &str, bytes: usize) {
        self.field(name, bytes);
        let human = match bytes.max(1).ilog2() / 10 {
            0 => format!("{bytes}B"),
            power => {
                let unit = char::from(b"KMGTPE"[power as usize - 1]);
                format!("{:.2}{unit}", bytes as f64 / 1024f64.powi(power as i32))
            }
        };
        self.field(format_args!("{name}_human"), human);
    }
}

type Section = fn(&Exec<'_>, &mut Report);

const SECTIONS: &[(&str, Section)] = &[
    ("Server", state::server),
    ("Clients", state::clients),
    ("Memory", state::memory),
    ("Persistence", persistence::persistence),
    ("Threads", cores::threads),
    ("Stats", activity::stats),
    ("Replication", state::replication),
    ("CPU", activity::cpu),
    ("Hotkeys", activity::hotkeys),
    ("Modules", |_, _| {}),
    ("Commandstats", activity::commands),
    ("Errorstats", activity::errors),
    ("Latencystats", distributions::latencies),
    ("Cluster", state::cluster),
    ("Keyspace", state::keyspace),
    ("Keysizes", distributions::key_sizes),
    ("Shards", cores::shards),
    ("Debug", cores::debug),
];
/// The sections that are shown only when they are asked for.
const NOT_BY_DEFAULT: &[&str] = &["Commandstats", "Latencystats", "Shards"];
const ONLY_BY_NAME: &str = "Debug";

fn info(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let asked =
        |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (all, default) =
        (asked("all") || asked("everything"), args.peek().is_none() || asked("default"));
    let is_wanted = |name: &str| {
        asked(name) || name != ONLY_BY_NAME && (all || default && !NOT_BY_DEFAULT.contains(&name))
    };
    reply.verbatim(info_text(exec, is_wanted));
    Ok(())
}

/// The sections whose names are wanted. The caller holds every shard.
pub(crate) fn info_text(exec: &Exec<'_>, is_wanted: impl Fn(&str) -> bool) -> String {
    let mut report = Report::default();
    for (name, section) in SECTIONS {
        if is_wanted(name) {
            let gap = if report.0.is_empty() { "" } else { "\r\n" };
            report.0 += &format!("{gap}# {name}\r\n");
            section(exec, &mut report);
        }
    }
    report.0
}
