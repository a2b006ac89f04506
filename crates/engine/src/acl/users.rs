//! The table of users. Cores share it, so a change makes a copy, which shares all that it leaves.

use std::sync::Arc;

use slotwise_config::Settings;

use super::rule;
use super::user::User;

pub(crate) const DEFAULT_NAME: &[u8] = b"default";
const MAX_USERS: usize = 100_000;
/// How many users are copied when one of them changes.
const PAGE: usize = 128;

/// Names a user while it exists, through all changes to it. The default is the engine itself,
/// whose errands and replayed commands are never refused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct UserId {
    seat: u32,
    /// How many users had the seat before.
    tenant: u32,
}

impl UserId {
    pub const DEFAULT_USER: Self = Self { seat: 1, tenant: 0 };
}

#[derive(Clone, Default)]
struct Seat {
    tenant: u32,
    user: Option<Arc<User>>,
}

#[derive(Clone, Default)]
pub(crate) struct Users {
    pages: Vec<Arc<[Seat; PAGE]>>,
    /// In the order of their names.
    ids: Vec<UserId>,
    /// Those of the next users, for seats that were given up.
    spare: Vec<UserId>,
    /// The default user while it may do anything, so that its commands need no look at the rules.
    unchecked: UserId,
    /// Whether a connection is the default user with no AUTH.
    pub is_open: bool,
    /// Whether the default user takes any password.
    pub has_no_password: bool,
}

impl Users {
    /// The default user alone.
    pub fn new(settings: &Settings) -> Self {
        let mut users = Self { ids: vec![UserId::DEFAULT_USER], ..Self::default() };
        users.seat(UserId::default(), Some(User::unrestricted(b"", settings)));
        users.seat(UserId::DEFAULT_USER, Some(User::unrestricted(DEFAULT_NAME, settings)));
        users
    }

    #[inline]
    pub fn is_unchecked(&self, id: UserId) -> bool {
        id == self.unchecked
    }

    /// Gives `None` once the user has been deleted.
    #[inline]
    pub fn get(&self, id: UserId) -> Option<&User> {
        let seat = &self.pages.get(id.seat as usize / PAGE)?[id.seat as usize % PAGE];
        seat.user.as_deref().filter(|_| seat.tenant == id.tenant)
    }

    fn listed(&self, id: UserId) -> &User {
        self.get(id).expect("a listed user has its seat")
    }

    pub(super) fn default_user(&self) -> &User {
        self.listed(UserId::DEFAULT_USER)
    }

    fn rank(&self, name: &[u8]) -> Result<usize, usize> {
        self.ids.binary_search_by(|id| (*self.listed(*id).name).cmp(name))
    }

    pub fn find(&self, name: &[u8]) -> Option<(UserId, &User)> {
        let id = self.ids[self.rank(name).ok()?];
        Some((id, self.listed(id)))
    }

    /// In the order of their names.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = &User> {
        self.ids.iter().map(|id| self.listed(*id))
    }

    /// Adds the user, or puts it in the place of the one of that name.
    pub(super) fn put(&mut self, user: User) -> Result<(), String> {
        let id = match self.rank(&user.name) {
            Ok(rank) => self.ids[rank],
            Err(_) if self.ids.len() >= MAX_USERS => {
                return Err(format!("There can be at most {MAX_USERS} users"));
            }
            Err(rank) => {
                let unused = UserId { seat: self.ids.len() as u32 + 1, tenant: 0 };
                self.ids.insert(rank, self.spare.pop().unwrap_or(unused));
                self.ids[rank]
            }
        };
        self.seat(id, Some(user));
        Ok(())
    }

    /// Deletes each user that `is_doomed`, except the default one, and returns how many that was.
    pub(super) fn remove(&mut self, is_doomed: impl Fn(&User) -> bool) -> usize {
        let is_doomed = |id: &UserId| *id != UserId::DEFAULT_USER && is_doomed(self.listed(*id));
        let (doomed, kept): (Vec<_>, _) = self.ids.iter().copied().partition(is_doomed);
        self.ids = kept;
        for id in &doomed {
            self.seat(*id, None);
            self.spare.push(UserId { tenant: id.tenant.wrapping_add(1), ..*id });
        }
        doomed.len()
    }

    fn seat(&mut self, id: UserId, user: Option<User>) {
        if let Some(user) = user.as_ref().filter(|_| id == UserId::DEFAULT_USER) {
            self.unchecked = if user.root.is_unrestricted() { id } else { UserId::default() };
            (self.is_open, self.has_no_password) = (user.nopass && user.is_on, user.nopass);
        }
        let (page, index) = (id.seat as usize / PAGE, id.seat as usize % PAGE);
        if page == self.pages.len() {
            self.pages.push(Arc::new(std::array::from_fn(|_| Seat::default())));
        }
        Arc::make_mut(&mut self.pages[page])[index] =
            Seat { tenant: id.tenant, user: user.map(Arc::new) };
    }
}

/// A name must be one word of an ACL file.
pub(super) fn check_name(name: &[u8]) -> Result<(), &'static str> {
    match name {
        [] => Err("Usernames can't be empty"),
        _ if !rule::is_one_word(name) => Err("Usernames can't contain spaces or null characters"),
        _ => Ok(()),
    }
}
