//! DEBUG OBJECT: one line about how a value is stored.

use slotwise_commands::prelude::*;
use slotwise_rdb::payload;
use slotwise_store::list::List;

use crate::commands::DEBUGGING;
use crate::registry::{Declaration, Handler, declare};

pub(super) const DEBUG_OBJECT: Declaration = declare("debug|object", 3, Handler::Data(describe))
    .flags(DEBUGGING)
    .keys(&[KeySpec::at(2, RO)])
    .docs("1.0.0", "key", "Tells a value's encoding, its length in an RDB file and its idle time.");

/// Redis shows the time of a key's last use in seconds, in so many bits.
const CLOCK_BITS: u32 = 24;

fn describe(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, now) = (args.key()?, cx.keys.now());
    let item = cx.keys.contains(key).then(|| cx.keys.peek(key)).flatten();
    let item = item.ok_or(Error::new("ERR no such key"))?;
    let (encoding, idle) = (item.encoding(), item.idle_seconds(now));
    let dump = payload::dump(item, cx.config.rdbcompression.into());
    let length = payload::open(&dump).map_or(0, |typed| typed.len() - 1);
    let clock = (now.0 / 1000 - i64::from(idle)).rem_euclid(1 << CLOCK_BITS);
    let mut line = format!(
        "Value at:0x0 refcount:1 encoding:{encoding} serializedlength:{length} lru:{clock} \
         lru_seconds_idle:{idle}"
    );
    if let (Ok(list), "quicklist") = (item.collection::<List>(), encoding) {
        let nodes = list.piece_count();
        line += &format!(" ql_nodes:{nodes} ql_avg_node:{:.2}", list.len() as f64 / nodes as f64);
    }
    cx.reply.simple(line);
    Ok(())
}
