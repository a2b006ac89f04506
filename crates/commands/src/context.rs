//! What a handler works with.

use slotwise_config::Settings;
use slotwise_resp::{Arguments, Argv, Reply, parse_f64};
use slotwise_store::{Collection, Keyspace, UnixMillis};

use crate::long_double::LongDouble;
use crate::{Error, Result, Rewrite};

/// The fields are borrowed apart, so a reply can be written while a value is held.
pub struct Context<'a> {
    pub keys: &'a mut Keyspace,
    pub reply: &'a mut Reply,
    pub config: &'a Settings,
    pub rewrite: &'a mut Rewrite,
    pub rng: &'a mut fastrand::Rng,
    /// The command's name, for error texts.
    pub command: &'static str,
    /// False in a transaction or script, where a blocking command answers at once.
    pub can_block: bool,
    pub in_script: bool,
    /// For a command with movable keys: whether its user may read keys that it does not name.
    pub reads_any_key: bool,
}

/// What a blocked command waits for. If the deadline passes first, its reply is a null array.
#[derive(Debug)]
pub struct Block {
    pub keys: Arguments,
    /// The command runs again when one of the keys has changed, and holds this type.
    pub type_name: &'static str,
    /// It also runs again when one of the keys is gone, or holds another type.
    pub wakes_on_removal: bool,
    /// When it is first blocked, this is how long it waits in all.
    pub deadline: UnixMillis,
    /// The arguments to run again with, after the command's name, if not the same.
    pub retry_with: Option<Arguments>,
    /// The command also runs again at this time, though no key has changed.
    pub retry_at: UnixMillis,
}

impl Block {
    pub fn on<T: Collection>(keys: Argv<'_>, deadline: UnixMillis) -> Self {
        Self { keys: keys.into(), type_name: T::TYPE_NAME, ..Self::until(deadline) }
    }

    /// The deadline for a timeout given in milliseconds; 0 is none.
    pub fn deadline_in(millis: i64, now: UnixMillis) -> Result<UnixMillis> {
        match (millis, now.0.checked_add(millis)) {
            (..0, _) => Err(Error::new("ERR timeout is negative")),
            (0, _) => Ok(UnixMillis::NEVER),
            (_, None) => Err(Error::new("ERR timeout is out of range")),
            (_, Some(deadline)) => Ok(UnixMillis(deadline)),
        }
    }

    /// A wait on no key.
    pub fn until(deadline: UnixMillis) -> Self {
        Self {
            keys: Arguments::default(),
            type_name: "",
            wakes_on_removal: false,
            deadline,
            retry_with: None,
            retry_at: UnixMillis::NEVER,
        }
    }
}

/// How long a string that a replayed command builds may be, if the setting allows less.
const MAX_REPLAYED_STRING_LEN: usize = 8 << 30;

impl Context<'_> {
    /// How long a string may grow. A replayed command has passed the limit of its own time and place.
    pub(crate) fn max_string_len(&self) -> usize {
        let least = if self.keys.is_replaying() { MAX_REPLAYED_STRING_LEN } else { 0 };
        self.config.proto_max_bulk_len.max(least)
    }

    /// Ends the handler by waiting, or with a null array where that is not allowed.
    pub fn block(&mut self, block: Block) -> Result<()> {
        if self.can_block {
            return Err(Error::Blocked(Box::new(block)));
        }
        self.reply.null_array();
        Ok(())
    }

    /// The deadline for a timeout given in seconds, with a fraction; 0 is none.
    pub fn timeout_in_seconds(&self, text: &[u8]) -> Result<UnixMillis> {
        let seconds = parse_f64(text).or_else(|| LongDouble::parse(text).map(LongDouble::to_f64));
        let seconds = seconds.ok_or(Error::new("ERR timeout is not a float or out of range"))?;
        self.timeout_in_millis((seconds * 1000.0).ceil() as i64)
    }

    /// The deadline for a timeout given in milliseconds; 0 is none.
    pub fn timeout_in_millis(&self, millis: i64) -> Result<UnixMillis> {
        Block::deadline_in(millis, self.keys.now())
    }
}
