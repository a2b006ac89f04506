//! Checks an RDB file, or the preamble of an AOF.

use std::io::{self, Read};

use slotwise_rdb::{Builder, Decoder, Key, Loaded, Quoted, Record};
use slotwise_store::Keyspace;

use super::Check;

impl Check {
    /// Returns the file's length up to the end mark, unless damage hides that.
    pub(super) fn snapshot(&mut self, name: &str, file: impl Read) -> io::Result<Option<u64>> {
        let (shared, mut libraries) = (self.engine.shared.clone(), Vec::new());
        let len = shared.with_keys(|keys| self.records(name, file, keys, &mut libraries))?;
        for source in libraries {
            if let Err(error) = self.engine.load_library(&source) {
                self.report.fault(name, format_args!("a function library does not load: {error}"));
            }
        }
        Ok(len)
    }

    fn records(
        &mut self,
        name: &str,
        mut file: impl Read,
        keys: &mut Keyspace,
        libraries: &mut Vec<Vec<u8>>,
    ) -> io::Result<Option<u64>> {
        let settings = self.engine.shared.settings();
        let (mut decoder, mut builder) = (Decoder::default(), Builder::new(&settings));
        if !settings.rdbchecksum {
            decoder.ignore_checksum();
        }
        let mut writer = String::new();
        let len = loop {
            match decoder.next_record() {
                Ok(None) => decoder.feed_from(&mut file)?,
                Ok(Some(Record::Key(key))) if key.db >= settings.databases as u64 => {
                    let (shown, db) = (Quoted(key.name), key.db);
                    let fault =
                        format_args!("the key {shown} is in database {db}, past 'databases'");
                    self.report.fault(name, fault);
                }
                Ok(Some(Record::Key(key))) => self.key(name, key, &mut builder, keys),
                Ok(Some(Record::Aux { name, value })) => {
                    if let Some(server) = name.strip_suffix(b"-ver") {
                        let (server, version) = (server.escape_ascii(), value.escape_ascii());
                        writer = format!(", written by {server} {version}");
                    }
                }
                Ok(Some(Record::Function(source))) => libraries.push(source.to_vec()),
                Ok(Some(Record::DbSizes { .. })) => {}
                Ok(Some(Record::Notice(notice))) => self.report.notice(name, notice),
                Ok(Some(Record::End)) => break Some(decoder.offset()),
                Err(error) => {
                    self.report
                        .fault(name, format_args!("{error}; nothing after that was checked"));
                    break None;
                }
            }
        };
        let heading = |version| format!("{name}: RDB version {version}{writer}");
        self.report.files.extend(decoder.version().map(heading));
        Ok(len)
    }

    fn key(&mut self, file: &str, key: Key, builder: &mut Builder, keys: &mut Keyspace) {
        let (shown, db, report) = (Quoted(key.name), key.db as usize, &mut self.report);
        match builder.build(key.value) {
            Err(error) => report.fault(file, error.of_key(key.name)),
            Ok(Loaded::Empty) => {
                report.notice(file, format_args!("the key {shown} has no members"))
            }
            Ok(loaded) => {
                keys.select(db);
                let mut held = keys.open(key.name);
                if held.exists() {
                    return report.fault(file, format_args!("the key {shown} is there twice"));
                }
                loaded.store(&mut held, key.deadline);
                if !self.keeps_keys {
                    report.count(db, held.item().expect("the key was just stored"));
                    held.delete_freeing(false);
                }
            }
        }
    }
}
