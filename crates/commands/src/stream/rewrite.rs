//! What reading and claiming do to a group, as commands that do not depend on the time.

use slotwise_store::UnixMillis;
use slotwise_store::Write;
use slotwise_store::stream::{ConsumerName, GroupMut, Progress, Stream, StreamId};

use super::{CONSUMER_CREATED, Member};
use crate::Rewrite;

/// What a turn does to an entry. Entries that follow each other in the same step share a command.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Assign { at: UnixMillis, deliveries: i64 },
    Acknowledge,
}

/// A consumer's turn at its group. All that it changes there goes through this.
pub(super) struct Turn<'a> {
    pub group: GroupMut<'a>,
    pub owner: ConsumerName,
    key: &'a [u8],
    member: Member<'a>,
    rewrite: &'a mut Rewrite,
    progress_before: Progress,
    /// The latest step, whose command still takes IDs.
    step: Option<Step>,
    /// Whether it only hands a consumer its own pending entries again, which is worth no snapshot.
    pub is_repeat: bool,
}

impl<'m> Member<'m> {
    /// Runs `work` on the group, which exists. The consumer is created if it is new.
    pub(super) fn take_turn<R>(
        self,
        stream: &mut Write<'m, Stream>,
        now: UnixMillis,
        rewrite: &mut Rewrite,
        work: impl FnOnce(&mut Turn) -> R,
    ) -> R {
        let key = stream.name();
        if stream.group_mut(self.group).is_some_and(|mut it| it.add_consumer(self.consumer, now)) {
            stream.publish(CONSUMER_CREATED);
            rewrite.command("XGROUP").arg("CREATECONSUMER").args([key, self.group, self.consumer]);
        }
        let mut group = stream.group_mut(self.group).expect("a group that was checked");
        let (owner, progress_before) = (group.attend(self.consumer, now), group.progress);
        let mut turn = Turn {
            group,
            owner,
            key,
            member: self,
            rewrite,
            progress_before,
            step: None,
            is_repeat: false,
        };
        let result = work(&mut turn);
        let is_repeat = turn.is_repeat;
        if turn.finish() {
            stream.altered();
            if is_repeat {
                stream.discount();
            }
        }
        result
    }
}

impl Turn<'_> {
    /// Makes `id`, which the stream has, pending for this consumer.
    pub fn assign(&mut self, id: StreamId, at: UnixMillis, deliveries: i64) {
        self.group.assign(id, &self.owner, at, deliveries);
        self.note(Step::Assign { at, deliveries }, id);
    }

    pub fn acknowledge(&mut self, id: StreamId) {
        if self.group.acknowledge(id) {
            self.note(Step::Acknowledge, id);
        }
    }

    fn note(&mut self, step: Step, id: StreamId) {
        if self.step != Some(step) {
            self.end_command();
            self.step = Some(step);
            let Member { group, consumer } = self.member;
            match step {
                Step::Assign { .. } => {
                    self.rewrite.command("XCLAIM").args([self.key, group, consumer, b"0"])
                }
                Step::Acknowledge => self.rewrite.command("XACK").args([self.key, group]),
            };
        }
        if self.rewrite.is_wanted {
            self.rewrite.arg(&*id.text());
        }
    }

    fn end_command(&mut self) {
        if let Some(Step::Assign { at, deliveries }) = self.step {
            self.rewrite.arg("TIME").number(at.0).arg("RETRYCOUNT").number(deliveries);
            self.rewrite.args(["FORCE", "JUSTID"]);
        }
    }

    /// Notes that the consumer got entries.
    pub fn mark_active(&mut self, now: UnixMillis) {
        self.group.mark_active(&self.owner, now);
    }

    /// Returns whether the group has changed.
    fn finish(mut self) -> bool {
        self.end_command();
        let progress = self.group.progress;
        if progress != self.progress_before && self.rewrite.is_wanted {
            let read = progress.entries_read.and_then(|read| i64::try_from(read).ok());
            let place = [self.key, self.member.group, &progress.last_delivered.text()];
            self.rewrite.command("XGROUP").arg("SETID").args(place);
            self.rewrite.arg("ENTRIESREAD").number(read.unwrap_or(-1));
        }
        self.step.is_some() || progress != self.progress_before
    }
}
