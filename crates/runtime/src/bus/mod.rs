//! The cluster bus's sockets, timer and file.
//!
//! It has an executor to itself: a node that is slow to answer, because it is sending a snapshot
//! for instance, would be taken for dead.

mod file;
mod links;

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use file::NodesFile;
use flume::{Receiver, Sender};
use links::Links;
use slotwise_cluster::{BUS_PORT_OFFSET, Topology};
use slotwise_config::{ClusterMode, Settings};
use slotwise_engine::{BusHost, Shared, bus_port};

use crate::control::Control;
use crate::wire::{self, Port};
use crate::{StartError, descriptors};

/// How many more open files than clients a node asks for. It does with fewer if it must.
const BUS_DESCRIPTORS: usize = 10_000;
/// How long saving rests after it has failed.
const SAVE_REST: Duration = Duration::from_millis(100);

/// A node that has its file and its ports, and has yet to start.
pub(crate) struct Node {
    file: NodesFile,
    saved: Option<Topology>,
    ports: Vec<Port>,
}

struct Host {
    file: NodesFile,
    bell: Sender<()>,
}

impl BusHost for Host {
    fn save(&self, text: &str) -> io::Result<()> {
        self.file.replace(text)
    }

    fn wake(&self) {
        // If it is full, it has been rung.
        let _ = self.bell.try_send(());
    }
}

impl Node {
    /// The bus's port, if the server is to be a node and its settings allow that.
    pub fn check(settings: &Settings) -> Result<Option<u16>, StartError> {
        if settings.cluster_enabled != ClusterMode::Yes {
            return Ok(None);
        }
        if settings.replicaof.is_some() {
            return Err(
                "`replicaof` is not allowed in cluster mode; remove it, and use CLUSTER REPLICATE"
                    .into(),
            );
        }
        let (name, port) = match settings.tls_cluster {
            true => ("tls-port", settings.tls_port),
            false => ("port", settings.port),
        };
        if port == 0 {
            return Err(format!(
                "a cluster node needs a `{name}`; set it, or change `tls-cluster`"
            ));
        }
        bus_port(settings).map(Some).ok_or(format!(
            "the cluster bus listens {BUS_PORT_OFFSET} above `{name}`, which is too high for that; \
             lower it, or set `cluster-port`"
        ))
    }

    /// Gives `None` unless the server is to be a node.
    pub fn prepare(settings: &mut Settings) -> Result<Option<Self>, StartError> {
        let Some(port) = Self::check(settings)? else { return Ok(None) };
        let (file, saved) = NodesFile::open(&settings.cluster_config_file, settings.tls_cluster)?;
        descriptors::make_room_for(settings.maxclients + BUS_DESCRIPTORS, 0);
        // It loads its data as a replica, so that it can go on from there.
        settings.replicaof =
            saved.as_ref().and_then(|saved| saved.primary_to_follow(settings.tls_replication));
        Ok(Some(Self { file, saved, ports: wire::listen(settings, port, "cluster-port")? }))
    }

    /// The bus runs for as long as what this returns is kept.
    pub fn start(self, shared: &Arc<Shared>) -> Result<Control, StartError> {
        let (Self { file, saved, ports }, (bell, rings)) = (self, flume::bounded(1));
        shared.join_cluster(saved, fastrand::u64(..), Box::new(Host { file, bell }))?;
        shared.save_nodes(true).map_err(|error| {
            format!("cannot write `cluster-config-file`: {error}; check its directory")
        })?;
        let (executor, shared) = (Control::start("bus")?, shared.clone());
        executor.spawn(move || async move {
            let links = Rc::new(Links::new(shared.clone()));
            for port in ports {
                glommio::spawn_local(links.clone().accept_on(port)).detach();
            }
            glommio::spawn_local(keep_time(shared.clone())).detach();
            carry_out(shared, links, rings).await;
        });
        Ok(executor)
    }
}

async fn keep_time(shared: Arc<Shared>) {
    loop {
        let millis = shared.with_bus(|bus| {
            bus.tick();
            bus.tick_period()
        });
        glommio::timer::sleep(Duration::from_millis(millis as u64)).await;
    }
}

/// Does what the bus asks. A packet leaves only after what it says has been saved, so a crash takes
/// back nothing that others have heard.
async fn carry_out(shared: Arc<Shared>, links: Rc<Links>, rings: Receiver<()>) {
    let mut next_save = Instant::now();
    while rings.recv_async().await.is_ok() {
        let work = shared.take_bus_work();
        if work.needs_saving && next_save <= Instant::now() {
            let shared = shared.clone();
            if glommio::executor().spawn_blocking(move || shared.save_nodes(false)).await.is_err() {
                next_save = Instant::now() + SAVE_REST;
            }
        }
        work.actions.into_iter().for_each(|action| links.perform(action));
        glommio::yield_if_needed().await;
    }
}
