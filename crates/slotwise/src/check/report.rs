//! What `--check-data` has found, and how it is printed. Its size does not follow that of the data.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use slotwise_rdb::Quoted;
use slotwise_store::{Item, UnixMillis};

/// How many of the largest keys are named.
const MAX_LARGEST: usize = 10;
/// How many notices, and how many faults, are shown; the rest are counted.
const MAX_LINES: usize = 50;

#[derive(Default)]
struct Lines {
    shown: Vec<String>,
    count: u64,
}

impl Lines {
    fn add(&mut self, line: impl Display) {
        self.count += 1;
        if self.shown.len() < MAX_LINES {
            self.shown.push(line.to_string());
        }
    }

    fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn print(&self, heading: &str, out: &mut fmt::Formatter) -> fmt::Result {
        if !self.is_empty() {
            writeln!(out, "\n{heading}")?;
        }
        self.shown.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        match self.count - self.shown.len() as u64 {
            0 => Ok(()),
            more => writeln!(out, "  and {more} more"),
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Totals {
    keys: usize,
    bytes: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Large {
    bytes: Reverse<usize>,
    db: usize,
    name: String,
    type_name: &'static str,
}

#[derive(Default)]
pub struct Report {
    /// Keys whose deadline is before this are only counted.
    pub now: UnixMillis,
    pub files: Vec<String>,
    pub libraries: usize,
    notices: Lines,
    faults: Lines,
    types: BTreeMap<&'static str, Totals>,
    largest: BTreeSet<Large>,
    expired: usize,
}

impl Report {
    /// Notes what a server would pass over.
    pub fn notice(&mut self, file: &str, notice: impl Display) {
        self.notices.add(format_args!("{file}: {notice}"));
    }

    /// Notes what would keep a server from starting.
    pub fn fault(&mut self, file: &str, fault: impl Display) {
        self.faults.add(format_args!("{file}: {fault}"));
    }

    pub fn is_loadable(&self) -> bool {
        self.faults.is_empty()
    }

    pub fn count(&mut self, db: usize, item: Item) {
        if item.deadline().is_some_and(|deadline| deadline < self.now) {
            self.expired += 1;
            return;
        }
        let (bytes, type_name) = (item.used_bytes(), item.type_name());
        let totals = self.types.entry(type_name).or_default();
        *totals = Totals { keys: totals.keys + 1, bytes: totals.bytes + bytes };
        let full = self.largest.len() == MAX_LARGEST;
        if full && self.largest.last().is_some_and(|least| least.bytes.0 >= bytes) {
            return;
        } else if full {
            self.largest.pop_last();
        }
        let name = Quoted(item.key()).to_string();
        self.largest.insert(Large { bytes: Reverse(bytes), db, name, type_name });
    }
}

impl Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.files.iter().try_for_each(|file| writeln!(out, "{file}"))?;
        let total = self.types.values().fold(Totals::default(), |sum, one| Totals {
            keys: sum.keys + one.keys,
            bytes: sum.bytes + one.bytes,
        });
        writeln!(out, "\n{:<12}{:>12}{:>18}", "Type", "Keys", "Bytes in memory")?;
        for (name, Totals { keys, bytes }) in self.types.iter().chain([(&"total", &total)]) {
            writeln!(out, "{name:<12}{keys:>12}{bytes:>18}")?;
        }
        writeln!(out, "\nExpired keys: {}\nFunction libraries: {}", self.expired, self.libraries)?;
        if !self.largest.is_empty() {
            writeln!(out, "\nLargest keys")?;
        }
        for Large { bytes: Reverse(bytes), db, name, type_name } in &self.largest {
            writeln!(out, "{bytes:>12}  {type_name:<10} db {db:<3} {name}")?;
        }
        self.notices.print("Passed over", out)?;
        self.faults.print("Cannot be loaded", out)?;
        let verdict = if self.is_loadable() { "can" } else { "cannot" };
        writeln!(out, "\nslotwise {verdict} load this data.")
    }
}
