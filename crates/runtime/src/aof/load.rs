//! Loads the AOF at start, or begins one. No file is changed until all have been loaded.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use flume::Receiver;
use slotwise_aof::{
    Commands, Damage, Disk, Kind, Loaded, Manifest, is_snapshot, manifest_name, read_commands,
};
use slotwise_engine::{Failure, Source};

use super::Aof;
use super::disk::{Appending, RealDisk};
use super::unlisted::{keep_unlisted, refuse_unlisted};
use crate::StartError;
use crate::draft::{directory_of, sync_directory_of};
use crate::load::{Load, WAIT, load_rdb, open_snapshot, unloadable};

/// So many rounds are under way at once.
const ROUNDS_AHEAD: usize = 8;

/// One of the files that hold the data.
struct Live {
    path: PathBuf,
    file: File,
    len: u64,
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> StartError {
    move |error| format!("cannot write {}: {error}; check `dir`", path.display())
}

impl Aof {
    /// Finds what there is to load, and has clients get LOADING until that is done.
    pub fn prepare(self) -> Result<Option<Load>, StartError> {
        let settings = self.shared.settings();
        let (stem, directory) = (&settings.appendfilename, slotwise_aof::directory(&settings));
        let path = directory.join(manifest_name(stem));
        let mut disk =
            RealDisk::new(self.shared.clone()).map_err(|error| format!("cannot start: {error}"))?;
        let text = disk.read(&path).map_err(|error| unloadable(&path, error))?;
        let listed = text.map(|text| Manifest::parse(&text)).transpose();
        let listed = listed.map_err(|error| unloadable(&path, error))?;
        // Before Redis 7 the AOF was one file. A crash may have come between listing and moving it.
        let (single, old_path) = (Manifest::of_single_file(stem), settings.dir.join(stem));
        let is_old = old_path.is_file()
            && listed.as_ref().is_none_or(|it| *it == single && !directory.join(stem).exists());
        let Some(manifest) = listed.or(is_old.then_some(single)) else {
            refuse_unlisted(&directory, stem)?;
            return self.begin();
        };

        let open = |name: &str| {
            let path = if is_old { old_path.clone() } else { directory.join(name) };
            let opened = File::open(&path).and_then(|file| Ok((file.metadata()?.len(), file)));
            let (len, file) = opened.map_err(|error| unloadable(&path, error))?;
            Ok::<_, StartError>(Live { path, file, len })
        };
        let mut files =
            manifest.live_files().map(|file| open(&file.name)).collect::<Result<Vec<_>, _>>()?;
        self.shared.begin_loading(files.iter().map(|live| live.len).sum());
        Ok(Some(Box::new(move || {
            self.load_files(&mut files, &manifest)?;
            let failed = unwritable(&directory);
            self.keep_unlisted(&manifest)?;
            let is_continued = manifest.last(Kind::Incremental).is_some();
            let last = files.last().filter(|_| is_continued);
            let last =
                last.map(|live| Appending::open(&live.path, live.len).map(|it| (it, live.len)));
            let last = last.transpose().map_err(&failed)?;
            if is_old {
                log::info!("Moving {} into {}", old_path.display(), directory.display());
                move_in(&mut disk, &old_path, &path, &manifest).map_err(&failed)?;
            }
            let size = files.iter().map(|live| live.len).sum();
            self.keeper().resume(Loaded { manifest, last, size }).map_err(&failed)?;
            self.shared.end_loading();
            Ok(())
        })))
    }

    /// There is no AOF. Its first base holds what the snapshot file does, or nothing.
    fn begin(self) -> Result<Option<Load>, StartError> {
        let directory = slotwise_aof::directory(&self.shared.settings());
        let Some((path, mut file)) = open_snapshot(&self.shared)? else {
            self.keep_unlisted(&Manifest::default())?;
            log::info!("Beginning an AOF in {}", directory.display());
            return self.keeper().begin_empty().map(|()| None).map_err(unwritable(&directory));
        };
        Ok(Some(Box::new(move || {
            log::info!("There is no AOF yet, so it begins with what the snapshot holds");
            load_rdb(&self.shared, &path, &mut file, Source::Snapshot)?;
            self.keep_unlisted(&Manifest::default())?;
            self.keeper().begin(self.system.now());
            self.system.wake_keeper();
            loop {
                match self.shared.change_aof_status(|it| (it.lacks_base, it.last_rewrite_failed)) {
                    (false, _) => break,
                    (true, false) => thread::sleep(WAIT),
                    (true, true) => return Err(format!("cannot write {}", directory.display())),
                }
            }
            self.shared.end_loading();
            Ok(())
        })))
    }

