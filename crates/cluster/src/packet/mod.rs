//! The packets of the bus. Numbers are big-endian, and text is padded with zeros.

mod decode;
mod encode;

use bytes::Bytes;
pub use decode::{Malformed, Preamble};

use crate::{Epoch, NodeFlags, NodeId, SlotSet};

const SIGNATURE: &[u8; 4] = b"RCmb";
const VERSION: u16 = 1;
pub const HEADER_LEN: usize = 2256;
pub const MAX_IP_LEN: usize = 45;
const IP_LEN: usize = MAX_IP_LEN + 1;
const RESERVED_LEN: usize = 30;
const RUMOUR_LEN: usize = 104;
/// An extension's length is a multiple of this, which is also the length of its own header.
const EXTENSION_UNIT: usize = 8;

const HOSTNAME: u16 = 0;
const NODE_NAME: u16 = 1;
const FORGOTTEN: u16 = 2;
const SHARD: u16 = 3;

/// With the numbers that they have in packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Ping,
    Pong,
    Meet,
    Fail,
    Publish,
    VoteRequest,
    Vote,
    Update,
    HandOver,
    Module,
    PublishInShard,
}

impl Kind {
    /// Each at its number, with its name in CLUSTER INFO.
    pub const ALL: [(Self, &str); 11] = [
        (Self::Ping, "ping"),
        (Self::Pong, "pong"),
        (Self::Meet, "meet"),
        (Self::Fail, "fail"),
        (Self::Publish, "publish"),
        (Self::VoteRequest, "auth-req"),
        (Self::Vote, "auth-ack"),
        (Self::Update, "update"),
        (Self::HandOver, "mfstart"),
        (Self::Module, "module"),
        (Self::PublishInShard, "publishshard"),
    ];
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// The sender has stopped taking writes for a manual failover, so its offset is final.
        const PAUSED = 1;
        /// A vote is wanted though the primary has not failed.
        const FORCED = 1 << 1;
        /// The sender understands extensions.
        const EXTENDED = 1 << 2;
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packet {
    pub header: Header,
    pub body: Body,
}

/// What every packet says of its sender.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub sender: NodeId,
    pub primary: Option<NodeId>,
    pub flags: NodeFlags,
    pub marks: Marks,
    pub current_epoch: Epoch,
    /// Its own claim, or its primary's.
    pub claim_epoch: Epoch,
    pub slots: SlotSet,
    pub offset: u64,
    pub location: Location,
    pub is_up: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// In a header it is empty, unless one is announced.
    pub ip: String,
    /// For clients: that of the bus's own kind, plain or TLS, and then the other.
    pub ports: [u16; 2],
    pub bus_port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// A ping, a pong or a meet.
    Heartbeat(Kind, Gossip),
    Fail(NodeId),
    Publish {
        in_shard: bool,
        channel: Bytes,
        message: Bytes,
    },
    VoteRequest,
    Vote,
    /// A claim that is newer than the receiver's.
    Update {
        owner: NodeId,
        epoch: Epoch,
        slots: SlotSet,
    },
    /// A replica asks its primary to pause for a manual failover.
    HandOver,
}

impl Body {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Heartbeat(kind, _) => *kind,
            Self::Fail(_) => Kind::Fail,
            Self::Publish { in_shard: false, .. } => Kind::Publish,
            Self::Publish { in_shard: true, .. } => Kind::PublishInShard,
            Self::VoteRequest => Kind::VoteRequest,
            Self::Vote => Kind::Vote,
            Self::Update { .. } => Kind::Update,
            Self::HandOver => Kind::HandOver,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gossip {
    pub rumours: Vec<Rumour>,
    pub hostname: String,
    pub name: String,
    pub shard: Option<NodeId>,
    /// Nodes that are banned, and for how many more seconds.
    pub forgotten: Vec<(NodeId, u64)>,
}

/// What the sender knows of a third node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rumour {
    pub id: NodeId,
    pub location: Location,
    pub flags: NodeFlags,
    /// In Unix seconds.
    pub ping_sent: u32,
    pub pong_received: u32,
}
