//! The list type: one listpack while it is short, then a quicklist, and a listpack again once it
//! has shrunk to half the limit.
//!
//! Elements are lent to a visitor rather than returned, because those of a compressed node exist
//! only while it is being read.

mod limits;
mod node;
mod quicklist;
mod saved;
#[cfg(test)]
mod tests;

use std::ops::ControlFlow;

pub use limits::ListLimits;
use quicklist::Quicklist;
pub use saved::Piece;

use crate::alloc::PackedBox;
use crate::listpack::{Element, Iter, Listpack};
use crate::{Collection, Sweep};

/// One end of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Head,
    Tail,
}

impl End {
    /// The index of the item `steps` from this end, among `len`. It is its own inverse.
    #[inline]
    pub fn index(self, steps: usize, len: usize) -> usize {
        match self {
            Self::Head => steps,
            Self::Tail => len - 1 - steps,
        }
    }
}

#[derive(Clone)]
pub struct List(Form);

#[derive(Clone)]
enum Form {
    Packed(Listpack),
    Long(PackedBox<Quicklist>),
}

impl Default for List {
    fn default() -> Self {
        Self(Form::Packed(Listpack::new()))
    }
}

impl List {
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Packed(pack) => pack.len(),
            Form::Long(list) => list.len(),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Shows `visit` the elements from one end on, after the first `skip`, until it breaks.
    #[inline]
    pub fn walk(&self, from: End, skip: usize, mut visit: impl FnMut(Element) -> ControlFlow<()>) {
        let len = self.len();
        if skip < len {
            let _ = match &self.0 {
                Form::Packed(pack) => visit_entries(pack.iter(), len, from, skip, &mut visit),
                Form::Long(list) => list.walk(from, skip, &mut visit),
            };
        }
    }

    /// Shows `visit` up to `count` elements from one end on, after the first `skip`.
    #[inline]
    pub fn for_each(&self, from: End, skip: usize, count: usize, mut visit: impl FnMut(Element)) {
        let mut left = count;
        if left > 0 {
            self.walk(from, skip, |element| {
                visit(element);
                left -= 1;
                if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        }
    }

    /// A copy of the element at one end.
    pub fn peek(&self, end: End) -> Option<Vec<u8>> {
        let mut text = None;
        self.for_each(end, 0, 1, |element| text = Some(element.to_vec()));
        text
    }

    /// The index of the first element equal to `text`.
    pub fn position(&self, text: &[u8]) -> Option<usize> {
        let (needle, mut index) = (Element::new(text), 0);
        self.walk(End::Head, 0, |element| {
            if element == needle {
                return ControlFlow::Break(());
            }
            index += 1;
            ControlFlow::Continue(())
        });
        (index < self.len()).then_some(index)
    }

    #[inline]
    pub fn push(&mut self, end: End, text: &[u8], limits: ListLimits) {
        self.push_all(end, [text].into_iter(), limits);
    }

    /// Pushes each of `texts` in turn, so that the last ends up outermost.
    #[inline]
    pub fn push_all<'a>(
        &mut self,
        end: End,
        texts: impl Iterator<Item = &'a [u8]> + Clone,
        limits: ListLimits,
    ) {
        match self.form_for(texts.clone(), limits) {
            Form::Packed(pack) => texts.for_each(|text| {
                let at = if end == End::Head { pack.start() } else { pack.end() };
                pack.insert(at, &[Element::new(text)]);
            }),
            Form::Long(list) => texts.for_each(|text| list.push(end, text)),
        }
    }

    /// Drops up to `count` elements from one end.
    #[inline]
    pub fn shorten(&mut self, end: End, count: usize, limits: ListLimits) {
        let len = self.len();
        let count = count.min(len);
        match (&mut self.0, end) {
            (Form::Packed(pack), End::Head) => pack.remove(pack.start(), count),
            (Form::Packed(pack), End::Tail) => pack.remove(pack.seek(len - count), count),
            (Form::Long(list), _) => list.shorten(end, count),
        }
        self.pack_if_small(limits);
    }

    /// Overwrites element number `index`, which must exist.
    pub fn set(&mut self, index: usize, text: &[u8], limits: ListLimits) {
        assert!(index < self.len());
        match self.form_for([text].into_iter(), limits) {
            Form::Packed(pack) => pack.replace(pack.seek(index), Element::new(text)),
            Form::Long(list) => list.set(index, text),
        }
        self.pack_if_small(limits);
    }

    /// Puts `text` next to element number `index`, which must exist, on the side toward `side`.
    pub fn insert(&mut self, index: usize, side: End, text: &[u8], limits: ListLimits) {
        assert!(index < self.len());
        match self.form_for([text].into_iter(), limits) {
            Form::Packed(pack) => {
                let at = pack.seek(index + usize::from(side == End::Tail));
                pack.insert(at, &[Element::new(text)]);
            }
            Form::Long(list) => list.insert(index, side, text),
        }
    }

    /// Removes up to `limit` elements equal to `text`, nearest `from` first; returns how many.
    pub fn remove(&mut self, text: &[u8], from: End, limit: usize, limits: ListLimits) -> usize {
        let needle = Element::new(text);
        let removed = match &mut self.0 {
            _ if limit == 0 => 0,
            Form::Packed(pack) => {
                let (kept, removed) = node::without(pack.entries(), needle, from, limit);
                if removed > 0 {
                    *pack = Listpack::from_entries(&kept, pack.len() - removed);
                }
                removed
            }
            Form::Long(list) => list.remove(needle, from, limit),
        };
        if removed > 0 {
            self.pack_if_small(limits);
        }
        removed
    }

    /// The list in a form that can take `texts` more.
    #[inline]
    fn form_for<'a>(
        &mut self,
        texts: impl Iterator<Item = &'a [u8]>,
        limits: ListLimits,
    ) -> &mut Form {
        if let Form::Packed(pack) = &self.0 {
            let (bytes, count) = texts.fold((pack.entries().len(), pack.len()), |sum, text| {
                (sum.0 + text.len(), sum.1 + 1)
            });
            // Or any number of empty strings would fit.
            if !limits.hold(bytes.max(count), count) {
                self.0 = Form::Long(PackedBox::new(Quicklist::new(pack, limits)));
            }
        }
        &mut self.0
    }

