//! Counts RESP2 replies in a byte stream without building them.
//!
//! Bulk bodies are stepped over unread. An error or a nil, at any depth, fails the run: every
//! workload is built to hit, and a server that refuses or misses would look faster than it is.

use anyhow::{Result, bail};

#[derive(Default)]
pub struct Framer {
    /// Elements that the current reply still lacks; zero between replies.
    missing: usize,
    /// Bytes of a bulk body, with its line end, that have not arrived.
    skip: usize,
    /// The start of a line that the last read cut short.
    partial: Vec<u8>,
}

impl Framer {
    /// Returns how many replies `bytes` completes.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<usize> {
        let mut replies = 0;
        if !self.partial.is_empty() {
            let end = bytes.iter().position(|&b| b == b'\n').map_or(bytes.len(), |at| at + 1);
            let mut line = std::mem::take(&mut self.partial);
            line.extend(&bytes[..end]);
            replies += self.scan(&line)?;
            bytes = &bytes[end..];
        }
        Ok(replies + self.scan(bytes)?)
    }

    fn scan(&mut self, bytes: &[u8]) -> Result<usize> {
        let (mut at, mut missing, mut replies) = (self.skip, self.missing, 0);
        // A bulk is counted when its header is read, and taken back while its body is cut short.
        replies += usize::from(at > 0 && missing == 0);
        while at < bytes.len() {
            let rest = &bytes[at..];
            let (len, children) = match *rest {
                [b'$', a @ b'0'..=b'9', b'\r', b'\n', ..] => (6 + digit(a), 0),
                [b'$', a @ b'0'..=b'9', b, b'\r', b'\n', ..] => (7 + digit(a) * 10 + digit(b), 0),
                [b'+', b'O', b'K', b'\r', b'\n', ..] | [b':', _, _, b'\r', b'\n', ..] => (5, 0),
                _ => match element(rest)? {
                    Some(element) => element,
                    None => {
                        self.partial.extend(rest);
                        break;
                    }
                },
            };
            at += len;
            missing = missing.saturating_sub(1) + children;
            replies += usize::from(missing == 0);
        }
        self.skip = at.saturating_sub(bytes.len());
        self.missing = missing;
        Ok(replies - usize::from(self.skip > 0 && missing == 0))
    }
}

fn digit(byte: u8) -> usize {
    usize::from(byte & 0x0f)
}

/// The length of the element that starts `bytes`, and how many elements it announces.
fn element(bytes: &[u8]) -> Result<Option<(usize, usize)>> {
    let Some(end) = bytes.iter().position(|&b| b == b'\n') else { return Ok(None) };
    let number = |digits: &[u8]| digits.iter().fold(0, |n, &d| n * 10 + digit(d));
    Ok(Some(match &bytes[..end] {
        [b'+' | b':', ..] => (end + 1, 0),
        [b'$' | b'*', b'-', ..] => {
            bail!("a nil reply: the data that the workload reads is missing")
        }
        [b'$', digits @ .., b'\r'] => (end + 1 + number(digits) + 2, 0),
        [b'*', b'0', b'\r'] => bail!("an empty reply: the data that the workload reads is missing"),
        [b'*', digits @ .., b'\r'] => (end + 1, number(digits)),
        line => bail!("the server replied {}", String::from_utf8_lossy(line).trim_end()),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_counted_with_its_last_byte_however_the_stream_is_cut() {
        let long = format!("$120\r\n{}\r\n", "-\r\n".repeat(40));
        let replies = [
            "+OK\r\n",
            ":1\r\n",
            ":12\r\n",
            "$0\r\n\r\n",
            "$12\r\n-ERR\r\n$-1\r\n.\r\n",
            "*2\r\n*1\r\n:123\r\n$1\r\nx\r\n",
            &long,
            "+QUEUED\r\n",
        ];
        let stream = replies.concat();
        let ends: Vec<usize> = (1..=replies.len()).map(|n| replies[..n].concat().len()).collect();
        for size in 1..=stream.len() {
            let (mut framer, mut fed, mut counted) = (Framer::default(), 0, 0);
            for chunk in stream.as_bytes().chunks(size) {
                counted += framer.feed(chunk).unwrap();
                fed += chunk.len();
                assert_eq!(counted, ends.partition_point(|&end| end <= fed), "reads of {size}");
            }
        }
    }

    #[test]
    fn errors_and_misses_fail_at_any_depth() {
        for (stream, complaint) in [
            ("+OK\r\n-OOM no room\r\n", "-OOM no room"),
            ("*2\r\n:1\r\n-ERR inner\r\n", "-ERR inner"),
            ("*2\r\n$1\r\nx\r\n$-1\r\n", "nil"),
            ("*0\r\n", "empty"),
        ] {
            let mut framer = Framer::default();
            let error = stream.as_bytes().chunks(3).find_map(|chunk| framer.feed(chunk).err());
            assert!(error.unwrap().to_string().contains(complaint), "{stream:?}");
        }
    }
}
