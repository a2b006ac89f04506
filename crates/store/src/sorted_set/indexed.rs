//! A large sorted set: a dict to find a member's node, and a skiplist of the same nodes in order.

use std::ops::Range;

use super::node::Node;
use super::skiplist::Skiplist;
use super::{Direction, Member};
use crate::alloc::PackedBox;
use crate::{Dict, Sweep, alloc_size, hash_bytes};

/// Finding a member's places again takes about as long as copying so many bytes.
const RENEWAL_COST: usize = 512;

pub(super) struct Indexed {
    dict: Dict<Node>,
    order: Skiplist,
    node_bytes: usize,
}

fn hash_of(node: &Node) -> u64 {
    hash_bytes(node.member())
}

impl Indexed {
    /// The members must all differ.
    pub fn from_members<'a>(members: impl Iterator<Item = Member<'a>>) -> PackedBox<Self> {
        let mut set = Self { dict: Dict::default(), order: Skiplist::new(), node_bytes: 0 };
        for member in members {
            set.add(hash_bytes(&member.name), &member.name, member.score());
        }
        PackedBox::new(set)
    }

    #[inline]
    pub fn order(&self) -> &Skiplist {
        &self.order
    }

    #[inline]
    pub fn heap_bytes(&self) -> usize {
        self.table_bytes() + self.order.heap_bytes() + self.node_bytes
    }

    pub fn recount(&self) -> usize {
        let node_bytes: usize = self.dict.iter().map(Node::heap_bytes).sum();
        self.table_bytes() + self.order.recount() + node_bytes
    }

    fn table_bytes(&self) -> usize {
        alloc_size(size_of::<Self>()) + self.dict.heap_bytes()
    }

    #[inline]
    pub fn find(&self, member: &[u8]) -> Option<&Node> {
        let hash = hash_bytes(member);
        self.dict.prefetch(hash);
        self.dict.find(hash, |node| node.member() == member)
    }

    pub fn update(&mut self, member: &[u8], decide: impl FnOnce(Option<f64>) -> Option<f64>) {
        let hash = hash_bytes(member);
        self.dict.prefetch(hash);
        let node = self.dict.find(hash, |node| node.member() == member);
        match (node, decide(node.map(Node::score))) {
            (None, Some(score)) => self.add(hash, member, score),
            (Some(node), Some(score)) => {
                self.order.unlink(node);
                node.set_score(score);
                self.order.insert(node.clone(), hash);
            }
            (_, None) => {}
        }
    }

    fn add(&mut self, hash: u64, member: &[u8], score: f64) {
        let node = Node::new(member, score);
        self.node_bytes += node.heap_bytes();
        self.order.insert(node.clone(), hash);
        self.dict.insert_unique(hash, node, hash_of);
    }

    pub fn remove(&mut self, member: &[u8]) -> bool {
        let is_wanted = |node: &Node| node.member() == member;
        let Some(node) = self.dict.remove(hash_bytes(member), is_wanted, hash_of) else {
            return false;
        };
        self.order.unlink(&node);
        self.node_bytes -= node.heap_bytes();
        true
    }

    pub fn remove_ranks(&mut self, ranks: Range<usize>) {
        self.order.remove(ranks, |node| {
            self.dict.remove(hash_of(&node), |other| other.is(&node), hash_of);
            self.node_bytes -= node.heap_bytes();
        });
    }

    /// Takes the next members out and adds them again, which renews their nodes and their runs.
    pub fn renew(&mut self, sweep: &mut Sweep) -> bool {
        if self.dict.renew(&mut sweep.position) {
            return true;
        }
        let (start, mut nodes) = (sweep.member.min(self.order.len()), Vec::new());
        for node in self.order.range(start..self.order.len(), Direction::Ascending) {
            nodes.push(node.clone());
            if !sweep.spend(1, node.heap_bytes() + RENEWAL_COST) {
                break;
            }
        }
        sweep.member = start + nodes.len();
        if !nodes.is_empty() {
            self.remove_ranks(start..sweep.member);
        }
        for node in nodes {
            self.add(hash_of(&node), node.member(), node.score());
        }
        sweep.member < self.order.len()
    }

    pub fn scan<'a>(&'a self, cursor: u64, count: usize, mut visit: impl FnMut(Member<'a>)) -> u64 {
        self.dict.scan(cursor, count, hash_of, |node| visit(node.into()))
    }
}

/// A copy has nodes of its own, since a node's score changes in place.
impl Clone for PackedBox<Indexed> {
    fn clone(&self) -> Self {
        let nodes = self.order.range(0..self.order.len(), Direction::Ascending);
        Indexed::from_members(nodes.map(Member::from))
    }
}
