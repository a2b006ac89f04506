//! Redis's glob patterns: `*`, `?`, `[a-z]`, `[^a]` and `\` escapes.
//!
//! A mismatch goes back to the latest `*` only, so no pattern takes more than its length times
//! that of the text.

pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    matches_with(pattern, text, |byte| byte)
}

pub fn matches_ignoring_case(pattern: &[u8], text: &[u8]) -> bool {
    matches_with(pattern, text, |byte| byte.to_ascii_lowercase())
}

/// Whether a byte of a pattern may stand for anything but itself.
pub fn is_special(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'\\')
}

fn matches_with(mut pattern: &[u8], mut text: &[u8], fold: impl Fn(u8) -> u8) -> bool {
    if text.is_empty() {
        return matches!(pattern, b"" | b"*");
    }
    let mut retry = None;
    while let Some((&byte, rest)) = text.split_first() {
        if let [b'*', after @ ..] = pattern {
            if after.is_empty() {
                return true;
            }
            pattern = after;
            retry = Some((after, rest));
        } else if let Some(after) = match_one(pattern, fold(byte), &fold) {
            (pattern, text) = (after, rest);
        } else if let Some((after, from)) = retry {
            (pattern, text) = (after, from);
            retry = from.split_first().map(|(_, rest)| (after, rest));
        } else {
            return false;
        }
    }
    pattern.iter().all(|&byte| byte == b'*')
}

/// The rest of `pattern`, if its first item matches `byte`.
fn match_one<'p>(pattern: &'p [u8], byte: u8, fold: &impl Fn(u8) -> u8) -> Option<&'p [u8]> {
    let (matched, rest) = match pattern {
        [] => return None,
        [b'?', rest @ ..] => (true, rest),
        [b'[', b'^', class @ ..] => {
            let (found, rest) = in_class(class, byte, fold);
            (!found, rest)
        }
        [b'[', class @ ..] => in_class(class, byte, fold),
        [b'\\', literal, rest @ ..] | [literal, rest @ ..] => (fold(*literal) == byte, rest),
    };
    matched.then_some(rest)
}

/// Whether `byte` is in the class, and the pattern after it. An unclosed class runs to the end.
fn in_class<'p>(mut class: &'p [u8], byte: u8, fold: &impl Fn(u8) -> u8) -> (bool, &'p [u8]) {
    let mut found = false;
    loop {
        let (from, to, rest) = match class {
            [] => return (found, class),
            [b']', rest @ ..] => return (found, rest),
            [b'\\', literal, rest @ ..] => (*literal, *literal, rest),
            [from, b'-', to, rest @ ..] => (*from.min(to), *from.max(to), rest),
            [literal, rest @ ..] => (*literal, *literal, rest),
        };
        found |= (fold(from)..=fold(to)).contains(&byte);
        class = rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_item_matches() {
        for (pattern, text, expected) in [
            ("user:*", "user:", true),
            ("*:a*b", "x:ab:acb", true),
            ("*:a*b", "x:abc", false),
            ("h?t", "hat", true),
            ("h?t", "ht", false),
            ("[z-a]", "m", true),
            ("[^a-c]", "b", false),
            ("[\\]]", "]", true),
            ("[ab", "b", true),
            ("\\*", "a", false),
            ("a\\", "a\\", true),
        ] {
            assert_eq!(matches(pattern.as_bytes(), text.as_bytes()), expected, "{pattern} {text}");
        }
        assert!(matches_ignoring_case(b"MAX[A-M]*", b"maxmemory"));
    }

    #[test]
    fn many_stars_do_not_explode() {
        let pattern = "a*".repeat(1000) + "b";
        assert!(!matches(pattern.as_bytes(), &[b'a'; 5000]));
    }
}
