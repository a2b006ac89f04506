//! The scripts of a process. Those from SCRIPT LOAD stay; of those that only EVAL brought, the
//! least recently used make way for new ones.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::Sha;
use crate::program::{Lease, Program};

const MAX_EVAL_SCRIPTS: usize = 500;

#[derive(Default)]
pub(crate) struct Cache {
    scripts: HashMap<Sha, Lease>,
    /// The scripts that may be evicted, oldest first.
    evictable: Vec<Arc<Program>>,
    pub bytes: usize,
    pub evicted: u64,
}

impl Cache {
    pub fn len(&self) -> usize {
        self.scripts.len()
    }

    pub fn get(&self, sha: &Sha) -> Option<&Arc<Program>> {
        self.scripts.get(sha).map(|lease| &**lease)
    }

    /// Adds a script, unless another core just has.
    pub fn insert(&mut self, script: Lease) -> Arc<Program> {
        if let Some(known) = self.get(&script.sha) {
            return known.clone();
        }
        let program = Arc::clone(&script);
        self.bytes += program.source.len();
        self.scripts.insert(program.sha, script);
        self.evictable.push(program.clone());
        program
    }

    /// Keeps a script from eviction.
    pub fn pin(&mut self, sha: &Sha) {
        self.evictable.retain(|program| program.sha != *sha);
    }

    pub fn evict(&mut self) {
        while self.evictable.len() > MAX_EVAL_SCRIPTS {
            let age = |&at: &usize| self.evictable[at].last_used.load(Relaxed);
            let oldest = (0..self.evictable.len()).min_by_key(age).unwrap_or(0);
            let program = self.evictable.remove(oldest);
            self.scripts.remove(&program.sha);
            self.bytes -= program.source.len();
            self.evicted += 1;
        }
    }

    pub fn clear(&mut self) {
        *self = Self { evicted: self.evicted, ..Self::default() };
    }
}
