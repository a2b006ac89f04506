//! MIGRATE: copies keys to another server, and deletes those that it accepted.
//!
//! Its client waits as a blocked one does, while the work goes on in errands (`job`), and only
//! writes to its keys are held back (`hold`). In a transaction or script it cannot wait that way,
//! so it keeps its shards until the target has answered.

mod hold;
mod job;
mod order;
mod shipment;

use std::sync::Arc;
use std::time::Duration;

pub(super) use job::Migrations;
use order::Order;
use parking_lot::Mutex;
pub use shipment::{Fault, Receipt, Route, Shipment};
use slotwise_commands::prelude::*;
use slotwise_commands::{Block, FindKeys, FromArg};
use slotwise_store::UnixMillis;

use crate::exec::Exec;
use crate::registry::{Declaration, Entry, Handler, declare};

/// How often a core that keeps its shards looks for the target's answer.
const POLL: Duration = Duration::from_micros(100);

const MOVED_KEY: u16 = RW | ACCESS | DELETE;
const TO_THE_END: FindKeys = FindKeys::Range { last: -1, step: 1, limit: 0 };

pub(crate) const MIGRATE: Declaration = declare("migrate", -6, Handler::Ordered(migrate))
    .flags(WRITE | MAY_WAIT)
    .keys(&[
        KeySpec::at(3, MOVED_KEY),
        KeySpec::new(FromArg::LateKeyword("KEYS"), TO_THE_END, MOVED_KEY | INCOMPLETE),
    ])
    .find_keys_with(order::find_keys)
    .group(Group::GENERIC)
    .categories(&[Category::KEYSPACE, Category::DANGEROUS])
    .tips(&["nondeterministic_output"])
    .docs(
        "2.6.0",
        "host port key destination-db timeout [COPY] [REPLACE] \
         [AUTH password | AUTH2 username password] [KEYS key [key ...]]",
        "Moves keys to another server.",
    );

pub(crate) fn is_migrate(entry: &Entry) -> bool {
    entry.name == MIGRATE.name
}

fn migrate(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let order = Order::parse(args)?;
    if exec.can_block && order.keys.all().iter().any(|key| exec.bench.keys.contains(key)) {
        // No value has this type, so no change to the key ends the wait.
        let keys = order.keys.argv(0..1).into();
        let block = Block { keys, type_name: "none", ..Block::until(UnixMillis::NEVER) };
        exec.core.shared.begin_migration(order, exec.caller)?;
        return Err(Error::Blocked(Box::new(block)));
    }
    let mailbox = Arc::new(Mutex::new(None));
    let post = mailbox.clone();
    let (sent, shipment) = exec.pack(&order, move |receipt| *post.lock() = Some(receipt));
    if sent.is_empty() {
        reply.simple("NOKEY");
        return Ok(());
    }
    exec.core.shared.system.ship(shipment);
    let receipt = loop {
        if let Some(receipt) = mailbox.lock().take() {
            break receipt;
        }
        exec.core.shared.system.sleep(POLL);
    };
    exec.settle(&order, &sent, &receipt)?;
    reply.ok();
    Ok(())
}
