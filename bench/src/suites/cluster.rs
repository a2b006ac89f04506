//! A load that routes by slot, as a cluster-aware client does; and what cluster mode costs one node.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::density::bytes_per_string;
use super::{Bench, GET_AND_SET, KEY, KEYS, SET, strings};
use crate::client::SILENCE_LIMIT;
use crate::host::Placement;
use crate::load::{Load, Numbers, Stop};
use crate::race::{self, Fixture, Row};
use crate::report::Target;
use crate::server::{Kind, Program, Server};

const SLOTS: usize = 16384;
const MEMBER: [&str; 2] = ["--cluster-enabled", "yes"];

pub fn run(bench: &Bench) -> Result<()> {
    routed(bench)?;
    alone(&bench.against_itself(&MEMBER))
}

fn rows(fixture: &Fixture, what: &str, least_ratio: f64) -> Result<Vec<Row>> {
    let row = |(command, template): (&str, &str)| {
        let name = format!("{command} {what} {}", fixture.placement.label());
        Ok(fixture.row(&name, Load::uniform(template, KEYS)?, least_ratio))
    };
    GET_AND_SET.into_iter().map(row).collect()
}

fn routed(bench: &Bench) -> Result<()> {
    let fixture = Fixture::new(&Placement::sharing(bench.shards)?, Vec::new());
    let start = |program| start_cluster(program, &fixture.placement);
    let start_all = |_: &Fixture| bench.programs.iter().map(start).collect();
    let title = "Routed by slot, beside a node for each CPU: operations a second";
    let standings = race::run_with(bench, title, rows(&fixture, "routed", 1.3)?, start_all)?;
    if let Some(server) = standings.servers.iter().find(|server| server.kind == Kind::Slotwise) {
        let shards = server.client()?.call(&["INFO", "shards"])?;
        let hops = shards.split(',').filter_map(|field| field.strip_prefix("hops="));
        let hops = hops.map(str::parse::<u64>).collect::<Result<Vec<_>, _>>()?;
        println!("\nHops on each of slotwise's cores, where the target is none: {hops:?}");
    }
    Ok(())
}

/// The first slot of the `index`th of `count` equal slices.
fn first_slot(index: usize, count: usize) -> usize {
    (index * SLOTS).div_ceil(count)
}

/// A node for each of the placement's CPUs, with its share of the keys.
fn start_cluster(program: &Program, placement: &Placement) -> Result<Server> {
    let count = placement.server_cpus.len();
    let is_one_process = program.kind.is_slotwise();
    let flags = if is_one_process { ["--cluster-enabled", "cores"] } else { MEMBER };
    let mut server = program.start(placement, &flags)?;
    let addresses: Vec<SocketAddr> = if is_one_process {
        let port = |core| SocketAddr::new(server.address().ip(), server.address().port() + core);
        (1..=count as u16).map(port).collect()
    } else {
        server.others =
            (1..count).map(|_| program.start(placement, &flags)).collect::<Result<_>>()?;
        let nodes: Vec<&Server> = [&server].into_iter().chain(&server.others).collect();
        join(&nodes)?;
        nodes.iter().map(|node| node.address()).collect()
    };
    let mut shares = vec![Vec::new(); count];
    for number in 0..KEYS {
        let key = KEY.replace("########", &format!("{number:08}"));
        let slot = usize::from(crc16::State::<crc16::XMODEM>::calculate(key.as_bytes())) % SLOTS;
        shares[slot * count / SLOTS].push(number);
    }
    let mut stops = Vec::new();
    for (address, mut share) in addresses.into_iter().zip(shares) {
        let fill = Load::fill(SET, 0..share.len() as u32 / 100 * 100)?;
        share.truncate(fill.limit.unwrap_or_default() as usize);
        let in_order = Stop { address, numbers: Numbers::Cycling(share.clone().into(), 0) };
        fill.run_at(&[in_order], placement, Duration::MAX).with_context(|| server.blame())?;
        fastrand::shuffle(&mut share);
        stops.push(Stop { address, numbers: Numbers::Cycling(share.into(), 0) });
    }
    server.stops = stops;
    Ok(server)
}

/// Shares the slots among the nodes, and waits until they agree.
fn join(nodes: &[&Server]) -> Result<()> {
    let first_port = nodes[0].address().port().to_string();
    for (index, node) in nodes.iter().enumerate() {
        let (from, to) = (first_slot(index, nodes.len()), first_slot(index + 1, nodes.len()) - 1);
        node.client()?.call(&["CLUSTER", "ADDSLOTSRANGE", &from.to_string(), &to.to_string()])?;
        node.client()?.call(&["CLUSTER", "MEET", "127.0.0.1", &first_port])?;
    }
    let start = Instant::now();
    for node in nodes {
        while !node.client()?.call(&["CLUSTER", "INFO"])?.contains("cluster_state:ok") {
            ensure!(start.elapsed() < SILENCE_LIMIT, "the cluster did not form");
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    Ok(())
}

fn alone(bench: &Bench) -> Result<()> {
    let start = |program: &Program, placement: &Placement| -> Result<Server> {
        let server = program.start(placement, &[])?;
        if program.kind == Kind::Slotwise {
            join(&[&server])?;
        }
        Ok(server)
    };
    let start_all = |fixture: &Fixture| {
        let filled = |program| fixture.prepare(start(program, &fixture.placement)?);
        bench.programs.iter().map(filled).collect()
    };
    let (apart, sharing) = (Placement::apart()?, Placement::sharing(bench.shards)?);
    let mut all = rows(&strings::fixture(&apart)?, "one-node", 0.9)?;
    all.extend(rows(&strings::fixture(&sharing)?, "one-node", 0.9)?);
    race::run_with(bench, "One node with every slot: operations a second", all, start_all)?;

    if bench.wants("string one-node") {
        let measure = |program| bytes_per_string(&start(program, &sharing)?);
        let bytes = bench.figures(bench.programs.iter().map(measure).collect::<Result<Vec<_>>>()?);
        let verdict = Target::AtMost(1.1).ratio_cells(bytes.ratio(f64::min));
        let mut table =
            bench.table("One node with every slot: resident bytes each").ratio_columns();
        table.row("string one-node", bytes.cells().chain(verdict));
    }
    Ok(())
}
