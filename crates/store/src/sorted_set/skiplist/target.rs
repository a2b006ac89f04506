//! Places in the order, and how to find one within a run.

use super::{Link, Node, Start};

/// The first round of a search through a bottom run reads one node in this many.
const STRIDE: usize = 6;

pub trait Target {
    /// Whether the node comes before the target.
    fn is_past(&self, node: &Node) -> bool;

    /// The link to follow: the last one that starts before the target.
    fn link(&self, links: &[Link]) -> usize;

    /// Counts the nodes before the target. Bisecting would wait for one cache miss after another;
    /// this waits twice, each time for several nodes at once.
    #[inline]
    fn position(&self, nodes: &[Node]) -> usize {
        let probes = nodes.iter().skip(STRIDE - 1).step_by(STRIDE);
        probes.clone().for_each(Node::prefetch);
        let skipped = STRIDE * probes.take_while(|node| self.is_past(node)).count();
        let rest = nodes[skipped..].iter().take(STRIDE - 1);
        rest.clone().for_each(Node::prefetch);
        skipped + rest.take_while(|node| self.is_past(node)).count()
    }
}

#[inline]
fn starts(link: &Link, test: impl FnOnce(&Start) -> bool) -> bool {
    link.start.as_ref().is_some_and(test)
}

/// Past all lower scores, and past those elements of this score that `is_past` accepts.
pub struct ByScore<F> {
    pub score: f64,
    pub is_past: F,
}

impl<F: Fn(&Node) -> bool> Target for ByScore<F> {
    #[inline]
    fn is_past(&self, node: &Node) -> bool {
        node.score() < self.score || node.score() == self.score && (self.is_past)(node)
    }

    /// Scores are scanned, which lets the loads overlap. Ties are bisected, because each look at
    /// a member may miss the cache.
    #[inline]
    fn link(&self, links: &[Link]) -> usize {
        let is_lower = |link: &&Link| starts(link, |start| start.score < self.score);
        let lower = links[1..].iter().take_while(is_lower).count();
        let is_earlier_tie = |link: &Link| {
            starts(link, |start| start.score == self.score && (self.is_past)(&start.node))
        };
        match &links[1 + lower..] {
            [next, rest @ ..] if is_earlier_tie(next) => {
                lower + 1 + rest.partition_point(is_earlier_tie)
            }
            _ => lower,
        }
    }
}

/// Past the members that the function accepts, whatever their scores.
pub struct ByMember<F>(pub F);

impl<F: Fn(&[u8]) -> bool> Target for ByMember<F> {
    fn is_past(&self, node: &Node) -> bool {
        self.0(node.member())
    }

    fn link(&self, links: &[Link]) -> usize {
        links[1..].partition_point(|link| starts(link, |start| self.is_past(&start.node)))
    }
}
