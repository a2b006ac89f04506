//! Following a primary.
//!
//! The role is part of the policy, and changes under the gate (`role`). One task outside the engine
//! keeps the link, through an [`Upstream`]: it has the data replaced in a full sync (`replace`), and
//! the stream applied (`apply`). Each change of role starts a new *generation*, in which whatever
//! the link of an earlier one still asks for is ignored.

mod admit;
mod apply;
mod commands;
mod own_deadlines;
mod replace;
mod role;
mod status;
mod upstream;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::task::Waker;

pub(crate) use admit::READ_ONLY;
use apply::{Failures, Inbox};
pub(crate) use commands::COMMANDS;
use own_deadlines::OwnDeadlines;
use parking_lot::Mutex;
use role::Handover;
pub use status::{LinkState, LinkStatus};
pub use upstream::Upstream;

use crate::Shared;
use crate::client::Card;

#[derive(Default)]
pub(crate) struct Following {
    /// Whether the link's state is [`LinkState::Connected`].
    is_up: AtomicBool,
    state: Mutex<State>,
    own_deadlines: Mutex<OwnDeadlines>,
}

#[derive(Default)]
struct State {
    generation: u64,
    /// Its host and port, as the settings have them.
    primary: Option<(String, u16)>,
    handover: Option<Handover>,
    status: LinkStatus,
    /// The link as a client, while it is up.
    card: Option<Arc<Card>>,
    /// Whether the server is loading for a full sync's sake.
    is_replacing: bool,
    /// Whether such a load has broken off, and the server has had no data since.
    is_emptied: bool,
    inbox: Inbox,
    failures: Failures,
    /// Of the task that keeps the link.
    waker: Option<Waker>,
}

impl Shared {
    /// Changes the state, and lets the link's task look at it again.
    fn tell_link<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.following.state.lock();
        let (result, waker) = (change(&mut state), state.waker.take());
        drop(state);
        waker.into_iter().for_each(Waker::wake);
        result
    }
}
