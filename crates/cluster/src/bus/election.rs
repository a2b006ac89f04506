//! Elections. A replica takes its primary's place with the votes of most voters, and a voter votes
//! once in an epoch, even across a crash. So no epoch has two winners.

use std::collections::BTreeSet;

use bytes::Bytes;
use slotwise_store::UnixMillis;

use super::{Bus, LinkId, Revision};
use crate::packet::{Body, Header, Kind, Marks};
use crate::{Epoch, Node, NodeFlags, NodeId};

/// A candidate waits this long, and up to as long again, for the voters to hear of the failure.
const DELAY_MILLIS: i64 = 250;
/// And this long for each replica that has more of the primary's data.
const RANK_MILLIS: i64 = 1000;
/// And this long for each other shard whose turn comes first, as one epoch serves one election.
const TURN_MILLIS: i64 = 300;
/// For how many node timeouts a voter stands by its choice of a successor.
const TERM_TIMEOUTS: i64 = 2;
const MIN_TERM_MILLIS: i64 = 2000;

pub(super) enum Election {
    /// From this time on, its rank decides when it asks.
    Waiting(UnixMillis),
    Asked {
        at: UnixMillis,
        epoch: Epoch,
        votes: BTreeSet<NodeId>,
    },
    /// Its data is too old to stand with.
    Barred,
}

pub(super) struct Ballot {
    revision: Revision,
    link: LinkId,
    packet: Bytes,
}

impl Bus {
    pub(super) fn advance_election(&mut self) {
        let is_forced = self.may_force_election();
        let primary = self.topology.primary_of(self.topology.myself());
        let has_failed = |node: &Node| node.is(NodeFlags::FAILED) && !self.options.never_fails_over;
        let Some(primary) = primary.filter(|it| it.is_voter() && (is_forced || has_failed(it)))
        else {
            self.election = None;
            return;
        };
        let primary = primary.id;
        match self.election {
            Some(Election::Asked { at, epoch, .. }) => {
                if self.since(at) > self.timeouts(TERM_TIMEOUTS).max(MIN_TERM_MILLIS) {
                    log::warn!("The election of epoch {epoch} has found no majority");
                    self.election = None;
                }
            }
            _ if is_forced => self.ask_for_votes(),
            Some(Election::Barred) if !self.has_fresh_data() => {}
            _ if !self.has_fresh_data() => {
                log::warn!(
                    "Not standing for election: the data here is older than \
                     cluster-replica-validity-factor allows. CLUSTER FAILOVER FORCE overrides that."
                );
                self.election = Some(Election::Barred);
            }
            None | Some(Election::Barred) => {
                let delay = self.rng.i64(DELAY_MILLIS..2 * DELAY_MILLIS);
                self.election = Some(Election::Waiting(self.now.plus(delay)));
                // The other replicas rank themselves by this one's offset.
                self.tell(|node| node.primary == Some(primary));
            }
            Some(Election::Waiting(start)) => {
                if self.since(start) >= self.handicap(primary) {
                    self.ask_for_votes();
                }
            }
        }
    }

    fn has_fresh_data(&self) -> bool {
        // The first timeout goes by before the failure can be known.
        let is_within = |limit: i64, age| age <= limit.saturating_add(self.timeouts(1));
        (self.options.max_data_age)
            .is_none_or(|limit| self.replication.data_age.is_some_and(|age| is_within(limit, age)))
    }

    /// How long this replica lets others go first.
    fn handicap(&self, primary: NodeId) -> i64 {
        let myself = self.topology.myself();
        let can_stand = |node: &&Node| !node.is(NodeFlags::NO_FAILOVER | NodeFlags::FAILED);
        let rivals = || self.topology.replicas_of(primary).filter(can_stand);
        let rank = rivals().filter(|node| node.offset > myself.offset).count();
        let equals = rivals().filter(|node| node.offset == myself.offset && node.id < myself.id);
        let shards =
            self.topology.voters().filter(|it| it.is(NodeFlags::FAILED) && it.id < primary);
        rank as i64 * RANK_MILLIS + (equals.count() + shards.count()) as i64 * TURN_MILLIS
    }

