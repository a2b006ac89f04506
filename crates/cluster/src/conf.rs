//! nodes.conf: a line for each node, as in CLUSTER NODES, and one with the epochs.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use slotwise_store::Slot;

use crate::node::{MAX_EPOCH, label};
use crate::{Address, BUS_PORT_OFFSET, Epoch, Node, NodeFlags, NodeId, Opening, SlotSet, Topology};

/// How much of a faulty word an error quotes.
const MAX_QUOTED_LEN: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfError {
    pub line: Option<usize>,
    pub reason: String,
}

impl fmt::Display for ConfError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.line.map_or(Ok(()), |line| write!(out, "line {line}: "))?;
        out.write_str(&self.reason)
    }
}

type Parsed<T> = Result<T, String>;

impl Topology {
    pub fn to_conf(&self, bus_has_tls: bool) -> String {
        let other = if bus_has_tls { "tcp-port" } else { "tls-port" };
        let lines = self.nodes().filter(|node| !node.is(NodeFlags::HANDSHAKE)).map(|node| {
            let port = node.address.client_port(!bus_has_tls);
            let mut names = format!(",{},{other}={port}", node.hostname);
            if !node.name.is_empty() {
                names += &format!(",nodename={}", node.name);
            }
            // Redis refuses a file in which a replica's shard is not its primary's.
            names += &format!(",shard-id={}", self.head_of(node).shard);
            self.line(node, bus_has_tls, &names) + "\n"
        });
        let (current, voted) = (self.current_epoch, self.last_vote_epoch);
        // Redis and Valkey pass over a variable that they do not know.
        let more = self.predecessor.map(|id| format!(" predecessor {id}")).unwrap_or_default();
        lines
            .chain([format!("vars currentEpoch {current} lastVoteEpoch {voted}{more}\n")])
            .collect()
    }

    /// Gives `None` for a file with nothing in it.
    pub fn from_conf(text: &[u8], bus_has_tls: bool) -> Result<Option<Self>, ConfError> {
        let text = String::from_utf8_lossy(text);
        let text = text.trim_start_matches('\u{feff}');
        if text.trim().is_empty() {
            return Ok(None);
        }
        let mut reader = Reader { bus_has_tls, ..Reader::default() };
        for (index, line) in text.lines().enumerate() {
            let words: Vec<&str> = line.split_whitespace().collect();
            reader.line(&words).map_err(|reason| ConfError { line: Some(index + 1), reason })?;
        }
        reader.finish().map(Some).map_err(|reason| ConfError { line: None, reason })
    }
}

#[derive(Default)]
struct Reader {
    bus_has_tls: bool,
    my_id: Option<NodeId>,
    nodes: BTreeMap<NodeId, Node>,
    assigned: SlotSet,
    open_slots: BTreeMap<u16, Opening>,
    current_epoch: Epoch,
    last_vote_epoch: Epoch,
    predecessor: Option<NodeId>,
}

impl Reader {
    fn line(&mut self, words: &[&str]) -> Parsed<()> {
        match words {
            [] => Ok(()),
            ["vars", pairs @ ..] => pairs.chunks(2).try_for_each(|pair| self.variable(pair)),
            [name, address, flags, primary, _, _, epoch, _, slots @ ..] => {
                let mut node = Node::new(id(name)?, Address::default(), node_flags(flags)?);
                read_address(&mut node, address, self.bus_has_tls)?;
                node.primary = (*primary != "-").then(|| id(primary)).transpose()?;
                // A replica's line shows its primary's epoch.
                let epoch = read_epoch(epoch)?;
                node.epoch = if node.primary.is_some() { 0 } else { epoch };
                slots.iter().try_for_each(|word| self.slots(&mut node, word))?;
                self.add(node)
            }
            _ => Err(format!("a node needs 8 fields, and this has {}", words.len())),
        }
    }

    fn variable(&mut self, pair: &[&str]) -> Parsed<()> {
        match pair {
            ["currentEpoch", value] => self.current_epoch = read_epoch(value)?,
            ["lastVoteEpoch", value] => self.last_vote_epoch = read_epoch(value)?,
            ["predecessor", value] => self.predecessor = Some(id(value)?),
            [_, _] => {}
            _ => return Err("a variable has no value".into()),
        }
        Ok(())
    }

    fn slots(&mut self, node: &mut Node, word: &str) -> Parsed<()> {
        if let Some(mark) = word.strip_prefix('[').and_then(|word| word.strip_suffix(']')) {
            let (number, opening) = match (mark.split_once("->-"), mark.split_once("-<-")) {
                (Some((number, to)), _) => (number, Opening::MigratingTo(id(to)?)),
                (_, Some((number, from))) => (number, Opening::ImportingFrom(id(from)?)),
                (None, None) => return Err(is_not(word, "a slot")),
            };
            self.open_slots.insert(slot(number)?, opening);
            return Ok(());
        }
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let range = slot(first)?..=slot(last)?;
        if range.is_empty() {
            return Err(is_not(word, "a range of slots"));
        }
        for slot in range {
            if !self.assigned.insert(slot) {
                return Err(format!("slot {slot} is given twice"));
            }
            node.slots.insert(slot);
        }
        Ok(())
    }

