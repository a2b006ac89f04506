//! Checks an AOF by running its commands on one keyspace.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use slotwise_aof::{Commands, Manifest, Reader};
use slotwise_commands::{Args, Command, Context, Error, FAMILIES, Rewrite};
use slotwise_rdb::Quoted;
use slotwise_resp::{Argv, Reply};

use super::{Check, starts_with_snapshot};

const CHUNK_BYTES: u64 = 256 << 10;

static DATA_COMMANDS: LazyLock<HashMap<&[u8], &Command>> = LazyLock::new(|| {
    let commands = FAMILIES.iter().flat_map(|family| family.commands).copied().flatten();
    commands.map(|command| (command.name.as_bytes(), command)).collect()
});

/// `path` itself, or the one manifest in that directory.
fn find_manifest(path: &Path) -> io::Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.into());
    }
    let mut found =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    found.retain(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".manifest") && !name.starts_with("temp-")
    });
    let count = found.len();
    found.pop().filter(|_| count == 1).ok_or_else(|| {
        io::Error::other(format!("it has {count} AOF manifests; name a manifest or an RDB file"))
    })
}

impl Check {
    pub(super) fn directory(&mut self, path: &Path) -> io::Result<()> {
        let path = find_manifest(path)?;
        match Manifest::parse(&fs::read(&path)?) {
            Err(error) => self.fault(&path.display().to_string(), error),
            Ok(manifest) => {
                let paths: Vec<_> =
                    manifest.live_files().map(|file| path.with_file_name(&file.name)).collect();
                let lengths = paths.iter().map(|path| path.metadata().map_or(0, |it| it.len()));
                let last = manifest.open_end(lengths);
                for (at, path) in paths.iter().enumerate() {
                    if let Err(error) = self.journal(path, at == last) {
                        self.fault(&path.display().to_string(), error);
                    }
                }
                self.unlisted(&std::path::absolute(&path)?, &manifest)?;
            }
        }
        Ok(())
    }

    /// Names the incremental files with data that lie beside the manifest at `path`, and not in it.
    fn unlisted(&mut self, path: &Path, manifest: &Manifest) -> io::Result<()> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        for entry in fs::read_dir(path.parent().unwrap_or(path))? {
            let entry = entry?;
            if manifest.omits(&stem, &entry.file_name().to_string_lossy())
                && let len @ 1.. = entry.metadata()?.len()
            {
                let notice =
                    format_args!("it is not in the manifest; {len} bytes would not be loaded");
                self.notice(&entry.path().display().to_string(), notice);
            }
        }
        Ok(())
    }

    /// One file of an AOF. Only the last that has any bytes may be cut.
    pub(super) fn journal(&mut self, path: &Path, is_last: bool) -> io::Result<()> {
        let (name, mut file) = (&path.display().to_string(), File::open(path)?);
        let start = if starts_with_snapshot(path)? { self.snapshot(name, &file)? } else { Some(0) };
        let Some(start) = start else { return Ok(()) };
        file.seek(SeekFrom::Start(start))?;
        let (mut reader, mut chunk, mut count) = (Reader::new(start), Vec::new(), 0);
        let outcome = loop {
            let mut commands = Commands::default();
            chunk.clear();
            if (&file).take(CHUNK_BYTES).read_to_end(&mut chunk)? == 0 {
                let outcome = reader.finish(&mut commands);
                count += self.replay(name, commands);
                break outcome;
            }
            let outcome = reader.feed(&chunk, &mut commands);
            count += self.replay(name, commands);
            if outcome.is_err() {
                break outcome;
            }
        };
        if start == 0 || count > 0 {
            self.report.files.push(format!("{name}: {count} commands"));
        }
        if let Err(damage) = outcome {
            let lost = file.metadata()?.len() - damage.sound_len;
            if is_last && damage.may_be_cut(lost, &self.settings) {
                self.notice(name, format_args!("{damage}; a server would cut off {lost} bytes"));
            } else {
                self.fault(name, format_args!("{damage}; nothing after that was checked"));
            }
        }
        Ok(())
    }

    /// Returns how many there were.
    fn replay(&mut self, file: &str, Commands { replay, offsets }: Commands) -> usize {
        let (mut reply, mut rng) = (Reply::default(), fastrand::Rng::new());
        for ((request, db), offset) in replay.commands.into_iter().zip(&offsets) {
            let argv = replay.arguments.argv(request);
            let shown = Quoted(argv.at(0));
            match self.run(argv, db, &mut reply, &mut rng) {
                Ok(true) => {}
                Ok(false) => {
                    self.notice(file, format_args!("at offset {offset}: {shown} was not run"))
                }
                Err(Error::Reply(message)) => {
                    let message = String::from_utf8_lossy(&message);
                    self.fault(file, format_args!("at offset {offset}: {shown} fails: {message}"));
                }
                Err(_) => {
                    self.fault(file, format_args!("at offset {offset}: {shown} is malformed"))
                }
            }
            reply.clear(CHUNK_BYTES as usize);
            self.keys.garbage.clear();
        }
        offsets.len()
    }

    /// Returns false for a command that only a whole server can run.
    fn run(
        &mut self,
        argv: Argv,
        db: usize,
        reply: &mut Reply,
        rng: &mut fastrand::Rng,
    ) -> Result<bool, Error> {
        let (mut name, mut words) = (argv.at(0).to_ascii_lowercase(), 1);
        let is_container = DATA_COMMANDS.get(&*name).is_some_and(|found| found.handler.is_none());
        if let Some(second) = argv.get(1).filter(|_| is_container || name == b"function") {
            (name, words) = ([name, second.to_ascii_lowercase()].join(&b'|'), 2);
        }
        let Some(declared @ &&Command { name: command, handler: Some(handler), .. }) =
            DATA_COMMANDS.get(&*name)
        else {
            return self.run_other(&name, argv.at(argv.len() - 1));
        };
        if !declared.accepts(argv.len()) {
            return Err(Error::arity(command));
        } else if db >= self.settings.databases {
            return Err(Error::DB_OUT_OF_RANGE);
        }
        self.keys.select(db);
        let (keys, config, rewrite) = (&mut self.keys, &*self.settings, &mut Rewrite::default());
        let mut cx = Context {
            keys,
            reply,
            config,
            rewrite,
            rng,
            command,
            can_block: false,
            in_script: false,
            reads_any_key: true,
        };
        handler(&mut cx, &mut Args::new(argv.skip(words))).map(|()| true)
    }

    fn run_other(&mut self, name: &[u8], last_word: &[u8]) -> Result<bool, Error> {
        match name {
            b"function|load" => self.libraries.load(last_word).map_err(Error::text)?,
            b"function|delete" => _ = self.libraries.catalog.delete_library(last_word),
            b"function|flush" => self.libraries.catalog.flush_libraries(),
            b"ping" | b"publish" | b"spublish" | b"script" => {}
            b"eval" | b"evalsha" | b"fcall" | b"function|restore" => return Ok(false),
            _ => return Err(Error::new("ERR unknown command")),
        }
        Ok(true)
    }
}
