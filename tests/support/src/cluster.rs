//! Clusters of real processes (slotwise, Redis or Valkey, in any mix) on loopback.

pub mod dialogue;

use std::ops::{Index, IndexMut};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Client, Port, Server, Signal, Value, wait_until};

const SLOTS: usize = 16384;
/// Flags that make Redis and Valkey quick to replicate, and that slotwise accepts too.
const QUICK: [&str; 4] = ["--repl-diskless-sync-delay", "0", "--repl-ping-replica-period", "1"];

/// A server in cluster mode. Its directory and its bus port outlive its process.
pub struct Node {
    pub id: String,
    server: Server,
    program: PathBuf,
    flags: Vec<String>,
    bus: Port,
    home: TempDir,
}

impl Node {
    /// Starts a node that knows no other.
    #[track_caller]
    pub fn start(program: impl AsRef<Path>, flags: &[&str]) -> Self {
        let (bus, home) = (Port::reserve().unwrap(), TempDir::new().unwrap());
        let port = bus.address().port().to_string();
        let own = ["--cluster-enabled", "yes", "--cluster-port", &port];
        let flags = [&own[..], &["--dir", home.path().to_str().unwrap()], &QUICK, flags].concat();
        let server = Server::start(program.as_ref(), &flags).unwrap();
        let id = server.client().call("CLUSTER MYID").text().to_owned();
        let flags = flags.into_iter().map(String::from).collect();
        Self { id, server, program: program.as_ref().into(), flags, bus, home }
    }

    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Where its nodes.conf and its data are.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn port(&self) -> u16 {
        self.server.address().port()
    }

    pub fn bus_port(&self) -> u16 {
        self.bus.address().port()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        self.server.client()
    }

    /// Sends one command, on a connection of its own.
    #[track_caller]
    pub fn call(&self, line: &str) -> Value {
        self.client().call(line)
    }

    #[track_caller]
    pub fn ok(&self, line: &str) {
        self.client().ok(line);
    }

    #[track_caller]
    pub fn kill(&mut self) {
        if self.server.is_running() {
            self.server.signal(Signal::KILL);
            self.server.wait_for_exit();
        }
    }

    /// Kills it if it runs, and starts it from its files, on another port for clients.
    #[track_caller]
    pub fn restart(&mut self) {
        self.restart_as(self.program.clone());
    }

    /// Likewise, but as another program.
    #[track_caller]
    pub fn restart_as(&mut self, program: impl AsRef<Path>) {
        self.kill();
        self.program = program.as_ref().into();
        let flags: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        self.server = Server::start(&self.program, &flags).unwrap();
        self.client().wait_for_info("loading", 0);
    }

    #[track_caller]
    pub fn meet(&self, other: &Self) {
        self.ok(&format!("CLUSTER MEET 127.0.0.1 {} {}", other.port(), other.bus_port()));
    }

    /// A field of CLUSTER INFO, without its `cluster_`.
    #[track_caller]
    pub fn info(&self, field: &str) -> String {
        let (info, name) = (self.call("CLUSTER INFO"), format!("cluster_{field}:"));
        info.text().lines().find_map(|line| line.strip_prefix(&name)).unwrap_or_default().into()
    }

    #[track_caller]
    pub fn is_up(&self) -> bool {
        self.info("state") == "ok"
    }

    /// Its CLUSTER NODES, in the order of the ids.
    #[track_caller]
    pub fn view(&self) -> Vec<Sighting> {
        let mut view: Vec<_> =
            self.call("CLUSTER NODES").text().lines().map(Sighting::of).collect();
        view.sort_by(|one, other| one.id.cmp(&other.id));
        view
    }

    /// What it knows of a node: nothing at all, if it does not know it.
    #[track_caller]
    pub fn sees(&self, other: &Self) -> Sighting {
        self.view().into_iter().find(|seen| seen.id == other.id).unwrap_or_default()
    }

    /// Makes it a replica, and waits until it has its primary's data.
    #[track_caller]
    pub fn replicate(&self, primary: &Self) {
        wait_until("it knows its primary", || self.sees(primary).has("master"));
        self.ok(&format!("CLUSTER REPLICATE {}", primary.id));
        self.wait_to_follow(primary);
    }

    #[track_caller]
    pub fn wait_to_follow(&self, primary: &Self) {
        let (port, up) = (format!("master_port:{}\r", primary.port()), "master_link_status:up");
        wait_until("the replica is in step", || {
            let info = self.call("INFO replication");
            info.text().contains(&port) && info.text().contains(up)
        });
    }
}

/// A line of CLUSTER NODES, without what differs from one observer to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sighting {
    pub id: String,
    pub address: String,
    pub flags: Vec<String>,
    pub primary: String,
    pub slots: String,
}

impl Sighting {
    fn of(line: &str) -> Self {
        let words: Vec<&str> = line.split(' ').collect();
        let slots = words[8..].iter().copied().filter(|word| !word.starts_with('['));
        Self {
            id: words[0].into(),
            address: words[1].into(),
            flags: words[2].split(',').filter(|flag| *flag != "myself").map(Into::into).collect(),
            primary: words[3].into(),
            slots: slots.collect::<Vec<_>>().join(" "),
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }
}

pub struct Cluster {
    pub nodes: Vec<Node>,
}

impl Cluster {
    /// So many primaries and replicas of one program.
    #[track_caller]
    pub fn start(program: &str, primaries: usize, replicas: usize, flags: &[&str]) -> Self {
        let nodes = (0..primaries + replicas).map(|_| Node::start(program, flags));
        Self::form(nodes.collect(), primaries)
    }

    /// Shares the slots evenly among the first `primaries`, and makes the other nodes their
    /// replicas in turn. It returns once the cluster is up.
    #[track_caller]
    pub fn form(nodes: Vec<Node>, primaries: usize) -> Self {
        for (index, node) in nodes.iter().enumerate() {
            node.ok(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
            if index < primaries {
                let [first, end] = [index, index + 1].map(|index| index * SLOTS / primaries);
                node.ok(&format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1));
            }
        }
        for (index, node) in nodes.iter().enumerate() {
            nodes[..index].iter().for_each(|other| node.meet(other));
        }
        for (index, node) in nodes.iter().enumerate().skip(primaries) {
            node.replicate(&nodes[index % primaries]);
        }
        let cluster = Self { nodes };
        cluster.settle();
        cluster
    }

    /// Waits until every node is up, and all have the same view, with no node failing in it.
    #[track_caller]
    pub fn settle(&self) {
        wait_until("the nodes agree", || {
            let view = self.nodes[0].view();
            let is_well = |seen: &Sighting| !seen.has("fail") && !seen.has("fail?");
            view.len() == self.nodes.len()
                && view.iter().all(is_well)
                && self.nodes.iter().all(|node| node.is_up() && node.view() == view)
        });
    }

    /// Sends a command to the first node, and on to where it is redirected.
    #[track_caller]
    pub fn call(&self, line: &str) -> Value {
        let reply = self.nodes[0].call(line);
        let Value::Error(error) = &reply else { return reply };
        let is_named = |node: &&Node| error.ends_with(&format!(":{}", node.port()));
        let target = self.nodes.iter().find(is_named).filter(|_| error.starts_with("MOVED"));
        target.map_or(reply.clone(), |node| node.call(line))
    }
}

impl Index<usize> for Cluster {
    type Output = Node;

    fn index(&self, index: usize) -> &Node {
        &self.nodes[index]
    }
}

impl IndexMut<usize> for Cluster {
    fn index_mut(&mut self, index: usize) -> &mut Node {
        &mut self.nodes[index]
    }
}
