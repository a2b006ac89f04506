//! Runs commands from a journal, on all shards and in their order.
//!
//! They have no client, and are not journaled again. Nothing refuses them, and for them no
//! deadline has passed. They ran once before, so an error means that the data would now differ.

use slotwise_commands::{Error, Flags};
use slotwise_resp::{ArgRange, Arguments, Argv, Mark};
use slotwise_store::ShardId;

use crate::client::{Caller, Connection};
use crate::message::Body;
use crate::plan::Planner;
use crate::registry::{Entry, Handler, REGISTRY};
use crate::round::Part;
use crate::{Core, Shared};

/// Commands that are run as one round. There is no SELECT, MULTI or EXEC among them.
#[derive(Default)]
pub struct Replay {
    pub arguments: Arguments,
    /// Each with its database.
    pub commands: Vec<(ArgRange, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplayError {
    /// Which of the commands failed first.
    pub command: usize,
    pub message: String,
}

type Report = Box<dyn FnOnce(Result<(), ReplayError>) + Send>;

/// What a round of replayed commands needs in order to report.
pub(crate) struct Replaying {
    report: Report,
    /// The `order` of each command's first task.
    units: Vec<u32>,
    refusal: Option<ReplayError>,
}

impl Shared {
    /// Has `replay` run after those given before it, and `report` told how that went.
    pub fn replay(
        &self,
        replay: Replay,
        report: impl FnOnce(Result<(), ReplayError>) + Send + 'static,
    ) {
        self.loading.progress.lock().commands_replayed += replay.commands.len() as u64;
        let replaying = Replaying { report: Box::new(report), units: Vec::new(), refusal: None };
        self.send(ShardId::default(), Body::Replay(Box::new((replay, replaying))));
    }
}

impl Core {
    pub(crate) fn plan_replay(&mut self, replay: Replay, mut replaying: Replaying) {
        let mut round = self.rounds.take_spare();
        round.batch.arguments = replay.arguments;
        round.batch.is_replay = true;
        round.begin_run(None, 0);
        let mut previous = None;
        for (command, (request, db)) in replay.commands.into_iter().enumerate() {
            let argv = round.batch.arguments.argv(request.clone());
            let entry = match self.admit_replayed(argv, db, previous) {
                Ok(entry) => entry,
                Err(error) => {
                    let Error::Reply(message) = error else { unreachable!("only handlers block") };
                    let message = String::from_utf8_lossy(&message).into_owned();
                    replaying.refusal = Some(ReplayError { command, message });
                    break;
                }
            };
            previous = Some(entry);
            let (connection, unit) = (Connection::default(), round.tasks);
            replaying.units.push(unit);
            let mut planner =
                Planner { core: self, round: &mut round, connection, unit, muted: true };
            planner.route(entry, request, Caller { db, ..Caller::default() }, false);
        }
        round.leave_uncounted();
        round.replaying = Some(Box::new(replaying));
        self.rounds.seal(round);
    }

    #[inline]
    fn admit_replayed(
        &self,
        argv: Argv<'_>,
        db: usize,
        previous: Option<&'static Entry>,
    ) -> Result<&'static Entry, Error> {
        let same = previous.filter(|it| it.name.as_bytes().eq_ignore_ascii_case(argv.at(0)));
        // A journal of slotwise's has the commands' own names; one of Redis's has their new ones.
        let find = || REGISTRY.resolve(argv).or_else(|_| self.policy.commands.resolve(argv));
        let entry = same.map_or_else(find, Ok)?;
        let belongs = entry.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
            || matches!(entry.handler, Some(Handler::Data(_)))
            || matches!(entry.name, "script|load" | "script|flush" | "ping");
        if !entry.accepts(argv.len()) {
            Err(Error::arity(entry.name))
        } else if db >= self.policy.settings.databases {
            Err(Error::DB_OUT_OF_RANGE)
        } else if belongs {
            Ok(entry)
        } else {
            Err(Error::text(format_args!("ERR '{}' has no place in a journal", entry.name)))
        }
    }
}

impl Replaying {
    /// Reports on a round whose parts have run.
    pub fn finish<'a>(self, parts: impl Iterator<Item = &'a Part>) {
        let failure = parts.filter_map(first_error).min_by_key(|(unit, _)| *unit);
        let failure = failure.map(|(unit, reply)| ReplayError {
            command: self.units.partition_point(|start| *start < unit),
            message: String::from_utf8_lossy(reply.trim_ascii_end()).into_owned(),
        });
        (self.report)(failure.or(self.refusal).map_or(Ok(()), Err));
    }
}

/// The unit of the part's first task that failed, and its error.
fn first_error(part: &Part) -> Option<(u32, &[u8])> {
    let starts = [Mark::default()].into_iter().chain(part.ends.iter().copied());
    part.tasks.iter().zip(starts.zip(&part.ends)).find_map(|(task, (start, end))| {
        Some((task.unit, part.reply.bytes(start..*end).strip_prefix(b"-")?))
    })
}
