//! From the settings to users and command names at start, and back for CONFIG REWRITE.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use slotwise_config::{Rename, Settings, UserLine, UserLines};

use super::user::User;
use super::{DEFAULT_NAME, Users, absent, file};
use crate::Shared;
use crate::registry::{REGISTRY, Registry};

/// The users, and the names of commands, that the settings ask for.
pub struct Access {
    users: Users,
    commands: &'static Registry,
}

impl Access {
    /// Applies `user` and `rename-command` lines, and the ACL file, which `open` is asked for.
    pub fn load<File: Read>(
        settings: &Settings,
        open: impl FnOnce(&Path) -> io::Result<File>,
    ) -> Result<Self, String> {
        let mut users = Users::new(settings);
        for (name, line) in settings.users() {
            let defined = match settings.aclfile {
                Some(_) => {
                    Err("give users either in `aclfile` or in `user` lines, not both".into())
                }
                None => define(name, line, settings).and_then(|user| users.put(user)),
            };
            defined.map_err(|why| format!("{}: user: {why}", line.place))?;
        }
        if let Some(path) = &settings.aclfile {
            users = users.reloaded(path, open(&settings.dir.join(path)), settings)?;
        }
        if settings.requirepass.is_some() && users.is_open {
            log::warn!("requirepass has no effect: the default user's own rules say nopass");
        }
        Ok(Self { users, commands: renamed(settings.renames())? })
    }
}

impl Shared {
    /// Puts `access` into effect. It is for the start, before there are cores.
    pub fn control_access(&self, Access { users, commands }: Access) {
        self.change_policy(|policy| (policy.users, policy.commands) = (Arc::new(users), commands));
    }
}

fn define(name: &[u8], line: &UserLine, settings: &Settings) -> Result<User, String> {
    file::define(name, line.rules.iter().map(Vec::as_slice), settings)
}

fn renamed(renames: &[Rename]) -> Result<&'static Registry, String> {
    if renames.is_empty() {
        return Ok(&REGISTRY);
    }
    let mut registry = REGISTRY.clone();
    for Rename { from, to, place } in renames {
        let fault = match registry.find(from) {
            _ if from.contains(&b'|') => {
                "A subcommand can't be renamed; refuse it with an ACL rule"
            }
            None if absent::is_command(from) => continue,
            None => "No such command in rename-command",
            Some(_) if from != to && registry.find(to).is_some() => {
                "Target command name already exists"
            }
            Some(_) => {
                registry.rename(from, to);
                continue;
            }
        };
        return Err(format!("{place}: rename-command: {fault}"));
    }
    Ok(Box::leak(Box::new(registry)))
}

impl Users {
    /// The settings, with the `user` lines that give these users. A line that still gives its
    /// user stays as it was written, and the default user needs none while `requirepass` gives it.
    pub fn written_into(&self, settings: &Settings) -> Settings {
        let mut lines = UserLines::new();
        for user in self.iter().filter(|_| settings.aclfile.is_none()) {
            let (name, rules, given) =
                (&*user.name, user.describe(), settings.users().get(&*user.name));
            let configured = match given {
                Some(line) => define(name, line, settings).ok(),
                None => (name == DEFAULT_NAME).then(|| User::unrestricted(name, settings)),
            };
            let line = match configured.is_some_and(|configured| configured.describe() == rules) {
                // Its words may hold a password, so they are never copied from a flag to the file.
                true => given.map(|it| UserLine {
                    rules,
                    equivalent: Some(it.rules.clone()),
                    ..it.clone()
                }),
                false => Some(replacement(given, rules)),
            };
            lines.extend(line.map(|line| (name.to_vec(), line)));
        }
        // An included file is not rewritten, so its deleted users are overridden with no rights.
        for (name, line) in settings.users().iter().filter(|(_, line)| line.has_included) {
            lines
                .entry(name.clone())
                .or_insert_with(|| replacement(Some(line), vec![b"off".into()]));
        }
        settings.with_users(lines)
    }
}

fn replacement(given: Option<&UserLine>, rules: Vec<Vec<u8>>) -> UserLine {
    UserLine { rules, is_included: false, ..given.cloned().unwrap_or_default() }
}