    fn keep_unlisted(&self, manifest: &Manifest) -> Result<(), StartError> {
        let settings = self.shared.settings();
        let directory = slotwise_aof::directory(&settings);
        keep_unlisted(&directory, &settings.appendfilename, manifest)
            .map_err(unwritable(&directory))
    }

    /// Loads all, and cuts off a damaged end where the settings allow that.
    fn load_files(&self, files: &mut [Live], manifest: &Manifest) -> Result<(), StartError> {
        let last = manifest.open_end(files.iter().map(|live| live.len));
        for (index, live) in files.iter_mut().enumerate() {
            let Some(damage) = self.load_file(live)? else { continue };
            let (settings, lost) = (self.shared.settings(), live.len - damage.sound_len);
            let cure = match damage.is_torn_tail {
                true => "aof-load-truncated yes".into(),
                false => format!("aof-load-corrupt-tail-max-size {lost}"),
            };
            if index < last {
                return Err(unloadable(&live.path, format!("{damage}, and other files follow")));
            } else if !damage.may_be_cut(lost, &settings) {
                let cause = format!("{damage} (`{cure}` would cut off the last {lost} bytes)");
                return Err(unloadable(&live.path, cause));
            }
            log::warn!("Cutting {lost} bytes off the end of {}: {damage}", live.path.display());
            live.len = damage.sound_len;
            Appending::open(&live.path, live.len).map_err(unwritable(&live.path))?;
        }
        Ok(())
    }

    /// Loads a file as far as it is sound: an RDB if it starts with one, and then commands.
    fn load_file(&self, Live { path, file, .. }: &mut Live) -> Result<Option<Damage>, StartError> {
        let unreadable = |error| unloadable(path, error);
        let start = match is_snapshot(path, &*file).map_err(unreadable)? {
            true => load_rdb(&self.shared, path, file, Source::Aof)?,
            false => 0,
        };
        let mut rounds = Rounds(VecDeque::new());
        let damage = read_commands(file, start, |commands, len| {
            let (delay, count) = (self.shared.settings().key_load_delay, commands.offsets.len());
            thread::sleep(Duration::from_micros(delay.saturating_mul(count as u64)));
            rounds.add(self, commands);
            rounds.wait(ROUNDS_AHEAD).inspect(|()| self.shared.note_loaded(len as u64))
        });
        damage.and_then(|damage| rounds.wait(0).map(|()| damage)).map_err(unreadable)
    }
}

/// The rounds that are being replayed, each with the offsets of its commands.
struct Rounds(VecDeque<(Receiver<Vec<Failure>>, Vec<u64>)>);

impl Rounds {
    fn add(&mut self, aof: &Aof, Commands { replay, offsets }: Commands) {
        if !offsets.is_empty() {
            let (report, outcome) = flume::bounded(1);
            aof.shared.replay(replay, move |failures| _ = report.send(failures));
            self.0.push_back((outcome, offsets));
        }
    }

    /// Waits until no more than `count` are left.
    fn wait(&mut self, count: usize) -> io::Result<()> {
        let over = self.0.len().saturating_sub(count);
        self.0.drain(..over).try_for_each(|(outcome, offsets)| {
            let failures = outcome.recv().expect("every round reports");
            let Some(Failure { command, message, .. }) = failures.first() else { return Ok(()) };
            let offset = offsets[*command];
            Err(io::Error::other(format!("at offset {offset}: the command fails: {message}")))
        })
    }
}

/// Makes a single file the base of a directory.
fn move_in(
    disk: &mut RealDisk,
    file: &Path,
    listing: &Path,
    manifest: &Manifest,
) -> io::Result<()> {
    disk.make_directory(directory_of(listing))?;
    disk.replace(listing, manifest.to_string().as_bytes())?;
    fs::rename(file, listing.with_file_name(file.file_name().unwrap_or_default()))?;
    sync_directory_of(listing)?;
    sync_directory_of(file)
}
