//! A data directory that outlives its servers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use slotwise_testkit::{Client, Server};
use tempfile::TempDir;

use crate::start;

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
        let client = server.loaded_client();
        (server, client)
    }

    /// The last line from a server that must refuse to start here, and leave all files alone.
    #[track_caller]
    pub fn refusal(&self, flags: &[&str]) -> String {
        let before = files_under(self.path());
        let line = crate::refusal(&self.flags(&[flags, &["--save", "1 0"]].concat()));
        assert!(files_under(self.path()) == before);
        line
    }
}

fn files_under(path: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => [(path.into(), fs::read(path).unwrap())].into(),
    }
}
