//! `client-output-buffer-limit`: groups of class, hard limit, soft limit and seconds.

use slotwise_resp::parse_i64;

use super::number::{size, with_unit};
use super::{Parsed, Shown, Syntax};

/// How much unsent output a connection may have. A limit of zero is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimit {
    /// Bytes at which the connection closes at once.
    pub hard: usize,
    /// Bytes that it may not stay above for `soft_seconds`.
    pub soft: usize,
    pub soft_seconds: u64,
}

/// The limit of each class of client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputLimits {
    pub normal: OutputLimit,
    pub replica: OutputLimit,
    pub pubsub: OutputLimit,
}

fn limit(hard: &[u8], soft: &[u8], seconds: &[u8]) -> Option<OutputLimit> {
    Some(OutputLimit {
        hard: size(hard)?.try_into().ok()?,
        soft: size(soft)?.try_into().ok()?,
        soft_seconds: u32::try_from(parse_i64(seconds)?).ok()?.into(),
    })
}

pub struct LimitsByClass;

impl Syntax for LimitsByClass {
    type Value = OutputLimits;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<OutputLimits> {
        let mut limits = OutputLimits::default();
        self.update(&mut limits, words)?;
        Ok(limits)
    }

    fn update(&self, limits: &mut OutputLimits, words: &[&[u8]]) -> Parsed<()> {
        let (groups @ [_, ..], []) = words.as_chunks() else {
            return Err("Wrong number of arguments in buffer limit configuration.".into());
        };
        for [class, hard, soft, seconds] in groups {
            let slot = match class.to_ascii_lowercase().as_slice() {
                b"normal" => &mut limits.normal,
                b"replica" | b"slave" => &mut limits.replica,
                b"pubsub" => &mut limits.pubsub,
                _ => {
                    return Err(
                        "Invalid client class specified in buffer limit configuration.".into()
                    );
                }
            };
            *slot = limit(hard, soft, seconds).ok_or(
                "Error in hard, soft or soft_seconds setting in buffer limit configuration.",
            )?;
        }
        Ok(())
    }

    fn show(&self, limits: &OutputLimits) -> Shown {
        let written = |replica: &str, size: fn(u64) -> String| {
            let classes =
                [("normal", limits.normal), (replica, limits.replica), ("pubsub", limits.pubsub)];
            Shown::list(classes.into_iter().flat_map(|(class, limit)| {
                let seconds = limit.soft_seconds.to_string();
                [class.into(), size(limit.hard as u64), size(limit.soft as u64), seconds]
            }))
        };
        Shown { text: written("slave", |n| n.to_string()).text, ..written("replica", with_unit) }
    }

    fn describe(&self) -> String {
        "groups of: normal, replica or pubsub; hard size; soft size; seconds".into()
    }
}
