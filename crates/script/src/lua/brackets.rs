//! Stock Lua 5.1 refuses `[[` inside `[[ … ]]`, which Redis takes as text. Brackets with `=` signs
//! may hold it, so such a source is given those.

use memchr::memmem;

/// How Lua's refusal ends.
pub(super) const REFUSAL: &[u8] = b"nesting of [[...]] is deprecated near '['";

/// The same program, on the same lines, with `=` signs in the brackets of those long strings and
/// comments that need them. It is at most three times as long.
pub(super) fn with_levels(mut source: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(source.len());
    while !source.is_empty() {
        let len = match (long_string(source), source) {
            (Some((b"", text, len)), _) if memmem::find(text, b"[[").is_some() => {
                let level = b"=".repeat(1 + text.iter().filter(|&&byte| byte == b'=').count());
                result.extend([b"[", &level[..], b"[", text].concat());
                // One that is left open stays so, for Lua to report.
                if len > text.len() + 2 {
                    result.extend([b"]", &level[..], b"]"].concat());
                }
                source = &source[len..];
                continue;
            }
            (Some((_, _, len)), _) => len,
            (_, [b'-', b'-', rest @ ..]) if level(rest).is_some() => 2,
            (_, [b'-', b'-', ..]) => source.iter().take_while(|it| !b"\r\n".contains(it)).count(),
            (_, [b'"' | b'\'', ..]) => quoted_len(source),
            _ => 1,
        };
        result.extend(&source[..len]);
        source = &source[len..];
    }
    result
}

/// The `=` signs of the long bracket that `source` starts with.
fn level(source: &[u8]) -> Option<&[u8]> {
    let rest = source.strip_prefix(b"[")?;
    let (signs, rest) = rest.split_at(rest.iter().take_while(|&&byte| byte == b'=').count());
    rest.starts_with(b"[").then_some(signs)
}

/// The level, the text and the whole length of the long string that `source` starts with.
fn long_string(source: &[u8]) -> Option<(&[u8], &[u8], usize)> {
    let level = level(source)?;
    let (rest, close) = (&source[level.len() + 2..], [b"]", level, b"]"].concat());
    Some(match memmem::find(rest, &close) {
        Some(len) => (level, &rest[..len], len + 2 * close.len()),
        None => (level, rest, source.len()),
    })
}

fn quoted_len(source: &[u8]) -> usize {
    let mut at = 1;
    while source.get(at).is_some_and(|&byte| byte != source[0]) {
        at += if source[at] == b'\\' { 2 } else { 1 };
    }
    source.len().min(at + 1)
}
