//! Checks an RDB file, or the preamble of an AOF.

use std::io::{self, Read};

use slotwise_rdb::{Builder, Decoder, Key, Loaded, Quoted, Record};

use super::Check;

impl Check {
    /// Returns the file's length up to the end mark, unless damage hides that.
    pub(super) fn snapshot(&mut self, name: &str, mut file: impl Read) -> io::Result<Option<u64>> {
        let (mut decoder, mut builder) = (Decoder::default(), Builder::new(&self.settings));
        if !self.settings.rdbchecksum {
            decoder.ignore_checksum();
        }
        let mut writer = String::new();
        let len = loop {
            match decoder.next_record() {
                Ok(None) => decoder.feed_from(&mut file)?,
                Ok(Some(Record::Key(key))) => self.key(name, key, &mut builder),
                Ok(Some(Record::Aux { name, value })) => {
                    if let Some(server) = name.strip_suffix(b"-ver") {
                        let (server, version) = (server.escape_ascii(), value.escape_ascii());
                        writer = format!(", written by {server} {version}");
                    }
                }
                Ok(Some(Record::Function(source))) => {
                    if let Err(error) = self.libraries.load(source) {
                        self.fault(name, format_args!("a function library does not load: {error}"));
                    }
                }
                Ok(Some(Record::DbSizes { .. })) => {}
                Ok(Some(Record::Notice(notice))) => self.notice(name, notice),
                Ok(Some(Record::End)) => break Some(decoder.offset()),
                Err(error) => {
                    self.fault(name, format_args!("{error}; nothing after that was checked"));
                    break None;
                }
            }
        };
        let heading = |version| format!("{name}: RDB version {version}{writer}");
        self.report.files.extend(decoder.version().map(heading));
        Ok(len)
    }

    fn key(&mut self, file: &str, key: Key, builder: &mut Builder) {
        let shown = Quoted(key.name);
        let Some(db) = key.db.try_into().ok().filter(|db| *db < self.settings.databases) else {
            let fault = format_args!("the key {shown} is in database {}, past 'databases'", key.db);
            return self.fault(file, fault);
        };
        match builder.build(key.value) {
            Err(error) => self.fault(file, error.of_key(key.name)),
            Ok(Loaded::Empty) => self.notice(file, format_args!("the key {shown} has no members")),
            Ok(loaded) => {
                self.keys.select(db);
                let mut held = self.keys.open(key.name);
                loaded.store(&mut held, key.deadline);
                if !self.keeps_keys {
                    self.report.count(db, held.item().expect("the key was just stored"));
                    held.delete_freeing(false);
                }
            }
        }
    }
}
