//! A node of a cluster, which loads a nodes.conf and then hears packets.
//!
//! A packet is mostly its 2 KiB of slots, and counts only if its ids and lengths fit. So the input
//! describes each in a few bytes, and may then damage it anywhere.

use slotwise_cluster::packet::{
    Body, Gossip, Header, Kind, Location, Marks, Packet, Preamble, Rumour,
};
use slotwise_cluster::{
    Action, Address, Bus, Failover, LinkId, NodeFlags, NodeId, Options, Replication, SlotChange,
    SlotSet, Topology, Viewer,
};
use slotwise_resp::Reply;
use slotwise_store::UnixMillis;

use crate::replies::count_frames;
use crate::seeds::{read_all, root};

const NODE_TIMEOUT: i64 = 1000;
const START: UnixMillis = UnixMillis(1_800_000_000_000);
const MAX_STEPS: usize = 24;

fn id(letter: &str) -> String {
    letter.repeat(NodeId::LEN)
}

/// This node is `a`, which has the replica `d`.
fn nodes_conf() -> String {
    let [a, b, c, d] = ["a", "b", "c", "d"].map(id);
    format!(
        "{a} 192.0.2.1:1@2 myself,master - 0 0 1 connected 0-99 [7->-{b}]\n\
         {b} 192.0.2.2:1@2,b.example,shard-id={b} master - 0 0 2 connected 100-199\n\
         {c} 192.0.2.3:1@2 master - 0 0 3 connected 200-16383\n\
         {d} 192.0.2.4:1@2 slave {a} 0 0 1 connected\n\
         vars currentEpoch 3 lastVoteEpoch 0\n"
    )
}

fn options() -> Options {
    Options {
        address: Address { port: 1, bus_port: 2, ..Address::default() },
        hostname: String::new(),
        name: String::new(),
        has_tls: false,
        node_timeout: NODE_TIMEOUT,
        requires_full_coverage: true,
        allows_replica_migration: true,
        migration_barrier: 1,
        never_fails_over: false,
        max_data_age: None,
        send_limit: 0,
        max_bulk_len: 1 << 20,
    }
}

/// Makes choices from the input, and zeros once that is used up.
struct Choices<'a>(&'a [u8]);

impl Choices<'_> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or_default()
    }

    fn flag(&mut self) -> bool {
        self.byte() % 2 == 1
    }

    fn one_of<T: Copy>(&mut self, values: &[T]) -> T {
        values[usize::from(self.byte()) % values.len()]
    }

    fn several<T>(&mut self, mut one: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.byte() % 4).map(|_| one(self)).collect()
    }

    fn word(&mut self) -> u16 {
        u16::from_be_bytes([self.byte(), self.byte()])
    }

    fn number(&mut self) -> u64 {
        self.one_of(&[0, 1, 2, 3, 4, 5, 6, START.0 as u64 / 1000, i64::MAX as u64, u64::MAX])
    }

    fn id(&mut self) -> NodeId {
        NodeId::parse(&[self.one_of(b"bcdaef"); NodeId::LEN]).expect("it is valid")
    }

    fn text(&mut self) -> String {
        self.one_of(&["", "192.0.2.2", "192.0.2.9", "2001:db8::1", "a.example", "a b,c=@:\n"])
            .into()
    }

    fn slots(&mut self) -> SlotSet {
        let (first, last) = self.one_of(&[(1, 0), (0, 99), (100, 199), (7, 7), (50, 250)]);
        (first..=last).collect()
    }

    fn flags(&mut self) -> NodeFlags {
        NodeFlags::from_bits_truncate(u16::from(self.byte()) ^ 1)
    }

    fn location(&mut self) -> Location {
        let ports = self.one_of(&[[1, 0], [3, 4], [0, 0], [u16::MAX; 2]]);
        Location { ip: self.text(), ports, bus_port: self.one_of(&[2, 5, 0]) }
    }

    fn gossip(&mut self) -> Gossip {
        Gossip {
            rumours: self.several(|it| Rumour {
                id: it.id(),
                location: it.location(),
                flags: it.flags(),
                ping_sent: it.number() as u32,
                pong_received: it.number() as u32,
            }),
            hostname: self.text(),
            name: self.text(),
            shard: self.flag().then(|| self.id()),
            forgotten: self.several(|it| (it.id(), it.number())),
        }
    }

    fn packet(&mut self) -> Vec<u8> {
        let header = Header {
            sender: self.id(),
            primary: self.flag().then(|| self.id()),
            flags: self.flags(),
            marks: Marks::from_bits_truncate(self.byte()),
            current_epoch: self.number(),
            claim_epoch: self.number(),
            slots: self.slots(),
            offset: self.number(),
            location: self.location(),
            is_up: self.flag(),
        };
        let body = match self.one_of(&Kind::ALL).0 {
            kind @ (Kind::Ping | Kind::Pong | Kind::Meet) => Body::Heartbeat(kind, self.gossip()),
            Kind::Fail => Body::Fail(self.id()),
            Kind::Publish | Kind::PublishInShard | Kind::Module => Body::Publish {
                in_shard: self.flag(),
                channel: self.text().into(),
                message: self.text().into(),
            },
            Kind::VoteRequest => Body::VoteRequest,
            Kind::Vote => Body::Vote,
            Kind::Update => {
                Body::Update { owner: self.id(), epoch: self.number(), slots: self.slots() }
            }
            Kind::HandOver => Body::HandOver,
        };
        Packet { header, body }.encode().to_vec()
    }

    /// Changes a few bytes, counted from the start or from the end, where the fields are.
    fn damage(&mut self, mut packet: Vec<u8>) -> Vec<u8> {
        for (distance, is_from_end, byte) in self.several(|it| (it.word(), it.flag(), it.byte())) {
            let distance = usize::from(distance) % 512;
            let at = if is_from_end { packet.len() - 1 - distance } else { distance };
            packet[at] = byte;
        }
        packet
    }
}

