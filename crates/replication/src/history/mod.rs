//! The history of a data set: a stream of commands with a name, and how much of it there has been.
//!
//! Two servers with the same id and offset have the same data. An offset counts the bytes so far;
//! PSYNC and some fields of INFO name the next byte instead, which is one more.

mod backlog;
mod id;

pub use backlog::Backlog;
pub use id::ReplicationId;

/// A place in a history, between two commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamPoint {
    pub id: ReplicationId,
    pub offset: u64,
    /// The database that the stream has selected there.
    pub db: usize,
}

pub struct History {
    id: ReplicationId,
    /// The id that it had before, and the offset up to which the two histories are one.
    previous: Option<(ReplicationId, u64)>,
    offset: u64,
    /// The database that all readers of the stream have selected, if that is sure.
    pub db: Option<usize>,
    /// Without one the stream is not recorded, and the id and offset say nothing of the data.
    backlog: Option<Backlog>,
}

impl History {
    /// One that is not recorded.
    pub fn new(id: ReplicationId, offset: u64) -> Self {
        Self { id, previous: None, offset, db: None, backlog: None }
    }

    /// One that is recorded from `point` on.
    pub fn from_point(StreamPoint { id, offset, db }: StreamPoint) -> Self {
        Self { db: Some(db), backlog: Some(Backlog::starting_at(offset)), ..Self::new(id, offset) }
    }

    pub fn id(&self) -> ReplicationId {
        self.id
    }

    pub fn previous(&self) -> Option<(ReplicationId, u64)> {
        self.previous
    }

    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn backlog(&self) -> Option<&Backlog> {
        self.backlog.as_ref()
    }

    /// Its end, if it is recorded.
    pub fn point(&self) -> Option<StreamPoint> {
        let db = self.db.unwrap_or(0);
        self.backlog.as_ref().map(|_| StreamPoint { id: self.id, offset: self.offset, db })
    }

    /// Goes on under another name. Those who followed the old one up to here can still resume.
    pub fn rename(&mut self, id: ReplicationId) {
        let old = std::mem::replace(&mut self.id, id);
        self.previous = self.backlog.as_ref().map(|_| (old, self.offset));
    }

    #[inline]
    pub fn append(&mut self, bytes: &[u8]) {
        if let Some(backlog) = &mut self.backlog {
            backlog.append(bytes);
            self.offset += bytes.len() as u64;
        }
    }

    /// Keeps the last `size` bytes, and all that follows the offset of the slowest reader.
    pub fn trim(&mut self, size: usize, slowest: Option<u64>) {
        let needed = self.offset.saturating_sub(size as u64).min(slowest.unwrap_or(u64::MAX));
        self.backlog.iter_mut().for_each(|backlog| backlog.release_before(needed));
    }

    /// Whether one who has `offset` bytes of the history `id` can be sent the rest, or why not.
    pub fn check_resumption(&self, id: ReplicationId, offset: u64) -> Result<(), &'static str> {
        let shared = match self.previous {
            _ if id == self.id => self.offset,
            Some((previous, until)) if id == previous => until,
            _ => return Err("it has another history"),
        };
        match &self.backlog {
            _ if offset > shared => Err("it has writes that this server lacks"),
            Some(backlog) if offset >= backlog.start() => Ok(()),
            _ => Err("the backlog no longer has what it missed; raise repl-backlog-size"),
        }
    }
}

#[cfg(test)]
mod tests {
    use slotwise_resp::Reply;

    use super::*;

    fn id(seed: u8) -> ReplicationId {
        ReplicationId::of_entropy([seed; _])
    }

    fn recorded(offset: u64) -> History {
        History::from_point(StreamPoint { id: id(1), offset, db: 0 })
    }

    #[test]
    fn a_reader_at_any_pace_gets_the_stream_and_memory_follows_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut history, mut written, mut read) = (recorded(7), Vec::new(), Reply::default());
        for _ in 0..400 {
            let len = [rng.usize(..100), rng.usize(..70_000), 32 << 10][rng.usize(..3)];
            let bytes = vec![rng.u8(..); len];
            history.append(&bytes);
            written.extend(bytes);
            if rng.bool() {
                let (offset, limit) = (7 + read.len() as u64, rng.usize(1..200_000));
                history.backlog().unwrap().read(offset, limit, &mut read);
            }
            history.trim(1000, Some(7 + read.len() as u64));
            let (held, unread) = (history.backlog().unwrap().held(), written.len() - read.len());
            assert!(held >= written.len().min(1000) && held < unread.max(1000) + (32 << 10));
        }
        history.backlog().unwrap().read(7 + read.len() as u64, usize::MAX, &mut read);
        assert!(read.flatten() == written);
    }

    #[test]
    fn an_old_name_resumes_only_up_to_the_renaming() {
        let mut history = recorded(10);
        history.append(b"12345");
        history.rename(id(2));
        history.append(b"678");
        let resumes = |seed, offset| history.check_resumption(id(seed), offset).is_ok();
        assert_eq!([9, 10, 15, 16].map(|offset| resumes(1, offset)), [false, true, true, false]);
        assert_eq!([9, 10, 18, 19].map(|offset| resumes(2, offset)), [false, true, true, false]);
        assert!(!resumes(3, 12));
    }
}
