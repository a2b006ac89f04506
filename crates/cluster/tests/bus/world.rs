//! Many nodes on one thread, each hosted as the runtime would: with a disk that takes its time, and
//! loses what was not synced. The rules that must always hold are checked at every step.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use bytes::Bytes;
use slotwise_cluster::packet::{Kind, Packet, Preamble};
use slotwise_cluster::{
    Action, Address, Bus, Epoch, LinkId, Node, NodeFlags, NodeId, Options, Replication, SlotSet,
    Topology,
};
use slotwise_store::{Slot, UnixMillis};

use crate::network::{End, Event, Network, Process};

pub const TIMEOUT: i64 = 2000;
const PORT: u16 = 6379;
const BUS_PORT: u16 = 16379;

pub fn options() -> Options {
    Options {
        address: Address { ip: String::new(), port: PORT, tls_port: 0, bus_port: BUS_PORT },
        hostname: String::new(),
        name: String::new(),
        has_tls: false,
        node_timeout: TIMEOUT,
        requires_full_coverage: true,
        allows_replica_migration: true,
        migration_barrier: 1,
        never_fails_over: false,
        max_data_age: Some(10 * TIMEOUT),
        send_limit: 0,
        max_bulk_len: 1 << 20,
    }
}

fn ip(host: usize) -> Ipv4Addr {
    Ipv4Addr::new(192, 0, 2, host as u8)
}

pub struct Host {
    bus: Option<Bus>,
    pub id: NodeId,
    pub replication: Replication,
    pub is_disk_full: bool,
    pub messages: Vec<Bytes>,
    options: Options,
    disk: String,
    run: u32,
    is_syncing: bool,
    was_replica: bool,
    /// Each link's far end, and when the latest thing sent on it arrives.
    links: BTreeMap<LinkId, (End, i64)>,
}

pub struct World {
    pub net: Network,
    pub hosts: Vec<Host>,
    /// Who was promoted in each epoch.
    pub winners: BTreeMap<Epoch, usize>,
    votes: BTreeMap<(NodeId, Epoch), usize>,
}

impl World {
    /// Primaries that share the slots, then replicas of each in turn. It is up and agreed.
    pub fn cluster(seed: u64, primaries: usize, replicas: usize, options: &Options) -> Self {
        let (net, hosts) = (Network::new(seed), Vec::new());
        let mut world = Self { net, hosts, winners: BTreeMap::new(), votes: BTreeMap::new() };
        for index in 0..primaries + replicas {
            world.add(options);
            world.act(index, |bus| bus.set_first_epoch(index as u64 + 1)).unwrap();
            if index < primaries {
                let [first, end] =
                    [index, index + 1].map(|it| (it * Slot::COUNT / primaries) as u16);
                world.act(index, |bus| bus.add_slots(&[first..=end - 1])).unwrap();
            }
            if index > 0 {
                world.meet(index, 0);
            }
        }
        world.settle();
        (primaries..primaries + replicas).for_each(|it| world.replicate(it, it % primaries));
        world.settle();
        world
    }

    /// Starts a node that knows no other.
    pub fn add(&mut self, options: &Options) -> usize {
        self.net.sides.push(0);
        self.hosts.push(Host {
            bus: None,
            id: NodeId::random(&mut self.net.rng),
            replication: Replication { offset: 1, data_age: Some(0), is_paused: false },
            is_disk_full: false,
            messages: Vec::new(),
            options: options.clone(),
            disk: String::new(),
            run: 0,
            is_syncing: false,
            was_replica: false,
            links: BTreeMap::new(),
        });
        self.start(self.hosts.len() - 1);
        self.hosts.len() - 1
    }

    pub fn meet(&mut self, host: usize, other: usize) {
        self.act(host, |bus| bus.meet(ip(other).into(), PORT, BUS_PORT)).unwrap();
    }