/// What an operator may do meanwhile. Any of it may be refused.
fn administer(bus: &mut Bus, choices: &mut Choices) {
    let (node, slot) = (choices.id(), choices.one_of(&[7, 0, 100, 300]));
    let name = node.as_bytes();
    let _refusal = match choices.byte() % 8 {
        0 => bus.forget(name),
        1 => bus.replicate(name, false),
        2 => {
            bus.fail_over(choices.one_of(&[Failover::Orderly, Failover::Force, Failover::Takeover]))
        }
        3 => bus.add_slots(&[slot..=slot]),
        4 => bus.delete_slots(&[0..=slot.min(99)]),
        5 => bus.meet([192, 0, 2, 9].into(), 3, 5),
        _ => {
            use SlotChange::{Importing, Migrating, Node, Stable};
            let change = choices.one_of(&[Importing(name), Migrating(name), Node(name), Stable]);
            bus.set_slot(slot, change, false)
        }
    };
}

/// Does what the bus asks for, with every dial a success. It sends only packets that it would read.
fn serve(bus: &mut Bus, links: &mut Vec<LinkId>) {
    if bus.is_unsaved() {
        bus.saved(bus.revision());
    }
    for action in bus.take_actions() {
        match action {
            Action::Dial { link, .. } => {
                links.push(link);
                bus.connected(link);
            }
            Action::Send(link, bytes) => {
                assert_eq!(
                    Preamble::read(&bytes).map(|it| it.map(|it| it.len)),
                    Ok(Some(bytes.len()))
                );
                Packet::decode(&bytes).expect("its own packet is sound");
                bus.sent(link, bytes.len());
            }
            Action::Close(link) => links.retain(|open| *open != link),
        }
    }
}

/// The input is a nodes.conf, if it starts with one, and after a zero byte the choices for each
/// step. Whatever the node has learnt, it writes a file that loads.
pub fn run(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    let load = |text: &[u8]| Topology::from_conf(text, false);
    let saved = load(parts.next().unwrap_or_default()).ok().flatten();
    let saved = saved.or_else(|| load(nodes_conf().as_bytes()).expect("it is valid"));
    let mut choices = Choices(parts.next().unwrap_or_default());
    let (mut now, mut links) = (START, Vec::new());
    let mut bus = Bus::new(options(), saved, 0, now);
    bus.tick();
    for _ in 0..MAX_STEPS {
        serve(&mut bus, &mut links);
        if choices.0.is_empty() {
            break;
        }
        let link = match links.get(usize::from(choices.byte() % 8)) {
            Some(link) => *link,
            None => *links.push_mut(bus.accepted("192.0.2.2".into(), "192.0.2.1".into())),
        };
        match choices.byte() % 10 {
            0..4 => bus.received(link, &choices.packet()),
            4 => {
                let packet = choices.packet();
                let packet = choices.damage(packet);
                packet
                    .chunks(1 + usize::from(choices.word()))
                    .for_each(|it| bus.received(link, it));
            }
            5 => bus.received(link, std::mem::take(&mut choices.0)),
            6 => administer(&mut bus, &mut choices),
            7 => {
                links.retain(|open| *open != link);
                bus.closed(link);
            }
            _ => {
                now = now.plus(choices.one_of(&[100, 600, 2 * NODE_TIMEOUT, 70_000]));
                let (offset, is_paused) = (choices.number().min(6), choices.flag());
                bus.observe(now, Replication { offset, data_age: Some(0), is_paused });
                bus.tick();
            }
        }
    }
    let (_, text) = bus.conf();
    load(text.as_bytes()).unwrap_or_else(|error| panic!("{error:?} in its own file:\n{text}"));
    let mut reply = Reply::default();
    bus.topology().write_slots(&mut reply, Viewer::default());
    bus.topology().write_shards(&mut reply, Viewer::default());
    bus.write_links(&mut reply);
    assert_eq!(count_frames(reply.flatten()), 3);
}

/// Recorded files and packets, and random steps.
pub fn seeds() -> Vec<Vec<u8>> {
    const RAW_STEP: &[u8] = &[0, 7, 5];
    let recorded = read_all(root().join("crates/cluster/tests/fixtures")).into_iter();
    let recorded = recorded
        .map(|file| if file.starts_with(b"RCmb") { [RAW_STEP, &file].concat() } else { file });
    let mut rng = fastrand::Rng::with_seed(0);
    let random = (0..100).map(|_| [0].into_iter().chain((0..100).map(|_| rng.u8(..12))).collect());
    [nodes_conf().into()].into_iter().chain(recorded).chain(random).collect()
}
