//! The replies of CLUSTER NODES, SLOTS, SHARDS and INFO.

use std::collections::BTreeMap;

use slotwise_resp::Reply;

use crate::{Node, NodeFlags, NodeId, Opening, Topology};

/// `cluster-preferred-endpoint-type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EndpointKind {
    #[default]
    Ip,
    Hostname,
    Unknown,
}

/// How a client is to be told of nodes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Viewer {
    pub endpoint: EndpointKind,
    pub has_tls: bool,
}

impl Node {
    /// The host by which clients are to reach it. Empty means the host that they are talking to.
    pub fn endpoint(&self, kind: EndpointKind) -> &str {
        match kind {
            EndpointKind::Ip => &self.address.ip,
            EndpointKind::Hostname if self.hostname.is_empty() => "?",
            EndpointKind::Hostname => &self.hostname,
            EndpointKind::Unknown => "",
        }
    }

    fn health(&self) -> &'static str {
        match self.is(NodeFlags::FAILED) {
            true => "fail",
            false if self.is(NodeFlags::REPLICA) && self.offset == 0 => "loading",
            false => "online",
        }
    }

    fn write_in_slots(&self, reply: &mut Reply, viewer: Viewer) {
        reply.array(4);
        let is_known = viewer.endpoint != EndpointKind::Unknown;
        reply.bulk_or_null(is_known.then(|| self.endpoint(viewer.endpoint)));
        reply.integer(self.address.client_port(viewer.has_tls).into());
        reply.bulk(self.id.as_str());
        let has_ip = viewer.endpoint != EndpointKind::Ip;
        let has_hostname = viewer.endpoint != EndpointKind::Hostname && !self.hostname.is_empty();
        let others = [
            has_ip.then_some(("ip", Field::Text(&self.address.ip))),
            has_hostname.then_some(("hostname", Field::Text(&self.hostname))),
        ];
        write_fields(reply, &others);
    }

    fn write_in_shards(&self, reply: &mut Reply, viewer: Viewer) {
        let port = |name, port: u16| (port != 0).then_some((name, Field::Number(port.into())));
        let role = if self.is(NodeFlags::REPLICA) { "replica" } else { "master" };
        let fields = [
            Some(("id", Field::Text(self.id.as_str()))),
            port("port", self.address.port),
            port("tls-port", self.address.tls_port),
            Some(("ip", Field::Text(&self.address.ip))),
            Some(("endpoint", Field::Text(self.endpoint(viewer.endpoint)))),
            (!self.hostname.is_empty()).then_some(("hostname", Field::Text(&self.hostname))),
            Some(("role", Field::Text(role))),
            Some(("replication-offset", Field::Number(self.offset as i64))),
            Some(("health", Field::Text(self.health()))),
        ];
        write_fields(reply, &fields);
    }
}

pub(crate) enum Field<'a> {
    Text(&'a str),
    Number(i64),
}

