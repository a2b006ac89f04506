//! The CLUSTER subcommands that change the cluster. A change is in force, and in nodes.conf, before
//! its reply.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use slotwise_cluster::{BUS_PORT_OFFSET, Bus, Failover, NodeFlags, Refusal, SlotChange};
use slotwise_commands::Keyword;
use slotwise_commands::prelude::*;
use slotwise_resp::{Arguments, parse_i64};
use slotwise_store::Slot;

use super::duties::slot;
use crate::exec::Exec;
use crate::registry::{Declaration, ExecFn, Handler, REGISTRY, declare};

const fn admin(name: &'static str, arity: i32, handler: ExecFn) -> Declaration {
    declare(name, arity, Handler::Exclusive(handler)).flags(ADMIN | STALE | NO_ASYNC_LOADING)
}

const RANGES: &str = "start-slot end-slot [start-slot end-slot ...]";

pub(super) const COMMANDS: &[Declaration] = &[
    admin("cluster|meet", -4, meet).docs(
        "3.0.0",
        "ip port [cluster-bus-port]",
        "Joins this node and the one at that address in one cluster.",
    ),
    admin("cluster|forget", 3, forget).docs("3.0.0", "node-id", "Removes a node from the cluster."),
    admin("cluster|addslots", -3, |exec, args, reply| {
        assign(exec, single_slots(args), Bus::add_slots, reply)
    })
    .docs("3.0.0", "slot [slot ...]", "Gives this node slots that have no owner."),
    admin("cluster|addslotsrange", -4, |exec, args, reply| {
        assign(exec, ranges(args, "cluster|addslotsrange"), Bus::add_slots, reply)
    })
    .docs("7.0.0", RANGES, "Gives this node ranges of slots that have no owner."),
    admin("cluster|delslots", -3, |exec, args, reply| {
        assign(exec, single_slots(args), Bus::delete_slots, reply)
    })
    .docs("3.0.0", "slot [slot ...]", "Makes this node forget who owns these slots."),
    admin("cluster|delslotsrange", -4, |exec, args, reply| {
        assign(exec, ranges(args, "cluster|delslotsrange"), Bus::delete_slots, reply)
    })
    .docs("7.0.0", RANGES, "Makes this node forget who owns these ranges of slots."),
    admin("cluster|flushslots", 2, flush_slots).docs(
        "3.0.0",
        "",
        "Gives up all of this node's slots.",
    ),
    admin("cluster|setslot", -4, set_slot).docs(
        "3.0.0",
        "slot <IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE>",
        "Opens a slot for moving its keys, or closes it.",
    ),
    admin("cluster|replicate", 3, replicate).docs(
        "3.0.0",
        "node-id",
        "Makes this node a replica of a primary.",
    ),
    admin("cluster|failover", -2, fail_over).docs(
        "3.0.0",
        "[FORCE | TAKEOVER]",
        "Has this replica take its primary's place.",
    ),
    admin("cluster|bumpepoch", 2, bump_epoch).tips(&["nondeterministic_output"]).docs(
        "3.0.0",
        "",
        "Makes this node's epoch the greatest in the cluster.",
    ),
    admin("cluster|set-config-epoch", 3, set_epoch).docs(
        "3.0.0",
        "config-epoch",
        "Gives a new node its first epoch.",
    ),
    admin("cluster|saveconfig", 2, save).docs("3.0.0", "", "Writes nodes.conf."),
    declare("cluster|reset", -2, Handler::Exclusive(reset)).flags(ADMIN | NOSCRIPT | STALE).docs(
        "3.0.0",
        "[HARD | SOFT]",
        "Makes this node forget the cluster, and with HARD its own id.",
    ),
];

pub(super) fn refused(reason: Refusal) -> Error {
    Error::text(format_args!("ERR {reason}"))
}

impl Exec<'_> {
    fn check_is_node(&self) -> Result<()> {
        self.core.check_has_bus()?;
        // A script does not hold the gate.
        match self.in_script {
            true => Err(Error::new("ERR This Redis command is not allowed from script")),
            false => Ok(()),
        }
    }

    fn change_cluster<T>(
        &mut self,
        change: impl FnOnce(&mut Bus) -> std::result::Result<T, Refusal>,
    ) -> Result<T> {
        let outcome =
            self.core.shared.with_state(|state| change(&mut state.bus)).map_err(refused)?;
        self.do_duties();
        // The change stands even so. The failure is logged, and the bus tries again.
        let _ = self.core.shared.save_nodes(false);
        Ok(outcome)
    }
}

fn meet(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let (ip, port, bus_port) = (args.bytes()?, args.bytes()?, args.next());
    args.end().map_err(|_| Error::BadSubcommand)?;
    let number = |word, kind: &[u8]| {
        parse_i64(word)
            .ok_or_else(|| Error::concat(&[b"ERR Invalid ", kind, b" port specified: ", word]))
    };
    let base = number(port, b"base")?;
    let bus = bus_port
        .map_or(Ok(base.saturating_add(BUS_PORT_OFFSET.into())), |it| number(it, b"bus"))?;
    let valid = |port: i64| u16::try_from(port).ok().filter(|port| *port != 0);
    let address = str::from_utf8(ip).ok().and_then(|ip| ip.parse::<IpAddr>().ok());
    let (Some(address), Some(base), Some(bus)) = (address, valid(base), valid(bus)) else {
        return Err(Error::concat(&[b"ERR Invalid node address specified: ", ip, b":", port]));
    };
    exec.change_cluster(|it| it.meet(address, base, bus)).map(|()| reply.ok())
}

