//! INFO's sections and fields, beside those of Redis.

use std::collections::BTreeSet;

use slotwise_testkit::generator::Templates;
use slotwise_testkit::{Server, comparison};

use crate::{start_peer, start_slotwise};

/// Redis's fields that have no meaning here, by how their names start.
const LEFT_OUT: &str = "active_defrag_key_ active_defrag_misses allocator_active_lua \
    allocator_allocated_lua allocator_frag_bytes_lua allocator_muzzy allocator_resident_lua \
    atomicvar_api configured_hz current_active_defrag_time dump_payload_sanitizations \
    eventloop_cmd_per_cycle_max eventloop_cycles_with_clients_processing eventloop_duration_aof_sum \
    eventloop_duration_cmd_sum eventloop_duration_max expired_stale_perc gcc_version hz io_threaded_ \
    lru_clock mem_clients_normal_ mem_cluster_slot_migration_ mem_overhead_db_hashtable_rehashing \
    mem_replica_full_sync_buffer module monotonic_clock redis_build_id redis_git_ reply_buffer_ \
    used_cpu_sys_main_thread used_cpu_user_main_thread";

fn names(server: &Server, sections: &str, keep: fn(&str) -> bool) -> Vec<String> {
    let info = server.client().call(&format!("INFO {sections}"));
    let lines = info.text().lines().filter(|line| keep(line));
    lines.map(|line| line.split(':').next().unwrap().to_owned()).collect()
}

#[test]
fn info_has_the_sections_of_redis_in_their_order() {
    let (redis, slotwise) = (start_peer("REDIS_SERVER"), start_slotwise("2"));
    for sections in ["", "all", "everything", "debug", "default latencystats"] {
        let headings =
            |server| names(server, sections, |line| line.starts_with('#') && line != "# Shards");
        assert_eq!(headings(&slotwise), headings(&redis), "INFO {sections}");
    }
}

#[test]
fn info_has_each_field_of_redis_that_has_a_meaning() {
    let fields = |server| BTreeSet::from_iter(names(&server, "default debug", |_| true));
    let (expected, got) = (fields(start_peer("REDIS_SERVER")), fields(start_slotwise("1")));
    let is_excused = |name: &&String| LEFT_OUT.split(' ').any(|start| name.starts_with(start));
    assert_eq!(Vec::from_iter(expected.difference(&got).filter(|name| !is_excused(name))), [""; 0]);
}

#[test]
fn key_sizes_are_those_of_redis_after_random_commands() {
    for family in ["string", "bitmap", "list", "set", "sorted_set", "hash", "keys"] {
        let path = Templates::directory().join(family).with_extension("txt");
        let templates = Templates::load(&[path]).unwrap();
        let (redis, slotwise) = (start_peer("REDIS_SERVER"), start_slotwise("4"));
        let (oracle, subject) = (redis.address(), slotwise.address());
        let comparison =
            comparison::Comparison { oracle, subject, protocol: slotwise_testkit::Protocol::Resp2 };
        comparison.check(comparison::sequence(&templates, 1, 300)).unwrap();
        let sizes = |server: &Server| server.client().call("INFO keysizes").text().to_owned();
        assert_eq!(sizes(&slotwise), sizes(&redis), "{family}");
    }
}
