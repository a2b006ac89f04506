//! A walk over a range of ranks, which fetches a run's nodes together as it enters the run.

use std::ops::Range;

use super::{Direction, Entry, Link, MAX_LEVELS, Run};

pub struct Iter<'a> {
    /// For each level on the way down, the links that the walk has yet to enter.
    ahead: [&'a [Link]; MAX_LEVELS],
    depth: usize,
    /// What is left to visit of the current bottom run.
    entries: &'a [Entry],
    /// The elements to visit after those.
    remaining: usize,
    direction: Direction,
}

impl<'a> Iter<'a> {
    pub(super) fn new(top: &'a Run, ranks: Range<usize>, direction: Direction) -> Self {
        let (ahead, remaining) = ([&[][..]; MAX_LEVELS], ranks.len());
        let mut iter = Self { ahead, depth: 0, entries: &[], remaining, direction };
        if !ranks.is_empty() {
            iter.enter(top, direction.pick(ranks.start, ranks.end - 1));
        }
        iter
    }

    /// Goes down to the element of `rank` within `run`.
    fn enter(&mut self, mut run: &'a Run, mut rank: usize) {
        let entries = loop {
            match run {
                Run::Bottom(entries) => break entries,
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
        self.entries = match self.direction {
            Direction::Ascending => &entries[rank..entries.len().min(rank + self.remaining)],
            Direction::Descending => &entries[(rank + 1).saturating_sub(self.remaining)..=rank],
        };
        self.remaining -= self.entries.len();
        if self.remaining > 0
            && let Some(links) = self.ahead[..self.depth].last()
            && let Some(next) = self.direction.pick(links.first(), links.last())
        {
            next.down.prefetch();
        }
        self.entries.iter().for_each(|entry| entry.node.prefetch());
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
    type Item = &'a Entry;

    #[inline]
    fn next(&mut self) -> Option<&'a Entry> {
        if self.entries.is_empty() && self.remaining > 0 {
            self.enter_next_run();
        }
        self.direction.take(&mut self.entries)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.entries.len() + self.remaining;
        (len, Some(len))
    }
}