fn forget(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let name = args.bytes()?;
    exec.change_cluster(|bus| bus.forget(name)).map(|()| reply.ok())
}

type Ranges = Vec<RangeInclusive<u16>>;

pub(crate) fn slot_number(args: &mut Args<'_>) -> Result<u16> {
    Ok(args.integer_or(0..=Slot::COUNT as i64 - 1, "ERR Invalid or out of range slot")? as u16)
}

fn single_slots(args: &mut Args<'_>) -> Result<Ranges> {
    (0..args.len()).map(|_| slot_number(args).map(|slot| slot..=slot)).collect()
}

fn ranges(args: &mut Args<'_>, command: &str) -> Result<Ranges> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::arity(command));
    }
    let range = |args: &mut Args<'_>| match (slot_number(args)?, slot_number(args)?) {
        (start, end) if start <= end => Ok(start..=end),
        (start, end) => Err(Error::text(format_args!(
            "ERR start slot number {start} is greater than end slot number {end}"
        ))),
    };
    (0..args.len() / 2).map(|_| range(args)).collect()
}

fn assign(
    exec: &mut Exec<'_>,
    ranges: Result<Ranges>,
    change: fn(&mut Bus, &[RangeInclusive<u16>]) -> std::result::Result<(), Refusal>,
    reply: &mut Reply,
) -> Result<()> {
    let ranges = exec.check_is_node().and(ranges)?;
    exec.change_cluster(|bus| change(bus, &ranges)).map(|()| reply.ok())
}

fn flush_slots(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    if exec.holds_keys() {
        return Err(Error::new("ERR DB must be empty to perform CLUSTER FLUSHSLOTS."));
    }
    exec.change_cluster(|bus| {
        bus.flush_slots();
        Ok(())
    })
    .map(|()| reply.ok())
}

fn set_slot(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    exec.core.shared.with_state(|state| state.bus.check_takes_slots()).map_err(refused)?;
    let number = slot_number(args)?;
    let change = match (Keyword::new(args.bytes()?).as_str(), args.next(), args.next()) {
        ("MIGRATING", Some(node), None) => SlotChange::Migrating(node),
        ("IMPORTING", Some(node), None) => SlotChange::Importing(node),
        ("NODE", Some(node), None) => SlotChange::Node(node),
        ("STABLE", None, _) => SlotChange::Stable,
        _ => {
            return Err(Error::new(
                "ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP",
            ));
        }
    };
    let has_keys = exec.keys_in_slot(slot(number)) > 0;
    exec.change_cluster(|bus| bus.set_slot(number, change, has_keys)).map(|()| reply.ok())
}

fn replicate(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let (name, has_keys) = (args.bytes()?, exec.holds_keys());
    exec.change_cluster(|bus| bus.replicate(name, has_keys)).map(|()| reply.ok())
}

/// The subcommand's one optional word.
fn option<'a>(args: &mut Args<'a>) -> Result<Option<Keyword<'a>>> {
    let word = args.keyword();
    args.end().map(|()| word).map_err(|_| Error::BadSubcommand)
}

fn fail_over(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let how = match option(args)?.as_ref().map(Keyword::as_str) {
        None => Failover::Orderly,
        Some("FORCE") => Failover::Force,
        Some("TAKEOVER") => Failover::Takeover,
        Some(_) => return Err(Error::SYNTAX),
    };
    exec.change_cluster(|bus| bus.fail_over(how)).map(|()| reply.ok())
}

fn bump_epoch(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let (is_bumped, epoch) =
        exec.change_cluster(|bus| Ok((bus.bump_epoch(), bus.topology().myself().epoch)))?;
    reply.simple(format!("{} {epoch}", if is_bumped { "BUMPED" } else { "STILL" }));
    Ok(())
}

fn set_epoch(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let given = args.integer()?;
    let epoch = u64::try_from(given)
        .map_err(|_| Error::text(format_args!("ERR Invalid config epoch specified: {given}")))?;
    exec.change_cluster(|bus| bus.set_first_epoch(epoch)).map(|()| reply.ok())
}

fn save(exec: &mut Exec<'_>, _: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    exec.core.shared.save_nodes(true).map(|()| reply.ok()).map_err(|error| {
        Error::text(format_args!("ERR error saving the cluster node config: {error}"))
    })
}

fn reset(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    exec.check_is_node()?;
    let is_hard = match option(args)?.as_ref().map(Keyword::as_str) {
        None | Some("SOFT") => false,
        Some("HARD") => true,
        Some(_) => return Err(Error::SYNTAX),
    };
    let has_keys = exec.holds_keys();
    exec.change_cluster(|bus| {
        if has_keys && !bus.topology().myself().is(NodeFlags::REPLICA) {
            return Err("CLUSTER RESET can't be called with master nodes containing keys".into());
        }
        bus.reset(is_hard);
        Ok(())
    })?;
    // A replica's copy goes with its role. FLUSHALL gives the reply.
    if has_keys {
        let flush = REGISTRY.find(b"flushall").expect("it is declared");
        let words: Arguments = [&b"FLUSHALL"[..], b"ASYNC"].into_iter().collect();
        exec.run(flush, words.all(), reply, false);
        return Ok(());
    }
    reply.ok();
    Ok(())
}
