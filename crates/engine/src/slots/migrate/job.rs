//! A migration whose client waits. It goes on if that client leaves, in three kinds of errand:
//!
//! 1. Its keys are held, and each core runs a *fence*. After the last, every write that was planned
//!    before the hold has its stamps.
//! 2. The keys are *packed*, and the runtime ships them.
//! 3. On the target's answer it *lands*: the keys are deleted and let go, and the client answered.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use slotwise_commands::prelude::*;
use slotwise_resp::Arguments;
use slotwise_store::UnixMillis;

use super::Receipt;
use super::hold::Held;
use super::order::Order;
use crate::client::{Caller, ClientId};
use crate::exec::Exec;
use crate::registry::{Entry, ExecFn, Handler, REGISTRY, declare};
use crate::replica::READ_ONLY;
use crate::restrictions::Restriction;
use crate::{Core, Shared};

/// How many may be under way at once.
const MAX_MIGRATIONS: usize = 256;

enum Stage {
    /// Another is moving one of its keys.
    Queued,
    /// So many cores have yet to run their fence.
    Fencing(usize),
    /// These keys were sent.
    Shipped(Arguments),
    Answered(Arguments, Receipt),
    /// It was answered while writes were paused.
    Deferred(Arguments, Receipt),
}

struct Job {
    order: Arc<Order>,
    caller: Caller,
    stage: Stage,
}

#[derive(Default)]
pub(crate) struct Migrations {
    /// A client has one at most. This lock is taken before `held`.
    jobs: Mutex<BTreeMap<ClientId, Job>>,
    pub(super) held: RwLock<Held>,
}

const fn step(name: &'static str, handler: ExecFn) -> Entry {
    const KEYS: &[KeySpec] = &[KeySpec::range(1, -1, 1, RW)];
    Entry::errand(declare(name, -2, Handler::Ordered(handler)).flags(MAY_REPLICATE).keys(KEYS))
}

/// An errand's caller names its job.
static FENCE: Entry = Entry::errand(declare("migrate-fence", 1, Handler::Ordered(fence)));
static PACK: Entry = step("migrate-pack", pack);
static LAND: Entry = step("migrate-land", land);

impl Shared {
    pub(super) fn begin_migration(&self, order: Order, caller: Caller) -> Result<()> {
        let mut jobs = self.slots.migrations.jobs.lock();
        if jobs.len() >= MAX_MIGRATIONS {
            return Err(Error::new("ERR too many migrations are under way"));
        }
        let mut job = Job { order: Arc::new(order), caller, stage: Stage::Queued };
        self.try_to_start(&mut job);
        jobs.insert(caller.client.id, job);
        Ok(())
    }

    fn try_to_start(&self, job: &mut Job) {
        if job.order.copies {
            job.stage = Stage::Fencing(0);
            return self.send_step(&PACK, job);
        }
        if self.slots.migrations.held.write().try_add(job.order.keys.all()) {
            self.restrictions.set(Restriction::Migrating, true);
            job.stage = Stage::Fencing(self.map.shard_count());
            self.map.shards().for_each(|core| self.send_errand(core, &FENCE, job.caller, []));
        }
    }

    fn send_step(&self, step: &'static Entry, job: &Job) {
        self.send_errand(job.caller.client.core, step, job.caller, job.order.keys.all().iter());
    }

    fn with_job<T>(&self, client: ClientId, work: impl FnOnce(&mut Job) -> T) -> T {
        work(
            self.slots.migrations.jobs.lock().get_mut(&client).expect("only its last step ends it"),
        )
    }

    fn end_migration(&self, client: ClientId) {
        let mut jobs = self.slots.migrations.jobs.lock();
        if let Some(job) = jobs.remove(&client).filter(|job| !job.order.copies) {
            let mut held = self.slots.migrations.held.write();
            held.remove(job.order.keys.all());
            self.restrictions.set(Restriction::Migrating, !held.is_empty());
        }
        let queued = jobs.values_mut().filter(|job| matches!(job.stage, Stage::Queued));
        queued.for_each(|job| self.try_to_start(job));
    }
}

fn fence(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let shared = &exec.core.shared;
    shared.with_job(exec.caller.client.id, |job| match &mut job.stage {
        Stage::Fencing(missing @ 2..) => *missing -= 1,
        _ => shared.send_step(&PACK, job),
    });
    Ok(())
}

fn pack(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (shared, client) = (exec.core.shared.clone(), exec.caller.client.id);
    let order = shared.with_job(client, |job| job.order.clone());
    let (sent, shipment) = exec.pack(&order, move |receipt| {
        shared.with_job(client, |job| {
            if let Stage::Shipped(sent) = &mut job.stage {
                job.stage = Stage::Answered(std::mem::take(sent), receipt);
                shared.send_step(&LAND, job);
            }
        });
    });
    if sent.is_empty() {
        exec.core.shared.end_migration(client);
        exec.end_wait(client, |reply| {
            reply.simple("NOKEY");
            Ok(())
        });
    } else {
        exec.core.shared.with_job(client, |job| job.stage = Stage::Shipped(sent));
        exec.core.shared.system.ship(shipment);
    }
    Ok(())
}

fn land(exec: &mut Exec<'_>, args: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    let (shared, client) = (exec.core.shared.clone(), exec.caller.client.id);
    let take =
        |job: &mut Job| (job.order.clone(), std::mem::replace(&mut job.stage, Stage::Fencing(0)));
    let (order, Stage::Answered(sent, receipt)) = shared.with_job(client, take) else {
        unreachable!("it lands once for each answer")
    };
    if !order.copies && exec.core.policy.writes_paused_until > exec.bench.keys.now() {
        shared.with_job(client, |job| job.stage = Stage::Deferred(sent, receipt));
        shared.stir();
        return Ok(());
    }
    let changes = exec.bench.keys.changes.count;
    let outcome = match exec.core.is_read_only() {
        true => Err(Error::new(READ_ONLY)),
        false => exec.settle(&order, &sent, &receipt),
    };
    let entry = REGISTRY.find(super::MIGRATE.name.as_bytes()).expect("it is declared");
    exec.observe_changes();
    exec.journal_as(entry, args.rest(), changes);
    shared.end_migration(client);
    exec.end_wait(client, |reply| outcome.map(|()| reply.ok()));
    Ok(())
}

impl Core {
    /// Lands the migrations that a pause of writes held up, if it is over. Says when to ask again.
    pub(crate) fn resume_migrations(&self) -> UnixMillis {
        let mut due = UnixMillis::NEVER;
        if !self.shared.restrictions.has(Restriction::Migrating) {
            return due;
        }
        for job in self.shared.slots.migrations.jobs.lock().values_mut() {
            let Stage::Deferred(sent, receipt) = &mut job.stage else { continue };
            if self.policy.writes_paused_until > self.now {
                due = self.policy.writes_paused_until;
            } else {
                job.stage = Stage::Answered(std::mem::take(sent), std::mem::take(receipt));
                self.shared.send_step(&LAND, job);
            }
        }
        due
    }
}
