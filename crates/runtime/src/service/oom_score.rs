//! `oom-score-adj`: how readily the kernel kills this process when memory runs out.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::{fs, io};

use slotwise_config::Settings;

const FILE: &str = "/proc/self/oom_score_adj";

pub(super) struct OomScore {
    /// The score with which the process started.
    inherited: i32,
    /// The score that the settings last asked for. Until they ask for another, the file is left
    /// alone, since a service manager may write it too.
    wanted: AtomicI32,
}

fn read() -> io::Result<i32> {
    fs::read_to_string(FILE)?.trim().parse().map_err(io::Error::other)
}

fn write(score: i32) -> io::Result<()> {
    fs::write(FILE, score.to_string())
}

impl OomScore {
    pub fn new() -> Self {
        let inherited = read().unwrap_or(0);
        Self { inherited, wanted: inherited.into() }
    }

    fn score_for(&self, settings: &Settings) -> i32 {
        let value = settings.oom_score_adj_values[usize::from(settings.replicaof.is_some())];
        let score = match settings.oom_score_adj {
            "no" => self.inherited,
            "absolute" => value,
            _ => self.inherited + value,
        };
        score.clamp(-1000, 1000)
    }

    /// Finds out whether the kernel allows the score, and leaves the old one.
    pub fn try_out(&self, settings: &Settings) -> io::Result<()> {
        match self.score_for(settings) {
            score if score == self.wanted.load(Relaxed) => Ok(()),
            score => read().and_then(|old| write(score).and_then(|()| write(old))),
        }
    }

    pub fn adopt(&self, settings: &Settings) -> io::Result<()> {
        let score = self.score_for(settings);
        if self.wanted.swap(score, Relaxed) == score { Ok(()) } else { write(score) }
    }
}
