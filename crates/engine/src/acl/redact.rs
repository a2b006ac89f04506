//! Keeps passwords out of whatever shows a request: the slow log, MONITOR and the log.

use slotwise_config::Setting;
use slotwise_resp::Argv;

use crate::registry::Entry;

/// MIGRATE's options start at this argument.
const MIGRATE_OPTIONS: usize = 6;

/// A request's arguments, with `(redacted)` for each user name, password and ACL rule.
pub(crate) fn redacted<'a>(
    entry: &'a Entry,
    argv: Argv<'a>,
) -> impl ExactSizeIterator<Item = &'a [u8]> {
    (0..argv.len()).map(move |index| match is_secret(entry, argv, index) {
        true => b"(redacted)",
        false => argv.at(index),
    })
}

/// It goes by the words before, not by a full parse, so a request that is malformed is covered too.
fn is_secret(entry: &Entry, argv: Argv<'_>, index: usize) -> bool {
    let follows = |word: &str, first: usize, operands: usize| {
        let mut before = index.saturating_sub(operands).max(first)..index;
        before.any(|index| argv.at(index).eq_ignore_ascii_case(word.as_bytes()))
    };
    match entry.name {
        _ if index < entry.words => false,
        "auth" | "acl|setuser" | "acl|getuser" | "acl|deluser" => true,
        "hello" => follows("auth", 1, 2),
        "migrate" => follows("auth", MIGRATE_OPTIONS, 1) || follows("auth2", MIGRATE_OPTIONS, 2),
        "config|set" => Setting::find(argv.at(index - 1)).is_some_and(Setting::is_secret),
        _ => false,
    }
}
