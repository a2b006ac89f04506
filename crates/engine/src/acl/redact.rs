//! Keeps passwords out of whatever shows a request: the slow log, MONITOR and the log.

use slotwise_config::Setting;
use slotwise_resp::Argv;

use crate::registry::{Entry, REGISTRY};

/// MIGRATE's options start at this argument.
const MIGRATE_OPTIONS: usize = 6;

/// A request's arguments, with `(redacted)` for each user name, password and ACL rule.
pub(crate) fn redacted<'a>(
    entry: &'a Entry,
    argv: Argv<'a>,
) -> impl ExactSizeIterator<Item = &'a [u8]> {
    let (start, command) = innermost(entry, argv);
    let is_hidden = move |index| command.is_none_or(|it| is_secret(it, argv.skip(start), index));
    (0..argv.len()).map(move |index| match index > start && is_hidden(index - start) {
        true => b"(redacted)",
        false => argv.at(index),
    })
}

/// Some commands ask about another request. Gives where that starts, and its command if it is known.
fn innermost<'a>(mut entry: &'a Entry, argv: Argv<'_>) -> (usize, Option<&'a Entry>) {
    let mut start = 0;
    loop {
        let next = match entry.name {
            "command|getkeys" | "command|getkeysandflags" => start + 2,
            "acl|dryrun" => start + 3,
            _ => argv.len(),
        };
        if next >= argv.len() {
            return (start, Some(entry));
        }
        let Ok(inner) = REGISTRY.resolve(argv.skip(next)) else { return (next, None) };
        (start, entry) = (next, inner);
    }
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
        "config|set" => match Setting::find(argv.at(index - 1)) {
            Some(setting) => setting.is_secret(),
            // An unknown name may be a secret setting's, misspelt or from another server.
            None => !index.is_multiple_of(2),
        },
        _ => false,
    }
}
