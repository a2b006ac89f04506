//! Strings.

use slotwise_store::Expiry;

use crate::prelude::*;

pub const FAMILY: Family = Family { group: Group::STRING, commands: &[&[GET, SET]] };

const GET: Command = Command::new("get", 2, get)
    .flags(READONLY | FAST)
    .keys(&[KeySpec::at(1, RO | ACCESS)])
    .docs("1.0.0", "key", "Reads a string.");

fn get(cx: &mut Context, args: &mut Args) -> Result<()> {
    match cx.keys.read_string(args.key()?)? {
        Some(string) => string.reply(cx.reply),
        None => cx.reply.null(),
    }
    Ok(())
}

const SET: Command = Command::new("set", -3, set)
    .flags(WRITE | DENYOOM)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE | VARIABLE_FLAGS)])
    .docs("1.0.0", "key value", "Stores a string, whatever the key held before.");

fn set(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, value) = (args.key()?, args.string()?);
    args.end()?;
    let mut key = cx.keys.open(key);
    key.set_string(value, Expiry::Never);
    key.changed(Event::string("set"));
    cx.reply.ok();
    Ok(())
}
