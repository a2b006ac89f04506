//! The arguments that LMPOP, ZMPOP and their blocking forms have in common.

use crate::prelude::*;

pub(crate) struct MultiPop<'a, End> {
    pub keys: Argv<'a>,
    pub end: End,
    pub count: usize,
}

impl<'a, End> MultiPop<'a, End> {
    /// Reads `numkeys key [key ...] end [COUNT count]`.
    pub fn parse(args: &mut Args<'a>, parse_end: fn(&mut Args) -> Result<End>) -> Result<Self> {
        let keys = args.integer_or(1..=i64::MAX, "ERR numkeys should be greater than 0")?;
        let (keys, end) = (args.several(keys as usize)?, parse_end(args)?);
        let mut count = 1;
        if args.accept("COUNT") {
            count = args.integer_or(1..=i64::MAX, "ERR count should be greater than 0")?;
        }
        args.end()?;
        Ok(Self { keys, end, count: count as usize })
    }
}