/// Writes a map of the fields that are there.
pub(crate) fn write_fields(reply: &mut Reply, fields: &[Option<(&str, Field<'_>)>]) {
    reply.map(fields.iter().flatten().count());
    for (name, value) in fields.iter().flatten() {
        reply.bulk(name);
        match value {
            Field::Text(text) => reply.bulk(text),
            Field::Number(number) => reply.integer(*number),
        }
    }
}

impl Topology {
    /// CLUSTER NODES.
    pub fn nodes_text(&self, viewer: Viewer) -> String {
        self.nodes().map(|node| self.node_line(node, viewer) + "\n").collect()
    }

    pub fn node_line(&self, node: &Node, viewer: Viewer) -> String {
        let names = if node.hostname.is_empty() { "" } else { "," }.to_owned() + &node.hostname;
        self.line(node, viewer.has_tls, &names)
    }

    /// A line of CLUSTER NODES or nodes.conf, which differ in what follows the address.
    pub(crate) fn line(&self, node: &Node, over_tls: bool, names: &str) -> String {
        let is_myself = node.id == self.my_id;
        let flags = if is_myself { node.flags | NodeFlags::MYSELF } else { node.flags };
        let words = NodeFlags::WORDS.iter().filter(|(flag, _)| flags.contains(*flag));
        let words: Vec<&str> = words.map(|(_, word)| *word).collect();
        let mut line = format!(
            "{} {}:{}@{}{names} {} {} {} {} {} {}",
            node.id,
            node.address.ip,
            node.address.client_port(over_tls),
            node.address.bus_port,
            if words.is_empty() { "noflags".into() } else { words.join(",") },
            self.primary_of(node).map_or("-", |primary| primary.id.as_str()),
            node.ping_sent.unwrap_or_default().0,
            node.pong_received.0,
            self.head_of(node).epoch,
            if node.is_connected || is_myself { "connected" } else { "disconnected" },
        );
        line.extend(node.slots.ranges().map(|range| match range.into_inner() {
            (first, last) if first == last => format!(" {first}"),
            (first, last) => format!(" {first}-{last}"),
        }));
        line.extend(self.open_slots.iter().filter(|_| is_myself).map(|(slot, open)| match open {
            Opening::MigratingTo(node) => format!(" [{slot}->-{node}]"),
            Opening::ImportingFrom(node) => format!(" [{slot}-<-{node}]"),
        }));
        line
    }

    /// CLUSTER SLOTS.
    pub fn write_slots(&self, reply: &mut Reply, viewer: Viewer) {
        let mut servers: BTreeMap<NodeId, Vec<&Node>> =
            self.voters().map(|node| (node.id, vec![node])).collect();
        for node in self.nodes().filter(|node| node.health() == "online") {
            let shard = node.primary.and_then(|primary| servers.get_mut(&primary));
            shard.into_iter().for_each(|shard| shard.push(node));
        }
        let mut ranges: Vec<_> = (servers.values())
            .flat_map(|nodes| nodes[0].slots.ranges().map(move |range| (range, nodes)))
            .collect();
        ranges.sort_by_key(|(range, _)| *range.start());
        reply.array(ranges.len());
        for (range, nodes) in ranges {
            reply.array(2 + nodes.len());
            reply.integer((*range.start()).into());
            reply.integer((*range.end()).into());
            nodes.iter().for_each(|node| node.write_in_slots(reply, viewer));
        }
    }

    /// CLUSTER SHARDS.
    pub fn write_shards(&self, reply: &mut Reply, viewer: Viewer) {
        let mut shards: BTreeMap<NodeId, Vec<&Node>> = BTreeMap::new();
        for node in self
            .nodes()
            .filter(|node| !node.is(NodeFlags::HANDSHAKE) && node.flags != NodeFlags::NO_ADDRESS)
        {
            shards.entry(self.head_of(node).shard).or_default().push(node);
        }
        reply.array(shards.len());
        for mut nodes in shards.into_values() {
            nodes.sort_by_key(|node| !node.is_voter());
            let ranges: Vec<_> = nodes.iter().flat_map(|node| node.slots.ranges()).collect();
            reply.map(2);
            reply.bulk("slots");
            reply.array(2 * ranges.len());
            let ends = ranges.iter().flat_map(|range| [*range.start(), *range.end()]);
            ends.for_each(|slot| reply.integer(slot.into()));
            reply.bulk("nodes");
            reply.array(nodes.len());
            nodes.iter().for_each(|node| node.write_in_shards(reply, viewer));
        }
    }

    /// CLUSTER INFO, up to the statistics of the bus.
    pub fn info_text(&self) -> String {
        let slots = |flags: NodeFlags| -> usize {
            let nodes = self.voters().filter(|node| node.flags & NodeFlags::SILENT == flags);
            nodes.map(|node| node.slots.len()).sum()
        };
        let [ok, suspected, failed] =
            [NodeFlags::empty(), NodeFlags::SUSPECTED, NodeFlags::FAILED].map(slots);
        format!(
            "cluster_state:{}\r\ncluster_slots_assigned:{}\r\ncluster_slots_ok:{ok}\r\n\
             cluster_slots_pfail:{suspected}\r\ncluster_slots_fail:{failed}\r\n\
             cluster_known_nodes:{}\r\ncluster_size:{}\r\ncluster_current_epoch:{}\r\n\
             cluster_my_epoch:{}\r\n",
            if self.is_up { "ok" } else { "fail" },
            ok + suspected + failed,
            self.nodes.len(),
            self.voters().count(),
            self.current_epoch,
            self.head_of(self.myself()).epoch,
        )
    }
}
