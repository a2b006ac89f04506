//! A data directory that outlives its servers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use slotwise_testkit::{Client, Server, wait_until};
use tempfile::TempDir;

use crate::{PROGRAM, start};

pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn flags<'a>(&'a self, flags: &[&'a str]) -> Vec<&'a str> {
        [&["--dir", self.path().to_str().unwrap()], flags].concat()
    }

    /// Starts a server here, and waits until it has loaded.
    #[track_caller]
    pub fn start(&self, flags: &[&str]) -> (Server, Client) {
        let server = start(&self.flags(flags));
        let mut client = server.client();
        wait_until("it has loaded", || client.info("loading").integer() == 0);
        (server, client)
    }

    /// The last line from a server that must refuse to start here, and leave all files alone.
    #[track_caller]
    pub fn refusal(&self, flags: &[&str]) -> String {
        let before = files_under(self.path());
        let flags = self.flags(&[flags, &["--save", "1 0"]].concat());
        let mut server = Server::spawn(Command::new(PROGRAM).args(flags)).unwrap();
        assert_eq!(server.wait_for_exit().code(), Some(1));
        assert!(files_under(self.path()) == before);
        server.log().lines().last().unwrap().to_owned()
    }
}

fn files_under(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => [(path.into(), fs::read(path).unwrap())].into(),
    }
}
