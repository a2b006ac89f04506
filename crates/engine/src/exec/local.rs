//! Runs commands that need no shard.

use slotwise_commands::{Args, Block, Error};
use slotwise_config::Settings;
use slotwise_resp::{Argv, Mark, Reply};

use crate::Core;
use crate::client::{Caller, Client, Connection, Session};
use crate::diagnosis::Running;
use crate::registry::{Entry, LocalFn};

/// What the handler of a command that needs no shard works with.
pub(crate) struct Local<'a> {
    pub core: &'a mut Core,
    /// Changes to it last, as those to the session do. `session().caller` is stale meanwhile.
    pub caller: &'a mut Caller,
    pub entry: &'static Entry,
}

impl Local<'_> {
    pub fn run(&mut self, handler: LocalFn, argv: Argv<'_>, reply: &mut Reply) {
        let (mark, outer) = (reply.mark(), Running::note_command(Some(self.entry)));
        if let Err(error) = handler(self, &mut Args::new(argv.skip(self.entry.words)), reply) {
            self.core.fail(self.entry, argv, error, mark, reply);
        }
        Running::note_command(outer);
    }

    pub fn settings(&self) -> &Settings {
        &self.core.policy.settings
    }

    /// Only commands that scripts cannot call may ask for this, the client or the session, since
    /// a script may be running on another core than its caller's.
    pub fn connection(&self) -> Connection {
        self.core.own_connection(*self.caller)
    }

    pub fn client(&mut self) -> &mut Client {
        let connection = self.connection();
        &mut self.core[connection]
    }

    pub fn session(&mut self) -> &mut Session {
        self.core.session_of(*self.caller)
    }
}

impl Core {
    pub(crate) fn own_connection(&self, caller: Caller) -> Connection {
        assert_eq!(caller.client.core, self.id, "a command needed a session on another core");
        caller.client.connection
    }

    pub(crate) fn session_of(&mut self, caller: Caller) -> &mut Session {
        let connection = self.own_connection(caller);
        &mut self[connection].session
    }

    /// Takes back what a handler wrote since `mark`, and writes its error, unless it blocks.
    #[cold]
    pub(super) fn fail(
        &self,
        entry: &Entry,
        argv: Argv<'_>,
        error: Error,
        mark: Mark,
        reply: &mut Reply,
    ) -> Option<Box<Block>> {
        reply.truncate(mark);
        match error {
            Error::Blocked(block) => Some(block),
            Error::BadSubcommand => {
                let error = entry.subcommand_error("or wrong number of arguments for ", argv.at(1));
                self.fail(entry, argv, error, mark, reply)
            }
            Error::Reply(message) => {
                self.stats().count_failure(entry, &message);
                reply.error(message);
                None
            }
        }
    }
}
