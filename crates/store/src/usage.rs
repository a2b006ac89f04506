//! The 24 bits in which an entry records its use, and what each eviction policy makes of them.
//!
//! | Policies | The bits |
//! |---|---|
//! | LRM | The second of the last change |
//! | LFU | The minute of the last use (16), and a counter that falls with the minutes (8) |
//! | adaptive | The turnover at the last use (16), and a counter (8) |
//! | The others | The second of the last use |
//!
//! All clocks wrap around. *Turnover* measures time in writes: it advances by [`TURNOVER_TICKS`]
//! while the data grows by `maxmemory`, so it runs as fast as the cache is replaced.

use slotwise_config::{Ranking, Settings};

use crate::UnixMillis;

pub const TURNOVER_TICKS: u64 = 256;

const MASK: u32 = (1 << 24) - 1;
/// A counter rises with every use up to here, and ever more rarely after. Under LFU a new key
/// starts here, so that it outlasts those that have been idle for minutes.
const LINEAR_COUNT: u8 = 5;

// The adaptive policy evicts the key with the most age for each use. By simulation, the write
// that made a key is worth a tenth of a later use, and uses past the fourth tell nothing more.
const FIRST_USE_DISCOUNT: f32 = 0.9;
const MAX_TELLING_USES: u8 = 4;
/// Added to every age, so that uses count among keys that are all new.
const HEAD_START_TICKS: f32 = 5.0;

/// A clock that is ahead by less than this has not wrapped around.
const MAX_LEAD_MINUTES: u16 = 24 * 60;

fn second(now: UnixMillis) -> u32 {
    (now.0 / 1000) as u32 & MASK
}

fn minute(now: UnixMillis) -> u16 {
    (now.0 / 60_000) as u16
}

fn join(clock: u16, count: u8) -> u32 {
    u32::from(clock) << 8 | u32::from(count)
}

fn split(bits: u32) -> (u16, u8) {
    ((bits >> 8) as u16, bits as u8)
}

pub(crate) fn idle_seconds(bits: u32, now: UnixMillis) -> u32 {
    second(now).wrapping_sub(bits) & MASK
}

/// Reads and writes the bits, under one policy and at one time.
pub(crate) struct Usage {
    pub ranking: Ranking,
    log_factor: u64,
    decay_minutes: u64,
    now: UnixMillis,
    turnover: u16,
    /// The bits of a key that is made now.
    pub fresh: u32,
    pub rng: fastrand::Rng,
}

impl Usage {
    pub fn new(settings: &Settings, now: UnixMillis) -> Self {
        let mut usage = Self {
            ranking: settings.maxmemory_policy.ranking(),
            log_factor: settings.lfu_log_factor,
            decay_minutes: settings.lfu_decay_time,
            now,
            turnover: 0,
            fresh: 0,
            rng: fastrand::Rng::with_seed(now.0 as u64),
        };
        usage.set_now(now);
        usage
    }

    pub fn configure(&mut self, settings: &Settings) {
        let turnover = self.turnover;
        *self = Self::new(settings, self.now);
        self.set_turnover(turnover);
    }

    #[inline]
    pub fn set_now(&mut self, now: UnixMillis) {
        self.now = now;
        self.fresh = match self.ranking {
            Ranking::Frequency => join(minute(now), LINEAR_COUNT),
            Ranking::Adaptive => join(self.turnover, 1),
            _ => second(now),
        };
    }

    pub fn set_turnover(&mut self, turnover: u16) {
        self.turnover = turnover;
        self.set_now(self.now);
    }

    /// The bits of a key that is used now.
    #[inline]
    pub fn used(&mut self, bits: u32) -> u32 {
        match self.ranking {
            Ranking::Recency | Ranking::Random | Ranking::Deadline => self.fresh,
            Ranking::Modification => bits,
            Ranking::Frequency | Ranking::Adaptive => self.counted(bits),
        }
    }

    fn counted(&mut self, bits: u32) -> u32 {
        let count = self.count(bits);
        let odds = u64::from(count.saturating_sub(LINEAR_COUNT)) * self.log_factor;
        let rises = self.rng.u64(..=odds) == 0;
        self.with_count(count.saturating_add(rises.into()))
    }

    /// The bits of a key that was last used now, and has this counter.
    pub fn with_count(&self, count: u8) -> u32 {
        join(split(self.fresh).0, count)
    }

    /// The bits of a key that was last used so long ago.
    pub fn idle_for(&self, seconds: u64) -> u32 {
        self.fresh.wrapping_sub(seconds.min(MASK.into()) as u32) & MASK
    }

