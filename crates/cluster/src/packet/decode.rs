//! Reads packets, which may hold anything.

use super::*;
use crate::node::{MAX_EPOCH, label};

/// Why a link's input makes no sense.
pub type Malformed = &'static str;

/// The start of a packet, which is enough to judge its size.
#[derive(Clone, Copy, Debug)]
pub struct Preamble {
    pub len: usize,
    /// `None` for a kind or version that this code does not know.
    pub kind: Option<Kind>,
}

impl Preamble {
    const LEN: usize = 16;

    /// Gives `None` until enough has arrived.
    pub fn read(input: &[u8]) -> Result<Option<Self>, Malformed> {
        if !input.iter().zip(SIGNATURE).all(|(given, expected)| given == expected) {
            return Err("it does not speak the cluster bus protocol");
        }
        let Some(start) = input.get(SIGNATURE.len()..Self::LEN) else { return Ok(None) };
        let mut start = Cursor(start);
        let (len, version, _port) = (start.u32()? as usize, start.u16()?, start.u16()?);
        let kind = Kind::ALL.get(usize::from(start.u16()?)).filter(|_| version == VERSION);
        if len < Self::LEN {
            return Err(TOO_SHORT);
        }
        Ok(Some(Self { len, kind: kind.map(|(kind, _)| *kind) }))
    }
}

impl Packet {
    /// Reads one whole packet. Gives `None` for one that is of no concern, such as a module's.
    pub fn decode(bytes: &Bytes) -> Result<Option<Self>, Malformed> {
        let Some(kind) = Preamble::read(bytes)?.ok_or(TOO_SHORT)?.kind else { return Ok(None) };
        let mut input = Cursor(bytes);
        input.take(SIGNATURE.len() + size_of::<u32>() + size_of_val(&VERSION))?;
        let (port, _kind, rumours) = (input.u16()?, input.u16()?, input.u16()?);
        let (current_epoch, claim_epoch, offset) = (input.epoch()?, input.epoch()?, input.u64()?);
        let (sender, slots) = (input.id()?, input.slots()?);
        let primary = match input.take(NodeId::LEN)? {
            id if id == [0; NodeId::LEN] => None,
            id => Some(Cursor(id).id()?),
        };
        let (ip, extensions) = (text(input.take(IP_LEN)?), input.u16()?);
        input.take(RESERVED_LEN)?;
        let location = Location { ip, ports: [port, input.u16()?], bus_port: input.u16()? };
        let flags = NodeFlags::from_bits_truncate(input.u16()?);
        let [state, marks, _, _] = *input.array()?;
        let (marks, is_up) = (Marks::from_bits_truncate(marks), state == 0);
        let body = match kind {
            Kind::Ping | Kind::Pong | Kind::Meet => {
                let extensions = if marks.contains(Marks::EXTENDED) { extensions } else { 0 };
                Body::Heartbeat(kind, input.gossip(rumours, extensions)?)
            }
            Kind::Fail => Body::Fail(input.id()?),
            Kind::Publish | Kind::PublishInShard => {
                let (channel, message) = (input.u32()? as usize, input.u32()? as usize);
                Body::Publish {
                    in_shard: kind == Kind::PublishInShard,
                    channel: bytes.slice_ref(input.take(channel)?),
                    message: bytes.slice_ref(input.take(message)?),
                }
            }
            Kind::VoteRequest => Body::VoteRequest,
            Kind::Vote => Body::Vote,
            Kind::Update => {
                Body::Update { epoch: input.epoch()?, owner: input.id()?, slots: input.slots()? }
            }
            Kind::HandOver => Body::HandOver,
            Kind::Module => return Ok(None),
        };
        if !input.0.is_empty() {
            return Err("a packet is longer than its contents");
        }
        if primary == Some(sender) {
            return Err("a node calls itself its own replica");
        }
        let header = Header {
            sender,
            primary,
            flags,
            marks,
            current_epoch,
            claim_epoch,
            slots,
            offset,
            location,
            is_up,
        };
        Ok(Some(Self { header, body }))
    }
}

const TOO_SHORT: Malformed = "a packet is shorter than its contents";

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(TOO_SHORT)
    }

    fn array<const N: usize>(&mut self) -> Result<&'a [u8; N], Malformed> {
        self.take(N)?.first_chunk().ok_or(TOO_SHORT)
    }

    fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().copied().map(u16::from_be_bytes)
    }

    fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().copied().map(u32::from_be_bytes)
    }

    fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().copied().map(u64::from_be_bytes)
    }

    fn epoch(&mut self) -> Result<Epoch, Malformed> {
        Some(self.u64()?).filter(|epoch| *epoch <= MAX_EPOCH).ok_or("an epoch is out of range")
    }

    fn id(&mut self) -> Result<NodeId, Malformed> {
        NodeId::parse(self.take(NodeId::LEN)?).ok_or("a node id is not valid")
    }

    fn slots(&mut self) -> Result<SlotSet, Malformed> {
        self.array().map(SlotSet::from_bitmap)
    }

    fn rumour(&mut self) -> Result<Rumour, Malformed> {
        let (id, ping_sent, pong_received) = (self.id()?, self.u32()?, self.u32()?);
        let (ip, port, bus_port) = (text(self.take(IP_LEN)?), self.u16()?, self.u16()?);
        let flags = NodeFlags::from_bits_truncate(self.u16()?);
        let location = Location { ip, ports: [port, self.u16()?], bus_port };
        self.u16()?;
        Ok(Rumour { id, location, flags, ping_sent, pong_received })
    }

    fn gossip(&mut self, rumours: u16, extensions: u16) -> Result<Gossip, Malformed> {
        let rumours = (0..rumours).map(|_| self.rumour()).collect::<Result<_, _>>()?;
        let mut gossip = Gossip { rumours, ..Gossip::default() };
        for _ in 0..extensions {
            let (len, kind, _) = (self.u32()? as usize, self.u16()?, self.u16()?);
            if len == 0 || len % EXTENSION_UNIT != 0 {
                return Err("an extension has a length that is not valid");
            }
            let mut content = Cursor(self.take(len - EXTENSION_UNIT)?);
            match kind {
                HOSTNAME => gossip.hostname = text(content.0),
                NODE_NAME => gossip.name = text(content.0),
                FORGOTTEN => gossip.forgotten.push((content.id()?, content.u64()?)),
                SHARD => gossip.shard = Some(content.id()?),
                // Redis and Valkey give the later numbers different meanings.
                _ => {}
            }
        }
        Ok(gossip)
    }
}

fn text(padded: &[u8]) -> String {
    label(padded.split(|byte| *byte == 0).next().unwrap_or_default())
}
