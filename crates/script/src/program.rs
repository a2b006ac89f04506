//! The source of one script or library, shared by the catalog and the cores that compiled it.

use std::ops::Deref;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use crate::analysis::{self, KeyRules, Verdict};
use crate::sandbox::Purpose;
use crate::{Flags, header};

/// A SHA-1 digest, in lower-case hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sha([u8; 40]);

impl Sha {
    pub fn of(source: &[u8]) -> Self {
        let digest = sha1_smol::Sha1::from(source).digest().bytes();
        Self(std::array::from_fn(|at| {
            let nibble = if at % 2 == 0 { digest[at / 2] >> 4 } else { digest[at / 2] & 0xf };
            b"0123456789abcdef"[usize::from(nibble)]
        }))
    }

    /// Takes any 40 bytes: what is no digest names no script.
    pub fn parse(text: &[u8]) -> Option<Self> {
        <[u8; 40]>::try_from(text).ok().map(|text| Self(text.map(|byte| byte.to_ascii_lowercase())))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

pub(crate) struct Program {
    pub sha: Sha,
    pub source: Box<[u8]>,
    pub purpose: Purpose,
    /// What a script's `#!` line declares.
    pub flags: Option<Flags>,
    /// The script cache's clock when this last ran.
    pub last_used: AtomicU64,
    verdict: OnceLock<Verdict>,
    retired: AtomicBool,
}

impl Program {
    pub fn code(&self) -> &[u8] {
        header::code(&self.source)
    }

    /// Worked out on first use, which a script that is sent only once never reaches.
    pub fn verdict(&self, rules: KeyRules) -> Verdict {
        *self.verdict.get_or_init(|| analysis::analyse(self.code(), self.purpose, rules))
    }

    /// Whether the catalog has dropped this, so that compiled copies must not be run.
    pub fn is_retired(&self) -> bool {
        self.retired.load(Acquire)
    }
}

/// The one owner of a program, which retires it when dropped.
pub(crate) struct Lease(Arc<Program>);

impl Lease {
    pub fn new(sha: Sha, source: &[u8], purpose: Purpose, flags: Option<Flags>) -> Self {
        Self(Arc::new(Program {
            sha,
            source: source.into(),
            purpose,
            flags,
            last_used: AtomicU64::new(0),
            verdict: OnceLock::new(),
            retired: AtomicBool::new(false),
        }))
    }
}

impl Deref for Lease {
    type Target = Arc<Program>;

    fn deref(&self) -> &Arc<Program> {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.retired.store(true, Release);
    }
}
