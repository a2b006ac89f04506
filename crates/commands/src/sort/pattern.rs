//! The patterns of BY and GET: `prefix*suffix` names a string, `prefix*suffix->field` a field of
//! a hash, and `#` the element itself.

use memchr::{memchr, memmem};
use slotwise_store::Keyspace;
use slotwise_store::hash::Hash;
use slotwise_store::listpack::Text;

#[derive(Clone, Copy)]
pub(super) enum Pattern<'a> {
    Itself,
    /// Without a star, a pattern finds nothing.
    Constant,
    Key {
        prefix: &'a [u8],
        suffix: &'a [u8],
        field: Option<&'a [u8]>,
    },
}

impl<'a> Pattern<'a> {
    pub(super) fn new(text: &'a [u8]) -> Self {
        let Some(star) = memchr(b'*', text) else {
            return if text == b"#" { Self::Itself } else { Self::Constant };
        };
        let (prefix, rest) = (&text[..star], &text[star + 1..]);
        match memmem::find(rest, b"->").filter(|arrow| arrow + 2 < rest.len()) {
            Some(at) => Self::Key { prefix, suffix: &rest[..at], field: Some(&rest[at + 2..]) },
            None => Self::Key { prefix, suffix: rest, field: None },
        }
    }

    pub(super) fn names_keys(self) -> bool {
        matches!(self, Self::Key { .. })
    }

    /// Counts the key for `element` as read, and reclaims what has expired in it. This comes
    /// before [`Self::peek`]; they are apart so that many values can be held without a copy.
    pub(super) fn touch(self, keys: &mut Keyspace, element: &[u8], name: &mut Vec<u8>) {
        if let Some(key) = self.key(element, name) {
            keys.lookup(key);
        }
    }

    /// The value for `element`. A key of the wrong type has none. `name` is scratch space.
    pub(super) fn peek<'k>(
        self,
        keys: &'k Keyspace,
        element: &'k [u8],
        name: &mut Vec<u8>,
    ) -> Option<Text<'k>> {
        let mut item = || keys.peek(self.key(element, name)?);
        match self {
            Self::Itself => Some(element.into()),
            Self::Constant => None,
            Self::Key { field: None, .. } => Some(item()?.string().ok()?.bytes().into()),
            Self::Key { field: Some(field), .. } => {
                item()?.collection::<Hash>().ok()?.get_live(field, keys.horizon())
            }
        }
    }

    fn key<'n>(self, element: &[u8], name: &'n mut Vec<u8>) -> Option<&'n [u8]> {
        let Self::Key { prefix, suffix, .. } = self else { return None };
        name.clear();
        [prefix, element, suffix].iter().for_each(|part| name.extend_from_slice(part));
        Some(name)
    }
}
