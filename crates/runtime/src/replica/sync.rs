//! A full sync: takes the primary's snapshot, and has it loaded as `repl-diskless-load` says.

use std::time::Duration;

use slotwise_engine::{LinkState, Loader};
use slotwise_replication::link::Event;
use slotwise_replication::{ReplicationId, StreamPoint};

use super::Failure;
use super::connection::Connection;
use super::spill::Spill;
use crate::load::WAIT;

/// `key-load-delay` is slept in steps of this length, between which the primary hears of it.
const DELAY_STEP: Duration = Duration::from_millis(100);

/// A snapshot that is being loaded.
struct Load {
    loader: Loader,
    fed: u64,
    has_ended: bool,
}

fn unloadable(cause: impl std::fmt::Display) -> Failure {
    format!("its snapshot cannot be loaded: {cause}").into()
}

impl Connection<'_> {
    /// Returns the point in the primary's history at which the data now is.
    pub async fn full_sync(
        &mut self,
        id: ReplicationId,
        offset: u64,
    ) -> Result<StreamPoint, Failure> {
        log::info!("Beginning a full sync, at offset {offset} of the history {id}");
        let upstream = self.upstream;
        upstream.set_state(LinkState::Sync);
        let Event::SnapshotBegins(len) = self.next_event().await? else {
            unreachable!("a snapshot begins before it does anything else")
        };
        upstream.snapshot_begins(len);
        let settings = upstream.settings();
        let spill = match settings.repl_diskless_load {
            "flushdb" => None,
            "on-empty-db" if !upstream.has_keys().await => None,
            "swapdb" => Some(Spill::in_memory()),
            _ => Some(Spill::in_directory(&settings.dir).await?),
        };
        let mut load;
        if let Some(mut spill) = spill {
            while let Some(bytes) = self.snapshot_bytes().await? {
                spill.put(bytes).await?;
            }
            load = self.begin_load(spill.len()).await;
            while let Some(bytes) = spill.take().await? {
                self.feed(&mut load, &bytes).await?;
            }
        } else {
            load = self.begin_load(len.unwrap_or(0)).await;
            while let Some(bytes) = self.snapshot_bytes().await? {
                self.feed(&mut load, &bytes).await?;
            }
        }
        self.feed(&mut load, &[]).await?;
        if let extra @ 1.. = load.fed - load.loader.offset() {
            return Err(unloadable(format!("{extra} bytes follow its end")));
        }
        let point = StreamPoint { id, offset, db: load.loader.stream_db() };
        upstream.finish_replacing(point).await;
        self.link.loaded(point.db, upstream.now());
        log::info!("The full sync is complete: {} bytes", load.fed);
        Ok(point)
    }

    async fn snapshot_bytes(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let Event::SnapshotBytes(bytes) = self.next_event().await? else { return Ok(None) };
        self.upstream.snapshot_grew(bytes.len());
        Ok(Some(bytes))
    }

    async fn begin_load(&self, len: u64) -> Load {
        Load { loader: self.upstream.begin_replacing(len).await, fed: 0, has_ended: false }
    }

    /// Gives the loader more bytes, or none for the end, and waits while the cores are behind.
    async fn feed(&mut self, load: &mut Load, bytes: &[u8]) -> Result<(), Failure> {
        load.fed += bytes.len() as u64;
        if load.has_ended {
            return Ok(());
        }
        let keys = load.loader.keys_read();
        load.has_ended = load.loader.feed(bytes).map_err(unloadable)?;
        let micros_per_key = self.upstream.settings().key_load_delay;
        let mut delay =
            Duration::from_micros(micros_per_key.saturating_mul(load.loader.keys_read() - keys));
        loop {
            // If the primary has gone meanwhile, its whole snapshot is worth all the more.
            let _ = self.speak().await;
            if !load.loader.is_busy().map_err(unloadable)? && delay.is_zero() {
                break;
            }
            glommio::timer::sleep(delay.clamp(WAIT, DELAY_STEP)).await;
            delay = delay.saturating_sub(DELAY_STEP);
        }
        self.link.excuse_silence(self.upstream.now());
        glommio::yield_if_needed().await;
        Ok(())
    }
}
