//! What a replica refuses its own clients.

use slotwise_commands::{Error, Flags, Result};
use slotwise_script::Flags as ScriptFlags;

use crate::Core;
use crate::exec::Exec;

pub(crate) const READ_ONLY: &str = "READONLY You can't write against a read only replica.";
const PRIMARY_DOWN: &str =
    "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.";

impl Core {
    pub(crate) fn is_read_only(&self) -> bool {
        self.policy.is_replica() && self.policy.settings.replica_read_only
    }

    fn is_stale(&self) -> bool {
        self.policy.is_replica()
            && !self.policy.settings.replica_serve_stale_data
            && !self.shared.is_link_up()
    }

    /// Judges a unit by the flags that `any` of its commands has, and those that `all` have.
    pub(crate) fn check_role(&self, any: Flags, all: Flags) -> Result<()> {
        match () {
            () if any.contains(Flags::WRITE) && self.is_read_only() => Err(Error::new(READ_ONLY)),
            () if !all.contains(Flags::STALE) && self.is_stale() => Err(Error::new(PRIMARY_DOWN)),
            () => Ok(()),
        }
    }
}

impl Exec<'_> {
    /// Whether a replica's own client is calling, rather than its primary or its AOF.
    #[inline]
    fn is_for_replicas_client(&self) -> bool {
        self.bench.keys.hides_expired && !self.bench.keys.is_replaying()
    }

    /// Judges a script by the flags that it declares, if it declares any.
    #[inline]
    pub fn check_role_for_script(&self, declared: Option<ScriptFlags>) -> Result<()> {
        if !self.is_for_replicas_client() {
            return Ok(());
        }
        let has = |flag| declared.map(|flags| flags.contains(flag));
        let mut flags = Flags::empty();
        flags.set(Flags::WRITE, has(ScriptFlags::NO_WRITES) == Some(false));
        flags.set(Flags::STALE, has(ScriptFlags::ALLOW_STALE) == Some(true));
        self.core.check_role(flags, flags)
    }

    /// The error for a command that a running script may not call.
    #[inline]
    pub fn role_error_in_script(&self, flags: Flags, allows_stale: bool) -> Option<&'static str> {
        match () {
            () if !self.is_for_replicas_client() => None,
            // Any other script began while the link was up, and must not stop halfway.
            () if allows_stale && !flags.contains(Flags::STALE) && self.core.is_stale() => {
                Some("ERR Can not execute the command on a stale replica")
            }
            () => (flags.contains(Flags::WRITE) && self.core.is_read_only()).then_some(READ_ONLY),
        }
    }
}
