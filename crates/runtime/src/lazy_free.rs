//! The thread that frees large values, so that serving cores need not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, thread};

use flume::Sender;
use slotwise_store::Garbage;

pub(crate) struct LazyFree {
    sender: Sender<Garbage>,
    pending: Arc<AtomicUsize>,
}

impl LazyFree {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = flume::unbounded::<Garbage>();
        let pending = Arc::new(AtomicUsize::new(0));
        let remaining = pending.clone();
        thread::Builder::new().name("lazy-free".into()).spawn(move || {
            for garbage in receiver {
                let objects = garbage.objects;
                drop(garbage);
                remaining.fetch_sub(objects, Relaxed);
            }
        })?;
        Ok(Self { sender, pending })
    }

    pub fn discard(&self, garbage: Garbage) {
        self.pending.fetch_add(garbage.objects, Relaxed);
        // It cannot fail: the thread lives as long as the sender.
        let _ = self.sender.send(garbage);
    }

    /// How many keys and values have yet to be freed.
    pub fn pending(&self) -> usize {
        self.pending.load(Relaxed)
    }
}
