//! Function libraries: what one holds, how it registers its functions, and the set of all of them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::convert::throw;
use crate::lua::{Index, Lua, Result, Value};
use crate::program::{Lease, Program};
use crate::sandbox::slot;
use crate::{Collision, Failure, Flags, header};

#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub description: Option<Vec<u8>>,
    pub flags: Flags,
    /// Where the library's compiled form keeps the callback.
    pub(crate) position: i32,
}

impl Function {
    /// FCALL ignores the case of a name.
    fn key(&self) -> Box<[u8]> {
        self.name.as_bytes().to_ascii_lowercase().into()
    }
}

/// The functions of a library that is loading, by their keys.
pub(crate) type Functions = BTreeMap<Box<[u8]>, Function>;

/// A library that has loaded without an error.
pub struct Library {
    pub name: String,
    /// In the order of their keys.
    pub(crate) functions: Box<[Function]>,
    pub(crate) program: Lease,
}

impl Library {
    pub fn source(&self) -> &[u8] {
        &self.program.source
    }

    pub fn functions(&self) -> impl ExactSizeIterator<Item = &Function> {
        self.functions.iter()
    }
}

/// A function, with all that a core needs to run it.
#[derive(Clone)]
pub(crate) struct Entry {
    pub function: Function,
    pub program: Arc<Program>,
}

/// No two libraries share a name, or the name of a function.
#[derive(Default)]
pub(crate) struct Libraries {
    pub by_name: BTreeMap<String, Library>,
    /// For each function's key, the name of its library and its index there.
    owners: HashMap<Box<[u8]>, (Box<str>, usize)>,
    pub bytes: usize,
}

impl Libraries {
    pub fn function_count(&self) -> usize {
        self.owners.len()
    }

    pub fn find(&self, name: &[u8]) -> Option<Entry> {
        let (owner, index) = self.owners.get(&name.to_ascii_lowercase()[..])?;
        let library = &self.by_name[&**owner];
        Some(Entry {
            function: library.functions[*index].clone(),
            program: library.program.clone(),
        })
    }

