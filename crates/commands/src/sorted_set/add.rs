//! Adding members and changing their scores.

use slotwise_store::sorted_set::{Limits, SortedSet};

use crate::long_double::parse_double;
use crate::prelude::*;

pub const COMMANDS: &[Command] = &[ZADD, ZINCRBY];

bitflags::bitflags! {
    /// Each is named as in the command.
    #[derive(Clone, Copy)]
    pub struct Options: u8 {
        const NX = 1 << 0;
        const XX = 1 << 1;
        const GT = 1 << 2;
        const LT = 1 << 3;
        const CH = 1 << 4;
        const INCR = 1 << 5;
    }
}

impl Options {
    /// Reads those of these options that come next.
    pub fn parse_among(self, args: &mut Args) -> Self {
        let mut given = Self::empty();
        while args.peek().and_then(<[u8]>::first).is_some_and(u8::is_ascii_alphabetic)
            && let Some((_, option)) = self.iter_names().find(|(name, _)| args.accept(name))
        {
            given |= option;
        }
        given
    }

    /// The score that a member is to have, or `None` if a condition leaves it alone.
    #[inline]
    fn apply(self, old: Option<f64>, given: f64) -> Option<f64> {
        let Some(old) = old else { return (!self.contains(Self::XX)).then_some(given) };
        let new = if self.contains(Self::INCR) { old + given } else { given };
        let refused = self.contains(Self::NX)
            || self.contains(Self::GT) && new <= old
            || self.contains(Self::LT) && new >= old;
        (!refused).then_some(new)
    }
}

const ZADD: Command = Command::new("zadd", -4, |cx, args| zadd(cx, args, Options::empty()))
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | UPDATE)])
    .docs(
        "1.2.0",
        "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
        "Adds members to a sorted set, or gives them new scores.",
    );

const ZINCRBY: Command = Command::new("zincrby", 4, |cx, args| zadd(cx, args, Options::INCR))
    .flags(WRITE | DENYOOM | FAST)
    .keys(&[KeySpec::at(1, RW | ACCESS | UPDATE)])
    .docs("1.2.0", "key increment member", "Adds to a member's score, which starts at zero.");

fn zadd(cx: &mut Context, args: &mut Args, implied: Options) -> Result<()> {
    let key = args.key()?;
    let options = implied | Options::all().parse_among(args);
    if args.peek().is_none() || !args.len().is_multiple_of(2) {
        return Err(Error::SYNTAX);
    }
    if options.contains(Options::NX | Options::XX) {
        return Err(Error::new("ERR XX and NX options at the same time are not compatible"));
    }
    if (options & (Options::NX | Options::GT | Options::LT)).bits().count_ones() > 1 {
        return Err(Error::new(
            "ERR GT, LT, and/or NX options at the same time are not compatible",
        ));
    }
    if options.contains(Options::INCR) && args.len() > 2 {
        return Err(Error::new("ERR INCR option supports a single increment-element pair"));
    }
    // Reading the scores twice costs less than an allocation to keep them in.
    let pairs = args.rest().pairs().map(|(score, member)| Some((parse_double(score)?, member)));
    if pairs.clone().any(|pair| pair.is_none()) {
        return Err(Error::NOT_A_FLOAT);
    }
    add(cx, key, options, pairs.map(|pair| pair.expect("the score was checked")))
}

/// Stores scores and members, and replies. With INCR there is just one pair.
pub fn add<'a>(
    cx: &mut Context,
    key: &[u8],
    options: Options,
    pairs: impl ExactSizeIterator<Item = (f64, &'a [u8])>,
) -> Result<()> {
    let limits = Limits::from(cx.config);
    let mut guard = cx.keys.write_or_create::<SortedSet>(key)?;
    let set = &mut *guard;
    set.expect_batch(pairs.len(), limits);
    let (mut added, mut moved, mut outcome) = (0, 0, None);
    for (given, member) in pairs {
        set.update(member, limits, |old| {
            outcome = options.apply(old, given);
            let new = outcome.filter(|&new| !new.is_nan() && Some(new) != old)?;
            *(if old.is_some() { &mut moved } else { &mut added }) += 1;
            Some(new)
        });
    }
    let increments = options.contains(Options::INCR);
    if added + moved > 0 {
        guard.changed(Event::zset(if increments { "zincr" } else { "zadd" }));
    }
    match outcome {
        _ if !increments => {
            cx.reply.count(if options.contains(Options::CH) { added + moved } else { added });
        }
        Some(score) if score.is_nan() => {
            return Err(Error::new("ERR resulting score is not a number (NaN)"));
        }
        Some(score) => cx.reply.double(score),
        None => cx.reply.null(),
    }
    Ok(())
}
