//! SORT: the elements of a list, set or sorted set, ordered by themselves or by other keys.

mod options;
mod order;
mod pattern;

use options::Options;
use pattern::Pattern;
use slotwise_config::ClusterMode;
use slotwise_resp::Arguments;
use slotwise_store::list::{End, List};
use slotwise_store::set::Set;
use slotwise_store::sorted_set::{Direction, SortedSet};
use slotwise_store::{Item, Keyspace, Slot};

use crate::destination::replace;
use crate::prelude::*;
use crate::{FindKeys, FromArg, Route};

pub const FAMILY: Family = Family { group: Group::GENERIC, commands: &[&[SORT, SORT_RO]] };

/// The least that an element takes in a list, beyond its text.
const ELEMENT_OVERHEAD: usize = 2;

const SOURCE: KeySpec = KeySpec::at(1, RO | ACCESS);
const PATTERNS: KeySpec = KeySpec::new(FromArg::Unknown, FindKeys::Unknown, RO | ACCESS);
const CATEGORIES: &[Category] =
    &[Category::SET, Category::SORTEDSET, Category::LIST, Category::DANGEROUS];

const SORT: Command = Command::new("sort", -2, |cx, args| sort(cx, args, true))
    .flags(WRITE | DENYOOM)
    .keys(&[SOURCE, PATTERNS, KeySpec::new(FromArg::Unknown, FindKeys::Unknown, OW | UPDATE)])
    .find_keys_with(options::find_source_and_store)
    .route(Route::By(options::scope))
    .categories(CATEGORIES)
    .docs(
        "1.0.0",
        "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] \
         [ALPHA] [STORE destination]",
        "Orders the elements of a list, set or sorted set, and returns or stores them.",
    );

const SORT_RO: Command = Command::new("sort_ro", -2, |cx, args| sort(cx, args, false))
    .flags(READONLY)
    .keys(&[SOURCE, PATTERNS])
    .find_keys_with(options::find_source)
    .route(Route::By(options::scope))
    .categories(CATEGORIES)
    .docs(
        "7.0.0",
        "key [BY pattern] [LIMIT offset count] [GET pattern [GET pattern ...]] [ASC | DESC] [ALPHA]",
        "Orders the elements of a list, set or sorted set, and returns them.",
    );

fn sort(cx: &mut Context, args: &mut Args, may_store: bool) -> Result<()> {
    let key = args.key()?;
    let slot = (cx.config.cluster_enabled == ClusterMode::Yes).then(|| Slot::of(key));
    let mut options = Options::parse(args, may_store, cx.reads_any_key, slot)?;
    let mut elements = Arguments::default();
    if let Some(source) = cx.keys.lookup(key) {
        // A set's own order differs from server to server, and must not reach stored data.
        let may_be_stored = options.store.is_some() || cx.in_script;
        if options.unsorted && may_be_stored && source.collection::<Set>().is_ok() {
            (options.unsorted, options.alpha, options.by) = (false, true, None);
        }
        collect(source, &options, &mut elements)?;
    }
    let chosen = match options.unsorted {
        true => elements.all().iter().collect(),
        false => order::sorted(cx.keys, elements.all(), &options)?,
    };
    let gets = if options.gets.is_empty() { &[Pattern::Itself] } else { &options.gets[..] };
    match options.store {
        Some(destination) => return store(cx, destination, &chosen, gets),
        None => cx.reply.array(chosen.len() * gets.len()),
    }
    for_each_value(cx.keys, &chosen, gets, |value| {
        cx.reply.bulk_or_null(value);
        !cx.reply.is_over_budget()
    });
    Ok(())
}

/// Copies out all the elements to sort or, if they stay unsorted, just those within the window.
fn collect(source: Item, options: &Options, elements: &mut Arguments) -> Result<()> {
    let window = |len| if options.unsorted { options.window(len) } else { 0..len };
    let reversed = options.unsorted && options.descending;
    if let Ok(list) = source.collection::<List>() {
        let (from, window) = (if reversed { End::Tail } else { End::Head }, window(list.len()));
        list.for_each(from, window.start, window.len(), |element| elements.push(&element.text()));
    } else if let Ok(set) = source.collection::<Set>() {
        let window = window(set.len());
        set.iter().take(window.end).skip(window.start).for_each(|member| elements.push(&member));
    } else {
        let set = source.collection::<SortedSet>()?;
        let (len, window) = (set.len(), window(set.len()));
        let members = match reversed {
            true => set.range(len - window.end..len - window.start, Direction::Descending),
            false => set.range(window, Direction::Ascending),
        };
        members.for_each(|member| elements.push(&member.name));
    }
    Ok(())
}

fn store(cx: &mut Context, destination: &[u8], chosen: &[&[u8]], gets: &[Pattern]) -> Result<()> {
    // GET can repeat a large value without end, so what it adds has the limit of one argument.
    let own_bytes = chosen.iter().map(|element| element.len() + ELEMENT_OVERHEAD).sum::<usize>();
    let (limit, mut bytes) = (own_bytes.saturating_add(cx.max_string_len()), 0);
    let (mut list, limits) = (List::default(), cx.config.into());
    // Where weights are equal, the order depends on the form of the source.
    cx.rewrite.command("DEL").arg(destination);
    for_each_value(cx.keys, chosen, gets, |value| {
        let value = value.unwrap_or_default();
        if list.is_empty() {
            cx.rewrite.command("RPUSH").arg(destination);
        }
        cx.rewrite.arg(value);
        bytes += value.len() + ELEMENT_OVERHEAD;
        list.push(End::Tail, value, limits);
        bytes <= limit
    });
    if bytes > limit {
        return Err(Error::new(
            "ERR sorted list exceeds maximum allowed size (proto-max-bulk-len)",
        ));
    }
    cx.reply.count(list.len());
    replace(cx.keys, destination, (!list.is_empty()).then_some(list), Event::list("sortstore"));
    Ok(())
}

/// Shows `visit` what each of `gets` finds for each element, for as long as it returns true.
fn for_each_value(
    keys: &mut Keyspace,
    elements: &[&[u8]],
    gets: &[Pattern],
    mut visit: impl FnMut(Option<&[u8]>) -> bool,
) {
    let mut name = Vec::new();
    for element in elements {
        for get in gets {
            get.touch(keys, element, &mut name);
            if !visit(get.peek(keys, element, &mut name).as_deref()) {
                return;
            }
        }
    }
}
