//! CLIENT KILL.

use slotwise_commands::prelude::*;

use super::OTHERS;
use super::list::Kind;
use crate::acl::Users;
use crate::client::{Card, ClientId};
use crate::exec::Local;
use crate::registry::{Declaration, Handler, declare};

pub(super) const KILL: Declaration =
    declare("client|kill", -3, Handler::Settled(kill)).flags(OTHERS).docs(
        "2.4.0",
        "<ip:port | <ID client-id | TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | USER username | \
         ADDR ip:port | LADDR ip:port | SKIPME <YES | NO> | MAXAGE seconds ...>>",
        "Closes the connections that match all the filters.",
    );

#[derive(Default)]
struct Filter<'a> {
    id: Option<ClientId>,
    kind: Option<Kind>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    user: Option<&'a [u8]>,
    min_age: i64,
    includes_caller: bool,
}

impl<'a> Filter<'a> {
    fn parse(args: &mut Args<'a>, users: &Users) -> Result<Self> {
        let mut filter = Self::default();
        while let Some(word) = args.keyword() {
            match word.as_str() {
                "ID" => {
                    let id =
                        args.integer_or(1..=i64::MAX, "ERR client-id should be greater than 0")?;
                    filter.id = Some(ClientId(id as u64));
                }
                "MAXAGE" => {
                    let not_a_number = "ERR maxage is not an integer or out of range";
                    filter.min_age = args.integer_or(i64::MIN..=i64::MAX, not_a_number)?;
                    if filter.min_age <= 0 {
                        return Err(Error::new("ERR maxage should be greater than 0"));
                    }
                }
                "TYPE" => filter.kind = Some(Kind::parse(args.bytes()?)?),
                "ADDR" => filter.address = Some(args.bytes()?),
                "LADDR" => filter.local_address = Some(args.bytes()?),
                "USER" => match args.bytes()? {
                    user if users.find(user).is_some() => filter.user = Some(user),
                    user => return Err(Error::concat(&[b"ERR No such user '", user, b"'"])),
                },
                "SKIPME" if args.accept("YES") => filter.includes_caller = false,
                "SKIPME" if args.accept("NO") => filter.includes_caller = true,
                _ => return Err(Error::SYNTAX),
            }
        }
        Ok(filter)
    }

    fn matches(&self, card: &Card, local: &Local<'_>) -> bool {
        let age = local.core.shared.system.now().since(card.connected_at).max(0) / 1000;
        self.id.is_none_or(|id| id == card.handle.id)
            && self.kind.is_none_or(|kind| kind == Kind::of(card))
            && self.address.is_none_or(|address| address == card.peer.address.as_bytes())
            && self
                .local_address
                .is_none_or(|address| address == card.peer.local_address.as_bytes())
            && self.user.is_none_or(|user| user == card.labels.lock().user())
            && age >= self.min_age
            && (self.includes_caller || card.handle != local.caller.client)
    }
}

fn kill(local: &mut Local<'_>, args: &mut Args<'_>, reply: &mut Reply) -> Result<()> {
    let is_old_form = args.len() == 1;
    let filter = match is_old_form {
        true => Filter { address: args.next(), includes_caller: true, ..Filter::default() },
        false => Filter::parse(args, &local.core.policy.users)?,
    };
    let shared = &local.core.shared;
    let mut victims =
        filter.id.map_or_else(|| shared.cards(), |id| Vec::from_iter(shared.card(id)));
    victims.retain(|card| filter.matches(card, local));
    let listeners = victims.iter().filter(|card| card.status.lock().is_subscribed());
    local.core.expel_listeners(listeners.map(|card| card.handle.id));
    victims.iter().for_each(|victim| local.core.dismiss(victim.handle, local.caller.client));
    match (is_old_form, victims.len()) {
        (true, 0) => return Err(Error::new("ERR No such client")),
        (true, _) => reply.ok(),
        (false, count) => reply.count(count),
    }
    Ok(())
}
