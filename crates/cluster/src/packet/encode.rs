//! Writes packets.

use bytes::{BufMut, Bytes};

use super::*;

impl Packet {
    /// A published message must leave its length within 32 bits.
    pub fn encode(&self) -> Bytes {
        let Self { header, body } = self;
        let (rumours, extensions) = match body {
            Body::Heartbeat(_, gossip) => (gossip.rumours.len(), extensions(gossip)),
            _ => (0, Vec::new()),
        };
        let mut out = Vec::with_capacity(HEADER_LEN + (rumours + extensions.len()) * RUMOUR_LEN);
        out.put_slice(SIGNATURE);
        out.put_u32(0);
        out.put_u16(VERSION);
        out.put_u16(header.location.ports[0]);
        out.put_u16(body.kind() as u16);
        out.put_u16(rumours as u16);
        out.put_u64(header.current_epoch);
        out.put_u64(header.claim_epoch);
        out.put_u64(header.offset);
        out.put_slice(header.sender.as_bytes());
        header.slots.write_bitmap(&mut out);
        put_padded(&mut out, header.primary.as_ref().map_or(&[], NodeId::as_bytes), NodeId::LEN);
        put_ip(&mut out, &header.location.ip);
        out.put_u16(extensions.len() as u16);
        out.put_bytes(0, RESERVED_LEN);
        out.put_u16(header.location.ports[1]);
        out.put_u16(header.location.bus_port);
        out.put_u16(header.flags.bits());
        out.put_slice(&[u8::from(!header.is_up), header.marks.bits(), 0, 0]);
        put_body(&mut out, body);
        for (kind, content) in extensions {
            let room = content.len().next_multiple_of(EXTENSION_UNIT);
            out.put_u32((EXTENSION_UNIT + room) as u32);
            out.put_u16(kind);
            out.put_u16(0);
            put_padded(&mut out, &content, room);
        }
        let len = out.len() as u32;
        (&mut out[SIGNATURE.len()..]).put_u32(len);
        out.into()
    }
}

fn put_body(out: &mut Vec<u8>, body: &Body) {
    match body {
        Body::Heartbeat(_, gossip) => gossip.rumours.iter().for_each(|one| put_rumour(out, one)),
        Body::Fail(node) => out.put_slice(node.as_bytes()),
        Body::Publish { channel, message, .. } => {
            out.put_u32(channel.len() as u32);
            out.put_u32(message.len() as u32);
            out.put_slice(channel);
            out.put_slice(message);
        }
        Body::Update { owner, epoch, slots } => {
            out.put_u64(*epoch);
            out.put_slice(owner.as_bytes());
            slots.write_bitmap(out);
        }
        Body::VoteRequest | Body::Vote | Body::HandOver => {}
    }
}

fn put_rumour(out: &mut Vec<u8>, rumour: &Rumour) {
    let Location { ip, ports, bus_port } = &rumour.location;
    out.put_slice(rumour.id.as_bytes());
    out.put_u32(rumour.ping_sent);
    out.put_u32(rumour.pong_received);
    put_ip(out, ip);
    for number in [ports[0], *bus_port, rumour.flags.bits(), ports[1], 0] {
        out.put_u16(number);
    }
}

fn extensions(gossip: &Gossip) -> Vec<(u16, Vec<u8>)> {
    let names = [(HOSTNAME, &gossip.hostname), (NODE_NAME, &gossip.name)].into_iter();
    let names = names.filter(|(_, text)| !text.is_empty());
    let names = names.map(|(kind, text)| (kind, [text.as_bytes(), b"\0"].concat()));
    let bans = (gossip.forgotten.iter())
        .map(|(id, seconds)| (FORGOTTEN, [id.as_bytes(), &seconds.to_be_bytes()].concat()));
    names.chain(bans).chain(gossip.shard.map(|shard| (SHARD, shard.as_bytes().into()))).collect()
}

fn put_ip(out: &mut Vec<u8>, ip: &str) {
    put_padded(out, &ip.as_bytes()[..ip.len().min(MAX_IP_LEN)], IP_LEN);
}

fn put_padded(out: &mut Vec<u8>, bytes: &[u8], room: usize) {
    out.put_slice(bytes);
    out.put_bytes(0, room - bytes.len());
}
