//! Asking a filter about items, and about itself.

use slotwise_store::Collection;
use slotwise_store::sketch::Bloom;

use super::NOT_FOUND;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[CARD, EXISTS, INFO, MEXISTS];

const KEY: &[KeySpec] = &[KeySpec::at(1, RO | ACCESS)];

const EXISTS: Command = Command::new("bf.exists", 3, exists).flags(READONLY | FAST).keys(KEY).docs(
    "1.0.0",
    "key item",
    "Tells whether an item may have been added to a Bloom filter.",
);

fn exists(cx: &mut Context, args: &mut Args) -> Result<()> {
    let bloom = cx.keys.read::<Bloom>(args.key()?)?;
    args.for_each(|item| cx.reply.boolean(bloom.is_some_and(|bloom| bloom.contains(item))));
    Ok(())
}

const MEXISTS: Command =
    Command::new("bf.mexists", -3, mexists).flags(READONLY | FAST).keys(KEY).docs(
        "1.0.0",
        "key item [item ...]",
        "Tells which items may have been added to a Bloom filter.",
    );

fn mexists(cx: &mut Context, args: &mut Args) -> Result<()> {
    cx.reply.array(args.len() - 1);
    exists(cx, args)
}

const CARD: Command = Command::new("bf.card", 2, card).flags(READONLY | FAST).keys(KEY).docs(
    "2.4.4",
    "key",
    "Counts the items that were new when they were added to a Bloom filter.",
);

fn card(cx: &mut Context, args: &mut Args) -> Result<()> {
    let bloom = cx.keys.read::<Bloom>(args.key()?)?;
    cx.reply.integer(bloom.map_or(0, Bloom::items) as i64);
    Ok(())
}

const INFO: Command = Command::new("bf.info", -2, info).flags(READONLY | FAST).keys(KEY).docs(
    "1.0.0",
    "key [CAPACITY | SIZE | FILTERS | ITEMS | EXPANSION]",
    "Describes a Bloom filter's size and how full it is.",
);

fn info(cx: &mut Context, args: &mut Args) -> Result<()> {
    let (key, wanted) = (args.key()?, args.keyword());
    args.end().map_err(|_| Error::arity(cx.command))?;
    let bloom = cx.keys.read::<Bloom>(key)?.ok_or(NOT_FOUND)?;
    let all = [
        ("CAPACITY", "Capacity", Some(bloom.capacity() as i64)),
        ("SIZE", "Size", Some(bloom.heap_bytes() as i64)),
        ("FILTERS", "Number of filters", Some(bloom.layers() as i64)),
        ("ITEMS", "Number of items inserted", Some(bloom.items() as i64)),
        ("EXPANSION", "Expansion rate", bloom.expansion().map(|factor| factor.get().into())),
    ];
    let fields = match wanted {
        None => &all[..],
        Some(wanted) => {
            let field = all.iter().find(|(keyword, ..)| *keyword == wanted.as_str());
            std::slice::from_ref(field.ok_or(Error::new("Invalid information value"))?)
        }
    };
    let labelled = wanted.is_none() || cx.reply.is_resp3();
    if labelled {
        cx.reply.map(fields.len())
    } else {
        cx.reply.array(1)
    }
    for &(_, label, value) in fields {
        if labelled {
            cx.reply.simple(label);
        }
        match value {
            Some(value) => cx.reply.integer(value),
            None => cx.reply.null(),
        }
    }
    Ok(())
}
