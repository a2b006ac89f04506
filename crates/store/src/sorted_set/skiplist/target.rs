//! Places in the order, and how to find one within a run.

use super::{Entry, Link, Node};

pub trait Target {
    /// Counts the items that come before the target.
    fn position<T>(&self, items: &[T], entry: impl Fn(&T) -> Option<&Entry>) -> usize;

    #[inline]
    fn entry(&self, entries: &[Entry]) -> usize {
        self.position(entries, |entry| Some(entry))
    }

    /// The link to follow: the last one that starts before the target.
    #[inline]
    fn link(&self, links: &[Link]) -> usize {
        self.position(&links[1..], |link| link.start.as_ref())
    }
}

/// Past all lower scores, and past those elements of this score that `is_past` accepts.
pub struct ByScore<F> {
    pub score: f64,
    pub is_past: F,
}

impl<F: Fn(&Node) -> bool> Target for ByScore<F> {
    /// Scores are scanned, which lets the loads overlap. Ties are bisected, because each look at
    /// a member may miss the cache.
    #[inline]
    fn position<T>(&self, items: &[T], entry: impl Fn(&T) -> Option<&Entry>) -> usize {
        let is_lower = |item: &&T| entry(item).is_some_and(|e| e.score < self.score);
        let lower = items.iter().take_while(is_lower).count();
        match items.get(lower).and_then(&entry) {
            Some(next) if next.score == self.score => {
                let is_before = |e: &Entry| e.score == self.score && (self.is_past)(&e.node);
                lower + items[lower..].partition_point(|item| entry(item).is_some_and(is_before))
            }
            _ => lower,
        }
    }
}

/// Past the members that the function accepts, whatever their scores.
pub struct ByMember<F>(pub F);

impl<F: Fn(&[u8]) -> bool> Target for ByMember<F> {
    fn position<T>(&self, items: &[T], entry: impl Fn(&T) -> Option<&Entry>) -> usize {
        items.partition_point(|item| entry(item).is_some_and(|e| self.0(e.node.member())))
    }
}
