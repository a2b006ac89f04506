//! The CLUSTER subcommands that only look, and the cluster's part of INFO.

use slotwise_cluster::{Bus, NodeFlags, Topology, Viewer};
use slotwise_commands::prelude::*;
use slotwise_config::ClusterMode;

use super::admin::refused;
use super::{DISABLED, cores, is_enabled, options};
use crate::exec::Local;
use crate::registry::{Declaration, Handler, LocalFn, declare};
use crate::{Core, Shared};

const VARIES: &[&str] = &["nondeterministic_output"];

const fn report(name: &'static str, arity: i32, handler: LocalFn) -> Declaration {
    declare(name, arity, Handler::Local(handler)).flags(LOADING | STALE)
}

pub(super) const COMMANDS: &[Declaration] = &[
    report("cluster|info", 2, info).tips(VARIES).docs("3.0.0", "", "Sums up the cluster's state."),
    report("cluster|nodes", 2, nodes).tips(VARIES).docs("3.0.0", "", "Describes every node."),
    report("cluster|slots", 2, slots).tips(VARIES).docs(
        "3.0.0",
        "",
        "Lists the ranges of slots, each with the nodes that serve it.",
    ),
    report("cluster|shards", 2, shards).tips(VARIES).docs(
        "7.0.0",
        "",
        "Lists the shards, each with its slots and its nodes.",
    ),
    report("cluster|myid", 2, my_id).docs("3.0.0", "", "Gives this node's id."),
    report("cluster|myshardid", 2, my_shard_id).tips(VARIES).docs(
        "7.2.0",
        "",
        "Gives the id of this node's shard.",
    ),
    report("cluster|replicas", 3, replicas).flags(ADMIN).tips(VARIES).docs(
        "5.0.0",
        "node-id",
        "Describes the replicas of a primary.",
    ),
    report("cluster|slaves", 3, replicas).flags(ADMIN).tips(VARIES).docs(
        "3.0.0",
        "node-id",
        "The old name of CLUSTER REPLICAS.",
    ),
    report("cluster|links", 2, links).tips(VARIES).docs(
        "7.0.0",
        "",
        "Lists this node's connections on the cluster bus.",
    ),
    report("cluster|count-failure-reports", 3, failure_reports).flags(ADMIN).tips(VARIES).docs(
        "3.0.0",
        "node-id",
        "Counts the other primaries that have lately found a node silent.",
    ),
];

impl Core {
    pub(super) fn check_has_bus(&self) -> Result<()> {
        let error = if is_enabled(&self.policy.settings) { cores::ALONE } else { DISABLED };
        self.shared.membership.get().map(drop).ok_or(error)
    }
}

impl Local<'_> {
    fn is_of_cores(&self) -> bool {
        self.settings().cluster_enabled == ClusterMode::Cores
    }

    fn read_bus<T>(&self, read: impl FnOnce(&Bus) -> T) -> Result<T> {
        self.core.check_has_bus()?;
        Ok(self.core.shared.with_bus(|bus| read(bus)))
    }

    /// Shows `write` the cluster, and how this client is to be told of it.
    fn describe<T>(&self, write: impl FnOnce(&Topology, Viewer) -> T) -> Result<T> {
        let card = self.core.shared.card(self.caller.client.id);
        if let Some(card) = card.as_ref().filter(|_| self.is_of_cores()) {
            let (topology, viewer) = self.core.cluster_of_cores(&card.peer);
            return Ok(write(&topology, viewer));
        }
        let has_tls = card.is_some_and(|card| card.peer.is_tls);
        let viewer = Viewer { endpoint: options::endpoint_kind(self.settings()), has_tls };
        self.read_bus(|bus| write(bus.topology(), viewer))
    }
}

fn info(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    match local.is_of_cores() {
        true => local.describe(|topology, _| reply.verbatim(topology.info_text())),
        false => local.read_bus(|bus| reply.verbatim(bus.info_text())),
    }
}

fn nodes(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.describe(|topology, viewer| reply.verbatim(topology.nodes_text(viewer)))
}

fn slots(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.describe(|topology, viewer| topology.write_slots(reply, viewer))
}

fn shards(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.describe(|topology, viewer| topology.write_shards(reply, viewer))
}

fn my_id(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.describe(|topology, _| reply.bulk(topology.my_id.as_str()))
}

fn my_shard_id(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.describe(|topology, _| reply.bulk(topology.myself().shard.as_str()))
}

fn replicas(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.describe(|topology, viewer| {
        let primary = topology.named(args.bytes()?).map_err(refused)?;
        if primary.is(NodeFlags::REPLICA) {
            return Err(Error::new("ERR The specified node is not a master"));
        }
        let lines = topology.replicas_of(primary.id).map(|node| topology.node_line(node, viewer));
        reply.bulks(lines.collect::<Vec<_>>().iter());
        Ok(())
    })?
}

fn links(local: &mut Local<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.read_bus(|bus| bus.write_links(reply))
}

fn failure_reports(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    local.read_bus(|bus| {
        let node = bus.topology().named(args.bytes()?).map_err(refused)?;
        reply.count(bus.failure_reports(node));
        Ok(())
    })?
}

impl Shared {
    /// A figure of the bus's, or 0 without one.
    pub(crate) fn bus_figure(&self, read: fn(&Bus) -> usize) -> usize {
        self.membership.get().map_or(0, |member| read(&member.state.lock().bus))
    }

    pub(crate) fn reset_bus_statistics(&self) {
        self.membership.get().inspect(|member| member.state.lock().bus.reset_statistics());
    }
}
