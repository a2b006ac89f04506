//! The order of a large sorted set: a skiplist with spans, each level laid out in arrays.
//!
//! As in any skiplist, an element has a random height and appears on that many levels. The stretch
//! of a level between two taller elements is a *run*. A search never leaves the run that it drops
//! into, so a run is stored as one array, and a level costs one cache miss instead of one per
//! step. Upper runs keep the scores beside the links, so their nodes are read only to break ties.
//! Bottom runs, where the memory is, hold bare pointers, which is all that finding a rank needs.
//! Adding a tall element splits the runs beneath it and removing it joins them again. Nothing is
//! rebalanced.
//!
//! Invariants:
//! - the bottom runs, in order, hold every element once, sorted by score and then by member;
//! - a link's span counts the elements beneath it, and its start is the first of them. The first
//!   link of a run has no start, because the level above knows it;
//! - recursion goes down the levels only, so it is at most [`MAX_LEVELS`] deep.

mod arrays;
mod iter;
mod target;

use std::mem;
use std::ops::Range;

use arrays::{append, array_bytes, place, trim};
pub(super) use iter::Iter;
pub(super) use target::{ByMember, ByScore, Target};

use super::Direction;
use super::node::Node;
use crate::prefetch;

/// One element in `2^LEVEL_BITS` reaches the next level, which is also the mean length of a run.
const LEVEL_BITS: u32 = 4;
const MAX_LEVELS: usize = 10;

struct Start {
    /// A copy of the node's, which a search can read without leaving the run.
    score: f64,
    node: Node,
}

pub struct Link {
    start: Option<Start>,
    span: usize,
    down: Run,
}

enum Run {
    Bottom(Vec<Node>),
    Upper(Vec<Link>),
}

pub(super) struct Skiplist {
    top: Run,
    levels: usize,
    len: usize,
    run_bytes: usize,
}

impl Skiplist {
    pub fn new() -> Self {
        Self { top: Run::Bottom(Vec::new()), levels: 1, len: 0, run_bytes: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The bytes of the runs, without the nodes.
    pub fn heap_bytes(&self) -> usize {
        self.run_bytes
    }

    pub fn recount(&self) -> usize {
        self.top.recount()
    }

    pub fn count_before(&self, target: &impl Target) -> usize {
        let (skipped, nodes) = self.descend(target);
        skipped + target.position(nodes)
    }

    /// The rank of a node that is in the list.
    pub fn rank(&self, node: &Node) -> usize {
        let is_past = |other: &Node| other.is(node) || other.member() < node.member();
        let (skipped, nodes) = self.descend(&ByScore { score: node.score(), is_past });
        skipped + nodes.iter().position(|other| other.is(node)).expect("the node is in the list")
    }

    /// The bottom run in which the target lies, and the number of elements before that run.
    #[inline]
    fn descend(&self, target: &impl Target) -> (usize, &[Node]) {
        let (mut run, mut skipped) = (&self.top, 0);
        loop {
            match run {
                Run::Bottom(nodes) => return (skipped, nodes),
                Run::Upper(links) => {
                    let at = target.link(links);
                    run = &links[at].down;
                    run.prefetch();
                    skipped += total_span(&links[..at]);
                }
            }
        }
    }

    /// Adds a node whose member is not in the list. Its height is drawn from `hash`, which clients
    /// must be unable to predict.
    pub fn insert(&mut self, node: Node, hash: u64) {
        // The dict's scan order shows some of the hash's bits; the product depends on all of them.
        let coins = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros();
        let height = (1 + (coins / LEVEL_BITS) as usize).min(MAX_LEVELS);
        while self.levels < height {
            let down = mem::replace(&mut self.top, Run::Bottom(Vec::new()));
            let links = vec![Link { start: None, span: self.len, down }];
            self.run_bytes += array_bytes(&links);
            self.top = Run::Upper(links);
            self.levels += 1;
        }
        self.top.insert(self.levels, &node, height, &mut self.run_bytes);
        self.len += 1;
    }

    /// Removes a node that is in the list.
    pub fn unlink(&mut self, node: &Node) {
        let rank = self.rank(node);
        self.remove(rank..rank + 1, drop);
    }

    /// Removes the elements of these ranks, which must exist, and passes each to `removed`.
    pub fn remove(&mut self, ranks: Range<usize>, mut removed: impl FnMut(Node)) {
        self.len -= ranks.len();
        self.top.remove(ranks, &mut removed, &mut self.run_bytes);
        while let Run::Upper(links) = &mut self.top
            && links.len() == 1
        {
            self.run_bytes -= array_bytes(links);
            self.top = links.remove(0).down;
            self.levels -= 1;
        }
    }

    /// Visits the elements of these ranks, which must exist.
    pub fn range(&self, ranks: Range<usize>, direction: Direction) -> Iter<'_> {
        Iter::new(&self.top, ranks, direction)
    }
}

impl Run {
    /// Adds a node beneath this run, which is on `level`, counting from 1. A node taller than
    /// that splits the run: the part from the node on is returned.
    fn insert(
        &mut self,
        level: usize,
        new: &Node,
        height: usize,
        bytes: &mut usize,
    ) -> Option<Run> {
        let is_past = |other: &Node| other.member() < new.member();
        let target = ByScore { score: new.score(), is_past };
        let splits = height > level;
        match self {
            Run::Bottom(nodes) => {
                let at = target.position(nodes);
                place(nodes, at, new.clone(), splits, bytes).map(Run::Bottom)
            }
            Run::Upper(links) => {
                let at = target.link(links);
                let link = &mut links[at];
                link.down.prefetch();
                link.span += 1;
                let down = link.down.insert(level - 1, new, height, bytes)?;
                let span = down.span();
                link.span -= span;
                let start = (!splits).then(|| Start { score: new.score(), node: new.clone() });
                place(links, at + 1, Link { start, span, down }, splits, bytes).map(Run::Upper)
            }
        }
    }