    pub fn replicate(&mut self, host: usize, primary: usize) {
        let id = self.hosts[primary].id;
        self.act(host, |bus| bus.replicate(id.as_bytes(), false)).unwrap();
    }

    pub fn is_running(&self, host: usize) -> bool {
        self.hosts[host].bus.is_some()
    }

    pub fn start(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        let saved = Topology::from_conf(host.disk.as_bytes(), false).unwrap();
        let (seed, now) = (self.net.rng.u64(..), self.net.now);
        let bus = Bus::new(host.options.clone(), saved, seed, UnixMillis(now));
        (host.id, host.disk) = (bus.topology().my_id, bus.conf().1);
        host.was_replica = bus.topology().myself().is(NodeFlags::REPLICA);
        host.bus = Some(bus);
        self.net.schedule(now, self.process(index), Event::Tick);
    }

    pub fn kill(&mut self, index: usize) {
        let host = &mut self.hosts[index];
        (host.bus, host.run, host.is_syncing) = (None, host.run + 1, false);
        for (far, after) in std::mem::take(&mut host.links).into_values() {
            self.net.carry(index, far.process, after, Event::Closed(far.link));
        }
    }

    fn process(&self, host: usize) -> Process {
        Process { host, run: self.hosts[host].run }
    }

    pub fn view(&self, host: usize) -> &Topology {
        self.hosts[host].bus.as_ref().expect("it runs").topology()
    }

    /// What one node knows of another.
    pub fn seen(&self, host: usize, other: usize) -> &Node {
        &self.view(host)[self.hosts[other].id]
    }

    pub fn follows(&self, host: usize, primary: usize) -> bool {
        self.view(host).myself().primary == Some(self.hosts[primary].id)
    }

    /// Lets `work` use a node's bus, and then does what that asks for.
    pub fn act<T>(&mut self, index: usize, work: impl FnOnce(&mut Bus) -> T) -> T {
        let host = &mut self.hosts[index];
        let bus = host.bus.as_mut().expect("it runs");
        host.replication.is_paused = bus.pauses_writes();
        bus.observe(UnixMillis(self.net.now), host.replication);
        crate::SPEAKER.set((self.net.now, index));
        let outcome = work(bus);
        host.messages.extend(bus.take_messages().into_iter().map(|heard| heard.message));
        let myself = bus.topology().myself();
        if std::mem::replace(&mut host.was_replica, myself.primary.is_some()) && myself.is_voter() {
            let rival = self.winners.insert(myself.epoch, index);
            assert_eq!(rival, None, "node {index} is a second winner of epoch {}", myself.epoch);
        }
        if !host.is_syncing {
            let actions = bus.take_actions();
            if bus.is_unsaved() && !host.is_disk_full {
                host.is_syncing = true;
                let ((revision, text), at) = (bus.conf(), self.net.now + self.net.rng.i64(0..30));
                self.net.schedule(at, self.process(index), Event::Synced(revision, text, actions));
            } else {
                actions.into_iter().for_each(|action| self.perform(index, action));
            }
        }
        outcome
    }

    fn perform(&mut self, index: usize, action: Action) {
        let (process, now) = (self.process(index), self.net.now);
        match action {
            Action::Dial { link, host, .. } => {
                let target = self.process(host.parse::<Ipv4Addr>().unwrap().octets()[3].into());
                match self.is_running(target.host) {
                    true => {
                        self.net.carry(index, target, now, Event::Dialled(End { process, link }))
                    }
                    false => self.net.carry(target.host, process, now, Event::Closed(link)),
                };
            }
            Action::Send(link, bytes) => {
                self.check_vote(index, &bytes);
                self.hosts[index].bus.as_mut().unwrap().sent(link, bytes.len());
                if self.net.rng.f64() < self.net.weather.breakage {
                    self.net.schedule(now, process, Event::Closed(link));
                    self.perform(index, Action::Close(link));
                } else if let Some((far, after)) = self.hosts[index].links.get_mut(&link) {
                    *after =
                        self.net.carry(index, far.process, *after, Event::Data(far.link, bytes));
                }
            }
            Action::Close(link) => {
                if let Some((far, after)) = self.hosts[index].links.remove(&link) {
                    self.net.carry(index, far.process, after, Event::Closed(far.link));
                }
            }
        }
    }

