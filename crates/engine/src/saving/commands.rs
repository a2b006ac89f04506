//! SAVE, BGSAVE and LASTSAVE.

use slotwise_commands::prelude::*;

use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Handler, declare};

pub(crate) const COMMANDS: &[Declaration] = &[SAVE, BGSAVE, LASTSAVE, super::SHUTDOWN];

impl Exec<'_> {
    fn check_not_saving(&self) -> Result<()> {
        match self.core.shared.saving.status.lock().is_saving() {
            true => Err(Error::new("ERR Background save already in progress")),
            false => Ok(()),
        }
    }
}

const SAVE: Declaration = declare("save", 1, Handler::Alone(save))
    .flags(ADMIN | NOSCRIPT | NO_ASYNC_LOADING | NO_MULTI)
    .on_all_shards()
    .docs("1.0.0", "", "Saves a snapshot, while every client waits.");

fn save(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_not_saving()?;
    exec.core.shared.saving.status.lock().saves += 1;
    exec.save().then(|| reply.ok()).ok_or(Error::new("ERR"))
}

const BGSAVE: Declaration = declare("bgsave", -1, Handler::Alone(bgsave))
    .flags(ADMIN | NOSCRIPT | NO_ASYNC_LOADING)
    .on_all_shards()
    .docs("1.0.0", "[SCHEDULE]", "Saves a snapshot of this instant, while clients go on.");

fn bgsave(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let may_wait = args.accept("SCHEDULE");
    args.end()?;
    exec.check_not_saving()?;
    // A cut inside a transaction would save half of it.
    let is_in_transaction = exec.core[exec.core.own_connection(exec.caller)].is_running_exec();
    if !is_in_transaction && exec.start_background_save() {
        reply.simple("Background saving started");
    } else if may_wait || is_in_transaction {
        exec.core.shared.saving.status.lock().is_scheduled = true;
        exec.core.shared.stir();
        reply.simple("Background saving scheduled");
    } else {
        return Err(Error::new(
            "ERR Another child process is active (AOF?): can't BGSAVE right now. Use BGSAVE \
             SCHEDULE in order to schedule a BGSAVE whenever possible.",
        ));
    }
    Ok(())
}

const LASTSAVE: Declaration = declare("lastsave", 1, Handler::Settled(lastsave))
    .flags(LOADING | STALE | FAST)
    .categories(&[Category::ADMIN, Category::DANGEROUS])
    .tips(&["nondeterministic_output"])
    .docs("1.0.0", "", "Gives the Unix time of the last successful save, or else of the start.");

fn lastsave(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    reply.integer(local.core.shared.saving.status.lock().saved_at.0 / 1000);
    Ok(())
}
