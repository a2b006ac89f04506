//! Checks a value, and builds it in the form that the settings call for.

use slotwise_config::Settings;
use slotwise_resp::parse_f64;
use slotwise_store::list::{End, List, ListLimits};
use slotwise_store::listpack::{Element, Listpack};
use slotwise_store::set::{self, Set};
use slotwise_store::sorted_set::{self, Member, SortedSet};
use slotwise_store::{Expiry, KeyMut, Record, UnixMillis, Value};

use super::packed::{self, REPEATED, check_groups, listpack, ziplist, zipmap};
use super::{Encoded, hash, stream};
use crate::error::ensure;
use crate::format::container;
use crate::strings::{Input, Written};
use crate::{Cause, Error, Format, module};

/// A compressed string this long is expanded straight into the memory that will hold it.
const OWNED_STRING_BYTES: usize = 4096;
const BAD_SCORE: Cause = Cause::Damaged("a score is not a number");

pub enum Loaded<'a> {
    String(&'a [u8]),
    Value(Value),
    /// A collection with no members, which old faults of Redis have left in files. Redis skips
    /// such a key, and so should a reader, with a word in the log.
    Empty,
}

impl Loaded<'_> {
    /// Replaces whatever the key holds, unless this is [`Self::Empty`].
    #[inline]
    pub fn store(self, key: &mut KeyMut, deadline: Option<UnixMillis>) {
        match self {
            Self::String(string) => {
                key.set_string(string.into(), deadline.map_or(Expiry::Never, Expiry::At));
            }
            Self::Value(value) => key.put(Record { deadline, ..value.into() }),
            Self::Empty => {}
        }
    }
}

/// Making one allocates nothing, and one that is kept allocates nothing for a short string.
pub struct Builder {
    hash: slotwise_store::hash::Limits,
    list: ListLimits,
    set: set::Limits,
    sorted_set: sorted_set::Limits,
    scratch: [Vec<u8>; 2],
}

impl Builder {
    pub fn new(settings: &Settings) -> Self {
        Self {
            hash: settings.into(),
            list: settings.into(),
            set: settings.into(),
            sorted_set: settings.into(),
            scratch: Default::default(),
        }
    }

    /// The error does not know the key; see [`Error::of_key`]. After one, the builder and the
    /// decoder can both go on.
    #[inline]
    pub fn build<'a>(&'a mut self, encoded: Encoded<'a>) -> Result<Loaded<'a>, Error> {
        let mut input = Input(encoded.bytes);
        let loaded = self.read(&mut input, encoded.format).and_then(|loaded| {
            ensure(input.0.is_empty(), "bytes follow the value").map(|()| loaded)
        });
        loaded.map_err(|cause| cause.at(encoded.offset))
    }

    #[inline]
    fn read<'a>(&'a mut self, input: &mut Input<'a>, format: Format) -> Result<Loaded<'a>, Cause> {
        if format != Format::String {
            let value = self.value(input, format)?;
            return Ok(if value.is_void() { Loaded::Empty } else { Loaded::Value(value) });
        }
        match input.written()? {
            long @ Written::Compressed { len: OWNED_STRING_BYTES.., .. } => {
                owned_string(long).map(Loaded::Value)
            }
            string => string.text(&mut self.scratch[0]).map(Loaded::String),
        }
    }