    fn add(&mut self, mut node: Node) -> Parsed<()> {
        if node.is(NodeFlags::MYSELF) && self.my_id.replace(node.id).is_some() {
            return Err("a second node is marked `myself`".into());
        }
        if node.primary == Some(node.id) {
            return Err("a node is its own primary".into());
        }
        if node.is_voter() && node.primary.is_some() {
            return Err("a replica has slots".into());
        }
        if node.is_voter() || node.primary.is_some() {
            node.set_primary(node.primary);
        }
        if node.is(NodeFlags::MYSELF) {
            node.flags &= NodeFlags::ROLE;
        }
        // A suspicion rests on this run's own pings.
        node.flags -= NodeFlags::SUSPECTED;
        match self.nodes.insert(node.id, node) {
            Some(old) => Err(format!("node {} is given twice", old.id)),
            None => Ok(()),
        }
    }

    fn finish(mut self) -> Parsed<Topology> {
        let myself = self.my_id.and_then(|id| self.nodes.remove(&id));
        let mut topology = Topology::new(myself.ok_or("no node is marked `myself`")?);
        self.open_slots.retain(|_, opening| self.nodes.contains_key(&opening.other_node()));
        self.nodes.into_values().for_each(|node| topology.add(node));
        topology.open_slots = self.open_slots;
        topology.current_epoch = topology.current_epoch.max(self.current_epoch);
        topology.last_vote_epoch = self.last_vote_epoch;
        topology.predecessor = self.predecessor;
        Ok(topology)
    }
}

/// Reads `ip:port[@bus-port][,hostname[,name=value]...]`.
fn read_address(node: &mut Node, word: &str, bus_has_tls: bool) -> Parsed<()> {
    let mut fields = word.split(',');
    let (ip, ports) = (fields.next().and_then(|address| address.rsplit_once(':')))
        .ok_or_else(|| is_not(word, "an address"))?;
    let port = |word| number::<u16>(word, "a port");
    let (main, bus_port) = match ports.split_once('@') {
        Some((main, bus)) => (port(main)?, port(bus)?),
        None => (port(ports)?, port(ports)?.saturating_add(BUS_PORT_OFFSET)),
    };
    node.hostname = label(fields.next().unwrap_or_default().as_bytes());
    let (mut plain, mut tls) = (None, None);
    for field in fields {
        match field.split_once('=').ok_or_else(|| is_not(field, "a name and a value"))? {
            ("shard-id", value) => node.shard = id(value)?,
            ("nodename", value) => node.name = label(value.as_bytes()),
            ("tcp-port", value) => plain = Some(port(value)?),
            ("tls-port", value) => tls = Some(port(value)?),
            // Valkey has more.
            _ => {}
        }
    }
    let (port, tls_port) = match (plain, tls) {
        (None, None) if bus_has_tls => (0, main),
        (None, None) => (main, 0),
        _ => (plain.unwrap_or(main), tls.unwrap_or(main)),
    };
    node.address = Address { ip: label(ip.as_bytes()), port, tls_port, bus_port };
    Ok(())
}

fn node_flags(words: &str) -> Parsed<NodeFlags> {
    let flag = |word| {
        let known = NodeFlags::WORDS.iter().find(|(_, name)| name.eq_ignore_ascii_case(word));
        match (known, word) {
            (Some((flag, _)), _) => Ok(*flag),
            (None, "primary") => Ok(NodeFlags::PRIMARY),
            (None, "replica") => Ok(NodeFlags::REPLICA),
            (None, "noflags") => Ok(NodeFlags::empty()),
            (None, _) => Err(is_not(word, "a flag")),
        }
    };
    words.split(',').map(flag).collect()
}

fn id(word: &str) -> Parsed<NodeId> {
    NodeId::parse(word.to_ascii_lowercase().as_bytes()).ok_or_else(|| is_not(word, "a node id"))
}

fn slot(word: &str) -> Parsed<u16> {
    let slot = word.parse().ok().filter(|slot| usize::from(*slot) < Slot::COUNT);
    slot.ok_or_else(|| is_not(word, "a slot"))
}

fn read_epoch(word: &str) -> Parsed<Epoch> {
    let epoch = word.parse().ok().filter(|epoch| *epoch <= MAX_EPOCH);
    epoch.ok_or_else(|| is_not(word, "an epoch"))
}

fn number<T: FromStr>(word: &str, what: &str) -> Parsed<T> {
    word.parse().map_err(|_| is_not(word, what))
}

fn is_not(word: &str, what: &str) -> String {
    format!("{:?} is not {what}", word.chars().take(MAX_QUOTED_LEN).collect::<String>())
}
