//! Questions for the serving cores. Requests share one that is unanswered, so however many come,
//! a core that is stuck is asked only once.

use std::cell::RefCell;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flume::Receiver;
use futures_lite::future::zip;
use slotwise_engine::{Reading, Shared, page_without_reading};

use crate::mailbox::Mail;
use crate::process::Process;
use crate::wire::within;

/// How long the cores have to answer: as long as a script runs before it is busy, by default, and
/// half of Prometheus's default timeout.
const PATIENCE: Duration = Duration::from_secs(5);

type Answerer<T> = Box<dyn FnOnce(T) + Send>;

/// An answer that may be still to come. Its channel carries nothing, and closes when it has.
type Answer<T> = (Arc<OnceLock<T>>, Receiver<()>);

struct Question<T>(RefCell<Option<Answer<T>>>);

impl<T: Send + Sync + 'static> Question<T> {
    fn new() -> Self {
        Self(RefCell::new(None))
    }

    /// Calls `ask`, unless an earlier asking is still unanswered.
    fn put(&self, ask: impl FnOnce(Answerer<T>)) -> Answer<T> {
        let mut latest = self.0.borrow_mut();
        latest.take_if(|(place, channel)| place.get().is_some() || channel.is_disconnected());
        let answer = latest.get_or_insert_with(|| {
            let (place, (open, channel)) = (Arc::new(OnceLock::new()), flume::bounded(0));
            let answer = (place.clone(), channel);
            ask(Box::new(move |value| {
                place.get_or_init(|| value);
                drop(open);
            }));
            answer
        });
        answer.clone()
    }
}

/// Waits for the answers, or until patience runs out.
async fn await_all<T>(answers: &[Answer<T>]) {
    let all = async {
        for (_, channel) in answers {
            let _ = channel.recv_async().await;
        }
        Ok(())
    };
    let _ = within(PATIENCE, all).await;
}

pub(super) struct Probes {
    pub shared: Arc<Shared>,
    process: Arc<Process>,
    /// One for each core.
    roll_calls: Vec<Question<()>>,
    reading: Question<Reading>,
    obstacle: Question<Option<&'static str>>,
}

impl Probes {
    pub fn new(shared: Arc<Shared>, process: Arc<Process>) -> Self {
        let roll_calls = process.mailboxes.iter().map(|_| Question::new()).collect();
        Self { shared, process, roll_calls, reading: Question::new(), obstacle: Question::new() }
    }

    pub async fn page(&self) -> String {
        // Asking would hold up the shards that the script has left free.
        if self.shared.has_busy_script() {
            return page_without_reading();
        }
        let answers = [self.reading.put(|answer| self.shared.ask_for_reading(answer))];
        await_all(&answers).await;
        answers[0].0.get().map_or_else(page_without_reading, |reading| reading.page(&self.shared))
    }

    /// Whether every core still reads its mail. One that runs a long script does.
    pub async fn check_cores(&self) -> Result<(), String> {
        let calls = self.roll_calls.iter().zip(&self.process.mailboxes);
        let answers: Vec<_> = calls
            .map(|(call, mailbox)| call.put(|answer| mailbox.send(Mail::RollCall(answer))))
            .collect();
        await_all(&answers).await;
        match answers.iter().position(|(place, _)| place.get().is_none()) {
            Some(shard) => Err(format!("the core of shard {shard} is stuck")),
            None => Ok(()),
        }
    }

    pub async fn check_readiness(&self) -> Result<(), String> {
        if self.shared.has_busy_script() {
            return Err("busy running a script".into());
        }
        let answers = [self.obstacle.put(|answer| self.shared.ask_for_obstacle(answer))];
        zip(self.check_cores(), await_all(&answers)).await.0?;
        let obstacle = answers[0].0.get().unwrap_or(&Some("a command is holding up a shard"));
        obstacle.map_or(Ok(()), |reason| Err(reason.into()))
    }
}
