//! TLS, by rustls.
//!
//! Clients shake hands at the [`Door`], which has a thread of its own, so that neither a slow peer
//! nor the arithmetic of a handshake holds up a core. The cores then carry their records through
//! their own rings ([`Secured`]). Links between servers use the same [`Session`], in `wire`.

mod certificate;
mod ciphers;
mod context;
mod door;
mod pem;
mod resumption;
mod secured;
mod session;
mod trust;

pub(crate) use context::Context;
pub(crate) use door::{Door, Greeted};
pub(crate) use secured::{Secured, SpareBuffers};
pub(crate) use session::Session;
