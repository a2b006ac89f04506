//! Reads back the file that was written for a full sync, at the pace of its replicas.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::thread;

use futures_lite::StreamExt;
use slotwise_engine::Chunks;

const CHUNK_BYTES: usize = 512 << 10;

/// The file loses its name at once, so its space is freed however the reading ends.
pub(crate) fn read_back(path: &Path) -> io::Result<Chunks> {
    let file = File::open(path);
    fs::remove_file(path)?;
    let (file, (sender, receiver)) = (file?, flume::bounded(1));
    let read_all = move || {
        loop {
            let mut chunk = Vec::with_capacity(CHUNK_BYTES);
            let read = (&file).take(CHUNK_BYTES as u64).read_to_end(&mut chunk);
            if matches!(read, Ok(0)) || sender.send(read.map(|_| chunk)).is_err() {
                return;
            }
        }
    };
    thread::Builder::new().name("full-sync".into()).spawn(read_all)?;
    let mut chunks = receiver.into_stream();
    Ok(Box::new(move |context| chunks.poll_next(context).map(Option::transpose)))
}