    /// Adds all of `libraries`, or none.
    pub fn install(
        &mut self,
        libraries: Vec<Library>,
        collision: Collision,
    ) -> std::result::Result<(), Failure> {
        let exists =
            |kind: &str, name: &str| Err(Failure::new(&format!("{kind} {name} already exists")));
        let (mut names, mut functions) = (HashSet::new(), HashSet::new());
        for Library { name, .. } in &libraries {
            let refused = collision == Collision::Refuse && self.by_name.contains_key(name);
            if refused || !names.insert(name.as_str()) {
                return exists("Library", name);
            }
        }
        for function in libraries.iter().flat_map(Library::functions) {
            let key = function.key();
            let stays = |(owner, _): &(Box<str>, _)| {
                collision != Collision::Flush && !names.contains(&**owner)
            };
            if self.owners.get(&key).is_some_and(stays) || !functions.insert(key) {
                return exists("Function", &function.name);
            }
        }
        if collision == Collision::Flush {
            *self = Self::default();
        }
        for library in &libraries {
            self.remove(&library.name);
        }
        for library in libraries {
            for (index, function) in library.functions().enumerate() {
                self.owners.insert(function.key(), (library.name.as_str().into(), index));
            }
            self.bytes += library.source().len();
            self.by_name.insert(library.name.clone(), library);
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &str) -> bool {
        let Some(library) = self.by_name.remove(name) else { return false };
        for function in library.functions() {
            self.owners.remove(&function.key());
        }
        self.bytes -= library.source().len();
        true
    }
}

/// The arguments of `redis.register_function`, or what is wrong with them.
type Reading<T> = std::result::Result<T, &'static str>;

struct Registration {
    name: Vec<u8>,
    description: Option<Vec<u8>>,
    flags: Flags,
}

/// `redis.register_function`.
pub(crate) fn register_function(lua: &mut Lua<'_>) -> Result<usize> {
    let mut registered = lua.session().registered.borrow_mut();
    let Some(functions) = registered.as_mut() else {
        return Err(throw(
            lua,
            "redis.register_function can only be called on FUNCTION LOAD command",
        ));
    };
    lua.get_item(Lua::REGISTRY, slot::CALLBACKS);
    let position = functions.len() as i32 + 1;
    let reading = match lua.argument_count() {
        1 => read_named(lua, position)?,
        2 => read_positional(lua, position),
        _ => Err("wrong number of arguments to redis.register_function"),
    };
    let added = reading.and_then(|Registration { name, description, flags }| {
        let function = Function { name: header::identifier(&name)?, description, flags, position };
        let key = function.key();
        if functions.contains_key(&key) {
            return Err("Function already exists in the library");
        }
        // A copy in Lua would be shared, but each of these takes memory of its own.
        let kept = &lua.session().registered_bytes;
        kept.set(kept.get() + 2 * key.len() + function.description.as_ref().map_or(0, Vec::len));
        functions.insert(key, function);
        Ok(kept.get())
    });
    let kept = added.map_err(|problem| throw(lua, problem))?;
    lua.check_memory(kept).map(|()| 0)
}

fn read_positional(lua: &mut Lua<'_>, position: i32) -> Reading<Registration> {
    let name = lua.text(1).ok_or("first argument to redis.register_function must be a string")?;
    if lua.argument(2) != Value::Function {
        return Err("second argument to redis.register_function must be a function");
    }
    lua.push_copy(2);
    lua.set_slot(-2, position);
    Ok(Registration { name, description: None, flags: Flags::empty() })
}

fn read_named(lua: &mut Lua<'_>, position: i32) -> Result<Reading<Registration>> {
    if lua.argument(1) != Value::Table {
        return Ok(Err(
            "calling redis.register_function with a single argument is only applicable to Lua table (representing named arguments).",
        ));
    }
    let callbacks = lua.top();
    let (mut name, mut description, mut flags, mut has_callback) =
        (None, None, Flags::empty(), false);
    let mut read_field = |lua: &mut Lua<'_>| -> Reading<()> {
        let key = lua
            .text(-2)
            .ok_or("named argument key given to redis.register_function is not a string")?;
        match &key.to_ascii_lowercase()[..] {
            b"function_name" => {
                let problem =
                    "function_name argument given to redis.register_function must be a string";
                name = Some(lua.text(-1).ok_or(problem)?);
            }
            b"description" => {
                let problem =
                    "description argument given to redis.register_function must be a string";
                description = Some(lua.text(-1).ok_or(problem)?);
            }
            b"callback" if lua.value(-1) == Value::Function => {
                lua.set_slot(callbacks, position);
                has_callback = true;
            }
            b"callback" => {
                return Err(
                    "callback argument given to redis.register_function must be a function",
                );
            }
            b"flags" => flags = read_flags(lua, lua.top())?,
            _ => return Err("unknown argument given to redis.register_function"),
        }
        Ok(())
    };
    let mut reading = Ok(());
    lua.for_each(1, |lua| {
        reading = read_field(lua);
        Ok(reading.is_ok())
    })?;
    Ok(reading.and_then(|()| {
        let name = name.ok_or("redis.register_function must get a function name argument")?;
        let registration = has_callback.then_some(Registration { name, description, flags });
        registration.ok_or("redis.register_function must get a callback argument")
    }))
}

fn read_flags(lua: &mut Lua<'_>, table: Index) -> Reading<Flags> {
    if lua.value(table) != Value::Table {
        return Err(
            "flags argument to redis.register_function must be a table representing function flags",
        );
    }
    let mut flags = Flags::empty();
    for position in 1.. {
        let flag = match lua.get_item(table, position) {
            Value::Nil => break,
            Value::String(name) => Flags::named(&name.to_ascii_lowercase()),
            _ => None,
        };
        flags |= flag.ok_or("unknown flag given")?;
        lua.pop(1);
    }
    Ok(flags)
}
