//! What the metrics port says. An errand takes a [`Reading`], which is mostly INFO's own text, so
//! the two cannot disagree. The page is made from it away from the serving cores.

mod info;
mod latency;
mod names;
mod page;
mod readiness;
mod series;

use parking_lot::Mutex;
use slotwise_commands::{Args, Result};
use slotwise_resp::Reply;
use slotwise_store::ShardId;

pub use self::series::{Reading, page_without_reading};
use crate::exec::Exec;
use crate::message::Body;
use crate::registry::{Entry, Handler, declare};
use crate::{Core, Shared};

type Reader = Box<dyn FnOnce(&Exec<'_>) + Send>;

/// Those who wait for a look at all shards. That may never come, so a caller asks again only
/// after its answer.
#[derive(Default)]
pub(crate) struct Readers(Mutex<Vec<Reader>>);

static READ: Entry = Entry::errand(declare("read", 1, Handler::Ordered(read)).on_all_shards());

fn read(exec: &mut Exec<'_>, _: &mut Args<'_>, _: &mut Reply) -> Result<()> {
    exec.core.chore_done();
    let readers = std::mem::take(&mut *exec.core.shared.readers.0.lock());
    readers.into_iter().for_each(|reader| reader(exec));
    Ok(())
}

impl Shared {
    /// Has `answer` called, on a core, with what `/metrics` is made from.
    pub fn ask_for_reading(&self, answer: impl FnOnce(Reading) + Send + 'static) {
        self.add_reader(Box::new(|exec| answer(Reading::take(exec))));
    }

    /// Has `answer` called, on a core, with the reason to send clients elsewhere, if there is one.
    pub fn ask_for_obstacle(&self, answer: impl FnOnce(Option<&'static str>) + Send + 'static) {
        self.add_reader(Box::new(|exec| answer(readiness::obstacle(exec))));
    }

    fn add_reader(&self, reader: Reader) {
        self.readers.0.lock().push(reader);
        self.send(ShardId::FIRST, Body::Stir);
    }

    /// Whether commands are being refused with BUSY.
    pub fn has_busy_script(&self) -> bool {
        self.is_busy()
    }
}

impl Core {
    pub(crate) fn reading_chore(&self) -> Option<&'static Entry> {
        (self.id == ShardId::FIRST && !self.shared.readers.0.lock().is_empty()).then_some(&READ)
    }
}
