//! Modules' records: an ID, then fields that each name their kind, then an end mark.
//!
//! Sketches are saved so, which lets any tool pass over them. Their IDs are slotwise's own, since
//! RedisBloom hashes differently and neither could use the other's bits.

use std::fmt;
use std::num::NonZeroU16;

use slotwise_store::Value;
use slotwise_store::sketch::{Bloom, BloomLayer, CountMin};

use crate::Cause;
use crate::error::ensure;
use crate::strings::{Input, Output};

const END: u64 = 0;
const SIGNED: u64 = 1;
const UNSIGNED: u64 = 2;
const FLOAT: u64 = 3;
const DOUBLE: u64 = 4;
const STRING: u64 = 5;

const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const NAME_LEN: usize = 9;
const REVISION_BITS: usize = 10;

const BLOOM: ModuleId = ModuleId::named(b"slotw-blm");
const COUNT_MIN: ModuleId = ModuleId::named(b"slotw-cms");

/// The name of a module's type, at six bits a letter, and the revision of its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ModuleId(pub(crate) u64);

impl ModuleId {
    /// Revision 0 of a type.
    const fn named(name: &[u8; NAME_LEN]) -> Self {
        let (mut id, mut at) = (0, 0);
        while at < NAME_LEN {
            let mut letter = 0;
            while ALPHABET[letter] != name[at] {
                letter += 1;
            }
            (id, at) = (id << 6 | letter as u64, at + 1);
        }
        Self(id << REVISION_BITS)
    }
}

impl fmt::Display for ModuleId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for at in (0..NAME_LEN).rev() {
            let letter = (self.0 >> (REVISION_BITS + 6 * at)) % 64;
            write!(f, "{}", char::from(ALPHABET[letter as usize]))?;
        }
        write!(f, " (revision {})", self.0 % (1 << REVISION_BITS))
    }
}

/// Passes over any module's record.
pub(crate) fn skip(input: &mut Input) -> Result<ModuleId, Cause> {
    let id = ModuleId(input.length()?);
    loop {
        match input.length()? {
            END => return Ok(id),
            SIGNED | UNSIGNED => _ = input.length()?,
            FLOAT => _ = input.take(4)?,
            DOUBLE => _ = input.take(8)?,
            STRING => _ = input.written()?,
            _ => return Err(Cause::Damaged("a module's record has a field of an unknown kind")),
        }
    }
}

fn write_unsigned(out: &mut Output, numbers: &[u64]) {
    for &number in numbers {
        out.length(UNSIGNED);
        out.length(number);
    }
}

pub(crate) fn write_bloom(out: &mut Output, bloom: &Bloom) {
    let expansion = bloom.expansion().map_or(0, NonZeroU16::get);
    out.length(BLOOM.0);
    write_unsigned(out, &[expansion.into(), bloom.items(), bloom.layers() as u64]);
    for layer in bloom.stack() {
        write_unsigned(out, &[layer.capacity, layer.probes as u64]);
        out.length(DOUBLE);
        out.raw(&layer.error_rate.to_le_bytes());
        out.length(STRING);
        out.string(&layer.bits);
    }
    out.length(END);
}

pub(crate) fn write_count_min(out: &mut Output, sketch: &CountMin) {
    out.length(COUNT_MIN.0);
    write_unsigned(out, &[sketch.width() as u64, sketch.total()]);
    out.length(STRING);
    out.string(&sketch.counters().iter().flat_map(|n| n.to_le_bytes()).collect::<Vec<_>>());
    out.length(END);
}

const BAD_SKETCH: &str = "a sketch has an impossible shape";

fn field<'i, 'a>(input: &'i mut Input<'a>, kind: u64) -> Result<&'i mut Input<'a>, Cause> {
    ensure(input.length()? == kind, BAD_SKETCH).map(|()| input)
}

fn unsigned<T: TryFrom<u64>>(input: &mut Input) -> Result<T, Cause> {
    field(input, UNSIGNED)?.length()?.try_into().map_err(|_| Cause::Damaged(BAD_SKETCH))
}

pub(crate) fn read(input: &mut Input) -> Result<Value, Cause> {
    let value = match ModuleId(input.length()?) {
        BLOOM => read_bloom(input)?.map(Value::from),
        COUNT_MIN => read_count_min(input)?.map(Value::from),
        other => return Err(Cause::Module(other)),
    };
    field(input, END)?;
    value.ok_or(Cause::Damaged(BAD_SKETCH))
}

fn read_bloom(input: &mut Input) -> Result<Option<Bloom>, Cause> {
    let (expansion, items) = (NonZeroU16::new(unsigned(input)?), unsigned(input)?);
    let mut layers = Vec::new();
    for _ in 0..unsigned::<u16>(input)? {
        layers.push(BloomLayer {
            capacity: unsigned(input)?,
            probes: unsigned(input)?,
            error_rate: f64::from_le_bytes(field(input, DOUBLE)?.array()?),
            bits: field(input, STRING)?.written()?.to_cow()?.into(),
        });
    }
    Ok(Bloom::from_stack(layers, expansion, items))
}

fn read_count_min(input: &mut Input) -> Result<Option<CountMin>, Cause> {
    let (width, total) = (unsigned(input)?, unsigned(input)?);
    let bytes = field(input, STRING)?.written()?.to_cow()?;
    let (counters, []) = bytes.as_chunks() else { return Ok(None) };
    Ok(CountMin::from_counters(
        counters.iter().copied().map(u32::from_le_bytes).collect(),
        width,
        total,
    ))
}
