//! The `#!` line of a script or a library, and the flags that scripts and functions declare.

use slotwise_resp::split_args;

use crate::Failure;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u8 {
        const NO_WRITES = 1;
        const ALLOW_OOM = 1 << 1;
        const ALLOW_STALE = 1 << 2;
        const NO_CLUSTER = 1 << 3;
        const ALLOW_CROSS_SLOT_KEYS = 1 << 4;
    }
}

impl Flags {
    const NAMES: [(&str, Self); 5] = [
        ("no-writes", Self::NO_WRITES),
        ("allow-oom", Self::ALLOW_OOM),
        ("allow-stale", Self::ALLOW_STALE),
        ("no-cluster", Self::NO_CLUSTER),
        ("allow-cross-slot-keys", Self::ALLOW_CROSS_SLOT_KEYS),
    ];

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| known.as_bytes() == name).map(|&(_, flag)| flag)
    }

    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES.into_iter().filter(move |&(_, flag)| self.contains(flag)).map(|(name, _)| name)
    }
}

/// Splits off the `#!` line. Its line break stays with the code, so that line numbers hold.
fn split(source: &[u8]) -> Option<(&[u8], &[u8])> {
    source.starts_with(b"#!").then_some(())?;
    Some(source.split_at(source.iter().position(|&byte| byte == b'\n')?))
}

/// The Lua code in a source.
pub(crate) fn code(source: &[u8]) -> &[u8] {
    split(source).map_or(source, |(_, code)| code)
}

/// The flags of a script, or `None` if it has no `#!` line.
pub(crate) fn script_flags(source: &[u8]) -> Result<Option<Flags>, Failure> {
    if !source.starts_with(b"#!") {
        return Ok(None);
    }
    let (line, _) = split(source).ok_or_else(|| Failure::new("Invalid script shebang"))?;
    let words = split_args(line).unwrap_or_default();
    let (engine, options) =
        words.split_first().ok_or_else(|| Failure::new("Invalid engine in script shebang"))?;
    if engine != b"#!lua" {
        return Err(Failure::of(&[b"Unexpected engine in script shebang: ", engine]));
    }
    let mut flags = Flags::empty();
    for option in options {
        let names = (option.strip_prefix(b"flags="))
            .ok_or_else(|| Failure::of(&[b"Unknown lua shebang option: ", option]))?;
        for name in names.split(|&byte| byte == b',').filter(|_| !names.is_empty()) {
            flags |= Flags::named(name)
                .ok_or_else(|| Failure::of(&[b"Unexpected flag in script shebang: ", name]))?;
        }
    }
    Ok(Some(flags))
}

/// The name that a library gives itself.
pub(crate) fn library_name(source: &[u8]) -> Result<String, Failure> {
    if !source.starts_with(b"#!") {
        return Err(Failure::new("Missing library metadata"));
    }
    let words = split(source).and_then(|(line, _)| split_args(line)).unwrap_or_default();
    let (engine, options) =
        words.split_first().ok_or_else(|| Failure::new("Invalid library metadata"))?;
    let mut name = None;
    for option in options {
        let (_, value) = (option.split_at_checked(5))
            .filter(|(key, _)| key.eq_ignore_ascii_case(b"name="))
            .ok_or_else(|| Failure::of(&[b"Invalid metadata value given: ", option]))?;
        if name.replace(value).is_some() {
            return Err(Failure::new(
                "Invalid metadata value, name argument was given multiple times",
            ));
        }
    }
    let name = name.ok_or_else(|| Failure::new("Library name was not given"))?;
    let name = identifier(name).map_err(Failure::new)?;
    if !engine.eq_ignore_ascii_case(b"#!lua") {
        return Err(Failure::of(&[b"Engine '", &engine[2..], b"' not found"]));
    }
    Ok(name)
}

/// Checks the name of a library or of a function.
pub(crate) fn identifier(name: &[u8]) -> Result<String, &'static str> {
    let allowed = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    if name.is_empty() || !name.iter().all(allowed) {
        return Err(
            "Library names can only contain letters, numbers, or underscores(_) and must be at least one character long",
        );
    }
    Ok(String::from_utf8_lossy(name).into())
}
