//! Writes a stream: its nodes, its counters, and its groups.

use slotwise_store::UnixMillis;
use slotwise_store::stream::{Group, Stream, StreamId};

use crate::strings::Output;
use crate::{Format, Version};

/// Redis's default window and size for idempotent producers; then no producers, and two counts.
const NO_PRODUCERS: [u64; 5] = [100, 100, 0, 0, 0];

/// The oldest format that loses nothing of a stream.
pub(crate) fn layout(stream: &Stream) -> (Format, Version) {
    let groups = || stream.groups().map(|(_, group)| group);
    let mut consumers = groups().flat_map(Group::consumers).map(|(_, consumer)| consumer);
    if groups().any(|group| group.released_len() > 0) {
        (Format::Stream5, Version::RELEASED_ENTRIES)
    } else if consumers.any(|consumer| consumer.active_at != Some(consumer.seen_at)) {
        (Format::Stream3, Version::ACTIVE_TIMES)
    } else {
        (Format::Stream2, Version::BASE)
    }
}

pub(super) fn write(out: &mut Output, stream: &Stream, format: Format) -> Format {
    let log = stream.log();
    out.count(log.node_count());
    for (base, node) in log.packed_nodes() {
        out.string(&id_bytes(base));
        out.string(node.as_bytes());
    }
    out.count(log.len());
    for id in [log.last_id(), log.first_id(), log.max_deleted_id()] {
        id_lengths(out, id);
    }
    out.length(log.entries_added());
    out.count(stream.groups().len());
    for (name, group) in stream.groups() {
        out.string(name);
        write_group(out, group, format);
    }
    if format >= Format::Stream4 {
        NO_PRODUCERS.into_iter().for_each(|number| out.length(number));
    }
    format
}

fn write_group(out: &mut Output, group: &Group, format: Format) {
    id_lengths(out, group.progress.last_delivered);
    out.length(group.progress.entries_read.unwrap_or(u64::MAX));
    out.count(group.pending_len());
    for (id, pending) in group.pending_in(StreamId::ALL) {
        out.raw(&id_bytes(id));
        out.time(pending.delivered_at);
        out.length(pending.deliveries.cast_unsigned());
    }
    out.count(group.consumers().len());
    for (name, consumer) in group.consumers() {
        out.string(name);
        out.time(consumer.seen_at);
        if format >= Format::Stream3 {
            out.time(consumer.active_at.unwrap_or(UnixMillis(-1)));
        }
        out.count(consumer.pending_len());
        group.pending_of(name, StreamId::ALL).for_each(|(id, _)| out.raw(&id_bytes(id)));
    }
    if format >= Format::Stream5 {
        out.count(group.released_len());
        let released = group.pending_by_idleness().take(group.released_len());
        released.for_each(|(id, _)| out.raw(&id_bytes(id)));
    }
}

fn id_bytes(id: StreamId) -> [u8; 16] {
    (u128::from(id.ms) << 64 | u128::from(id.seq)).to_be_bytes()
}

fn id_lengths(out: &mut Output, id: StreamId) {
    out.length(id.ms);
    out.length(id.seq);
}
