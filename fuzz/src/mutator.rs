//! Changes an input by whole words, numbers and lines, which changes of single bytes seldom make.

use std::ops::Range;

use fastrand::Rng;

use crate::lines;

/// Numbers at which something tends to overflow, round or change its encoding.
const EDGES: &str = "0 1 -1 2 3 5 9 63 64 127 128 255 256 4095 4096 32767 32768 65535 65536 \
    2147483647 2147483648 -2147483648 4294967295 4294967296 9007199254740993 70368744177663 \
    1800000001000 9223372036854775 4611686018427387904 9223372036854775806 9223372036854775807 \
    -9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616 \
    0.5 -0 1e308 -1e308 5e-324 0.999999999999 inf -inf nan 1/0 0/0 0x7f \"\"";
/// The same in binary, with the marks that RDB, listpack and MessagePack put before them.
const BINARY_EDGES: [&[u8]; 10] = [
    b"\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\0\0\0\0\0\0\0\x80",
    b"\x80\xff\xff\xff\xff",
    b"\x81\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\x81\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\x81\x80\0\0\0\0\0\0\0",
    b"\xf4\xff\xff\xff\xff\xff\xff\xff\x7f\x09",
    b"\xdd\xff\xff\xff\xff",
    b"\r\n",
];

/// The dictionary is a target's seeds, and the numbers above.
pub struct Mutator {
    lines: Vec<Vec<u8>>,
    edges: Vec<&'static str>,
}

/// A random run of the bytes that `belongs` accepts.
fn run_in(text: &[u8], rng: &mut Rng, belongs: fn(&u8) -> bool) -> Range<usize> {
    let from = rng.usize(..=text.len());
    let inside = (from..text.len()).chain(0..from).find(|at| belongs(&text[*at])).unwrap_or(0);
    let before = text[..inside].iter().rev().take_while(|byte| belongs(byte)).count();
    inside - before..inside + text[inside..].iter().take_while(|byte| belongs(byte)).count()
}

fn word_in(text: &[u8], rng: &mut Rng) -> Range<usize> {
    let is_in_word: fn(&u8) -> bool =
        if rng.bool() { |byte| !byte.is_ascii_whitespace() } else { u8::is_ascii_alphanumeric };
    run_in(text, rng, is_in_word)
}

/// A command's key, as a rule.
fn second_word(line: &[u8]) -> Option<&[u8]> {
    line.split(|byte| *byte == b' ').nth(1)
}

impl Mutator {
    pub fn new(seeds: &[Vec<u8>]) -> Self {
        let mut lines: Vec<_> = seeds.iter().flat_map(|it| lines(it)).map(<[u8]>::to_vec).collect();
        lines.sort();
        lines.dedup();
        Self { lines, edges: EDGES.split(' ').collect() }
    }

    pub fn mutate(&self, input: &[u8], seed: u64) -> Vec<u8> {
        let rng = &mut Rng::with_seed(seed);
        // Sorted lines that are near each other tend to be of one command or family.
        let own_line = run_in(input, rng, |byte| *byte != b'\n');
        let near = self.lines.partition_point(|line| line[..] < input[own_line.clone()]);
        let reach = [10, 300, self.lines.len()][rng.usize(..3)];
        let line = &self.lines
            [rng.usize(near.saturating_sub(reach)..(near + reach).min(self.lines.len()))];
        let edge = self.edges[rng.usize(..self.edges.len())].as_bytes();
        let word = word_in(input, rng);
        let (place, new) = match rng.u8(..10) {
            0 | 1 => (run_in(input, rng, u8::is_ascii_digit), edge.to_vec()),
            2 => (word, edge.to_vec()),
            3 => (word, line[word_in(line, rng)].to_vec()),
            4 => (word, input[word_in(input, rng)].to_vec()),
            5 => (word.end..word.end, [b" ", &line[word_in(line, rng).start..]].concat()),
            6 => (if rng.bool() { word } else { own_line }, Vec::new()),
            7 => {
                let new = BINARY_EDGES[rng.usize(..BINARY_EDGES.len())];
                let start = rng.usize(..=input.len());
                let len = if rng.bool() { new.len() } else { 1 };
                (start..input.len().min(start + len), new.to_vec())
            }
            _ => {
                let mut words: Vec<_> = line.split(|byte| *byte == b' ').collect();
                if let Some((key, own)) =
                    words.get_mut(1).zip(second_word(&input[own_line.clone()]))
                    && rng.u8(..4) > 0
                {
                    *key = own;
                }
                (own_line.end..own_line.end, [b"\n", &words.join(&b' ')[..]].concat())
            }
        };
        [&input[..place.start], &new, &input[place.end..]].concat()
    }
}
