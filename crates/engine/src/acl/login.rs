//! How a connection comes to be a user.

use slotwise_commands::{Error, Result};

use super::UserId;
use super::log::{Reason, Scene};
use super::user::User;
use crate::Core;
use crate::client::Connection;
use crate::exec::Local;

impl Core {
    fn become_user(&mut self, connection: Connection, id: UserId) {
        let name = self.policy.users.get(id).map(|user| user.name.clone());
        let client = &mut self[connection];
        (client.session.caller.user, client.session.authenticated) = (id, true);
        client.card.labels.lock().user = name;
    }

    /// Makes a new connection the user that its certificate names, if that exists and is on.
    /// Otherwise it stays the default user, and the attempt is logged.
    pub(crate) fn log_in_by_certificate(&mut self, connection: Connection, name: &[u8]) {
        match self.policy.users.find(name).filter(|(_, user)| user.is_on) {
            Some((id, _)) => self.become_user(connection, id),
            None => {
                let caller = self[connection].session.caller;
                self.log_denial(&caller, Reason::Certificate, Scene::TopLevel, b"", name);
            }
        }
    }
}

impl Local<'_> {
    /// For AUTH and HELLO. After a failure the connection stays the user that it was.
    pub fn log_in(&mut self, name: &[u8], password: &[u8]) -> Result<()> {
        let found = self.core.policy.users.find(name);
        let is_accepted = User::accepts(found.map(|(_, user)| user), password);
        let Some((id, _)) = found.filter(|_| is_accepted) else {
            let in_exec = self.client().is_running_exec();
            let scene = if in_exec { Scene::Exec } else { Scene::TopLevel };
            let command = self.entry.name.to_uppercase();
            self.core.log_denial(self.caller, Reason::Auth, scene, command.as_bytes(), name);
            return Err(Error::new(
                "WRONGPASS invalid username-password pair or user is disabled.",
            ));
        };
        self.caller.user = id;
        self.core.become_user(self.connection(), id);
        Ok(())
    }
}
