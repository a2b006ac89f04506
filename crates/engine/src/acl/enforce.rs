//! Applies the rules wherever a command is about to run, and words the refusals.

use slotwise_commands::{Error, Flags, Result};
use slotwise_resp::{Argv, Reply};

use super::log::{Reason, Scene};
use super::selector::Denial;
use super::{UserId, Users};
use crate::Core;
use crate::client::Caller;
use crate::exec::Exec;
use crate::registry::Entry;

impl Users {
    /// Judges a request whose arity is right. A user that has been deleted may do nothing.
    #[inline]
    pub fn check(
        &self,
        id: UserId,
        entry: &Entry,
        argv: Argv<'_>,
    ) -> std::result::Result<(), Denial> {
        if self.is_unchecked(id) {
            return Ok(());
        }
        self.get(id).map_or(Err(Denial::Command), |user| user.check(entry, argv))
    }

    /// Whether the request may also read keys that it does not name, as SORT's patterns do.
    pub fn reads_any_key(&self, id: UserId, entry: &Entry, argv: Argv<'_>) -> bool {
        self.is_unchecked(id) || self.get(id).is_some_and(|user| user.reads_any_key(entry, argv))
    }
}

impl Denial {
    /// The name of the command, key or channel that was refused.
    fn object<'a>(self, entry: &Entry, argv: Argv<'a>) -> &'a [u8] {
        match self {
            // In Redis, DEBUG has no subcommands.
            Self::Command if entry.flags.contains(Flags::PROTECTED) => entry.container().as_bytes(),
            Self::Command => entry.name.as_bytes(),
            Self::Key(index) | Self::Channel(index) => argv.at(index),
        }
    }

    fn reason(self) -> Reason {
        match self {
            Self::Command => Reason::Command,
            Self::Key(_) => Reason::Key,
            Self::Channel(_) => Reason::Channel,
        }
    }

    /// As ACL DRYRUN words it.
    pub(super) fn explain(self, user: &[u8], entry: &Entry, argv: Argv<'_>) -> Vec<u8> {
        let verb: &[u8] = if self == Self::Command { b"run" } else { b"access" };
        let (object, noun) = (self.object(entry, argv), self.reason().name().as_bytes());
        [b"User ", user, b" has no permissions to ", verb, b" the '", object, b"' ", noun].concat()
    }
}

impl Core {
    /// Refuses, and logs, a request that the caller's user may not make.
    #[inline]
    pub(crate) fn authorize(
        &mut self,
        caller: &Caller,
        entry: &Entry,
        argv: Argv<'_>,
        scene: Scene,
    ) -> Result<()> {
        match self.policy.users.check(caller.user, entry, argv) {
            Ok(()) => Ok(()),
            Err(denial) => Err(self.deny(caller, denial, entry, argv, scene)),
        }
    }

    #[cold]
    fn deny(
        &mut self,
        caller: &Caller,
        denial: Denial,
        entry: &Entry,
        argv: Argv<'_>,
        scene: Scene,
    ) -> Error {
        let user =
            self.policy.users.get(caller.user).map(|user| user.name.clone()).unwrap_or_default();
        self.log_denial(caller, denial.reason(), scene, denial.object(entry, argv), &user);
        let why = match (scene, denial) {
            (Scene::Exec, Denial::Command) => {
                b"no permission to execute the command or subcommand".into()
            }
            (Scene::Exec, Denial::Key(_)) => b"no permission to touch the specified keys".into(),
            (Scene::Exec, Denial::Channel(_)) => {
                b"no permission to access one of the channels used as arguments".into()
            }
            (_, Denial::Command) => denial.explain(&user, entry, argv),
            (_, Denial::Key(_)) => b"No permissions to access a key".into(),
            (_, Denial::Channel(_)) => b"No permissions to access a channel".into(),
        };
        let lead = match scene {
            Scene::TopLevel | Scene::Queueing => "NOPERM ",
            Scene::Script(_) => "ERR ACL failure in script: ",
            Scene::Exec => {
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and \
                 the EXEC call. This command is no longer allowed for the following reason: "
            }
        };
        Error::concat(&[lead.as_bytes(), &why])
    }
}

impl Exec<'_> {
    /// Whether the caller may run this now. If not, the refusal is counted and is the reply.
    #[inline]
    pub fn is_allowed(
        &mut self,
        entry: &Entry,
        argv: Argv<'_>,
        scene: Scene,
        reply: &mut Reply,
    ) -> bool {
        let Err(Error::Reply(message)) = self.core.authorize(&self.caller, entry, argv, scene)
        else {
            return true;
        };
        self.core.stats().count_refusal(Some(entry), &message);
        reply.error(message);
        false
    }
}
