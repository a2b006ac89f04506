//! DEBUG RELOAD: saves and loads again, on one core, while every client waits.

use std::error::Error as StdError;
use std::io::Read;

use slotwise_commands::prelude::*;

use super::{Loader, Progress, Source};
use crate::commands::DEBUGGING;
use crate::exec::Exec;
use crate::registry::{Declaration, Handler, declare};

const READ_BYTES: usize = 256 << 10;

pub(crate) const RELOAD: Declaration =
    declare("debug|reload", -2, Handler::Exclusive(reload)).flags(DEBUGGING).docs(
        "1.0.0",
        "[NOSAVE] [NOFLUSH] [MERGE]",
        "Saves a snapshot, empties the server, and loads the snapshot.",
    );

fn reload(exec: &mut Exec<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let (mut nosave, mut noflush, mut merge) = Default::default();
    while let Some(word) = args.keyword() {
        *match word.as_str() {
            "NOSAVE" => &mut nosave,
            "NOFLUSH" => &mut noflush,
            "MERGE" => &mut merge,
            _ => {
                return Err(Error::new(
                    "ERR DEBUG RELOAD only supports the MERGE, NOFLUSH and NOSAVE options.",
                ));
            }
        } = true;
    }
    if exec.core.shared.is_loading() {
        return Err(crate::restrictions::LOADING);
    }
    if !nosave && !exec.save() {
        return Err(Error::new("ERR"));
    }
    let settings = &exec.core.policy.settings;
    let path = settings.dir.join(&settings.dbfilename);
    let file = exec.core.shared.system.open(&path);
    file.map_err(Into::into).and_then(|file| exec.load(file, !noflush, merge)).map_err(
        |error| {
            log::warn!("Cannot load {}: {error}", path.display());
            Error::new("ERR Error trying to load the RDB dump, check server logs.")
        },
    )?;
    reply.ok();
    Ok(())
}

impl Exec<'_> {
    /// Drops all keys and libraries. Unlike FLUSHALL, it leaves the snapshot file alone.
    pub fn empty_for_loading(&mut self, lazily: bool) {
        for db in 0..self.bench.keys.dbs_in_use() {
            self.bench.keys.flush(Some(db), lazily);
        }
        self.flush_libraries();
    }

    fn load(
        &mut self,
        mut file: Box<dyn Read>,
        flushes: bool,
        merges: bool,
    ) -> std::result::Result<(), Box<dyn StdError>> {
        // To those who count changes, such as the journal, the data is the same afterwards.
        let changes = self.bench.keys.changes.count;
        if flushes {
            self.empty_for_loading(false);
        }
        self.bench.keys.changes.count = changes;
        let shared = self.core.shared.clone();
        let reported_at = slotwise_store::UnixMillis::NEVER;
        *shared.loading.progress.lock() = Progress { reported_at, ..Progress::default() };
        let (mut loader, mut buffer) = (Loader::new(shared, Source::Snapshot), vec![0; READ_BYTES]);
        loop {
            let len = file.read(&mut buffer)?;
            if loader.read(&buffer[..len], |_, parcel| self.unpack(&parcel, merges))? {
                return Ok(());
            }
        }
    }
}
