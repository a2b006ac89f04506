//! A walk over a range of ranks, which fetches a run's nodes together as it enters the run.

use std::ops::Range;

use super::{Direction, Link, MAX_LEVELS, Node, Run};

pub struct Iter<'a> {
    /// For each level on the way down, the links that the walk has yet to enter.
    ahead: [&'a [Link]; MAX_LEVELS],
    depth: usize,
    /// What is left to visit of the current bottom run.
    nodes: &'a [Node],
    /// The elements to visit after those.
    remaining: usize,
    direction: Direction,
}

impl<'a> Iter<'a> {
    pub(super) fn new(top: &'a Run, ranks: Range<usize>, direction: Direction) -> Self {
        let (ahead, remaining) = ([&[][..]; MAX_LEVELS], ranks.len());
        let mut iter = Self { ahead, depth: 0, nodes: &[], remaining, direction };
        if !ranks.is_empty() {
            iter.enter(top, direction.pick(ranks.start, ranks.end - 1));
        }
        iter
    }

    /// Goes down to the element of `rank` within `run`.
    fn enter(&mut self, mut run: &'a Run, mut rank: usize) {
        let nodes = loop {
            match run {
                Run::Bottom(nodes) => break nodes,
                Run::Upper(links) => {
                    let mut at = 0;
                    while rank >= links[at].span {
                        rank -= links[at].span;
                        at += 1;
                    }
                    self.ahead[self.depth] = self.direction.pick(&links[at + 1..], &links[..at]);
                    self.depth += 1;
                    run = &links[at].down;
                }
            }
        };
        self.nodes = match self.direction {
            Direction::Ascending => &nodes[rank..nodes.len().min(rank + self.remaining)],
            Direction::Descending => &nodes[(rank + 1).saturating_sub(self.remaining)..=rank],
        };
        self.remaining -= self.nodes.len();
        if self.remaining > 0
            && let Some(links) = self.ahead[..self.depth].last()
            && let Some(next) = self.direction.pick(links.first(), links.last())
        {
            next.down.prefetch();
        }
        self.nodes.iter().for_each(Node::prefetch);
    }

    #[inline(never)]
    fn enter_next_run(&mut self) {
        loop {
            match self.direction.take(&mut self.ahead[self.depth - 1]) {
                Some(link) => return self.enter(&link.down, self.direction.pick(0, link.span - 1)),
                None => self.depth -= 1,
            }
        }
    }
}

impl<'a> Iterator for Iter<'a> {
    type Item = &'a Node;

    #[inline]
    fn next(&mut self) -> Option<&'a Node> {
        if self.nodes.is_empty() && self.remaining > 0 {
            self.enter_next_run();
        }
        self.direction.take(&mut self.nodes)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.nodes.len() + self.remaining;
        (len, Some(len))
    }
}
