//! The options that SET, GETEX, MSETEX, DELEX and INCREX share.
//!
//! An option may be repeated, and the last one counts; two rivals are a syntax error. Times are
//! checked only after all the options are read, so that errors come in Redis's order.

use slotwise_store::Expiry;
use xxhash_rust::xxh3::xxh3_64;

use crate::TimeForm;
use crate::prelude::*;

const DIGEST_LEN: usize = 16;

/// What a command was told about the key's deadline.
#[derive(Clone, Copy, Default)]
pub(super) enum ExpiryOption<'a> {
    #[default]
    Unstated,
    KeepTtl,
    Persist,
    Time(TimeForm, &'a [u8]),
}

impl<'a> ExpiryOption<'a> {
    /// Reads the time that follows `word`, which must be EX, PX, EXAT or PXAT.
    #[inline]
    pub fn read_time(word: &str, args: &mut Args<'a>) -> Result<Self> {
        Ok(Self::Time(TimeForm::of_option(word).ok_or(Error::SYNTAX)?, args.bytes()?))
    }

    #[inline]
    pub fn choose(&mut self, new: Self) -> Result<()> {
        match (*self, new) {
            (Self::Unstated, _)
            | (Self::KeepTtl, Self::KeepTtl)
            | (Self::Persist, Self::Persist) => {}
            (Self::Time(before, _), Self::Time(form, _)) if before == form => {}
            _ => return Err(Error::SYNTAX),
        }
        *self = new;
        Ok(())
    }

    /// What is to become of the deadline; `unstated` if no option said.
    #[inline]
    pub fn resolve(self, cx: &Context, unstated: Expiry) -> Result<Expiry> {
        Ok(match self {
            Self::Unstated => unstated,
            Self::KeepTtl => Expiry::Keep,
            Self::Persist => Expiry::Never,
            Self::Time(form, text) => Expiry::At(cx.positive_deadline(form, text)?),
        })
    }
}

/// NX or XX.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Presence {
    #[default]
    Either,
    Missing,
    Existing,
}

impl Presence {
    #[inline]
    pub fn choose(&mut self, new: Self) -> Result<()> {
        if ![Self::Either, new].contains(self) {
            return Err(Error::SYNTAX);
        }
        *self = new;
        Ok(())
    }

    #[inline]
    pub fn allows(self, exists: bool) -> bool {
        self != if exists { Self::Missing } else { Self::Existing }
    }
}

/// IFEQ, IFNE, IFDEQ or IFDNE.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Comparison {
    by_digest: bool,
    wants_equal: bool,
}

impl Comparison {
    #[inline]
    pub fn of_option(word: &str) -> Option<Self> {
        let (by_digest, wants_equal) = match word {
            "IFEQ" => (false, true),
            "IFNE" => (false, false),
            "IFDEQ" => (true, true),
            "IFDNE" => (true, false),
            _ => return None,
        };
        Some(Self { by_digest, wants_equal })
    }

    /// A missing value equals nothing.
    pub fn holds(self, value: Option<&[u8]>, operand: &[u8]) -> Result<bool> {
        let is_equal = match value {
            None => false,
            Some(value) if !self.by_digest => value == operand,
            Some(value) if operand.len() == DIGEST_LEN => {
                digest(value).eq_ignore_ascii_case(operand)
            }
            Some(_) => return Err(Error::new("ERR must be exactly 16 hexadecimal characters")),
        };
        Ok(is_equal == self.wants_equal)
    }
}

/// The XXH3 hash of a value, in hexadecimal.
pub(super) fn digest(value: &[u8]) -> Vec<u8> {
    format!("{:0DIGEST_LEN$x}", xxh3_64(value)).into_bytes()
}
