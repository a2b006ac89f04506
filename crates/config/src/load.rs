//! Builds the settings from a file, the files that it includes, and flags, in that order.
//!
//! The last value given wins, and only that one is judged, so a flag mends a file whose own line
//! would be refused. As in Redis, `save` lines add up instead. Errors never quote a line, since it
//! may hold a password.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use slotwise_resp::glob;

use crate::command::has_wildcard;
use crate::line::{Directive, lines};
use crate::syntax::{WRONG_COUNT, text};
use crate::table::{IGNORED_DIRECTIVES, REDIS_ONLY, REFUSED_DIRECTIVES};
use crate::{Accepted, Invocation, Notice, Setting};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDED_FILES: usize = 1000;

/// The file system, as far as loading needs it.
pub trait Files {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>>;

    /// The names in a directory, in any order.
    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    CommandLine,
    Line(PathBuf, usize),
}

/// Why the server can't start, as one line that says where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadError {
    place: Place,
    message: String,
}

impl Place {
    fn error(&self, message: String) -> LoadError {
        LoadError { place: self.clone(), message }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("command line"),
            Self::Line(file, line) => write!(f, "{}:{line}", file.display()),
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

impl std::error::Error for LoadError {}

impl Invocation {
    /// Reads the file, if there is one, and applies the flags over it.
    pub fn load(&self, files: &dyn Files) -> Result<Accepted, LoadError> {
        let mut loader = Loader {
            files,
            accepted: Accepted::default(),
            given: Vec::new(),
            users: BTreeSet::new(),
            depth: 0,
            included: 0,
        };
        let stdin = self.reads_stdin.then_some(Path::new("/dev/stdin"));
        for file in self.file.as_deref().into_iter().chain(stdin) {
            loader.file(file, &Place::CommandLine)?;
        }
        for flag in &self.flags {
            loader.directive(flag, &Place::CommandLine)?;
        }
        loader.finish()
    }
}

struct Loader<'a> {
    files: &'a dyn Files,
    accepted: Accepted,
    /// Each setting that was given, and where it last was.
    given: Vec<(&'static Setting, Place)>,
    /// Each user that was given, with the file that gave it.
    users: BTreeSet<(Vec<u8>, Option<PathBuf>)>,
    depth: usize,
    included: usize,
}

impl Loader<'_> {
    fn file(&mut self, path: &Path, named_at: &Place) -> Result<(), LoadError> {
        let text = self.files.read(path).map_err(|error| unreadable(named_at, path, &error))?;
        for (index, line) in lines(&text).enumerate() {
            let place = Place::Line(path.into(), index + 1);
            if let Some(directive) = Directive::parse(line).map_err(|why| place.error(why))? {
                self.directive(&directive, &place)?;
            }
        }
        Ok(())
    }

    fn directive(&mut self, directive: &Directive, place: &Place) -> Result<(), LoadError> {
        if let Some(row) = Setting::find(&directive.name) {
            self.setting(row, directive, place)
        } else if directive.is("include") {
            self.include(directive, place)
        } else if directive.is("user") {
            self.user(&directive.words, place).map_err(|why| place.error(format!("user: {why}")))
        } else if directive.is("rename-command") {
            (self.accepted.settings.add_rename(&directive.words, place.to_string()))
                .map_err(|why| place.error(format!("rename-command: {why}")))
        } else if let Some(name) = IGNORED_DIRECTIVES.iter().find(|name| directive.is(name)) {
            Notice::add(&mut self.accepted.notices, name, REDIS_ONLY);
            Ok(())
        } else if let Some((name, why)) = REFUSED_DIRECTIVES.iter().find(|it| directive.is(it.0)) {
            Err(place.error(format!("'{name}' is refused, because {why}")))
        } else {
            Err(place.error(unknown(&directive.name)))
        }
    }

    fn setting(
        &mut self,
        row: &'static Setting,
        directive: &Directive,
        place: &Place,
    ) -> Result<(), LoadError> {
        let settings = &mut self.accepted.settings;
        let is_first = self.given.iter().all(|(earlier, _)| earlier.name != row.name);
        row.store_line(settings, &directive.words, is_first).map_err(|why| {
            let has_comment = directive.words.iter().any(|word| word.starts_with(b"#"));
            let hint = if has_comment { "; a comment needs a line of its own" } else { "" };
            place.error(format!("{}: {why}{hint}", row.name))
        })?;
        if self.depth > 0 {
            settings.ledger.included.insert(row.name, (row.read)(settings));
        }
        self.given.retain(|(earlier, _)| earlier.name != row.name);
        self.given.push((row, place.clone()));
        Ok(())
    }

    /// A later file or flag may define a user anew, but a second line in one file is a slip.
    fn user(&mut self, words: &[Vec<u8>], place: &Place) -> Result<(), String> {
        self.accepted.settings.add_user(words, place.to_string(), self.depth > 0)?;
        let file = if let Place::Line(file, _) = place { Some(file.clone()) } else { None };
        let duplicate = "Duplicate user found. A user can only be defined once in config files";
        self.users.insert((words[0].clone(), file)).then_some(()).ok_or(duplicate.into())
    }

    fn include(&mut self, directive: &Directive, place: &Place) -> Result<(), LoadError> {
        let [pattern] = &directive.words[..] else {
            return Err(place.error(format!("include: {WRONG_COUNT}")));
        };
        // Redis changes directory as soon as it reads `dir`, so later relative paths start there.
        let pattern = text::path(pattern);
        for path in self.expand(&self.accepted.settings.dir, &pattern, place)? {
            self.included += 1;
            if self.depth == MAX_INCLUDE_DEPTH {
                return Err(place.error(format!(
                    "includes nest more than {MAX_INCLUDE_DEPTH} deep; does a file include itself?"
                )));
            }
            if self.included > MAX_INCLUDED_FILES {
                return Err(place.error(format!("more than {MAX_INCLUDED_FILES} included files")));
            }
            self.depth += 1;
            self.file(path.strip_prefix(".").unwrap_or(&path), place)?;
            self.depth -= 1;
        }
        Ok(())
    }

    /// The paths that a pattern names, sorted. A pattern with wildcards may name none.
    fn expand(
        &self,
        base: &Path,
        pattern: &Path,
        place: &Place,
    ) -> Result<Vec<PathBuf>, LoadError> {
        let mut paths = vec![base.to_owned()];
        let mut must_exist = false;
        for part in pattern {
            must_exist |= has_wildcard(part.as_bytes());
            if !must_exist || part == ".." {
                paths.iter_mut().for_each(|path| path.push(part));
                continue;
            }
            for directory in std::mem::take(&mut paths) {
                use io::ErrorKind::{NotADirectory, NotFound};
                let mut names = match self.files.list(&directory) {
                    Err(error) if matches!(error.kind(), NotFound | NotADirectory) => continue,
                    listed => listed.map_err(|error| unreadable(place, &directory, &error))?,
                };
                names.retain(|name| names_match(part.as_bytes(), name.as_bytes()));
                names.sort();
                paths.extend(names.iter().map(|name| directory.join(name)));
            }
        }
        Ok(paths)
    }

    fn finish(mut self) -> Result<Accepted, LoadError> {
        for (row, place) in self.given {
            row.admit(&self.accepted.settings, &mut self.accepted.notices)
                .map_err(|why| place.error(format!("{}: {why}", row.name)))?;
        }
        if self.accepted.settings.cluster_enabled == crate::ClusterMode::Yes {
            self.accepted.settings.databases = 1;
        }
        Ok(self.accepted)
    }
}

/// As in a shell, a wildcard doesn't match the dot that hides a file, such as an editor's backup.
fn names_match(pattern: &[u8], name: &[u8]) -> bool {
    (pattern.starts_with(b".") || !name.starts_with(b".")) && glob::matches(pattern, name)
}

fn unreadable(place: &Place, path: &Path, error: &io::Error) -> LoadError {
    place.error(format!("can't read {path:?}: {error}"))
}

fn unknown(name: &[u8]) -> String {
    const LONGEST_SHOWN: usize = 64;
    let name = String::from_utf8_lossy(name);
    // What follows the `=` of `name=value`, or any other such mark, may be a password.
    let is_mark = |it: char| !it.is_alphanumeric() && !"-_.".contains(it);
    let (stem, rest) = name.split_at(name.find(is_mark).unwrap_or(name.len()));
    let shown: String = stem.chars().take(LONGEST_SHOWN).collect();
    let lowercase = shown.to_lowercase();
    // So may whatever follows the name of a secret with nothing between.
    let mut secrets = Setting::all().filter(|row| row.is_secret()).flat_map(Setting::names);
    if let Some(secret) = secrets.find(|it| lowercase.starts_with(it) && lowercase != *it) {
        return format!(
            "unknown setting that starts with '{secret}'; is a space missing after that?"
        );
    }
    match rest.chars().next() {
        Some(mark) if stem.is_empty() => return format!("no setting starts with {mark:?}"),
        Some(mark) => return format!("put a space, not {mark:?}, after '{shown}'"),
        None => {}
    }
    let nearest = Setting::all()
        .flat_map(Setting::names)
        .chain(["include", "user", "rename-command"])
        .min_by_key(|known| strsim::osa_distance(&lowercase, known))
        .unwrap_or_default();
    format!("unknown setting '{shown}'; the nearest is '{nearest}'")
}
