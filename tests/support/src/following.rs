//! Replicas, of any of the servers.

use crate::{Client, Server, wait_until};

impl Client {
    /// One field of INFO's replication section, or nothing.
    #[track_caller]
    pub fn replication(&mut self, field: &str) -> String {
        let (info, name) = (self.call("INFO replication"), format!("{field}:"));
        info.text().lines().find_map(|line| line.strip_prefix(&name)).unwrap_or_default().into()
    }

    #[track_caller]
    pub fn wait_for_link(&mut self, status: &str) {
        let what = format!("the link is {status}");
        wait_until(&what, || self.replication("master_link_status") == status);
    }
}

impl Server {
    /// Makes it a replica, without waiting for the link.
    #[track_caller]
    pub fn follow(&self, primary: &Self) {
        self.client().ok(&format!("REPLICAOF 127.0.0.1 {}", primary.address().port()));
    }

    /// Waits until it has applied all that `primary` has written so far.
    #[track_caller]
    pub fn catch_up(&self, primary: &Self) {
        let (mut own, mut primary) = (self.client(), primary.client());
        let offset = |client: &mut Client| client.replication("master_repl_offset").parse::<u64>();
        wait_until("it has the primary's history", || {
            own.replication("master_link_status") == "up"
                && own.replication("master_replid") == primary.replication("master_replid")
        });
        let goal = offset(&mut primary).unwrap();
        wait_until("it has caught up", || offset(&mut own).unwrap() >= goal);
    }
}
