//! Fuzz targets. Each takes any bytes, and panics if the code under test breaks a promise.

mod bus;
mod formats;
mod lua;
mod mutator;
mod replies;
mod requests;
mod seeds;
mod server;
mod values;

pub use mutator::Mutator;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Sound inputs from which the search starts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: &[Target] = &[
    Target { name: "acl", run: requests::acl, seeds: seeds::acl },
    Target { name: "aof", run: formats::aof, seeds: seeds::aof },
    Target { name: "bus", run: bus::run, seeds: bus::seeds },
    Target { name: "commands", run: requests::commands, seeds: seeds::commands },
    Target { name: "config", run: formats::config, seeds: seeds::config },
    Target { name: "lua", run: lua::run, seeds: seeds::lua },
    Target { name: "rdb", run: values::rdb, seeds: seeds::rdb },
    Target { name: "resp", run: formats::resp, seeds: seeds::resp },
    Target { name: "restore", run: values::restore, seeds: seeds::restore },
];

impl Target {
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| *byte == b'\n')
}

#[cfg(test)]
mod tests {
    use std::{fs, thread};

    use super::*;

    #[test]
    fn every_target_passes_its_seeds_and_its_findings() {
        let run = || {
            for target in TARGETS {
                let seeds = (target.seeds)();
                assert!(!seeds.is_empty(), "{} has no seeds", target.name);
                let findings = fs::read_dir(seeds::root().join("fuzz/findings").join(target.name));
                let findings = findings.into_iter().flatten();
                let findings = findings.map(|file| fs::read(file.unwrap().path()).unwrap());
                seeds.into_iter().take(20).chain(findings).for_each(|input| (target.run)(&input));
            }
        };
        let thread = thread::Builder::new().stack_size(slotwise_engine::STACK_SIZE);
        thread.spawn(run).unwrap().join().unwrap();
    }
}
