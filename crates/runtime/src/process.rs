//! The process, as the engine sees it.

use std::io;
use std::path::PathBuf;
use std::time::SystemTime;

use crossbeam_utils::CachePadded;
use flume::Sender;
use slotwise_config::Settings;
use slotwise_engine::{Message, System};
use slotwise_store::{Garbage, ShardId};

use crate::mailbox::{Mail, Mailbox};
use crate::{descriptors, files, logger};

pub(crate) struct Process {
    pub mailboxes: Vec<CachePadded<Mailbox>>,
    pub settings_file: Option<PathBuf>,
    pub clock: quanta::Clock,
    /// To the thread that frees large values.
    pub garbage: Sender<Garbage>,
    /// Closing it ends the main thread's wait for signals.
    pub signals: signal_hook::iterator::Handle,
}

impl System for Process {
    fn unix_micros(&self) -> i64 {
        SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as i64)
    }

    fn nanos(&self) -> u64 {
        self.clock.delta_as_nanos(0, self.clock.raw())
    }

    fn send(&self, shard: ShardId, message: Message) {
        self.mailboxes[shard.index()].send(Mail::Message(message));
    }

    fn discard(&self, garbage: Garbage) {
        // If the thread is gone, the garbage is dropped here.
        let _ = self.garbage.send(garbage);
    }

    fn reconfigure(&self, old: &Settings, new: &Settings) -> Result<(), (&'static str, String)> {
        if new.maxclients > old.maxclients {
            let fit = descriptors::make_room_for(new.maxclients, self.mailboxes.len());
            if fit < new.maxclients {
                let reason =
                    "The operating system is not able to handle the specified number of clients";
                return Err(("maxclients", format!("{reason}, try with {fit}")));
            }
        }
        if new.dir != old.dir {
            std::env::set_current_dir(&new.dir).map_err(|error| ("dir", error.to_string()))?;
        }
        logger::set_level(new.loglevel);
        Ok(())
    }

    fn rewrite_settings(&self, settings: &Settings) -> Option<io::Result<()>> {
        self.settings_file.as_ref().map(|file| files::rewrite_settings(file, settings))
    }

    fn shut_down(&self) {
        self.signals.close();
    }
}
