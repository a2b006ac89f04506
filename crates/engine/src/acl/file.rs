//! The ACL file: a line for each user, as ACL LIST gives them.
//!
//! As in Redis it has no quoting, so no word holds a space. An error never shows a rule that may
//! be a password, since it goes to the log.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use slotwise_config::Settings;

use super::rule::{self, BadRule, Fault};
use super::user::User;
use super::users::{DEFAULT_NAME, Users, check_name};

const MAX_FILE_BYTES: usize = 256 << 20;
/// Reading stops after this many faulty lines.
const MAX_ERRORS: usize = 20;
/// How much of a name or rule an error quotes.
const MAX_QUOTED_LEN: usize = 128;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

fn quoted(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(MAX_QUOTED_LEN)]).escape_debug().to_string()
}

/// Makes a user from the words of a line in an ACL file or a settings file.
pub(super) fn define<'a>(
    name: &[u8],
    rules: impl IntoIterator<Item = &'a [u8]>,
    settings: &Settings,
) -> Result<User, String> {
    check_name(name)?;
    User::new(name, settings).with_rules(rules, settings).map_err(explain)
}

fn explain(BadRule { rule, number, fault }: BadRule) -> String {
    match (fault, &rule[..]) {
        (Fault::UnknownName, [b'+' | b'-', ..]) => {
            format!("Error in applying operation '{}': {fault}", quoted(&rule))
        }
        (Fault::BadHash, b"#") => "A comment needs a line of its own".into(),
        (Fault::Syntax, [b'"' | b'\'', ..]) => format!("{fault}: a rule can't be quoted"),
        (Fault::Syntax | Fault::UnknownName, _) => format!("{fault}, in rule {number}"),
        _ => fault.to_string(),
    }
}

/// Gives `None` for a blank line or a comment.
fn parse_line(line: &[u8], settings: &Settings) -> Result<Option<User>, String> {
    // Checked in comments too: a file with only CR between its lines may be one long comment.
    if line.trim_ascii().iter().any(|byte| matches!(byte, 0 | b'\r')) {
        return Err(": A NUL or a lone CR: save the file as UTF-8 with LF or CRLF line ends".into());
    }
    let mut words = rule::words(line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line));
    match (words.next(), words.next()) {
        (None | Some([b'#', ..]), _) => Ok(None),
        (Some(keyword), Some(name)) if keyword.eq_ignore_ascii_case(b"user") => {
            define(name, words, settings).map(Some).map_err(|why| format!(": {why}"))
        }
        _ => Err(" should start with user keyword followed by the username".into()),
    }
}

/// Points out what can't be seen in a faulty line, and comes with text from a page or a terminal.
fn hint(line: &[u8]) -> String {
    let is_hidden = |it: &char| *it == '\x1b' || (it.is_whitespace() && !it.is_ascii());
    let hidden = String::from_utf8_lossy(line).chars().find(is_hidden).map(u32::from);
    hidden.map(|it| format!("; the line has the hidden character U+{it:04X}")).unwrap_or_default()
}

/// The users that the file defines, by name, or what is wrong with each faulty line.
fn parse(text: &[u8], path: &Path, settings: &Settings) -> Result<BTreeMap<Vec<u8>, User>, String> {
    let (mut users, mut errors) = (BTreeMap::new(), Vec::new());
    for (line, number) in text.split(|byte| *byte == b'\n').zip(1_usize..) {
        match parse_line(line, settings) {
            Ok(None) => {}
            Ok(Some(user)) => errors.extend(users.insert(user.name.to_vec(), user).map(|first| {
                format!(
                    "WARNING: Duplicate user '{}' found on line {number}. ",
                    quoted(&first.name)
                )
            })),
            Err(why) => errors.push(format!("{}:{number}{why}{}. ", path.display(), hint(line))),
        }
        if errors.len() == MAX_ERRORS {
            break;
        }
    }
    if errors.is_empty() {
        return Ok(users);
    }
    Err(errors.concat()
        + "WARNING: ACL errors detected, no change to the previously active ACL rules was performed")
}

fn read_whole(file: impl Read) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    match file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut text)? {
        ..=MAX_FILE_BYTES => Ok(text),
        _ => Err(io::Error::other(format!("it is over {} MiB", MAX_FILE_BYTES >> 20))),
    }
}

impl Users {
    /// The users of the file at `path` in the place of these. Those that stay keep their ids.
    pub(super) fn reloaded(
        &self,
        path: &Path,
        file: io::Result<impl Read>,
        settings: &Settings,
    ) -> Result<Self, String> {
        let text = file.and_then(read_whole).map_err(|error| {
            format!("Error loading ACLs, opening file '{}': {error}", path.display())
        })?;
        let mut defined = parse(&text, path, settings)?;
        if !defined.contains_key(DEFAULT_NAME) && settings.requirepass.is_none() {
            let path = path.display();
            log::warn!(
                "{path} has no default user, so that user may do anything, with no password"
            );
        }
        defined
            .entry(DEFAULT_NAME.into())
            .or_insert_with(|| User::unrestricted(DEFAULT_NAME, settings));
        let mut users = self.clone();
        users.remove(|user| !defined.contains_key(&*user.name));
        defined.into_values().try_for_each(|user| users.put(user))?;
        Ok(users)
    }

    /// The text of an ACL file, unless it would be too long to be loaded again.
    pub(super) fn to_file(&self) -> io::Result<Vec<u8>> {
        let text: Vec<u8> =
            self.iter().flat_map(|user| user.line().into_iter().chain(*b"\n")).collect();
        read_whole(&text[..])
    }
}