    #[inline]
    fn pack_if_small(&mut self, limits: ListLimits) {
        if let Form::Long(list) = &self.0
            && list.nodes().len() == 1
            && let node = &list.nodes()[0]
            && !node.is_plain()
            && limits.half_hold(node.bytes(), node.len())
        {
            self.0 = Form::Packed(node.to_listpack());
        }
    }
}

impl Collection for List {
    const TYPE_NAME: &'static str = "list";

    #[inline]
    fn is_void(&self) -> bool {
        match &self.0 {
            Form::Packed(pack) => pack.is_empty(),
            Form::Long(list) => list.len() == 0,
        }
    }

    #[inline]
    fn heap_bytes(&self) -> usize {
        match &self.0 {
            Form::Packed(pack) => pack.heap_bytes(),
            Form::Long(list) => list.heap_bytes(),
        }
    }

    fn renew(&mut self, sweep: &mut Sweep) -> bool {
        let Form::Long(list) = &mut self.0 else { return false };
        list.renew(sweep)
    }

    fn recount(&self) -> usize {
        match &self.0 {
            Form::Packed(_) => self.heap_bytes(),
            Form::Long(list) => list.recount(),
        }
    }

    fn encoding(&self) -> &'static str {
        match &self.0 {
            Form::Packed(_) => "listpack",
            Form::Long(_) => "quicklist",
        }
    }
}

/// Shows `visit` the `len` elements of `entries` from one end on, after the first `skip`.
#[inline]
fn visit_entries(
    entries: Iter,
    len: usize,
    from: End,
    skip: usize,
    visit: &mut impl FnMut(Element) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let cut = |index| entries.clone().split_at(entries.clone().seek(index, len));
    match from {
        End::Head => cut(skip).1.try_for_each(visit),
        End::Tail => cut(len - skip).0.rev().try_for_each(visit),
    }
}
