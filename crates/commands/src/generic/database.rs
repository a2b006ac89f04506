//! Whole databases.

use std::ops::RangeInclusive;

use slotwise_config::ClusterMode;

use crate::Handler;
use crate::prelude::*;

pub(super) const COMMANDS: &[Command] = &[DBSIZE, FLUSHDB, FLUSHALL, SWAPDB];

/// Redis reads a database's number as a C `int`, before it asks whether there is such a database.
pub(super) const ANY_INT: RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;

impl Context<'_> {
    /// Checks a database's number against the `databases` setting.
    pub(super) fn database(&self, number: i64) -> Result<usize> {
        let db = usize::try_from(number).ok().filter(|&db| db < self.config.databases);
        db.ok_or(Error::DB_OUT_OF_RANGE)
    }

    /// Refuses a command that is about several databases, on a node of a cluster.
    pub(super) fn require_databases(&self) -> Result<()> {
        if self.config.cluster_enabled != ClusterMode::Yes {
            return Ok(());
        }
        let command = self.command.to_uppercase();
        Err(Error::text(format_args!("ERR {command} is not allowed in cluster mode")))
    }
}

const fn whole(name: &'static str, arity: i32, handler: Handler) -> Command {
    Command::new(name, arity, handler).on_all_shards().group(Group::SERVER)
}

const DBSIZE: Command = whole("dbsize", 1, dbsize)
    .flags(READONLY | FAST | PER_NODE)
    .categories(&[Category::KEYSPACE])
    .tips(&["request_policy:all_shards", "response_policy:agg_sum"])
    .docs("1.0.0", "", "Counts the keys in the selected database.");

fn dbsize(cx: &mut Context, _: &mut Args) -> Result<()> {
    cx.reply.count(cx.keys.on_node(|keys| keys.size(keys.db()).keys));
    Ok(())
}

const fn flushing(name: &'static str, handler: Handler, summary: &'static str) -> Command {
    whole(name, -1, handler)
        .flags(WRITE | PER_NODE)
        .categories(&[Category::KEYSPACE, Category::DANGEROUS])
        .tips(&["request_policy:all_shards", "response_policy:all_succeeded"])
        .docs("1.0.0", "[ASYNC | SYNC]", summary)
}

const FLUSHDB: Command = flushing(
    "flushdb",
    |cx, args| flush(cx, args, Some(cx.keys.db())),
    "Deletes every key of the selected database.",
);

const FLUSHALL: Command =
    flushing("flushall", |cx, args| flush(cx, args, None), "Deletes every key of every database.");

fn flush(cx: &mut Context, args: &mut Args, db: Option<usize>) -> Result<()> {
    let lazily =
        args.accept("ASYNC") || (!args.accept("SYNC") && cx.config.lazyfree_lazy_user_flush);
    args.end()?;
    match cx.keys.node {
        None => cx.keys.flush(db, lazily),
        Some(_) => flush_node(cx, db, lazily),
    }
    cx.reply.ok();
    Ok(())
}

/// No command means "one core's keys" to a replica or under another shard count, so the journal
/// gets their names.
fn flush_node(cx: &mut Context, db: Option<usize>, lazily: bool) {
    const KEYS_IN_COMMAND: usize = 1000;
    let is_journaled = cx.rewrite.is_wanted;
    cx.keys.on_node(|keys| {
        for db in db.map_or(0..keys.dbs_in_use(), |db| db..db + 1) {
            for (index, name) in keys.names(db).take_while(|_| is_journaled).enumerate() {
                if index % KEYS_IN_COMMAND == 0 {
                    cx.rewrite.command("UNLINK").in_db(db);
                }
                cx.rewrite.arg(name);
            }
            if keys.size(db).keys > 0 {
                keys.flush(Some(db), lazily);
            }
        }
    });
}

const SWAPDB: Command = whole("swapdb", 3, swapdb)
    .flags(WRITE | FAST)
    .categories(&[Category::KEYSPACE, Category::DANGEROUS])
    .docs("4.0.0", "index1 index2", "Exchanges the contents of two databases.");

fn swapdb(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.require_databases()?;
    let first = args.integer_or(ANY_INT, "ERR invalid first DB index")?;
    let second = args.integer_or(ANY_INT, "ERR invalid second DB index")?;
    cx.keys.swap_dbs(cx.database(first)?, cx.database(second)?);
    cx.reply.ok();
    Ok(())
}
