//! Which shard a key lives on.

/// One of the 16384 hash slots of Redis Cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u16);

impl Slot {
    pub const COUNT: usize = 16384;

    /// The CRC16 of the key, or of its `{hash tag}` if it has one.
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        let tag = memchr::memchr(b'{', key).and_then(|open| {
            let rest = &key[open + 1..];
            memchr::memchr(b'}', rest).filter(|len| *len > 0).map(|len| &rest[..len])
        });
        Self(crc16::State::<crc16::XMODEM>::calculate(tag.unwrap_or(key)) % Self::COUNT as u16)
    }

    pub fn new(index: usize) -> Option<Self> {
        (index < Self::COUNT).then_some(Self(index as u16))
    }

    pub fn all() -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator + Clone {
        (0..Self::COUNT as u16).map(Self)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ShardId(u16);

impl ShardId {
    #[inline]
    pub fn new(index: usize) -> Self {
        Self(index as u16)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Gives each shard a contiguous slice of the slots.
#[derive(Clone, Copy, Debug)]
pub struct SlotMap {
    shards: usize,
}

impl SlotMap {
    pub fn new(shards: usize) -> Self {
        Self { shards }
    }

    #[inline]
    pub fn shard_count(self) -> usize {
        self.shards
    }

    pub fn shards(self) -> impl ExactSizeIterator<Item = ShardId> + Clone {
        (0..self.shards).map(ShardId::new)
    }

    #[inline]
    pub fn owner(self, slot: Slot) -> ShardId {
        ShardId::new(slot.index() * self.shards / Slot::COUNT)
    }

    #[inline]
    pub fn shard_of(self, key: &[u8]) -> ShardId {
        if self.shards == 1 { ShardId(0) } else { self.owner(Slot::of(key)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_are_those_of_redis_cluster() {
        assert_eq!(Slot::of(b"123456789").index(), 0x31c3);
        assert_eq!(Slot::of(b"a{123456789}{b}"), Slot::of(b"123456789"));
        assert_eq!(Slot::of(b"{{a}}"), Slot::of(b"{a"));
        assert_ne!(Slot::of(b"{}{a}"), Slot::of(b"a"));
    }
}
