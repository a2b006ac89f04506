//! How large a list's packed pieces may be, and which of them are compressed.

use slotwise_config::Settings;

use crate::listpack;

/// The size of a piece when the setting counts elements rather than bytes.
const COUNTED_BYTES: usize = 8192;

/// `list-max-listpack-size` and `list-compress-depth`, decoded.
#[derive(Clone, Copy, Debug)]
pub struct ListLimits {
    /// The size of a piece as a listpack, header included.
    pub(super) bytes: usize,
    pub(super) count: usize,
    /// Whether the setting is a number of elements.
    counted: bool,
    /// How many nodes at each end stay uncompressed; zero turns compression off.
    pub(super) depth: usize,
}

impl ListLimits {
    /// A negative `max_listpack_size` picks 4, 8, 16, 32 or 64 KiB; any other counts elements.
    #[inline]
    pub fn new(max_listpack_size: i64, compress_depth: usize) -> Self {
        let (bytes, count) = match usize::try_from(max_listpack_size) {
            Ok(count) => (COUNTED_BYTES, count.max(1)),
            Err(_) => (2048 << max_listpack_size.unsigned_abs().min(5), usize::MAX),
        };
        Self { bytes, count, counted: max_listpack_size >= 0, depth: compress_depth }
    }

    /// Whether one piece can hold `count` elements whose entries take `bytes`.
    #[inline]
    pub(super) fn hold(self, bytes: usize, count: usize) -> bool {
        bytes + listpack::OVERHEAD <= self.bytes && count <= self.count
    }

    /// Whether such a piece is at most half full. Only then does a shrinking list become packed
    /// again, so that one hovering at the limit does not convert back and forth.
    #[inline]
    pub(super) fn half_hold(self, bytes: usize, count: usize) -> bool {
        if self.counted {
            count <= self.count / 2 && self.hold(bytes, count)
        } else {
            bytes + listpack::OVERHEAD <= self.bytes / 2
        }
    }
}

impl From<&Settings> for ListLimits {
    #[inline]
    fn from(settings: &Settings) -> Self {
        Self::new(settings.list_max_listpack_size, settings.list_compress_depth)
    }
}