    fn value(&mut self, input: &mut Input, format: Format) -> Result<Value, Cause> {
        use Format as F;
        if format == F::TimedHashListpack {
            // The earliest deadline, which the fields repeat.
            input.time()?;
        }
        let scratch = &mut self.scratch[0];
        let mut pack = |parse| input.packed(scratch, parse);
        Ok(match format {
            F::String => owned_string(input.written()?)?,
            F::List | F::ListZiplist | F::ListZiplists | F::ListListpacks => {
                self.list(input, format)?.into()
            }
            F::Set => self.set(input)?.into(),
            F::Intset => {
                Set::from_ascending(&packed::intset(input.string(scratch)?)?, self.set).into()
            }
            F::SetListpack => {
                let pack = pack(listpack)?;
                check_groups(&pack, 1)?;
                Set::from_listpack(pack, self.set).into()
            }
            F::TextSortedSet | F::SortedSet => self.sorted_set(input, format)?.into(),
            F::SortedSetZiplist => packed_sorted_set(pack(ziplist)?, self.sorted_set)?.into(),
            F::SortedSetListpack => packed_sorted_set(pack(listpack)?, self.sorted_set)?.into(),
            F::HashZipmap => hash::from_pairs(pack(zipmap)?, self.hash)?.into(),
            F::HashZiplist => hash::from_pairs(pack(ziplist)?, self.hash)?.into(),
            F::HashListpack => hash::from_pairs(pack(listpack)?, self.hash)?.into(),
            F::DraftTimedHashListpack | F::TimedHashListpack => {
                hash::from_triples(pack(listpack)?, self.hash)?.into()
            }
            F::Hash | F::DraftTimedHash | F::TimedHash | F::ValkeyTimedHash => {
                hash::from_fields(input, format, &mut self.scratch, self.hash)?.into()
            }
            F::Stream1 | F::Stream2 | F::Stream3 | F::Stream4 | F::Stream5 => {
                stream::read(input, format, scratch)?.into()
            }
            F::Module => module::read(input)?,
            F::Array => return Err(Cause::Unsupported("a value of the type array")),
        })
    }

    fn list(&mut self, input: &mut Input, format: Format) -> Result<List, Cause> {
        let (mut list, scratch) = (List::default(), &mut self.scratch[0]);
        let pieces = if format == Format::ListZiplist { 1 } else { input.count()? };
        for _ in 0..pieces {
            let (container, parse): (_, fn(&[u8]) -> _) = match format {
                Format::List => (container::PLAIN, listpack),
                Format::ListListpacks => (input.length()?, listpack),
                _ => (container::PACKED, ziplist),
            };
            match container {
                container::PLAIN => list.push(End::Tail, input.string(scratch)?, self.list),
                container::PACKED => list.append(input.packed(scratch, parse)?, self.list),
                _ => return Err(Cause::Damaged("a list has a node of an unknown kind")),
            }
        }
        Ok(list)
    }

    fn set(&mut self, input: &mut Input) -> Result<Set, Cause> {
        let (count, mut set) = (input.count()?, Set::default());
        for index in 0..count {
            let member = input.string(&mut self.scratch[0])?;
            if index == 0 {
                set = Set::expecting(member, count, self.set);
            }
            ensure(set.insert(member, self.set), REPEATED)?;
        }
        Ok(set)
    }

    fn sorted_set(&mut self, input: &mut Input, format: Format) -> Result<SortedSet, Cause> {
        let (count, mut set) = (input.count()?, SortedSet::default());
        set.expect_batch(count, self.sorted_set);
        for _ in 0..count {
            let member = input.string(&mut self.scratch[0])?;
            let score = match format {
                Format::TextSortedSet => text_score(input)?,
                _ => Some(f64::from_le_bytes(input.array()?)),
            };
            set.insert(member, number(score)?, self.sorted_set);
        }
        ensure(set.len() == count, REPEATED).map(|()| set)
    }
}

fn owned_string(string: Written) -> Result<Value, Cause> {
    Ok(Value::String(string.to_cow()?.into_owned().into()))
}

fn number(score: Option<f64>) -> Result<f64, Cause> {
    score.filter(|score| !score.is_nan()).ok_or(BAD_SCORE)
}

/// A score as Redis wrote it before 4.0: a length and text, or one of three marks.
pub(super) fn text_score(input: &mut Input) -> Result<Option<f64>, Cause> {
    Ok(match input.byte()? {
        253 => None,
        254 => Some(f64::INFINITY),
        255 => Some(f64::NEG_INFINITY),
        len => parse_f64(input.take(len.into())?),
    })
}

fn packed_sorted_set(pack: Listpack, limits: sorted_set::Limits) -> Result<SortedSet, Cause> {
    check_groups(&pack, 2)?;
    let (mut elements, mut previous, mut longest) = (pack.iter(), None::<Member>, 0);
    while let Some([name, score]) = elements.next_group() {
        let score = match score {
            Element::Int(whole) => whole as f64,
            Element::Bytes(text) => number(parse_f64(text))?,
        };
        let member = Member::new(name.text(), score);
        let ascends = previous.is_none_or(|previous| previous.order(&member).is_lt());
        ensure(ascends, "a sorted set is out of order")?;
        (previous, longest) = (Some(member), longest.max(member.name.len()));
    }
    Ok(SortedSet::from_listpack(pack, longest, limits))
}
