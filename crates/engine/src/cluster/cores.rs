//! `cluster-enabled cores`: each core has a port of its own, and there acts as a node that owns
//! its slice of the slots. The main port still serves every key. There is no bus and no state.

use std::net::SocketAddr;

use slotwise_cluster::{Address, Node, NodeFlags, NodeId, Topology, Viewer};
use slotwise_commands::Error;
use slotwise_config::{ClusterMode, Settings};
use slotwise_resp::ArgRange;
use slotwise_store::{ShardId, Slot};

use super::options;
use crate::plan::{Planned, Planner};
use crate::registry::Entry;
use crate::slots::{Placement, Refusal};
use crate::{Core, Peer};

pub(super) const ALONE: Error = Error::new(
    "ERR This command is not available with cluster-enabled cores, where the slots never move",
);

/// The cores' ports are in a row from one base: first those without TLS, if `port` is on, and then
/// those with it, if `tls-port` is.
#[derive(Clone, Copy, Debug)]
pub struct CorePorts {
    cores: u16,
    first_plain: Option<u16>,
    first_tls: Option<u16>,
}

impl CorePorts {
    /// There are none outside this mode.
    pub fn of(settings: &Settings, shards: usize) -> Result<Self, String> {
        let (cores, kinds) = (shards as u16, [settings.port != 0, settings.tls_port != 0]);
        if settings.cluster_enabled != ClusterMode::Cores {
            return Ok(Self { cores, first_plain: None, first_tls: None });
        }
        let base = match settings.cluster_core_port_base {
            0 => usize::from(main_port(settings)) + 1,
            given => given.into(),
        };
        let ports = base..base + shards * kinds.iter().filter(|is_on| **is_on).count();
        let is_taken = |port: u16| ports.contains(&port.into());
        if ports.is_empty() {
            return Err("cluster-enabled cores needs a port or a tls-port".into());
        }
        if ports.end - 1 > u16::MAX.into() || is_taken(settings.port) || is_taken(settings.tls_port)
        {
            return Err(format!(
                "the cores need the ports from {base} to {} to themselves; choose others with \
                 --cluster-core-port-base",
                ports.end - 1
            ));
        }
        let first_tls = kinds[1].then_some((ports.end - shards) as u16);
        Ok(Self { cores, first_plain: kinds[0].then_some(base as u16), first_tls })
    }

    /// Those of one kind, in the order of the cores.
    pub fn all(self, over_tls: bool) -> impl Iterator<Item = u16> {
        let first = if over_tls { self.first_tls } else { self.first_plain };
        first.into_iter().flat_map(move |first| first..=first + (self.cores - 1))
    }

    pub fn are_any(self) -> bool {
        self.first_plain.or(self.first_tls).is_some()
    }

    pub fn core_at(self, port: u16) -> Option<ShardId> {
        let mut places = self.all(false).enumerate().chain(self.all(true).enumerate());
        places.find(|(_, other)| *other == port).map(|(index, _)| ShardId::new(index))
    }
}

fn main_port(settings: &Settings) -> u16 {
    if settings.port == 0 { settings.tls_port } else { settings.port }
}

/// How one client can reach this host's ports.
struct Directions<'a> {
    settings: &'a Settings,
    host_name: &'a str,
    ports: CorePorts,
    /// The main port as it is announced, with no id yet.
    main: Node,
}

impl Directions<'_> {
    /// A core's real ports, without TLS and with it.
    fn ports_of(&self, core: ShardId) -> [u16; 2] {
        [false, true].map(|over_tls| self.ports.all(over_tls).nth(core.index()).unwrap_or(0))
    }

    /// Where the main port is mapped to another, those of the cores move by as much.
    fn announced(&self, real: [u16; 2], over_tls: bool) -> u16 {
        let main = if over_tls { self.settings.tls_port } else { self.settings.port };
        match real[usize::from(over_tls)] {
            0 => 0,
            port => port.wrapping_add(self.main.address.client_port(over_tls).wrapping_sub(main)),
        }
    }

    /// The node at these real ports. Its id comes from the host's name and its port, so it lasts.
    fn node_at(&self, real: [u16; 2]) -> Node {
        let own_port = if real[0] == 0 { real[1] } else { real[0] };
        let id = sha1_smol::Sha1::from(format!("{}:{own_port}", self.host_name)).digest();
        let mut node = self.main.clone();
        node.id = NodeId::parse(id.to_string().as_bytes()).expect("it is hexadecimal");
        node.shard = node.id;
        node.address.port = self.announced(real, false);
        node.address.tls_port = self.announced(real, true);
        node
    }
}

