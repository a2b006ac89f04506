//! What a key can hold. A new type is one line in `value_types!` and an impl of [`Collection`].

use slotwise_resp::Blob;

use crate::defrag::{MAX_SHARED_BYTES, STEP_BYTES};
use crate::stream::Features;
use crate::{Event, Sweep, UnixMillis, alloc_size};

/// What the keyspace needs to know of any value other than a string.
pub trait Collection: Clone + Send + 'static {
    /// What TYPE answers.
    const TYPE_NAME: &'static str;

    /// What OBJECT ENCODING answers.
    fn encoding(&self) -> &'static str;

    /// The memory that it points to, in constant time.
    fn heap_bytes(&self) -> usize;

    /// What [`Self::heap_bytes`] should be, counted afresh.
    fn recount(&self) -> usize;

    /// Whether its key goes away, as that of an emptied list does and that of a stream does not.
    fn is_void(&self) -> bool;

    /// In constant time.
    fn features(&self) -> Features {
        Features::default()
    }

    /// No member expires before this time. It may be earlier than needed.
    fn next_deadline(&self) -> Option<UnixMillis> {
        None
    }

    /// Removes up to `limit` members whose deadline is before `now`, or all of them from a packed
    /// form, and reports each. If fewer than `limit` go, [`Self::next_deadline`] is no longer
    /// before `now`; otherwise it hides the rest.
    fn expire_members(&mut self, _now: UnixMillis, _limit: usize, _gone: &mut dyn FnMut(&[u8])) {}

    /// Allocates the next of its small parts again, for a value that is too large to copy whole.
    /// Returns whether more remain.
    fn renew(&mut self, _sweep: &mut Sweep) -> bool {
        false
    }
}

/// The event for members that have expired.
pub(crate) const MEMBERS_EXPIRED: Event = Event::hash("hexpired");

/// A [`Collection`] that is a variant of [`Value`].
pub trait Stored: Collection + Into<Value> {
    fn of(value: &Value) -> Option<&Self>;
    fn of_mut(value: &mut Value) -> Option<&mut Self>;
}

macro_rules! value_types {
    ($($variant:ident($type:ty),)*) => {
        #[derive(Clone)]
        pub enum Value {
            String(Blob),
            $($variant($type),)*
        }

        impl Value {
            pub fn type_name(&self) -> &'static str {
                match self {
                    Self::String(_) => "string",
                    $(Self::$variant(_) => <$type as Collection>::TYPE_NAME,)*
                }
            }

            pub fn encoding(&self) -> &'static str {
                match self {
                    Self::String(_) => "raw",
                    $(Self::$variant(value) => Collection::encoding(value),)*
                }
            }

            #[inline]
            pub fn heap_bytes(&self) -> usize {
                match self {
                    Self::String(blob) => blob_bytes(blob),
                    $(Self::$variant(value) => Collection::heap_bytes(value),)*
                }
            }

            pub fn recount(&self) -> usize {
                match self {
                    Self::String(blob) => blob_bytes(blob),
                    $(Self::$variant(value) => Collection::recount(value),)*
                }
            }

            pub fn is_void(&self) -> bool {
                match self {
                    Self::String(_) => false,
                    $(Self::$variant(value) => Collection::is_void(value),)*
                }
            }

            #[inline]
            pub(crate) fn features(&self) -> Features {
                match self {
                    Self::String(_) => Features::default(),
                    $(Self::$variant(value) => Collection::features(value),)*
                }
            }

            #[inline]
            pub(crate) fn next_deadline(&self) -> Option<UnixMillis> {
                match self {
                    Self::String(_) => None,
                    $(Self::$variant(value) => Collection::next_deadline(value),)*
                }
            }

            /// Allocates it again, or the next part of it. Returns whether more remains.
            pub(crate) fn renew(&mut self, sweep: &mut Sweep) -> bool {
                match self {
                    Self::String(blob) => renew_blob(blob),
                    $(Self::$variant(value) if Collection::heap_bytes(value) > STEP_BYTES => {
                        return Collection::renew(value, sweep);
                    })*
                    $(Self::$variant(value) => *value = value.clone(),)*
                }
                false
            }

            pub(crate) fn expire_members(
                &mut self,
                now: UnixMillis,
                limit: usize,
                gone: &mut dyn FnMut(&[u8]),
            ) {
                match self {
                    Self::String(_) => _ = (now, limit, gone),
                    $(Self::$variant(value) => Collection::expire_members(value, now, limit, gone),)*
                }
            }
        }

        $(
            impl From<$type> for Value {
                fn from(value: $type) -> Self {
                    Self::$variant(value)
                }
            }

            impl Stored for $type {
                #[inline]
                fn of(value: &Value) -> Option<&Self> {
                    if let Value::$variant(value) = value { Some(value) } else { None }
                }

                #[inline]
                fn of_mut(value: &mut Value) -> Option<&mut Self> {
                    if let Value::$variant(value) = value { Some(value) } else { None }
                }
            }
        )*
    };
}

value_types! {
    // One line to a type, in the order of the alphabet.
    Bloom(crate::sketch::Bloom),
    CountMin(crate::sketch::CountMin),
    Hash(crate::hash::Hash),
    List(crate::list::List),
    Set(crate::set::Set),
    SortedSet(crate::sorted_set::SortedSet),
    Stream(crate::stream::Stream),
}

impl Value {
    #[inline]
    pub(crate) fn blob(&self) -> Option<&Blob> {
        if let Self::String(blob) = self { Some(blob) } else { None }
    }

    pub(crate) fn blob_mut(&mut self) -> Option<&mut Blob> {
        if let Self::String(blob) = self { Some(blob) } else { None }
    }
}

const _: () = assert!(size_of::<Value>() <= 16, "a value lives inside its key's entry");

fn blob_bytes(blob: &Blob) -> usize {
    const COUNTS: usize = 2 * size_of::<usize>();
    alloc_size(COUNTS + size_of::<Vec<u8>>()) + alloc_size(blob.capacity())
}

fn renew_blob(blob: &mut Blob) {
    if blob.len() <= MAX_SHARED_BYTES {
        *blob = Blob::new(blob.to_vec());
    }
}

/// A string as it is stored, or as it arrived in a request.
#[derive(Clone, Copy, Debug)]
pub enum Str<'a> {
    Bytes(&'a [u8]),
    /// Long enough that it is shared rather than copied.
    Blob(&'a Blob),
}

impl<'a> Str<'a> {
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Blob(blob) => blob,
        }
    }

    pub fn to_blob(self) -> Blob {
        match self {
            Self::Bytes(bytes) => Blob::new(bytes.to_vec()),
            Self::Blob(blob) => blob.clone(),
        }
    }

    /// Writes it as a bulk string.
    #[inline]
    pub fn reply(self, reply: &mut slotwise_resp::Reply) {
        match self {
            Self::Bytes(bytes) => reply.bulk(bytes),
            Self::Blob(blob) => reply.bulk_blob(blob),
        }
    }
}

impl<'a> From<&'a [u8]> for Str<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

/// A key holds another type than the command works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WrongType;
