//! Builds a stream, and checks that its nodes, counters and groups agree.

use std::collections::BTreeMap;

use slotwise_store::UnixMillis;
use slotwise_store::stream::{ConsumerName, Group, Log, Progress, Stream, StreamId};

use super::{extent, packed};
use crate::error::ensure;
use crate::strings::Input;
use crate::{Cause, Format};

pub(super) fn read(
    input: &mut Input,
    format: Format,
    scratch: &mut Vec<u8>,
) -> Result<Stream, Cause> {
    let mut stream = Stream::default();
    read_log(input, format, scratch, stream.log_mut())?;
    for _ in 0..input.count()? {
        let (name, last_delivered) = (input.written()?.to_cow()?, id_of_lengths(input)?);
        let progress = match format {
            Format::Stream1 => Progress::estimated(stream.log(), last_delivered),
            _ => {
                let entries_read = Some(input.length()?).filter(|read| *read != u64::MAX);
                Progress { last_delivered, entries_read }
            }
        };
        ensure(stream.add_group(&name, progress), "a stream has a group twice")?;
        let mut group = stream.group_mut(&name).expect("the group was just added");
        read_group(input, format, scratch, &mut group)?;
    }
    extent::producers(input, format).map(|_| stream)
}

fn read_log(
    input: &mut Input,
    format: Format,
    scratch: &mut Vec<u8>,
    log: &mut Log,
) -> Result<(), Cause> {
    const BAD_NODE: &str = "a stream's node is malformed or out of order";
    for _ in 0..input.count()? {
        let base = input.string(scratch)?.try_into().map_err(|_| Cause::Damaged(BAD_NODE))?;
        let node = input.packed(scratch, packed::listpack)?;
        ensure(log.append_node(id_of_bytes(base), &node), BAD_NODE)?;
    }
    let (len, last_id) = (input.length()?, id_of_lengths(input)?);
    let (_first_id, max_deleted_id, added) = match format {
        Format::Stream1 => (StreamId::ZERO, StreamId::ZERO, len),
        _ => (id_of_lengths(input)?, id_of_lengths(input)?, input.length()?),
    };
    let agree = len == log.len() as u64
        && added >= len
        && log.last().is_none_or(|entry| entry.id <= last_id);
    ensure(agree, "a stream's counters disagree with its entries")?;
    log.set_counters(last_id, added, max_deleted_id);
    Ok(())
}

/// A pending entry, until all of its group is read.
struct Delivery {
    at: UnixMillis,
    count: i64,
    owner: Option<ConsumerName>,
}

fn read_group(
    input: &mut Input,
    format: Format,
    scratch: &mut Vec<u8>,
    group: &mut Group,
) -> Result<(), Cause> {
    const DISAGREE: Cause = Cause::Damaged("a group's pending entries disagree with its consumers");
    let mut pending = BTreeMap::new();
    for _ in 0..input.count()? {
        let (id, at) = (id_of_bytes(input.array()?), input.time()?);
        ensure(at.0 >= 0, "a pending entry was delivered before 1970")?;
        let delivery =
            Delivery { at, count: input.length()?.try_into().unwrap_or(i64::MAX), owner: None };
        ensure(pending.insert(id, delivery).is_none(), "a group has a pending entry twice")?;
    }
    for _ in 0..input.count()? {
        let (name, seen_at) = (input.string(scratch)?, input.time()?);
        let active_at = if format >= Format::Stream3 { input.time()? } else { seen_at };
        ensure(group.add_consumer(name, seen_at), "a group has a consumer twice")?;
        let name = group.attend(name, seen_at);
        if active_at != UnixMillis(-1) {
            group.mark_active(&name, active_at);
        }
        for _ in 0..input.count()? {
            let delivery = pending.get_mut(&id_of_bytes(input.array()?));
            let unowned = delivery.filter(|delivery| delivery.owner.is_none());
            unowned.ok_or(DISAGREE)?.owner = Some(name.clone());
        }
    }
    let released = if format >= Format::Stream5 { input.count()? } else { 0 };
    for _ in 0..released {
        let id = id_of_bytes(input.array()?);
        let unowned = pending.remove(&id).filter(|delivery| delivery.owner.is_none());
        group.release(id, unowned.ok_or(DISAGREE)?.count);
    }
    for (id, Delivery { at, count, owner }) in pending {
        group.assign(id, &owner.ok_or(DISAGREE)?, at, count);
    }
    Ok(())
}

fn id_of_bytes(bytes: [u8; 16]) -> StreamId {
    let both = u128::from_be_bytes(bytes);
    StreamId::new((both >> 64) as u64, both as u64)
}

fn id_of_lengths(input: &mut Input) -> Result<StreamId, Cause> {
    Ok(StreamId::new(input.length()?, input.length()?))
}
