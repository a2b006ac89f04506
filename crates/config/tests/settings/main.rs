//! The crate as its users see it: command lines and files in, settings or errors out.

mod command;
mod declarations;
mod flags;
mod loading;
mod rewrite;

use std::ffi::OsString;
use std::io;
use std::path::Path;

use slotwise_config::{Accepted, Files, Invocation, Settings};

/// Paths and their contents.
struct Disk<'a>(&'a [(&'a str, &'a [u8])]);

impl Files for Disk<'_> {
    fn read(&self, file: &Path) -> io::Result<Vec<u8>> {
        let found = self.0.iter().find(|(path, _)| Path::new(path) == file);
        Ok(found.ok_or(io::ErrorKind::NotFound)?.1.to_vec())
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let directory = directory.strip_prefix(".").unwrap_or(directory);
        let child = |path| Some(Path::strip_prefix(path, directory).ok()?.iter().next()?.into());
        let mut names: Vec<_> = self.0.iter().filter_map(|it| child(Path::new(it.0))).collect();
        names.dedup();
        if names.is_empty() { Err(io::ErrorKind::NotFound.into()) } else { Ok(names) }
    }
}

fn start(args: &[&str], files: &[(&str, &[u8])]) -> Result<Accepted, String> {
    let invocation = Invocation::parse(["slotwise"].iter().chain(args));
    invocation.map_err(|e| e.to_string())?.load(&Disk(files)).map_err(|e| e.to_string())
}

fn load(text: impl AsRef<[u8]>) -> Result<Accepted, String> {
    start(&["a.conf"], &[("a.conf", text.as_ref())])
}

fn set(settings: &Settings, args: &[&str]) -> Result<Accepted, String> {
    settings.set(args.iter().map(|arg| arg.as_bytes())).map_err(|error| error.to_string())
}

/// CONFIG GET, as `name=value`.
fn get(settings: &Settings, patterns: &[&str]) -> Vec<String> {
    let pairs = settings.get(patterns.iter().map(|pattern| pattern.as_bytes()));
    pairs
        .iter()
        .map(|(name, value)| [name.escape_ascii(), value.escape_ascii()])
        .map(|[name, value]| format!("{name}={value}"))
        .collect()
}
