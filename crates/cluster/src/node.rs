//! One node of a cluster.

use std::fmt;

use slotwise_store::UnixMillis;

use crate::SlotSet;
use crate::bus::Contact;

/// Orders the claims to a slot, and the elections.
pub type Epoch = u64;
/// The greatest that is believed, and so the last that a node takes.
pub(crate) const MAX_EPOCH: Epoch = i64::MAX as Epoch;

/// The name of a node or of a shard: forty lower-case letters and digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId([u8; Self::LEN]);

impl NodeId {
    pub const LEN: usize = 40;

    pub fn parse(text: &[u8]) -> Option<Self> {
        let id: [u8; Self::LEN] = text.try_into().ok()?;
        id.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'z')).then_some(Self(id))
    }

    pub fn random(rng: &mut fastrand::Rng) -> Self {
        Self(std::array::from_fn(|_| rng.digit(16) as u8))
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("an id is ASCII")
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

impl fmt::Debug for NodeId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

bitflags::bitflags! {
    /// With the values that they have in packets. Redis and Valkey disagree on the higher bits.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct NodeFlags: u16 {
        const PRIMARY = 1;
        const REPLICA = 1 << 1;
        /// It has not answered this node within the timeout.
        const SUSPECTED = 1 << 2;
        /// A majority of the voters has suspected it.
        const FAILED = 1 << 3;
        const MYSELF = 1 << 4;
        /// Only its address is known so far, and its id is made up.
        const HANDSHAKE = 1 << 5;
        /// Another node has answered at its address.
        const NO_ADDRESS = 1 << 6;
        const NO_FAILOVER = 1 << 9;
    }
}

impl NodeFlags {
    pub(crate) const ROLE: Self = Self::PRIMARY.union(Self::REPLICA);
    pub(crate) const SILENT: Self = Self::SUSPECTED.union(Self::FAILED);
    /// As CLUSTER NODES and nodes.conf spell them, in their order.
    pub(crate) const WORDS: [(Self, &str); 8] = [
        (Self::MYSELF, "myself"),
        (Self::PRIMARY, "master"),
        (Self::REPLICA, "slave"),
        (Self::SUSPECTED, "fail?"),
        (Self::FAILED, "fail"),
        (Self::HANDSHAKE, "handshake"),
        (Self::NO_ADDRESS, "noaddr"),
        (Self::NO_FAILOVER, "nofailover"),
    ];
}

/// Where a node listens. What is unknown or unused is empty or zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub ip: String,
    pub port: u16,
    pub tls_port: u16,
    pub bus_port: u16,
}

impl Address {
    pub fn client_port(&self, over_tls: bool) -> u16 {
        if over_tls { self.tls_port } else { self.port }
    }

    /// The two ports for clients, with that of the bus's own kind first, as packets have them.
    pub(crate) fn ports(&self, bus_has_tls: bool) -> [u16; 2] {
        [self.client_port(bus_has_tls), self.client_port(!bus_has_tls)]
    }

    pub(crate) fn new(ip: String, ports: [u16; 2], bus_port: u16, bus_has_tls: bool) -> Self {
        let first = usize::from(bus_has_tls);
        Self { ip, port: ports[first], tls_port: ports[1 - first], bus_port }
    }
}

/// The longest hostname or name of a node.
pub const MAX_LABEL_LEN: usize = 255;

/// An address or a name, or nothing if it could not stand as one field of nodes.conf.
pub(crate) fn label(text: &[u8]) -> String {
    let fits = |byte: &u8| byte.is_ascii_graphic() && !b",=@\"'\\".contains(byte);
    let is_valid = text.len() <= MAX_LABEL_LEN && text.iter().all(fits);
    String::from_utf8_lossy(if is_valid { text } else { b"" }).into_owned()
}

#[derive(Clone, Debug)]
pub struct Node {
    pub id: NodeId,
    /// A primary and its replicas share this.
    pub shard: NodeId,
    pub address: Address,
    pub hostname: String,
    /// What `cluster-announce-human-nodename` calls it.
    pub name: String,
    pub flags: NodeFlags,
    /// Whose replica it is. That node may not be known yet.
    pub primary: Option<NodeId>,
    /// The epoch of its claim to `slots`.
    pub epoch: Epoch,
    pub slots: SlotSet,
    /// How far its replication stream has got.
    pub offset: u64,
    pub is_connected: bool,
    /// Since when an answer has been awaited.
    pub ping_sent: Option<UnixMillis>,
    pub pong_received: UnixMillis,
    pub(crate) contact: Contact,
}

impl Node {
    /// A primary in good health, with a shard to itself.
    pub fn primary(id: NodeId, address: Address, slots: SlotSet) -> Self {
        Self { slots, is_connected: true, ..Self::new(id, address, NodeFlags::PRIMARY) }
    }

    pub(crate) fn new(id: NodeId, address: Address, flags: NodeFlags) -> Self {
        Self {
            id,
            shard: id,
            address,
            hostname: String::new(),
            name: String::new(),
            flags,
            primary: None,
            epoch: 0,
            slots: SlotSet::default(),
            offset: 0,
            is_connected: false,
            ping_sent: None,
            pong_received: UnixMillis(0),
            contact: Contact::default(),
        }
    }

    /// Whether it has any of these flags.
    pub fn is(&self, flags: NodeFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// The primaries that serve slots decide on failures and elections.
    pub fn is_voter(&self) -> bool {
        !self.slots.is_empty()
    }

    pub(crate) fn set_primary(&mut self, primary: Option<NodeId>) {
        self.flags.set(NodeFlags::PRIMARY, primary.is_none());
        self.flags.set(NodeFlags::REPLICA, primary.is_some());
        self.primary = primary;
    }
}

/// For the log.
impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Address { ip, port, tls_port, .. } = &self.address;
        match self.name.as_str() {
            "" => write!(out, "{} ({ip}:{})", self.id, if *port == 0 { tls_port } else { port }),
            name => write!(out, "{} ({name})", self.id),
        }
    }
}
