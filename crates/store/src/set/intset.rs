//! Sorted integers of one width in one allocation, in Redis's intset format: the width and the
//! count as 32-bit words, then the integers, all little-endian. The width never narrows.

use crate::ThinBytes;

const HEADER: usize = 2 * size_of::<u32>();

#[derive(Clone, Debug)]
pub(super) struct Intset(ThinBytes);

fn width_of(value: i64) -> usize {
    match value {
        -0x8000..=0x7FFF => 2,
        -0x8000_0000..=0x7FFF_FFFF => 4,
        _ => 8,
    }
}

impl Intset {
    /// The most integers, whatever the settings say.
    pub(super) const MAX_LEN: usize = 1 << 30;

    /// `values` are in ascending order, and distinct.
    pub(super) fn from_sorted(values: &[i64]) -> Self {
        let ends = [values.first(), values.last()];
        let width = ends.into_iter().flatten().copied().map(width_of).max().unwrap_or(2);
        let mut body = Vec::with_capacity(values.len() * width);
        values.iter().for_each(|value| body.extend_from_slice(&value.to_le_bytes()[..width]));
        Self::assemble(width, [&body, &[], &[]])
    }

    fn assemble(width: usize, [a, b, c]: [&[u8]; 3]) -> Self {
        let count = (a.len() + b.len() + c.len()) / width;
        let [width, count] = [width, count].map(|word| (word as u32).to_le_bytes());
        Self(ThinBytes::concat(&[&width, &count, a, b, c]))
    }

    #[inline]
    fn width(&self) -> usize {
        self.0[0].into()
    }

    #[inline]
    fn body(&self) -> &[u8] {
        &self.0[HEADER..]
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.body().len() >> self.width().trailing_zeros()
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<i64> {
        let body = self.body();
        Some(match self.width() {
            2 => i16::from_le_bytes(*body.as_chunks().0.get(index)?).into(),
            4 => i32::from_le_bytes(*body.as_chunks().0.get(index)?).into(),
            _ => i64::from_le_bytes(*body.as_chunks().0.get(index)?),
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = i64> + Clone {
        (0..).map_while(|index| self.get(index))
    }

    /// Where `value` is, or else where it belongs.
    #[inline]
    fn search(&self, value: i64) -> Result<usize, usize> {
        fn among<const N: usize, T: Into<i64>>(
            body: &[u8],
            value: i64,
            read: impl Fn([u8; N]) -> T,
        ) -> Result<usize, usize> {
            body.as_chunks().0.binary_search_by_key(&value, |bytes| read(*bytes).into())
        }
        match self.width() {
            2 => among(self.body(), value, i16::from_le_bytes),
            4 => among(self.body(), value, i32::from_le_bytes),
            _ => among(self.body(), value, i64::from_le_bytes),
        }
    }

    #[inline]
    pub(super) fn contains(&self, value: i64) -> bool {
        self.search(value).is_ok()
    }

    pub(super) fn insert(&mut self, value: i64) -> bool {
        let Err(index) = self.search(value) else { return false };
        let width = self.width();
        *self = if width_of(value) > width {
            let mut values: Vec<_> = self.iter().collect();
            values.insert(index, value);
            Self::from_sorted(&values)
        } else {
            let (before, after) = self.body().split_at(index * width);
            Self::assemble(width, [before, &value.to_le_bytes()[..width], after])
        };
        true
    }

    pub(super) fn remove(&mut self, value: i64) -> bool {
        let Ok(index) = self.search(value) else { return false };
        let width = self.width();
        let (before, rest) = self.body().split_at(index * width);
        *self = Self::assemble(width, [before, &rest[width..], &[]]);
        true
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(i64) -> bool) {
        let cells = self.body().chunks(self.width()).zip(self.iter());
        let kept: Vec<u8> =
            cells.filter(|(_, value)| keep(*value)).flat_map(|(bytes, _)| bytes).copied().collect();
        *self = Self::assemble(self.width(), [&kept, &[], &[]]);
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.0.heap_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_are_those_of_redis() {
        let mut set = Intset::from_sorted(&[-2, 7]);
        assert_eq!(*set.0, *b"\x02\0\0\0\x02\0\0\0\xfe\xff\x07\0");
        assert!(set.insert(-0x8001) && set.remove(-0x8001));
        assert_eq!(*set.0, *b"\x04\0\0\0\x02\0\0\0\xfe\xff\xff\xff\x07\0\0\0");
    }
}
