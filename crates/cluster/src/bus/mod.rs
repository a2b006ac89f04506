//! One node's side of the bus.
//!
//! Its host tells it the time, what arrives on links and how replication stands. It answers with
//! [`Action`]s, with a text for nodes.conf, and with a [`Topology`] that the host makes true: by
//! serving those slots, and by following that primary.

mod admin;
mod claims;
mod election;
mod gossip;
mod health;
mod links;
mod manual;
mod members;
mod migration;
mod seating;
mod traffic;

use std::collections::BTreeMap;

pub use admin::{Refusal, SlotChange};
use bytes::Bytes;
use election::{Ballot, Election};
use links::Link;
pub use links::LinkId;
pub use manual::Failover;
use manual::Manual;
use slotwise_store::UnixMillis;
use traffic::Traffic;

use crate::node::label;
use crate::packet::{Body, Header, Location, Marks, Packet};
use crate::{Address, Node, NodeFlags, NodeId, SlotSet, Topology};

/// The settings that concern the bus. Times are in milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// What this node announces. With no `ip`, others use the address that it connects from.
    pub address: Address,
    pub hostname: String,
    pub name: String,
    pub has_tls: bool,
    pub node_timeout: i64,
    pub requires_full_coverage: bool,
    pub allows_replica_migration: bool,
    pub migration_barrier: usize,
    pub never_fails_over: bool,
    /// A replica that has been out of touch with its primary for longer does not stand.
    pub max_data_age: Option<i64>,
    /// How much may wait to be sent on one link. With 0, only the built-in limit holds.
    pub send_limit: usize,
    /// The longest channel name or message that is taken from another node.
    pub max_bulk_len: usize,
}

/// How the host's replication stands.
#[derive(Clone, Copy, Debug, Default)]
pub struct Replication {
    pub offset: u64,
    /// For how many milliseconds a replica has been out of touch. `None` if it has no copy yet.
    pub data_age: Option<i64>,
    /// Whether [`Bus::pauses_writes`] has taken effect, so that `offset` covers every write.
    pub is_paused: bool,
}

/// What the host is to do, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Connect, and then call [`Bus::connected`] or [`Bus::closed`].
    Dial {
        link: LinkId,
        host: String,
        port: u16,
    },
    /// Send, and then call [`Bus::sent`].
    Send(LinkId, Bytes),
    Close(LinkId),
}

/// What a client has published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published {
    pub in_shard: bool,
    pub channel: Bytes,
    pub message: Bytes,
}

/// Counts the changes to what nodes.conf holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(u64);

/// What the bus remembers of its dealings with a node.
#[derive(Clone, Debug, Default)]
pub(crate) struct Contact {
    known_since: UnixMillis,
    outbound: Option<LinkId>,
    inbound: Option<LinkId>,
    dialled_at: UnixMillis,
    /// When anything last came from it.
    heard_at: UnixMillis,
    /// Whether it is asked to take this node in. That goes on until it has dialled back.
    needs_meet: bool,
    failed_at: UnixMillis,
    /// The voters that suspect it, and when they last said so.
    accusers: BTreeMap<NodeId, UnixMillis>,
    promoted_at: UnixMillis,
    /// Whether it is known to have heard of this node's election.
    is_witness: bool,
    /// When this node last voted for one of its replicas.
    succession_voted_at: UnixMillis,
    /// Whether it is a primary that is meant to have replicas, and since when it has had none.
    merits_replicas: bool,
    was_voter: bool,
    orphaned_at: Option<UnixMillis>,
}

pub struct Bus {
    topology: Topology,
    options: Options,
    replication: Replication,
    now: UnixMillis,
    rng: fastrand::Rng,
    actions: Vec<Action>,
    heard: Vec<Published>,
    links: BTreeMap<LinkId, Link>,
    last_link: LinkId,
    traffic: Traffic,
    /// Forgotten nodes, and until when rumours of them are ignored.
    bans: BTreeMap<NodeId, UnixMillis>,
    /// Slots whose owners no longer claim them, and which any other claim therefore wins.
    disowned: SlotSet,
    revision: Revision,
    saved: Revision,
    /// The revision as of which `topology.is_up` was judged.
    judged: Revision,
    /// Whether every node is to hear at once of a change in this one.
    has_news: bool,
    /// Slots that others are not told of until `embargo`.
    withheld: SlotSet,
    embargo: UnixMillis,
    last_joined_at: UnixMillis,
    last_chat_at: UnixMillis,
    last_in_minority_at: UnixMillis,
    election: Option<Election>,
    /// A vote that waits for nodes.conf to be synced.
    ballot: Option<Ballot>,
    manual: Option<Manual>,
}

impl Bus {
    /// A node that goes on from its nodes.conf, or a new one. `seed` drives its random choices.
    pub fn new(options: Options, saved: Option<Topology>, seed: u64, now: UnixMillis) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut topology = saved.unwrap_or_else(|| {
            let node = Node::new(NodeId::random(&mut rng), Address::default(), NodeFlags::PRIMARY);
            Topology::new(Node { shard: NodeId::random(&mut rng), ..node })
        });
        topology.nodes.values_mut().for_each(|node| node.contact.failed_at = now);
        let mut bus = Self {
            // Another node may have taken its place meanwhile.
            last_in_minority_at: if topology.nodes.len() > 1 { now } else { UnixMillis(0) },
            topology,
            options: options.clone(),
            replication: Replication::default(),
            now,
            rng,
            actions: Vec::new(),
            heard: Vec::new(),
            links: BTreeMap::new(),
            last_link: LinkId::default(),
            traffic: Traffic::default(),
            bans: BTreeMap::new(),
            disowned: SlotSet::default(),
            revision: Revision::default(),
            saved: Revision::default(),
            judged: Revision::default(),
            has_news: false,
            withheld: SlotSet::default(),
            embargo: UnixMillis(0),
            last_joined_at: UnixMillis(0),
            last_chat_at: UnixMillis(0),
            election: None,
            ballot: None,
            manual: None,
        };
        bus.configure(options);
        bus
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn configure(&mut self, options: Options) {
        let myself = self.topology.myself_mut();
        let ip = match label(options.address.ip.as_bytes()) {
            ip if ip.is_empty() && self.options.address.ip.is_empty() => myself.address.ip.clone(),
            ip => ip,
        };
        myself.address = Address { ip, ..options.address };
        myself.hostname = label(options.hostname.as_bytes());
        myself.name = label(options.name.as_bytes());
        myself.flags.set(NodeFlags::NO_FAILOVER, options.never_fails_over);
        self.options = options;
        self.announce();
        self.settle();
    }

