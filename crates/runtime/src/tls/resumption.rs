//! The sessions that clients may resume.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rustls::server::StoresServerSessions;

/// The limit that `tls-session-cache-size 0` leaves.
const MAX_SESSIONS: usize = 1 << 20;
/// A session holds the client's certificates. One with more than this is not kept.
const MAX_SESSION_BYTES: usize = 16 << 10;

pub(super) struct SessionCache {
    size: usize,
    lifetime: Duration,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    sessions: HashMap<Vec<u8>, Vec<u8>>,
    /// The keys, oldest first. Some are of sessions that were taken since.
    ages: VecDeque<(Instant, Vec<u8>)>,
}

impl SessionCache {
    pub fn new(size: usize, lifetime: Duration) -> Self {
        let size = if size == 0 { MAX_SESSIONS } else { size.min(MAX_SESSIONS) };
        Self { size, lifetime, kept: Mutex::default() }
    }

    /// The sessions, once the old ones have gone and there is room for `more`.
    fn pruned(&self, more: usize) -> MutexGuard<'_, Kept> {
        let mut kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        while let is_full = kept.ages.len() + more > self.size
            && let Some((_, key)) =
                kept.ages.pop_front_if(|(since, _)| is_full || since.elapsed() >= self.lifetime)
        {
            kept.sessions.remove(&key);
        }
        kept
    }
}

impl StoresServerSessions for SessionCache {
    fn put(&self, key: Vec<u8>, session: Vec<u8>) -> bool {
        let fits = session.len() <= MAX_SESSION_BYTES;
        if fits {
            let mut kept = self.pruned(1);
            kept.ages.push_back((Instant::now(), key.clone()));
            kept.sessions.insert(key, session);
        }
        fits
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.pruned(0).sessions.get(key).cloned()
    }

    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.pruned(0).sessions.remove(key)
    }

    fn can_cache(&self) -> bool {
        true
    }
}

/// The sessions are secrets.
impl fmt::Debug for SessionCache {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("SessionCache").finish_non_exhaustive()
    }
}
