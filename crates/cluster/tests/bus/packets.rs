//! Packets as Redis and Valkey send them, and as nobody should.

use bytes::Bytes;
use slotwise_cluster::packet::{Body, HEADER_LEN, Kind, Packet};
use slotwise_cluster::{Action, Bus, NodeFlags};

use crate::world::{World, options};

/// Recorded from Redis 8.8 and Valkey 9.1, each with slots 0 to 99, a hostname and a name.
const PONGS: [&[u8]; 2] =
    [include_bytes!("../fixtures/redis.pong"), include_bytes!("../fixtures/valkey.pong")];

fn decode(bytes: &[u8]) -> Packet {
    Packet::decode(&Bytes::copy_from_slice(bytes)).unwrap().unwrap()
}

/// Whether the bus closes a new link on which this arrives.
fn closes(bus: &mut Bus, bytes: &[u8]) -> bool {
    let link = bus.accepted("192.0.2.1".into(), "192.0.2.0".into());
    bus.received(link, bytes);
    let is_closed = bus.take_actions().contains(&Action::Close(link));
    bus.closed(link);
    is_closed
}

#[test]
fn the_pongs_of_redis_and_valkey_are_read() {
    for pong in PONGS {
        let Packet { header, body } = decode(pong);
        assert_eq!(header.slots, (0..100).collect());
        assert_eq!(header.flags, NodeFlags::MYSELF | NodeFlags::PRIMARY);
        assert_eq!(header.location.bus_port, header.location.ports[0] + 10000);
        let Body::Heartbeat(Kind::Pong, gossip) = body else { panic!("{body:?}") };
        assert_eq!((&*gossip.hostname, &*gossip.name), ("a.example", "first"));
        assert!(gossip.shard.is_some());
    }
}

/// One of each kind, from a member of the world's cluster.
fn samples(world: &World) -> Vec<Packet> {
    let Packet { mut header, body } = decode(PONGS[0]);
    let Body::Heartbeat(_, mut gossip) = body else { unreachable!() };
    let [sender, other] = [1, 2].map(|host| world.hosts[host].id);
    header.sender = sender;
    gossip.forgotten.push((gossip.shard.unwrap(), 60));
    gossip.rumours.push(slotwise_cluster::packet::Rumour {
        id: other,
        location: header.location.clone(),
        flags: NodeFlags::PRIMARY | NodeFlags::SUSPECTED,
        ping_sent: 1,
        pong_received: 2,
    });
    let bodies = [
        Body::Heartbeat(Kind::Ping, gossip),
        Body::Fail(other),
        Body::Publish { in_shard: true, channel: "c".into(), message: "\0\r\n".into() },
        Body::VoteRequest,
        Body::Vote,
        Body::Update { owner: other, epoch: 9, slots: (63..=16383).collect() },
        Body::HandOver,
    ];
    bodies.into_iter().map(|body| Packet { header: header.clone(), body }).collect()
}

#[test]
fn every_kind_is_read_as_it_was_written() {
    for packet in samples(&World::cluster(1, 3, 0, &options())) {
        assert_eq!(decode(&packet.encode()), packet);
    }
}

#[test]
fn a_malformed_or_oversized_packet_closes_its_link_and_changes_nothing() {
    let mut world = World::cluster(1, 3, 0, &options());
    let samples = samples(&world);
    world.act(0, |bus| {
        let before = (bus.revision(), bus.link_count());
        let with_len =
            |bytes: &[u8], len: u32| [&bytes[..4], &len.to_be_bytes(), &bytes[8..]].concat();
        assert!(closes(bus, b"PING\r\n"));
        for bytes in samples.iter().map(Packet::encode) {
            let len = bytes.len() as u32;
            assert!(closes(bus, &with_len(&bytes[..16], u32::MAX)));
            assert!(closes(bus, &with_len(&bytes, 0)));
            assert!(closes(bus, &with_len(&bytes, len - 1)));
            assert!(closes(bus, &with_len(&[&bytes[..], &[0]].concat(), len + 1)));
            assert!(!closes(bus, &bytes[..bytes.len() - 1]));
        }
        let mut unknown = samples[0].encode().to_vec();
        unknown[13] = 99;
        assert!(!closes(bus, &unknown), "a later version may have more kinds");
        assert_eq!((bus.revision(), bus.link_count()), before);
    });
}

#[test]
fn damaged_packets_never_panic_or_spoil_the_file() {
    let mut rng = fastrand::Rng::with_seed(1);
    for seed in 0..100 {
        let mut world = World::cluster(seed, 3, 1, &options());
        let samples: Vec<_> = samples(&world).iter().map(Packet::encode).collect();
        let ids: Vec<_> = world.hosts.iter().map(|host| host.id).collect();
        world.act(rng.usize(..4), |bus| {
            for _ in 0..100 {
                let mut bytes = rng.choice(&samples).unwrap().to_vec();
                // The sender's id and its primary's.
                for at in [40, 2128].into_iter().filter(|_| rng.bool()).collect::<Vec<_>>() {
                    bytes[at..at + 40].copy_from_slice(rng.choice(&ids).unwrap().as_bytes());
                }
                for _ in 0..rng.usize(..3) {
                    let at = [rng.usize(8..80), rng.usize(HEADER_LEN - 128..bytes.len())];
                    bytes[rng.choice(at).unwrap()] = rng.u8(..);
                }
                closes(bus, &bytes);
                bus.tick();
                bus.take_actions();
                slotwise_cluster::Topology::from_conf(bus.conf().1.as_bytes(), false).unwrap();
            }
        });
    }
}
