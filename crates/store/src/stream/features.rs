//! What streams have that older versions of RDB cannot hold. Databases keep count, so that a
//! snapshot knows its version at the cut.

/// How many streams have consumers, and how many have released entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features {
    pub consumers: usize,
    pub released_entries: usize,
}

impl Features {
    /// These counts, with `old` among them replaced by `new`.
    #[inline]
    pub(crate) fn replace(self, old: Self, new: Self) -> Self {
        Self {
            consumers: self.consumers + new.consumers - old.consumers,
            released_entries: self.released_entries + new.released_entries - old.released_entries,
        }
    }
}