    /// Removes the elements of these ranks, counted from the start of this run.
    fn remove(&mut self, ranks: Range<usize>, removed: &mut impl FnMut(Node), bytes: &mut usize) {
        match self {
            Run::Bottom(nodes) => {
                nodes.drain(ranks).for_each(removed);
                trim(nodes, bytes);
            }
            Run::Upper(links) => {
                let (mut at, mut offset) = (0, 0);
                while offset < ranks.end {
                    let link = &mut links[at];
                    let end = offset + link.span;
                    if end > ranks.start {
                        let part = ranks.start.saturating_sub(offset)..ranks.end.min(end) - offset;
                        link.span -= part.len();
                        link.down.remove(part, removed, bytes);
                    }
                    if at > 0 && offset >= ranks.start {
                        let headless = links.remove(at);
                        links[at - 1].absorb(headless, bytes);
                    } else {
                        at += 1;
                    }
                    offset = end;
                }
                trim(links, bytes);
            }
        }
    }

    fn span(&self) -> usize {
        match self {
            Run::Bottom(nodes) => nodes.len(),
            Run::Upper(links) => total_span(links),
        }
    }

    #[inline]
    fn prefetch(&self) {
        const LINE: usize = 64;
        const MOST_BYTES: usize = 12 * LINE;
        let (start, size) = match self {
            Run::Bottom(nodes) => (nodes.as_ptr().cast::<u8>(), size_of_val(&nodes[..])),
            Run::Upper(links) => (links.as_ptr().cast(), size_of_val(&links[..])),
        };
        (0..size.min(MOST_BYTES)).step_by(LINE).for_each(|at| prefetch(start.wrapping_add(at)));
    }

    fn recount(&self) -> usize {
        match self {
            Run::Bottom(nodes) => array_bytes(nodes),
            Run::Upper(links) => {
                array_bytes(links) + links.iter().map(|link| link.down.recount()).sum::<usize>()
            }
        }
    }
}

impl Link {
    /// Takes over the next link, whose start is gone, joining their runs on every level beneath.
    fn absorb(&mut self, next: Link, bytes: &mut usize) {
        self.span += next.span;
        match (&mut self.down, next.down) {
            (Run::Bottom(left), Run::Bottom(right)) => append(left, right, bytes),
            (Run::Upper(left), Run::Upper(mut right)) => {
                left.last_mut().expect("an upper run has a link").absorb(right.remove(0), bytes);
                append(left, right, bytes);
            }
            (Run::Bottom(_), Run::Upper(_)) | (Run::Upper(_), Run::Bottom(_)) => {
                unreachable!("neighbours are on one level")
            }
        }
    }
}

fn total_span(links: &[Link]) -> usize {
    links.iter().map(|link| link.span).sum()
}