    fn ask_for_votes(&mut self) {
        self.topology.current_epoch = self.topology.next_epoch();
        let epoch = self.topology.current_epoch;
        log::info!("Standing for election in epoch {epoch}");
        self.election = Some(Election::Asked { at: self.now, epoch, votes: BTreeSet::new() });
        self.changed();
        self.broadcast(Body::VoteRequest);
    }

    pub(super) fn consider_vote(&mut self, link: LinkId, request: &Header) {
        if !self.topology.myself().is_voter() {
            return;
        }
        let (candidate, epoch) = (&self.topology[request.sender], request.current_epoch);
        match self.check_candidate(request) {
            Err(reason) => log::info!("Not voting for {candidate} in epoch {epoch}: {reason}"),
            Ok(primary) => {
                log::info!("Voting for {candidate} in epoch {epoch}");
                self.topology.last_vote_epoch = epoch;
                self.topology[primary].contact.succession_voted_at = self.now;
                self.changed();
                self.brief_candidate(link);
                let packet = self.packet(Body::Vote).encode();
                self.ballot = Some(Ballot { revision: self.revision, link, packet });
            }
        }
    }

    /// The primary that the candidate may replace.
    fn check_candidate(&self, request: &Header) -> Result<NodeId, &'static str> {
        let primary = request.primary.and_then(|id| self.topology.get(id));
        let primary = primary.ok_or("it is not the replica of a known node")?;
        let is_forced = request.marks.contains(Marks::FORCED);
        let voted_at = primary.contact.succession_voted_at;
        if request.current_epoch < self.topology.current_epoch {
            Err("that epoch is over")
        } else if request.current_epoch <= self.topology.last_vote_epoch {
            Err("this node has voted in it")
        } else if !self.is_seated() {
            Err("too few have heard of this node's own election")
        } else if !is_forced && !primary.is(NodeFlags::FAILED) {
            Err("its primary has not failed")
        } else if !is_forced && self.since(voted_at) < self.timeouts(TERM_TIMEOUTS) {
            Err("this node has just voted on that primary's successor")
        } else if self.newer_claims(request).next().is_some() {
            Err("its slots have a newer owner")
        } else {
            Ok(primary.id)
        }
    }

    /// Sends the vote that was waiting, if nodes.conf now records it.
    pub(super) fn cast_ballot(&mut self) {
        if let Some(ballot) = self.ballot.take_if(|ballot| ballot.revision <= self.saved) {
            self.send_encoded(ballot.link, Kind::Vote, ballot.packet);
        }
    }

    pub(super) fn count_vote(&mut self, vote: &Header) {
        // The election may have lapsed since the last tick.
        self.advance_manual_failover();
        self.advance_election();
        let Some(Election::Asked { epoch, votes, .. }) = &mut self.election else { return };
        if vote.current_epoch == *epoch {
            votes.insert(vote.sender);
        }
        let count = self.topology.voters().filter(|voter| votes.contains(&voter.id)).count();
        if count >= self.topology.majority() {
            let epoch = *epoch;
            log::info!("Elected in epoch {epoch}");
            let predecessor = self.topology.head_of(self.topology.myself()).id;
            self.take_over(epoch);
            self.await_seat(predecessor);
        }
    }

    /// Makes this replica the primary of its shard.
    pub(super) fn take_over(&mut self, epoch: Epoch) {
        let my_id = self.topology.my_id;
        let slots = self.topology.head_of(self.topology.myself()).slots.clone();
        self.promote(my_id, epoch);
        self.assign(&slots, Some(my_id));
        // Its predecessor may have used the shard's vote in any epoch so far.
        self.topology.last_vote_epoch = self.topology.current_epoch;
        (self.election, self.manual) = (None, None);
        self.announce();
    }
}
