//! Runs commands from a journal, on all shards and in their order.
//!
//! They come from the AOF or from a primary. Nothing refuses them, and for them no deadline has
//! passed. They ran once before, so an error means that the data would now differ.

use slotwise_commands::{Error, Flags};
use slotwise_replication::link::Command;
use slotwise_resp::{ArgRange, Arguments, Argv, Mark};
use slotwise_store::ShardId;

use crate::client::{Caller, Connection};
use crate::diagnosis::UserData;
use crate::message::Body;
use crate::plan::Planner;
use crate::registry::{Entry, Handler, REGISTRY};
use crate::round::{Part, Round, Task};
use crate::{Core, Shared};

/// Commands that are run as one round. There is no SELECT, MULTI or EXEC among them.
#[derive(Default)]
pub struct Replay {
    pub arguments: Arguments,
    /// Each with its database.
    pub commands: Vec<(ArgRange, usize)>,
}

/// A command that was refused, or whose reply was an error.
#[derive(Debug, PartialEq, Eq)]
pub struct Failure {
    /// Its place among the round's commands.
    pub command: usize,
    pub name: String,
    pub message: String,
}

/// How much is kept of the name of a command that was refused.
const MAX_NAME_LEN: usize = 64;

/// Hears of a round's failures, in their order, once the round is over.
type Report = Box<dyn FnOnce(Vec<Failure>) + Send>;

/// What a round of replayed commands needs in order to report.
pub(crate) struct Replaying {
    report: Report,
    /// The `order` of each command's first task.
    starts: Vec<u32>,
    refusals: Vec<Failure>,
}

impl Replaying {
    pub fn new(report: impl FnOnce(Vec<Failure>) + Send + 'static) -> Self {
        Self { report: Box::new(report), starts: Vec::new(), refusals: Vec::new() }
    }
}

impl Shared {
    /// Has `replay` run after those given before it, and `report` told of its failures, in their
    /// order and fit for the log.
    pub fn replay(&self, replay: Replay, report: impl FnOnce(Vec<Failure>) + Send + 'static) {
        self.loading.progress.lock().commands_replayed += replay.commands.len() as u64;
        let for_log = |it: Failure| Failure { message: UserData(it.message).to_string(), ..it };
        let replaying =
            Replaying::new(move |failures| report(failures.into_iter().map(for_log).collect()));
        self.send(ShardId::FIRST, Body::Replay(Box::new((replay, replaying))));
    }
}

impl Core {
    pub(crate) fn plan_replay(&mut self, replay: Replay, replaying: Replaying) {
        let commands = replay.commands.into_iter();
        let commands = commands.map(|(request, db)| Command { request, db, is_joined: false });
        let mut round = self.replay_round(replay.arguments, commands, Caller::default(), replaying);
        round.leave_uncounted();
        self.rounds.seal(round);
    }

    /// A round of these commands, which is yet to be sealed.
    pub(crate) fn replay_round(
        &mut self,
        arguments: Arguments,
        commands: impl IntoIterator<Item = Command>,
        caller: Caller,
        mut replaying: Replaying,
    ) -> Box<Round> {
        let mut round = self.rounds.take_spare();
        round.batch.arguments = arguments;
        round.batch.is_replay = true;
        round.begin_run(None, 0);
        let (mut previous, mut unit, connection) = (None, 0, Connection::default());
        for (command, Command { request, db, is_joined }) in commands.into_iter().enumerate() {
            if !is_joined {
                round.end_unit();
                unit = round.tasks;
            }
            replaying.starts.push(round.tasks);
            let argv = round.batch.arguments.argv(request.clone());
            match self.admit_replayed(argv, db, previous) {
                // It changes nothing, and would ask for a client's session.
                Ok(entry) if entry.name == "ping" => {}
                Ok(entry) => {
                    previous = Some(entry);
                    let mut planner =
                        Planner { core: self, round: &mut round, connection, unit, muted: true };
                    let caller = Caller { db, ..caller };
                    if planner.core.shared.is_monitored() {
                        planner.sight_relayed(entry, request.clone(), caller);
                    }
                    planner.route(entry, request, caller, false);
                }
                Err(error) => {
                    let Error::Reply(message) = error else { unreachable!("only handlers block") };
                    let name = text_of(&argv.at(0)[..argv.at(0).len().min(MAX_NAME_LEN)]);
                    replaying.refusals.push(Failure { command, name, message: line_of(&message) });
                }
            }
        }
        round.end_unit();
        round.replaying = Some(Box::new(replaying));
        round
    }

    #[inline]
    fn admit_replayed(
        &self,
        argv: Argv<'_>,
        db: usize,
        previous: Option<&'static Entry>,
    ) -> Result<&'static Entry, Error> {
        // A journal of slotwise's has the commands' own names; one of Redis's has their new ones.
        let entry = REGISTRY.resolve_after(previous, argv);
        let entry = entry.or_else(|_| self.policy.commands.resolve(argv));
        let entry = entry.or_else(|error| crate::slots::find_foreign(argv).ok_or(error))?;
        let belongs = entry.flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE)
            || matches!(entry.handler, Some(Handler::Data(_)))
            || matches!(entry.name, "script|load" | "script|flush" | "ping");
        if !entry.accepts(argv.len()) {
            Err(Error::arity(entry.name))
        } else if db >= self.policy.settings.databases {
            Err(Error::DB_OUT_OF_RANGE)
        } else if belongs && !crate::slots::is_migrate(entry) {
            Ok(entry)
        } else {
            Err(Error::text(format_args!("ERR '{}' has no place in a journal", entry.name)))
        }
    }
}

impl Replaying {
    /// Reports on a round whose parts have run.
    pub fn finish<'a>(self, parts: impl Iterator<Item = &'a Part>) {
        let Self { report, starts, refusals: mut failures } = self;
        failures.extend(parts.flat_map(errors).map(|(task, error)| Failure {
            command: starts.partition_point(|start| *start <= task.order) - 1,
            name: task.entry.name.into(),
            message: line_of(error),
        }));
        failures.sort_by_key(|failure| failure.command);
        report(failures);
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// An error may quote arguments, which must not start a line of their own or steer a terminal.
fn line_of(error: &[u8]) -> String {
    text_of(error.trim_ascii_end()).replace(char::is_control, " ")
}

/// The part's tasks that failed, each with its error.
fn errors(part: &Part) -> impl Iterator<Item = (&Task, &[u8])> {
    let starts = [Mark::default()].into_iter().chain(part.ends.iter().copied());
    part.tasks.iter().zip(starts.zip(&part.ends)).filter_map(|(task, (start, end))| {
        Some((task, part.reply.bytes(start..*end).strip_prefix(b"-")?))
    })
}