    /// The counter, under a policy that keeps one.
    #[inline]
    pub fn count(&self, bits: u32) -> u8 {
        let (then, count) = split(bits);
        let idle = split(self.fresh).0.wrapping_sub(then);
        if idle == 0 || self.ranking == Ranking::Adaptive {
            return count;
        }
        let lost = u64::from(idle).checked_div(self.decay_minutes).unwrap_or(0);
        u64::from(count).saturating_sub(lost) as u8
    }

    /// The seconds since its last use, or its counter: whichever the policy goes by. The key may
    /// have been used after this one's time, as during a snapshot, and then counts as used now.
    pub fn to_save(&self, bits: u32) -> (Option<u64>, Option<u8>) {
        let (then, count) = split(bits);
        match self.ranking {
            Ranking::Frequency if then.wrapping_sub(minute(self.now)) < MAX_LEAD_MINUTES => {
                (None, Some(count))
            }
            Ranking::Frequency | Ranking::Adaptive => (None, Some(self.count(bits))),
            _ => {
                let idle = idle_seconds(bits, self.now);
                let is_later = MASK - idle < u32::from(MAX_LEAD_MINUTES) * 60;
                (Some(if is_later { 0 } else { idle.into() }), None)
            }
        }
    }

    /// How fit a key is to go: above zero, and about twice as much for a key that is half as
    /// likely to be missed, so that shards can compare their victims.
    #[inline]
    pub fn staleness(&self, bits: u32, deadline: impl FnOnce() -> Option<UnixMillis>) -> f32 {
        match self.ranking {
            Ranking::Random => 1.0,
            Ranking::Recency | Ranking::Modification => {
                let fraction = self.now.0.rem_euclid(1000) as f32 / 1000.0;
                idle_seconds(bits, self.now) as f32 + fraction + 1.0
            }
            Ranking::Frequency => (f32::from(self.count(bits)) + 1.0).powi(2).recip(),
            Ranking::Deadline => {
                let millis = deadline().unwrap_or(UnixMillis::NEVER).since(self.now).max(0);
                (millis as f32 + 1000.0).recip()
            }
            Ranking::Adaptive => {
                let (then, count) = split(bits);
                let age = f32::from(self.turnover.wrapping_sub(then)) + HEAD_START_TICKS;
                age / (f32::from(count.clamp(1, MAX_TELLING_USES)) - FIRST_USE_DISCOUNT)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use slotwise_config::EvictionPolicy;

    use super::*;

    const START: UnixMillis = UnixMillis(1_800_000_000_000);

    fn under(policy: EvictionPolicy) -> Usage {
        let settings =
            Settings::default().set([&b"maxmemory-policy"[..], policy.name().as_bytes()]);
        Usage::new(&settings.unwrap().settings, START)
    }

    fn after_uses(usage: &mut Usage, uses: usize) -> u32 {
        (0..uses).fold(usage.fresh, |bits, _| usage.used(bits))
    }

    #[test]
    fn the_lfu_counter_rises_ever_more_slowly_and_falls_by_the_minute() {
        let mut usage = under(EvictionPolicy::AllKeysLfu);
        let [new, once, often] = [0, 1, 100_000].map(|uses| after_uses(&mut usage, uses));
        assert_eq!([new, once].map(|bits| usage.count(bits)), [5, 6]);
        assert!((125..165).contains(&usage.count(often)), "{}", usage.count(often));
        usage.set_now(START.plus(4 * 60_000));
        assert_eq!([new, once].map(|bits| usage.count(bits)), [1, 2]);
        usage.decay_minutes = 0;
        assert_eq!(usage.count(new), 5);
    }

    #[test]
    fn a_use_after_the_cut_is_saved_as_one_at_the_cut() {
        for (policy, before, after) in [
            (EvictionPolicy::AllKeysLru, (Some(120), None), (Some(0), None)),
            (EvictionPolicy::AllKeysLfu, (None, Some(3)), (None, Some(5))),
        ] {
            let saved = [-120_000, 120_000].map(|millis| {
                let mut usage = under(policy);
                usage.set_now(START.plus(millis));
                under(policy).to_save(usage.fresh)
            });
            assert_eq!(saved, [before, after]);
        }
    }

    #[test]
    fn a_key_that_was_used_again_outlasts_newer_ones_but_not_for_ever() {
        let mut usage = under(EvictionPolicy::AllKeysAdaptive);
        usage.set_turnover(u16::MAX - 9);
        let reused = after_uses(&mut usage, 1000);
        let mut outlasts_a_recent_key = |turnovers: u16| {
            usage.set_turnover(turnovers * TURNOVER_TICKS as u16 - 64);
            let recent = usage.fresh;
            usage.set_turnover(turnovers * TURNOVER_TICKS as u16);
            usage.staleness(reused, || None) < usage.staleness(recent, || None)
        };
        assert_eq!([1, 5, 10].map(&mut outlasts_a_recent_key), [true, true, false]);
    }
}
