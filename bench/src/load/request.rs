//! Requests, rendered once and then patched in place.
//!
//! A [`Template`] is one operation: a command, or a few that belong together. Its numbers have a
//! fixed width, so a [`Batch`] of them never changes length and a new batch costs only its digits.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, ensure};

/// The widest number that a template can hold.
const MAX_DIGITS: usize = 8;
/// Values this long are sent from one shared buffer, which stays in the CPU's cache.
const SHARED_VALUE_MIN: usize = 1024;
const MAX_VALUE: usize = 1 << 20;
static VALUE: [u8; MAX_VALUE] = [b'v'; MAX_VALUE];

/// Where a template's numbers come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Numbers {
    Uniform(Range<u32>),
    CountingFrom(u32),
    /// These in turn, from that index on.
    Cycling(Arc<[u32]>, usize),
}

impl Numbers {
    fn draw(&mut self, rng: &mut fastrand::Rng) -> u32 {
        match self {
            Self::Uniform(range) => rng.u32(range.clone()),
            Self::CountingFrom(next) => std::mem::replace(next, *next + 1),
            Self::Cycling(numbers, next) => {
                *next = if *next + 1 < numbers.len() { *next + 1 } else { 0 };
                numbers[*next]
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Hole {
    at: usize,
    width: usize,
    /// Whether it takes a new number, or repeats the one before.
    draws: bool,
}

/// A shared value that goes on the wire before byte `at` of the text.
#[derive(Clone, Debug, PartialEq)]
struct Splice {
    at: usize,
    len: usize,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Template {
    text: Vec<u8>,
    holes: Vec<Hole>,
    splices: Vec<Splice>,
    commands: usize,
}

impl Template {
    /// Reads commands separated by `;`, whose arguments are separated by spaces. A run of `#` is a
    /// new number, zero-padded to the run's width; a run of `=` repeats the last number; and the
    /// argument `<N>` is a value of N bytes.
    pub fn parse(source: &str) -> Result<Self> {
        let mut template = Self::default();
        for command in source.split(';') {
            let words: Vec<&str> = command.split_whitespace().collect();
            ensure!(!words.is_empty(), "an empty command in `{source}`");
            template.header('*', words.len());
            words.into_iter().try_for_each(|word| template.argument(word))?;
            template.commands += 1;
        }
        Ok(template)
    }

    fn header(&mut self, kind: char, len: usize) {
        self.text.extend(format!("{kind}{len}\r\n").bytes());
    }

    fn argument(&mut self, word: &str) -> Result<()> {
        let value_len = word.strip_prefix('<').and_then(|w| w.strip_suffix('>')?.parse().ok());
        self.header('$', value_len.unwrap_or(word.len()));
        match value_len {
            Some(len) if len >= SHARED_VALUE_MIN => {
                ensure!(len <= MAX_VALUE, "{word} is over {MAX_VALUE} bytes");
                self.splices.push(Splice { at: self.text.len(), len });
            }
            Some(len) => self.text.extend(&VALUE[..len]),
            None => {
                for run in word.as_bytes().chunk_by(|a, b| a == b) {
                    if let b'#' | b'=' = run[0] {
                        ensure!(
                            run.len() <= MAX_DIGITS,
                            "{word} has over {MAX_DIGITS} digits in a run"
                        );
                        let (at, width) = (self.text.len(), run.len());
                        self.holes.push(Hole { at, width, draws: run[0] == b'#' });
                    }
                    self.text.extend(run);
                }
            }
        }
        self.text.extend(b"\r\n");
        Ok(())
    }
}

/// What one connection sends at a time: a template, repeated to the pipeline's depth.
pub struct Batch(Template);

impl Batch {
    pub fn new(template: &Template, depth: usize) -> Self {
        let mut all = Template::default();
        for _ in 0..depth {
            let base = all.text.len();
            all.text.extend(&template.text);
            all.holes.extend(template.holes.iter().map(|h| Hole { at: base + h.at, ..*h }));
            all.splices.extend(template.splices.iter().map(|s| Splice { at: base + s.at, ..*s }));
            all.commands += template.commands;
        }
        Self(all)
    }

    pub fn commands(&self) -> usize {
        self.0.commands
    }

    /// Writes new numbers into every hole. The batch's memory does not move.
    pub fn patch(&mut self, numbers: &mut Numbers, rng: &mut fastrand::Rng) {
        let mut digits = [b'0'; MAX_DIGITS];
        for hole in &self.0.holes {
            if hole.draws {
                digits = decimal(numbers.draw(rng));
            }
            let target = &mut self.0.text[hole.at..hole.at + hole.width];
            match target.first_chunk_mut() {
                Some(whole) => *whole = digits,
                None => target.copy_from_slice(&digits[MAX_DIGITS - hole.width..]),
            }
        }
    }

    /// The bytes to send, in order.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        let Template { text, splices, .. } = &self.0;
        let tail = &text[splices.last().map_or(0, |splice| splice.at)..];
        let mut sent = 0;
        let spliced = splices.iter().flat_map(move |splice| {
            [&text[std::mem::replace(&mut sent, splice.at)..splice.at], &VALUE[..splice.len]]
        });
        spliced.chain([tail])
    }
}

/// The eight digits of `n`, found by halving the number in all lanes of a word at once.
fn decimal(n: u32) -> [u8; MAX_DIGITS] {
    let fours = u64::from(n / 10_000 % 10_000) | u64::from(n % 10_000) << 32;
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    (tens | (twos - tens * 10) << 8 | 0x3030_3030_3030_3030).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(source: &str, depth: usize) -> String {
        let mut batch = Batch::new(&Template::parse(source).unwrap(), depth);
        batch.patch(&mut Numbers::CountingFrom(41), &mut fastrand::Rng::with_seed(0));
        String::from_utf8(batch.pieces().collect::<Vec<_>>().concat()).unwrap().replace("\r\n", " ")
    }

    #[test]
    fn digits_match_the_standard_formatter() {
        for n in (0..10_000).map(|n| n * 10_001).chain((0..100_000_000).step_by(9973)) {
            assert_eq!(decimal(n), format!("{n:08}").as_bytes());
        }
    }

    #[test]
    fn holes_draw_or_repeat() {
        assert_eq!(
            render("A k######## <2>; B ===9", 2),
            "*3 $1 A $9 k00000041 $2 vv *2 $1 B $4 0419 *3 $1 A $9 k00000042 $2 vv *2 $1 B $4 0429 "
        );
    }

    #[test]
    fn bad_templates_are_refused() {
        for source in ["", "GET k;", "GET #########", "SET k <1048577>"] {
            assert!(Template::parse(source).is_err(), "{source}");
        }
    }

    #[test]
    fn shared_values_are_spliced_in() {
        let one = |n| format!("*3 $3 SET $2 {n} $4096 {} ", "v".repeat(4096));
        assert_eq!(render("SET ## <4096>", 2), one(41) + &one(42));
    }
}