impl Core {
    fn directions_for(&self, peer: &Peer) -> Directions<'_> {
        let settings = &*self.policy.settings;
        let told = options::of(settings, 0);
        let ip = if told.address.ip.is_empty() { ip_for(peer, settings) } else { told.address.ip };
        let no_id = NodeId::parse(&[b'0'; NodeId::LEN]).expect("it is hexadecimal");
        let address = Address { ip, bus_port: 0, ..told.address };
        let mut main = Node::primary(no_id, address, Default::default());
        main.hostname = told.hostname;
        let ports = CorePorts::of(settings, self.shared.map.shard_count()).expect("it has started");
        Directions { settings, host_name: &self.shared.system.identity().host_name, ports, main }
    }

    /// The cluster as this client sees it. Clients look for the node that answers them, so the main
    /// port is listed to its own clients, but as no primary: nothing is sent there or counted twice.
    pub(super) fn cluster_of_cores(&self, peer: &Peer) -> (Topology, Viewer) {
        let (map, settings) = (self.shared.map, &self.policy.settings);
        let directions = self.directions_for(peer);
        let node = |core: ShardId| {
            let mut node = directions.node_at(directions.ports_of(core));
            node.epoch = core.index() as u64 + 1;
            node
        };
        let mut nodes: Vec<Node> = map.shards().map(node).collect();
        for slot in Slot::all() {
            nodes[map.owner(slot).index()].slots.insert(slot.index() as u16);
        }
        let mut topology = Topology::new(match peer.core {
            Some(core) => nodes[core.index()].clone(),
            None => {
                let mut main = directions.node_at([settings.port, settings.tls_port]);
                main.flags = NodeFlags::NO_ADDRESS;
                main
            }
        });
        nodes.into_iter().for_each(|node| topology.add(node));
        topology.is_up = true;
        (topology, viewer(peer, settings))
    }

    #[cold]
    fn moved_to_core(&self, slot: Slot, peer: &Peer) -> Error {
        let directions = self.directions_for(peer);
        let Viewer { endpoint, has_tls } = viewer(peer, &self.policy.settings);
        let port = directions.announced(directions.ports_of(self.shared.map.owner(slot)), has_tls);
        let host = directions.main.endpoint(endpoint);
        Error::text(format_args!("MOVED {} {host}:{port}", slot.index()))
    }
}

fn viewer(peer: &Peer, settings: &Settings) -> Viewer {
    Viewer {
        endpoint: options::endpoint_kind(settings),
        has_tls: peer.is_tls || settings.port == 0,
    }
}

/// The address that the client has reached already. One on a Unix socket is on this host.
fn ip_for(peer: &Peer, settings: &Settings) -> String {
    let reached = peer.local_address.parse().ok().map(|address: SocketAddr| address.ip());
    let bound = || settings.bind.first()?.ip().filter(|ip| !ip.is_unspecified());
    reached.or_else(bound).map_or("127.0.0.1".into(), |ip| ip.to_canonical().to_string())
}

impl Planner<'_> {
    /// Sets the round's placement for a request on a core's own port, or refuses the request.
    #[inline]
    pub fn place_on_core(
        &mut self,
        entry: &'static Entry,
        request: ArgRange,
    ) -> Result<(), Planned> {
        let core = &*self.core;
        let error = match self.unit_of(entry, request).slot() {
            Ok(Some(slot)) if core.shared.map.owner(slot) != core.id => {
                core.moved_to_core(slot, &core[self.connection].card.peer)
            }
            Ok(slot) => {
                self.round.placement = slot.map(Placement::settled);
                return Ok(());
            }
            Err(_) => Refusal::CROSS_SLOT,
        };
        Err(self.redirect(entry, error))
    }
}
