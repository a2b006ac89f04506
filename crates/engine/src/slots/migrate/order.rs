//! The arguments of MIGRATE.

use slotwise_commands::KeyFlags;
use slotwise_commands::prelude::*;
use slotwise_resp::{Arguments, parse_i64};

/// Where the one key is, and where the options begin, counting the command's name.
const KEY: usize = 3;
const OPTIONS: usize = 6;
const DEFAULT_TIMEOUT_MILLIS: u64 = 1000;

#[derive(Default)]
pub(super) struct Order {
    pub host: String,
    /// 0 if what was given is no port.
    pub port: u16,
    pub db: i64,
    pub timeout_millis: u64,
    pub copies: bool,
    pub replaces: bool,
    /// The arguments for AUTH.
    pub credentials: Arguments,
    pub keys: Arguments,
}

impl Order {
    pub fn parse(args: &mut Args<'_>) -> Result<Self> {
        let (host, port, key) = (args.bytes()?, args.bytes()?, args.key()?);
        let mut numbers = Args::new(args.several(2)?);
        let mut order = Self { keys: [key].into_iter().collect(), ..Self::default() };
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "COPY" => order.copies = true,
                "REPLACE" => order.replaces = true,
                "AUTH" => order.credentials = args.several(1)?.into(),
                "AUTH2" => order.credentials = args.several(2)?.into(),
                "KEYS" if key.is_empty() => order.keys = args.several(args.len())?.into(),
                "KEYS" => {
                    return Err(Error::new(
                        "ERR When using MIGRATE KEYS option, the key argument must be set to the \
                         empty string",
                    ));
                }
                _ => return Err(Error::SYNTAX),
            }
        }
        order.db = numbers.integer()?;
        let timeout = u64::try_from(numbers.integer()?).ok().filter(|millis| *millis > 0);
        order.timeout_millis = timeout.unwrap_or(DEFAULT_TIMEOUT_MILLIS);
        order.host = String::from_utf8_lossy(host).into();
        order.port = parse_i64(port).and_then(|port| port.try_into().ok()).unwrap_or(0);
        Ok(order)
    }
}

pub(super) fn find_keys(argv: Argv<'_>, found: &mut dyn FnMut(usize, KeyFlags)) {
    let flags = KeyFlags::from_bits_retain(super::MOVED_KEY);
    let mut at = OPTIONS;
    while let Some(word) = argv.get(at) {
        let is = |name: &str| word.eq_ignore_ascii_case(name.as_bytes());
        if is("KEYS") {
            let keys = (at + 1..argv.len()).filter(|_| argv.at(KEY).is_empty());
            return keys.for_each(|index| found(index, flags));
        }
        at += 1 + usize::from(is("AUTH")) + 2 * usize::from(is("AUTH2"));
    }
    found(KEY, flags);
}
