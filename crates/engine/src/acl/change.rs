//! Puts a change of users into effect. Its caller holds the gate and all shards.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Users;
use super::user::User;
use crate::client::{Card, ClientHandle};
use crate::exec::Exec;
use crate::pubsub::Kind;

impl Exec<'_> {
    /// Makes these the users.
    pub(super) fn adopt_users(&mut self, users: Users) {
        self.change_policy(|policy| policy.users = Arc::new(users));
    }

    /// Gives the default user the password of `requirepass`, in the place of all that it had.
    pub fn adopt_requirepass(&mut self) {
        let (mut users, settings) =
            (Users::clone(&self.core.policy.users), &self.core.policy.settings);
        let user = users.default_user().clone().with_password(settings.requirepass.as_deref());
        users.put(user).expect("the default user is there already");
        self.adopt_users(users);
    }

    fn user_of(&self, card: &Card) -> Option<&User> {
        self.core.policy.users.find(card.labels.lock().user()).map(|(_, user)| user)
    }

    /// Closes the connections of users that are no more.
    pub(super) fn close_orphans(&mut self) {
        let orphans =
            self.core.shared.cards().into_iter().filter(|card| self.user_of(card).is_none());
        self.close_clients(orphans.map(|card| card.handle).collect());
    }

    /// Closes the connections that listen to what they may no longer hear, of the users that
    /// `is_changed` picks.
    pub(super) fn close_eavesdroppers(&mut self, is_changed: impl Fn(&User) -> bool) {
        let (shared, mut victims) = (&self.core.shared, BTreeSet::new());
        let audience = shared.audience.read();
        for kind in Kind::SUBSCRIBED {
            for (name, topic) in audience.topics(kind) {
                let may_hear = |user: &User| {
                    !is_changed(user)
                        || user
                            .all_selectors()
                            .any(|it| it.has_channel(name, kind == Kind::Pattern))
                };
                let is_barred = |card: Arc<Card>| !self.user_of(&card).is_some_and(may_hear);
                victims.extend(
                    topic.listeners().filter(|it| shared.card(it.id).is_some_and(is_barred)),
                );
            }
        }
        drop(audience);
        self.close_clients(victims);
    }

    fn close_clients(&mut self, victims: BTreeSet<ClientHandle>) {
        for victim in victims {
            // Its core will do this too, but a PUBLISH may come first.
            self.core.shared.audience.write().expel(victim.id);
            self.core.dismiss(victim, self.caller.client);
        }
    }
}
