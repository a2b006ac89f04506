//! The same seeded random commands must get the same replies from slotwise as from its peers.

use std::env;
use std::ops::Range;

use slotwise_testkit::comparison::{Comparison, configure, sequence};
use slotwise_testkit::generator::{Templates, Unit};
use slotwise_testkit::{Protocol, SHARD_COUNTS, Server};

use crate::{start_peer, start_slotwise};

const UNITS_PER_SEED: usize = 1000;

/// `COMPAT_SEEDS=500` searches further than the usual run.
pub fn seeds() -> Range<u64> {
    0..env::var("COMPAT_SEEDS").map_or(20, |count| count.parse().unwrap())
}

/// Compares slotwise with `peer` on what `select` leaves of each sequence, up to the first fault.
fn compare(
    peer: &Server,
    templates: &Templates,
    select: impl Fn(Vec<Unit>, Protocol) -> Vec<Unit>,
) -> Result<(), String> {
    let subjects = SHARD_COUNTS.map(|shards| (shards, start_slotwise(shards)));
    for server in subjects.iter().map(|(_, server)| server).chain([peer]) {
        configure(server.address(), templates).unwrap();
    }
    for (seed, protocol) in seeds().flat_map(|seed| Protocol::BOTH.map(|one| (seed, one))) {
        let units = select(sequence(templates, seed, UNITS_PER_SEED), protocol);
        for (shards, subject) in &subjects {
            let comparison =
                Comparison { oracle: peer.address(), subject: subject.address(), protocol };
            let outcome = comparison.check(units.clone());
            outcome.map_err(|error| format!("seed {seed}, --shards {shards}:\n{error}"))?;
        }
    }
    Ok(())
}

#[test]
fn each_family_agrees_with_redis() {
    let mut faults = Vec::new();
    for file in Templates::family_files().unwrap() {
        let templates = Templates::load(&[&file]).unwrap();
        let outcome = compare(&start_peer("REDIS_SERVER"), &templates, |units, _| units);
        faults.extend(outcome.err().map(|fault| format!("{}, {fault}", file.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn all_families_mixed_agree_with_redis() {
    let outcome =
        compare(&start_peer("REDIS_SERVER"), &Templates::all().unwrap(), |units, _| units);
    outcome.unwrap_or_else(|fault| panic!("{fault}"));
}

#[test]
fn all_families_mixed_agree_with_valkey_wherever_redis_does() {
    let (redis, valkey) = (start_peer("REDIS_SERVER"), start_peer("VALKEY_SERVER"));
    let templates = Templates::all().unwrap();
    configure(redis.address(), &templates).unwrap();
    let outcome = compare(&valkey, &templates, |units, protocol| {
        let peers = Comparison { oracle: redis.address(), subject: valkey.address(), protocol };
        let shared = peers.common_ground(units).unwrap();
        assert!(shared.len() > UNITS_PER_SEED / 2, "the peers agree on too little to compare");
        shared
    });
    outcome.unwrap_or_else(|fault| panic!("{fault}"));
}
