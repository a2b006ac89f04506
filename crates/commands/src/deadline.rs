//! How commands are told a time to expire, and how they tell it back.

use slotwise_resp::parse_i64;
use slotwise_store::UnixMillis;

use crate::{Context, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeForm {
    /// From now.
    Seconds,
    Millis,
    /// From the Unix epoch.
    UnixSeconds,
    UnixMillis,
}

impl TimeForm {
    /// The form that an option in upper case introduces.
    #[inline]
    pub fn of_option(word: &str) -> Option<Self> {
        match word {
            "EX" => Some(Self::Seconds),
            "PX" => Some(Self::Millis),
            "EXAT" => Some(Self::UnixSeconds),
            "PXAT" => Some(Self::UnixMillis),
            _ => None,
        }
    }

    /// The time from which it counts, and the milliseconds in its unit.
    #[inline]
    fn scale(self, now: UnixMillis) -> (UnixMillis, i64) {
        match self {
            Self::Seconds => (now, 1000),
            Self::Millis => (now, 1),
            Self::UnixSeconds => (UnixMillis(0), 1000),
            Self::UnixMillis => (UnixMillis(0), 1),
        }
    }

    /// `None` if the time is out of range.
    #[inline]
    pub fn to_deadline(self, amount: i64, now: UnixMillis) -> Option<UnixMillis> {
        let (origin, unit) = self.scale(now);
        Some(UnixMillis(amount.checked_mul(unit)?.checked_add(origin.0)?))
    }

    /// A deadline in this form, to the nearest unit.
    pub fn express(self, deadline: UnixMillis, now: UnixMillis) -> i64 {
        let (origin, unit) = self.scale(now);
        let millis = deadline.since(origin).max(0);
        millis / unit + i64::from(millis % unit * 2 >= unit)
    }

    /// A deadline in this form, rounded up, as that of a hash field is told.
    pub fn express_rounding_up(self, deadline: UnixMillis, now: UnixMillis) -> i64 {
        let (origin, unit) = self.scale(now);
        deadline.plus(unit - 1).since(origin) / unit
    }
}

bitflags::bitflags! {
    /// When a key or a field may get a new deadline. Each is named as in the commands.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Conditions: u8 {
        const NX = 1 << 0;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
    }
}

impl Conditions {
    #[inline]
    pub fn allow(self, old: Option<UnixMillis>, new: UnixMillis) -> bool {
        let met = match old {
            // No deadline counts as later than any.
            None => Self::NX | Self::LT,
            Some(old) if new > old => Self::XX | Self::GT,
            Some(old) if new < old => Self::XX | Self::LT,
            Some(_) => Self::XX,
        };
        met.contains(self)
    }
}

impl Context<'_> {
    /// The deadline for a time given to SET and its kin, which must be above zero.
    #[inline]
    pub(crate) fn positive_deadline(&self, form: TimeForm, text: &[u8]) -> Result<UnixMillis> {
        let amount = parse_i64(text).ok_or(Error::NOT_AN_INTEGER)?;
        let deadline = form.to_deadline(amount, self.keys.now()).filter(|_| amount > 0);
        deadline.ok_or_else(|| self.invalid_expire_time())
    }

    pub(crate) fn invalid_expire_time(&self) -> Error {
        invalid_expire_time(self.command)
    }
}

pub fn invalid_expire_time(command: &str) -> Error {
    Error::text(format_args!("ERR invalid expire time in '{command}' command"))
}