    fn check_vote(&mut self, index: usize, bytes: &Bytes) {
        if Preamble::read(bytes).unwrap().unwrap().kind == Some(Kind::Vote) {
            let header = Packet::decode(bytes).unwrap().unwrap().header;
            let disk = Topology::from_conf(self.hosts[index].disk.as_bytes(), false).unwrap();
            assert!(disk.unwrap().last_vote_epoch >= header.current_epoch, "a vote was not synced");
            let earlier = self.votes.insert((header.sender, header.current_epoch), index);
            assert_eq!(earlier, None, "a second vote in epoch {}", header.current_epoch);
        }
    }

    fn happen(&mut self, process: Process, event: Event) {
        let (index, now) = (process.host, self.net.now);
        match event {
            Event::Tick => {
                let period = self.act(index, |bus| (bus.tick(), bus.tick_period()).1);
                self.net.schedule(now + period, process, Event::Tick);
            }
            Event::Synced(revision, text, actions) => {
                (self.hosts[index].disk, self.hosts[index].is_syncing) = (text, false);
                actions.into_iter().for_each(|action| self.perform(index, action));
                self.act(index, |bus| bus.saved(revision));
            }
            Event::Dialled(far) => {
                let [peer, local] = [far.process.host, index].map(|host| ip(host).to_string());
                let link = self.act(index, |bus| bus.accepted(peer, local));
                let answer = Event::Connected(far.link, End { process, link });
                let after = self.net.carry(index, far.process, now, answer);
                self.hosts[index].links.insert(link, (far, after));
            }
            Event::Connected(link, far) => {
                self.hosts[index].links.insert(link, (far, now));
                self.act(index, |bus| bus.connected(link));
            }
            Event::Data(link, bytes) => {
                let (head, tail) = bytes.split_at(self.net.rng.usize(..bytes.len()));
                self.act(index, |bus| [head, tail].map(|piece| bus.received(link, piece)));
            }
            Event::Closed(link) => {
                self.hosts[index].links.remove(&link);
                self.act(index, |bus| bus.closed(link));
            }
        }
    }

    pub fn run(&mut self, millis: i64) {
        let end = self.net.now + millis;
        while let Some((process, event)) = self.net.next_before(end) {
            if process == self.process(process.host) && self.is_running(process.host) {
                self.happen(process, event);
            }
        }
    }

    /// Runs until `holds`, and gives how long that took.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> i64 {
        let start = self.net.now;
        while !holds(self) {
            if self.net.now - start > 30 * TIMEOUT {
                let buses = self.hosts.iter().filter_map(|host| host.bus.as_ref());
                buses.take(12).for_each(|bus| println!("{}", bus.conf().1));
                panic!("gave up waiting until {what}");
            }
            self.run(10);
        }
        self.net.now - start
    }

    /// Runs until all nodes are up, with one map of slots and roles, and no node is failing in it.
    #[track_caller]
    pub fn settle(&mut self) {
        fn map(view: &Topology) -> impl Iterator<Item = (NodeId, Option<NodeId>, &SlotSet)> {
            view.nodes().map(|node| (node.id, node.primary, &node.slots))
        }
        let unwell = NodeFlags::SUSPECTED | NodeFlags::FAILED | NodeFlags::HANDSHAKE;
        self.until("all agree", |world| {
            (0..world.hosts.len()).map(|host| world.view(host)).all(|view| {
                view.is_up
                    && view.nodes().len() == world.hosts.len()
                    && view
                        .nodes()
                        .all(|it| !it.is(unwell) && (it.is_connected || it.id == view.my_id))
                    && map(view).eq(map(world.view(0)))
            })
        });
    }
}