    /// Comes before the other calls, whenever time has passed. Time must not run backwards.
    pub fn observe(&mut self, now: UnixMillis, replication: Replication) {
        (self.now, self.replication) = (now, replication);
        let myself = self.topology.myself_mut();
        // Clients are told of a replica once it has an offset.
        self.has_news |= myself.primary.is_some() && myself.offset == 0 && replication.offset > 0;
        myself.offset = replication.offset;
    }

    /// How many milliseconds may pass between two calls of [`Self::tick`].
    pub fn tick_period(&self) -> i64 {
        let period = (self.options.node_timeout / 10).clamp(10, 100);
        // Writers wait while a manual failover lasts.
        if self.manual.is_some() { period.min(10) } else { period }
    }

    pub fn tick(&mut self) {
        self.expire_members();
        self.tend_links();
        self.send_pings();
        self.suspect_the_silent();
        self.advance_manual_failover();
        self.advance_election();
        self.consider_migrating();
        self.judge_health();
        self.settle();
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Grows with each change to the topology, other than to times, offsets and links.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// The messages for the listeners here. They need not wait for nodes.conf.
    pub fn take_messages(&mut self) -> Vec<Published> {
        std::mem::take(&mut self.heard)
    }

    pub fn has_actions(&self) -> bool {
        !self.actions.is_empty()
    }

    /// Whether nodes.conf is out of date. The host should write it before it takes the actions.
    pub fn is_unsaved(&self) -> bool {
        self.saved < self.revision
    }

    pub fn conf(&self) -> (Revision, String) {
        (self.revision, self.topology.to_conf(self.options.has_tls))
    }

    /// That text of [`Self::conf`] is on the disk, and synced.
    pub fn saved(&mut self, revision: Revision) {
        self.saved = self.saved.max(revision);
        self.cast_ballot();
    }

    fn changed(&mut self) {
        self.revision.0 += 1;
    }

    /// Notes a change in this node itself.
    fn announce(&mut self) {
        self.has_news = true;
        self.changed();
    }

    /// Draws the conclusions from whatever has changed. Each call that may change anything ends so.
    fn settle(&mut self) {
        if self.judged != self.revision {
            self.follow_the_head();
            self.take_seat_if_due();
            self.note_who_merits_replicas();
            self.judge_health();
            self.judged = self.revision;
        }
        if self.now >= self.embargo && !self.withheld.is_empty() {
            (self.withheld, self.has_news) = (SlotSet::default(), true);
        }
        if std::mem::take(&mut self.has_news) {
            self.tell(|_| true);
        }
    }

    fn since(&self, time: UnixMillis) -> i64 {
        self.now.0 - time.0
    }

    /// So many node timeouts.
    fn timeouts(&self, count: i64) -> i64 {
        self.options.node_timeout.saturating_mul(count)
    }

    fn location(&self, address: &Address) -> Location {
        let ports = address.ports(self.options.has_tls);
        Location { ip: address.ip.clone(), ports, bus_port: address.bus_port }
    }

    fn address(&self, Location { ip, ports, bus_port }: Location) -> Address {
        Address::new(ip, ports, bus_port, self.options.has_tls)
    }

    fn packet(&self, body: Body) -> Packet {
        let myself = self.topology.myself();
        let head = self.topology.head_of(myself);
        let mut marks = Marks::EXTENDED;
        marks.set(Marks::PAUSED, self.pauses_writes() && self.replication.is_paused);
        marks.set(Marks::FORCED, body == Body::VoteRequest && self.may_force_election());
        let header = Header {
            sender: myself.id,
            primary: myself.primary,
            flags: myself.flags | NodeFlags::MYSELF,
            marks,
            current_epoch: self.topology.current_epoch,
            claim_epoch: head.epoch,
            slots: head.slots.without(&self.withheld),
            offset: myself.offset,
            location: self.location(&self.options.address),
            is_up: self.topology.is_up,
        };
        Packet { header, body }
    }

    fn handle(&mut self, link: LinkId, Packet { header, body }: Packet) {
        if let Body::Heartbeat(kind, gossip) = body {
            return self.heartbeat(link, kind, &header, gossip);
        }
        if !self.recognise(link, &header) {
            return;
        }
        match body {
            Body::Heartbeat(..) => {}
            Body::Fail(node) => self.hear_of_failure(node),
            Body::Publish { in_shard, channel, message } => {
                self.heard.push(Published { in_shard, channel, message });
            }
            Body::VoteRequest => self.consider_vote(link, &header),
            Body::Vote => self.count_vote(&header),
            Body::Update { owner, epoch, slots } => self.hear_of_claim(owner, epoch, &slots),
            Body::HandOver => self.begin_handover(header.sender),
        }
    }
}
