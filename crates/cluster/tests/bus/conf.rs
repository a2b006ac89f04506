//! nodes.conf.

use slotwise_cluster::{Address, Topology, Viewer};

const OURS: &str = include_str!("../fixtures/slotwise.conf");

fn read(text: &str) -> Topology {
    Topology::from_conf(text.as_bytes(), false).unwrap().unwrap()
}

#[test]
fn our_own_file_reads_and_is_written_the_same() {
    let topology = read(OURS);
    assert_eq!((topology.current_epoch, topology.last_vote_epoch), (9, 8));
    assert_eq!(topology.owner(16383).unwrap().address.ip, "fd00::2");
    assert_eq!((topology.myself().slots.len(), topology.open_slots.len()), (8129, 2));
    assert_eq!(topology.to_conf(false), OURS);
}

#[test]
fn an_editor_may_have_been_at_it() {
    let edited =
        format!("\u{feff}\r\n{}  \t\r\n", OURS.replace('\n', " \r\n\r\n").replace(' ', "  "));
    assert_eq!(read(&edited).to_conf(false), OURS);
    assert_eq!(read(OURS.trim_end()).to_conf(false), OURS);
    assert!(Topology::from_conf(b" \r\n", false).unwrap().is_none());
}

#[test]
fn the_ports_keep_their_meaning_when_the_bus_changes_to_tls_and_back() {
    let over_tls = read(OURS).to_conf(true);
    assert!(over_tls.contains(" 10.0.0.1:6380@16379,one.example,tcp-port=6379,"));
    assert_eq!(read(&over_tls).to_conf(false), OURS);
}

#[test]
fn the_files_of_redis_and_valkey_describe_one_cluster() {
    let [redis, valkey] =
        [include_str!("../fixtures/redis.conf"), include_str!("../fixtures/valkey.conf")].map(read);
    assert_eq!((redis.myself().address.port, valkey.myself().address.port), (7390, 7392));
    assert_eq!((&*redis.myself().hostname, &*valkey[redis.my_id].name), ("ha", "nn"));
    assert_eq!(valkey.owner(8000).unwrap().id, redis.my_id);
    assert_eq!(redis.owner(8001).unwrap().id, valkey.my_id);
    assert_eq!(valkey.replicas_of(redis.my_id).next().unwrap().shard, redis.myself().shard);
    assert!(redis.nodes_text(Viewer::default()).contains(&format!("[5->-{}]", valkey.my_id)));
}

#[test]
fn an_old_file_has_no_bus_port_and_no_shard() {
    let old =
        read(&format!("{} 10.0.0.1:7000 myself,master - 0 0 1 connected 5\n", "a".repeat(40)));
    let address = Address { ip: "10.0.0.1".into(), port: 7000, tls_port: 0, bus_port: 17000 };
    assert_eq!(old.myself().address, address);
}

#[test]
fn a_fault_is_named_with_its_line() {
    for (right, wrong, error) in [
        ("8192-16383", "8192-16384", "line 2: \"16384\" is not a slot"),
        ("8192-16383", "8191-16383", "line 2: slot 8191 is given twice"),
        ("8192-16383", "9-8", "line 2: \"9-8\" is not a range of slots"),
        ("@7000", "@70000", "line 2: \"70000\" is not a port"),
        ("master,fail", "master,dead", "line 2: \"dead\" is not a flag"),
        ("master,fail", "myself,master", "line 2: a second node is marked `myself`"),
        (" 0 0 0 disconnected", "", "line 4: a node needs 8 fields, and this has 4"),
        ("lastVoteEpoch 8", "lastVoteEpoch", "line 5: a variable has no value"),
        ("myself,", "", "no node is marked `myself`"),
    ] {
        let text = OURS.replace(right, wrong);
        assert_eq!(Topology::from_conf(text.as_bytes(), false).unwrap_err().to_string(), error);
    }
}
