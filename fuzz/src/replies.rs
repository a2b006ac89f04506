//! Reads what the server answers, and panics if that is not well-formed RESP.

/// Passes over one frame, and gives its bulk strings to `found`.
fn read_frame<'a>(input: &mut &'a [u8], found: &mut impl FnMut(&'a [u8])) -> Option<()> {
    let end = input.iter().position(|byte| b"\r\n".contains(byte))?;
    let (kind, text) = input[..end].split_first()?;
    *input = input[end..].strip_prefix(b"\r\n")?;
    let count = || str::from_utf8(text).ok()?.parse::<usize>().ok();
    match kind {
        b'+' | b'-' | b':' | b'_' | b',' | b'#' | b'(' => {}
        b'$' | b'*' if text == b"-1" => {}
        b'$' | b'=' => {
            found(input.split_off(..count()?)?);
            *input = input.strip_prefix(b"\r\n")?;
        }
        b'*' | b'~' | b'>' => (0..count()?).try_for_each(|_| read_frame(input, found))?,
        b'%' => (0..2 * count()?).try_for_each(|_| read_frame(input, found))?,
        _ => return None,
    }
    Some(())
}

fn read_frames<'a>(replies: &'a [u8], mut found: impl FnMut(&'a [u8])) -> usize {
    let (mut rest, mut frames) = (replies, 0);
    while !rest.is_empty() {
        let outcome = read_frame(&mut rest, &mut found);
        assert!(outcome.is_some(), "a malformed reply: {}", replies.escape_ascii());
        frames += 1;
    }
    frames
}

pub fn count_frames(replies: &[u8]) -> usize {
    read_frames(replies, |_| {})
}

/// The bulk strings, at any depth.
pub fn bulks(replies: &[u8]) -> Vec<&[u8]> {
    let mut strings = Vec::new();
    read_frames(replies, |string| strings.push(string));
    strings
}
