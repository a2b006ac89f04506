//! Appends frames to plain bytes: commands for another server or a file, and the lines that replies
//! are made of too.

use crate::Argv;

#[inline]
pub(crate) fn header(out: &mut Vec<u8>, kind: u8, number: usize) {
    match number {
        0..10 => out.extend_from_slice(&[kind, b'0' + number as u8, b'\r', b'\n']),
        10..100 => {
            let number = number as u8;
            out.extend_from_slice(&[kind, b'0' + number / 10, b'0' + number % 10, b'\r', b'\n']);
        }
        _ => line(out, kind, itoa::Buffer::new().format(number).as_bytes()),
    }
}

pub(crate) fn line(out: &mut Vec<u8>, kind: u8, text: &[u8]) {
    out.reserve(text.len() + 3);
    out.push(kind);
    out.extend_from_slice(text);
    out.extend_from_slice(b"\r\n");
}

/// Appends a command of `len` words.
#[inline]
pub fn write_command<'a>(out: &mut Vec<u8>, len: usize, words: impl IntoIterator<Item = &'a [u8]>) {
    header(out, b'*', len);
    for word in words {
        header(out, b'$', word.len());
        out.extend_from_slice(word);
        out.extend_from_slice(b"\r\n");
    }
}

impl Argv<'_> {
    /// How many bytes [`write_command`] makes of it.
    pub fn encoded_len(self) -> usize {
        let header = |number: usize| 4 + number.max(1).ilog10() as usize;
        let words = self.iter().map(|word| header(word.len()) + word.len() + 2);
        header(self.len()) + words.sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Arguments;

    #[test]
    fn a_command_takes_the_length_that_is_foretold() {
        for len in [0, 9, 10, 99, 100, 1000] {
            let (word, mut out) = ("x".repeat(len), Vec::new());
            let words = Arguments::from_iter(["GET", &word]);
            write_command(&mut out, 2, words.all().iter());
            assert_eq!(out, format!("*2\r\n$3\r\nGET\r\n${len}\r\n{word}\r\n").as_bytes());
            assert_eq!(words.all().encoded_len(), out.len());
        }
    }
}
