//! The task, on the control executor, that keeps a replica's link to its primary.

mod connection;
mod spill;
mod sync;

use std::sync::Arc;
use std::time::Duration;

use connection::Connection;
use futures_lite::future::or;
use slotwise_engine::{LinkState, Shared, Upstream};
use slotwise_replication::link::{Fault, Retry};

use crate::control::Control;

/// Why a connection has ended.
type Failure = Box<dyn std::error::Error>;

/// Call it once the data that the server starts with is loaded.
pub(crate) fn start(control: &Control, shared: Arc<Shared>) {
    control.spawn(move || async move {
        loop {
            let upstream = shared.upstream().await;
            or(upstream.replaced(), follow(&upstream)).await;
            upstream.abandon_replacing().await;
        }
    });
}

/// Connects again and again. It never returns.
async fn follow(upstream: &Upstream) {
    let (mut retry, mut may_resume, mut logged) = (Retry::default(), true, String::new());
    loop {
        let failure = match Connection::open(upstream, may_resume).await {
            Ok(connection) => connection.run().await,
            Err(failure) => failure,
        };
        let is_garbage = matches!(failure.downcast_ref(), Some(Fault::Garbage(_)));
        let cause = match is_garbage && upstream.settings().hide_user_data_from_log {
            true => Fault::Garbage("*redacted*".into()).to_string(),
            false => failure.to_string(),
        };
        let status = upstream.status();
        upstream.set_state(LinkState::Connect);
        upstream.abandon_replacing().await;
        // A primary that stays away would fill the log.
        let is_news = status.is_up() || status.state == LinkState::Sync || cause != logged;
        let level = if is_news { log::Level::Warn } else { log::Level::Debug };
        let primary = format!("{}:{}", upstream.host.escape_debug(), upstream.port);
        log::log!(level, "The link to the primary {primary} is down, and is tried again: {cause}");
        logged = cause;
        let mut uptime = Duration::ZERO;
        if let Some(since) = status.changed_at.filter(|_| status.is_up()) {
            uptime = Duration::from_millis(upstream.now().since(since).max(0) as u64);
            // The backlog would only bring the same garbage again.
            may_resume = !is_garbage;
        }
        glommio::timer::sleep(retry.rest_after(uptime)).await;
    }
}
