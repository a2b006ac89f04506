//! What SCAN, HSCAN, SSCAN and ZSCAN have in common.

use slotwise_resp::{Mark, Reply, glob};

use crate::{Args, Error, Keyword, Result};

const DEFAULT_COUNT: usize = 10;

pub struct ScanOptions<'a> {
    pattern: Option<&'a [u8]>,
    pub count: usize,
}

impl<'a> ScanOptions<'a> {
    pub fn cursor(text: &[u8]) -> Result<u64> {
        let cursor = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
        cursor.ok_or(Error::new("ERR invalid cursor"))
    }

    /// Reads MATCH and COUNT. Any other word goes to `other`, which reads or refuses it.
    pub fn parse(
        args: &mut Args<'a>,
        mut other: impl FnMut(Keyword<'a>, &mut Args<'a>) -> Result<()>,
    ) -> Result<Self> {
        let mut options = Self { pattern: None, count: DEFAULT_COUNT };
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "MATCH" => options.pattern = Some(args.bytes()?).filter(|pattern| *pattern != b"*"),
                "COUNT" => match args.integer()? {
                    count @ 1.. => options.count = count as usize,
                    _ => return Err(Error::SYNTAX),
                },
                _ => other(word, args)?,
            }
        }
        Ok(options)
    }

    /// The error for a word that is no option of this command.
    pub fn refusal(word: Keyword) -> Error {
        match word.as_str() {
            "NOVALUES" => Error::new("ERR NOVALUES option can only be used in HSCAN"),
            _ => Error::SYNTAX,
        }
    }

    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.is_none_or(|pattern| glob::matches(pattern, name))
    }

    /// Completes a reply of which `elements` bulk strings were written since `mark`.
    pub fn finish(reply: &mut Reply, mark: Mark, cursor: u64, elements: usize) {
        reply.insert(mark, |reply| {
            reply.array(2);
            reply.bulk_integer(cursor);
            reply.array(elements);
        });
    }
}
