//! One run: a server is filled and warmed, and then one load is counted.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use clap::Parser;
use clap::builder::RangedU64ValueParser as Ranged;
use slotwise_config::{MAX_SHARDS, Settings};
use slotwise_engine::{Core, Shared};
use slotwise_store::ShardId;

use crate::callgrind;
use crate::clients::{Clients, Load};
use crate::cpus::{self, Cpus, Nanos};
use crate::host::{Host, MESSAGES, WAKE_UPS};
use crate::threads::{self, Worker};

/// How long a load may go without a reply, as when its command blocks.
const PATIENCE: Nanos = 10_000_000_000;
const PIPELINES: u64 = 8;
const LEAST_COUNT: u64 = 10_000;

#[derive(Parser)]
pub struct Run {
    #[arg(long, default_value_t = 1, value_parser = Ranged::<usize>::new().range(1..=MAX_SHARDS as u64))]
    shards: usize,
    /// Connections to each core
    #[arg(long, default_value_t = 25, value_parser = Ranged::<usize>::new().range(1..=10_000))]
    connections: usize,
    #[arg(long, default_value_t = 1, value_parser = Ranged::<u64>::new().range(1..=10_000))]
    pipeline: u64,
    /// How many keys of 16 bytes are stored first
    #[arg(long, default_value_t = 20_000, value_parser = Ranged::<u64>::new().range(1..))]
    keys: u64,
    /// How many commands are counted, after half as many to warm up [default: 8 pipelines from
    /// each connection, and at least 10,000]
    #[arg(long, value_parser = Ranged::<u64>::new().range(1..))]
    count: Option<u64>,
    /// A setting of the server
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"])]
    set: Vec<String>,
    /// The command: {key} is a random stored key, {own} one on the connection's core, {next} a new
    /// one, and {value} 32 bytes
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<String>,
}

struct Server {
    cpus: Cpus,
    clients: Rc<RefCell<Clients>>,
}

impl Server {
    fn start(run: &Run) -> Result<Self> {
        let settings = Settings { save: Vec::new(), ..Settings::default() }
            .set(run.set.iter().map(String::as_bytes))
            .map_err(|error| anyhow!("--set: {error:?}"))?;
        let shared = Shared::new(settings.settings, run.shards, Arc::new(Host::new(run.shards)));
        let clients = Rc::new(RefCell::new(Clients::new(run.shards, run.connections, run.keys)));
        let (mut cpus, keeper) = (Cpus::default(), run.shards);
        for cpu in 0..run.shards {
            let (shared, clients) = (shared.clone(), clients.clone());
            let core = move || Core::new(shared, ShardId::new(cpu), cpu as u64);
            cpus.add(move || Worker::run(cpu, core(), clients))?;
        }
        cpus.add(move || threads::keep_journal(keeper, &shared))?;
        Ok(Self { cpus, clients })
    }

    /// Returns when the last reply came.
    fn serve(&mut self, words: &[impl ToString], pipeline: u64, count: u64) -> Result<Nanos> {
        let words = words.iter().map(ToString::to_string).collect();
        self.clients.borrow_mut().begin(Load { words, pipeline, count });
        let (mut unanswered, mut since) = (count, cpus::now());
        while unanswered > 0 {
            ensure!(self.cpus.step() && cpus::now() < since + PATIENCE, "a reply never came");
            let clients = self.clients.borrow();
            if let Some(error) = &clients.error {
                bail!("the server replied: {error}");
            }
            if clients.unanswered < unanswered {
                (unanswered, since) = (clients.unanswered, cpus::now());
            }
        }
        Ok(self.clients.borrow().answered_at)
    }
}

/// What happened for each command.
pub struct Counts {
    pub messages: f64,
    pub wake_ups: f64,
    /// Of virtual time.
    pub nanos: f64,
}

impl Run {
    pub fn commands(&self) -> u64 {
        let in_flight = (self.shards * self.connections) as u64 * self.pipeline;
        self.count.unwrap_or(LEAST_COUNT.max(PIPELINES * in_flight))
    }

    pub fn measure(&self) -> Result<Counts> {
        let (mut server, count) = (Server::start(self)?, self.commands());
        server.serve(&["SET", "{next}", "{value}"], 64, self.keys)?;
        let start = server.serve(&self.command, self.pipeline, count.div_ceil(2))?;
        let before = (MESSAGES.get(), WAKE_UPS.get());
        let end = callgrind::instrumented(|| server.serve(&self.command, self.pipeline, count))?;
        let each = |total: u64| total as f64 / count as f64;
        Ok(Counts {
            messages: each(MESSAGES.get() - before.0),
            wake_ups: each(WAKE_UPS.get() - before.1),
            nanos: each(end - start),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages_on_8_shards(load: &str) -> f64 {
        let words = format!("run --shards 8 --keys 500 --count 2048 {load}");
        Run::parse_from(words.split(' ')).measure().unwrap().messages
    }

    #[test]
    fn a_routed_load_sends_no_messages() {
        assert_eq!(messages_on_8_shards("--connections 8 SET {own} {value}"), 0.0);
    }

    #[test]
    fn a_pipeline_shares_its_messages() {
        let messages = messages_on_8_shards("--connections 8 --pipeline 32 GET {key}");
        assert!(messages > 0.0 && messages < 0.1, "{messages}");
    }

    #[test]
    fn a_loan_of_every_shard_takes_no_message_for_each() {
        let messages = messages_on_8_shards("--connections 1 EVAL return(redis.call('DBSIZE')) 0");
        assert!(messages > 0.0 && messages < 3.0, "{messages}");
    }
}
