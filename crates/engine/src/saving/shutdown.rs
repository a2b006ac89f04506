//! SHUTDOWN, and the signals that stand for it.
//!
//! The last save holds every shard and never gives them back, so no write is acknowledged that the
//! file lacks. If it fails, the server goes on, unless it was forced. A server with replicas first
//! lets them catch up.

use std::time::Duration;

use slotwise_commands::prelude::*;
use slotwise_config::Settings;
use slotwise_store::{ShardId, UnixMillis};

use crate::client::Ending;
use crate::exec::{Exec, Local};
use crate::registry::{Declaration, Entry, Handler, declare};
use crate::{Core, Shared};

pub(crate) const SHUTDOWN: Declaration = declare("shutdown", -1, Handler::Settled(shutdown))
    .flags(ADMIN | NOSCRIPT | LOADING | STALE | NO_MULTI | ALLOW_BUSY)
    .docs(
        "1.0.0",
        "[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]",
        "Stops the server, once its replicas have caught up, and after a last snapshot if there are save points.",
    );

const FAILED: Error = Error::new("ERR Errors trying to SHUTDOWN. Check logs.");

#[derive(Clone, Copy)]
pub(crate) struct StopOptions {
    save: bool,
    nosave: bool,
    force: bool,
}

fn shutdown(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let [mut nosave, mut save, mut force, mut now, mut abort] = [false; 5];
    while let Some(word) = args.keyword() {
        *match word.as_str() {
            "NOSAVE" => &mut nosave,
            "SAVE" => &mut save,
            "FORCE" => &mut force,
            "NOW" => &mut now,
            "ABORT" => &mut abort,
            _ => return Err(Error::SYNTAX),
        } = true;
    }
    if (save && nosave) || (abort && (save || nosave || force || now)) {
        return Err(Error::SYNTAX);
    }
    let shared = local.core.shared.clone();
    if abort {
        if !shared.cancel_stop() {
            return Err(Error::new("ERR No shutdown in progress."));
        }
        log::info!("Not shutting down after all, as a client asked");
        reply.ok();
        return Ok(());
    }
    if shared.is_busy() && !nosave {
        return Err(shared.busy_scripts.error());
    }
    log::info!("Shutting down, as a client asked");
    if !force && shared.must_finish_base() {
        return Err(FAILED);
    }
    let (options, client) = (StopOptions { save, nosave, force }, local.caller.client);
    if !now && !shared.is_busy() && shared.stop_after_replicas(options) {
        local.core.withhold_until_stop(client);
        return Err(FAILED);
    }
    if shared.needs_last_save(local.settings(), options) {
        local.core.run_errand(&LAST_SAVE, *local.caller, force.then_some(&b"FORCE"[..]));
        // The reply waits for the errand, which comes back only if it has failed.
        return Err(FAILED);
    }
    local.core.end(local.connection(), Ending::AfterOutput);
    shared.stop();
    Ok(())
}

static LAST_SAVE: Entry = Entry::errand(
    declare(
        "last-save",
        -1,
        Handler::Ordered(|exec, args, _| last_save(exec, args.accept("FORCE"))),
    )
    .on_all_shards(),
);

static SIGNALLED: Entry =
    Entry::errand(declare("signalled", 1, Handler::Ordered(signalled)).on_all_shards());

fn signalled(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.core.chore_done();
    let request = exec.core.shared.saving.status.lock().stop_request.take();
    request.map_or(Ok(()), |force| last_save(exec, force))
}

fn last_save(exec: &mut Exec<'_>, force: bool) -> Result<()> {
    log::info!("Saving the last snapshot");
    // After the restart, a replica can resume only from the file's own offset.
    exec.core.shared.quiet_stream_until(UnixMillis::NEVER);
    if !exec.save() && !force {
        exec.core.shared.quiet_stream_until(UnixMillis(0));
        log::warn!("Not shutting down, since data would be lost; SHUTDOWN NOSAVE does so anyway");
        return Ok(());
    }
    exec.halt()
}

/// For commands that hold every shard.
impl Exec<'_> {
    /// Returns only if the last save has failed.
    pub fn stop_now(&mut self, options: StopOptions) {
        if !self.core.shared.needs_last_save(&self.core.policy.settings, options) {
            self.halt();
        }
        let _ = last_save(self, options.force);
    }

    fn halt(&self) -> ! {
        self.core.shared.stop();
        loop {
            self.core.shared.system.sleep(Duration::from_secs(1));
        }
    }
}

impl Shared {
    /// Does what a signal asks for. `options` are those of `shutdown-on-sigterm` or its like.
    pub fn shut_down(&self, options: &[&str]) {
        let has = |option| options.contains(&option);
        if !has("force") && self.must_finish_base() {
            return;
        }
        let options = StopOptions { save: has("save"), nosave: has("nosave"), force: has("force") };
        // A second signal ends the wait.
        let may_wait = !has("now") && !self.is_busy() && self.stops_within().is_none();
        if may_wait && self.stop_after_replicas(options) {
            return;
        }
        if self.needs_last_save(&self.settings(), options) {
            self.saving.status.lock().stop_request = Some(has("force"));
            self.stir();
        } else {
            self.stop();
        }
    }

    /// Half of a loaded file must never replace the whole, nor what a broken full sync has left.
    fn needs_last_save(
        &self,
        settings: &Settings,
        StopOptions { save, nosave, .. }: StopOptions,
    ) -> bool {
        let is_wanted = save || !(settings.save.is_empty() || self.lacks_data());
        is_wanted && !nosave && !self.is_loading()
    }

    fn stop(&self) {
        self.abandon_snapshot();
        self.system.shut_down();
    }
}

impl Core {
    /// The errand of the last save, if a signal has asked for it.
    pub(crate) fn stop_chore(&self) -> Option<&'static Entry> {
        let is_asked =
            self.id == ShardId::FIRST && self.shared.saving.status.lock().stop_request.is_some();
        is_asked.then_some(&SIGNALLED)
    }
}
