//! Which shard a key lives on.

use crc::{CRC_16_XMODEM, Crc, Table};
use slotwise_config::ClusterMode;

const BLOCK: usize = 16;
/// It takes a whole block in one step, but what is left over a byte at a time.
static CRC: Crc<u16, Table<BLOCK>> = Crc::<u16, Table<BLOCK>>::new(&CRC_16_XMODEM);
/// Up to this many bytes take less time singly than as a block.
const FEW_BYTES: usize = 4;

#[inline]
fn crc16(bytes: &[u8]) -> u16 {
    let (head, blocks) = bytes.split_at(bytes.len() % BLOCK);
    if head.len() <= FEW_BYTES {
        return CRC.checksum(bytes);
    }
    // Zeros in front do not change this CRC, so they can fill the first block.
    let (mut digest, mut first) = (CRC.digest(), [0; BLOCK]);
    first[BLOCK - head.len()..].copy_from_slice(head);
    digest.update(&first);
    digest.update(blocks);
    digest.finalize()
}

/// One of the 16384 hash slots of Redis Cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u16);

impl Slot {
    pub const COUNT: usize = 16384;

    /// The CRC16 of the key, or of its `{hash tag}` if it has one.
    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self::wrapping(crc16(Self::tag(key).unwrap_or(key)).into())
    }

    #[inline]
    pub fn tag(key: &[u8]) -> Option<&[u8]> {
        let rest = &key[memchr::memchr(b'{', key)? + 1..];
        memchr::memchr(b'}', rest).filter(|len| *len > 0).map(|len| &rest[..len])
    }

    #[inline]
    pub(crate) fn wrapping(number: usize) -> Self {
        Self((number % Self::COUNT) as u16)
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
    /// Every server has this one, so its core does the work that only one core may do.
    pub const FIRST: Self = Self(0);

    #[inline]
    pub fn new(index: usize) -> Self {
        Self(index as u16)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Gives each shard a contiguous slice of the slots. On a node of a cluster they take turns instead,
/// so that whatever range the node serves uses every shard.
#[derive(Clone, Copy, Debug)]
pub struct SlotMap {
    shards: usize,
    mode: ClusterMode,
}

impl SlotMap {
    pub fn new(shards: usize) -> Self {
        Self::for_mode(shards, ClusterMode::No)
    }

    pub fn for_mode(shards: usize, mode: ClusterMode) -> Self {
        Self { shards, mode }
    }

    /// Whether the shards keep their keys by slot.
    #[inline]
    pub fn is_clustered(self) -> bool {
        self.mode != ClusterMode::No
    }

    /// The most that any shard has.
    pub fn slots_per_shard(self) -> usize {
        Slot::COUNT.div_ceil(self.shards)
    }

    /// A number below [`Self::slots_per_shard`] that no other slot of the same shard has.
    #[inline]
    pub fn rank(self, slot: Slot) -> usize {
        match self.mode {
            ClusterMode::Yes => usize::from(slot.0 / self.shards as u16),
            ClusterMode::No | ClusterMode::Cores => slot.index() % self.slots_per_shard(),
        }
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
        match self.mode {
            ClusterMode::Yes => ShardId(slot.0 % self.shards as u16),
            ClusterMode::No | ClusterMode::Cores => {
                ShardId::new(slot.index() * self.shards / Slot::COUNT)
            }
        }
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
    fn filling_the_first_block_changes_no_crc() {
        let bytes: Vec<u8> = (0..70).map(|at| 255 - 3 * at).collect();
        for len in 0..bytes.len() {
            assert_eq!(
                crc16(&bytes[..len]),
                Crc::<u16>::new(&CRC_16_XMODEM).checksum(&bytes[..len])
            );
        }
    }

    #[test]
    fn slots_are_those_of_redis_cluster() {
        assert_eq!(Slot::of(b"123456789").index(), 0x31c3);
        assert_eq!(Slot::of(b"a{123456789}{b}"), Slot::of(b"123456789"));
        assert_eq!(Slot::of(b"{{a}}"), Slot::of(b"{a"));
        assert_ne!(Slot::of(b"{}{a}"), Slot::of(b"a"));
    }
}
