//! The thread that frees large values, so that serving cores need not.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{io, thread};

use flume::Sender;
use slotwise_store::Garbage;

use crate::allocator;

/// With this many values waiting, a core frees its own, which slows the clients that make them.
const MAX_WAITING: usize = 65_536;

pub(crate) struct LazyFree {
    sender: Sender<Garbage>,
    pending: Arc<AtomicUsize>,
}

impl LazyFree {
    pub fn start() -> io::Result<Self> {
        let (sender, receiver) = flume::bounded::<Garbage>(MAX_WAITING);
        let pending = Arc::new(AtomicUsize::new(0));
        let remaining = pending.clone();
        thread::Builder::new().name("lazy-free".into()).spawn(move || {
            for garbage in &receiver {
                let objects = garbage.objects;
                drop(garbage);
                remaining.fetch_sub(objects, Relaxed);
                if receiver.is_empty() {
                    allocator::flush_cache();
                }
            }
        })?;
        Ok(Self { sender, pending })
    }

    pub fn discard(&self, garbage: Garbage) {
        self.pending.fetch_add(garbage.objects, Relaxed);
        if let Err(refused) = self.sender.try_send(garbage) {
            self.pending.fetch_sub(refused.into_inner().objects, Relaxed);
        }
    }

    /// How many keys and values have yet to be freed.
    pub fn pending(&self) -> usize {
        self.pending.load(Relaxed)
    }
}
