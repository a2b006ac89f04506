//! The name of a history.

use std::fmt;

/// Forty characters, hexadecimal where they were made here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ReplicationId([u8; Self::LEN]);

impl ReplicationId {
    pub const LEN: usize = 40;
    /// What INFO shows where there is no id.
    pub const NONE: Self = Self([b'0'; Self::LEN]);

    pub fn of_entropy(entropy: [u8; Self::LEN / 2]) -> Self {
        Self(std::array::from_fn(|index| {
            let nibble = entropy[index / 2] >> (index % 2 * 4) & 0xf;
            b"0123456789abcdef"[usize::from(nibble)]
        }))
    }

    /// Letter case makes no difference.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let id: [u8; Self::LEN] = text.try_into().ok()?;
        id.iter().all(u8::is_ascii_alphanumeric).then(|| Self(id.map(|it| it.to_ascii_lowercase())))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for ReplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl fmt::Debug for ReplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
