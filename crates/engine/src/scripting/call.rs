//! EVAL, EVALSHA, FCALL and their read-only forms.

use slotwise_commands::Flags;
use slotwise_commands::prelude::*;
use slotwise_config::Settings;
use slotwise_resp::parse_i64;
use slotwise_script::{Flags as ScriptFlags, Invocation, Profile, Runnable, Sha, Vm};

use super::host::{Job, Run};
use super::reach::Fence;
use super::{Kind, Scripts, error_of};
use crate::exec::Exec;
use crate::registry::{Declaration, Entry, ExecFn, Handler, REGISTRY, declare};
use crate::slots::Confinement;

/// What a command's first argument is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Callee {
    Source,
    Digest,
    Function,
}

#[derive(Clone, Copy)]
struct Form {
    name: &'static str,
    callee: Callee,
    read_only: bool,
}

const FORMS: [Form; 6] = [
    Form { name: "evalsha", callee: Callee::Digest, read_only: false },
    Form { name: "eval", callee: Callee::Source, read_only: false },
    Form { name: "fcall", callee: Callee::Function, read_only: false },
    Form { name: "evalsha_ro", callee: Callee::Digest, read_only: true },
    Form { name: "eval_ro", callee: Callee::Source, read_only: true },
    Form { name: "fcall_ro", callee: Callee::Function, read_only: true },
];

pub(super) const COMMANDS: &[Declaration] = &[
    command::<0>("2.6.0", "Runs a cached Lua script."),
    command::<1>("2.6.0", "Runs a Lua script, and caches it."),
    command::<2>("7.0.0", "Runs a function."),
    command::<3>("7.0.0", "Runs a cached Lua script that may not write."),
    command::<4>("7.0.0", "Runs a Lua script that may not write, and caches it."),
    command::<5>("7.0.0", "Runs a function that is flagged no-writes."),
];

const fn command<const FORM: usize>(since: &'static str, summary: &'static str) -> Declaration {
    const READ: &[KeySpec] = &[KeySpec::counted(2, RO | ACCESS)];
    const CHANGED: &[KeySpec] = &[KeySpec::counted(2, RW | ACCESS | UPDATE)];
    let Form { name, callee, read_only } = FORMS[FORM];
    let (flags, keys) = if read_only { (READONLY, READ) } else { (MAY_REPLICATE, CHANGED) };
    let syntax = match callee {
        Callee::Source => "script numkeys [key [key ...]] [arg [arg ...]]",
        Callee::Digest => "sha1 numkeys [key [key ...]] [arg [arg ...]]",
        Callee::Function => "function numkeys [key [key ...]] [arg [arg ...]]",
    };
    let handler: ExecFn = |exec, args, reply| {
        exec.with_vm(|exec, vm| call(exec, vm, FORMS[FORM], args.rest(), reply))
    };
    declare(name, -3, Handler::Ordered(handler))
        .flags(flags | NOSCRIPT | STALE | SKIP_MONITOR | NO_MANDATORY_KEYS)
        .keys(keys)
        .docs(since, syntax, summary)
}

/// `given` is the request without its command's name.
fn confinement(profile: Profile, given: Argv<'_>, settings: &Settings) -> Confinement {
    let has_keys = || parse_i64(given.at(1)).is_some_and(|count| count > 0);
    Confinement::of(settings, profile.flags, || given.get(2).filter(|_| has_keys()))
}

fn is_narrow(profile: Profile, given: Argv<'_>, settings: &Settings) -> bool {
    let keeps_to_a_slot = || matches!(confinement(profile, given, settings), Confinement::To(_));
    !profile.stateful
        && (profile.keys_only
            || settings.lua_declared_keys_only
            || profile.keyed_calls_only && keeps_to_a_slot())
}

fn denies_oom(profile: Profile) -> bool {
    profile
        .flags
        .is_some_and(|flags| !flags.intersects(ScriptFlags::ALLOW_OOM | ScriptFlags::NO_WRITES))
}

fn only_reads(profile: Profile) -> bool {
    profile.flags.is_some_and(|flags| flags.contains(ScriptFlags::NO_WRITES))
}

impl Scripts {
    /// What is known of the script that a request runs: `None` if it runs none, and `Some(None)`
    /// if it names one that is not there yet.
    #[inline]
    fn profile(&self, entry: &Entry, argv: Argv<'_>) -> Option<Option<Profile>> {
        if entry.group.category != Category::SCRIPTING {
            return None;
        }
        let callee = FORMS.iter().find(|form| form.name == entry.name)?.callee;
        let (mut directory, name) = (self.directory.borrow_mut(), argv.at(1));
        Some(match callee {
            Callee::Source => Some(directory.source(name)),
            Callee::Digest => Sha::parse(name).and_then(|sha| directory.script(&sha)),
            Callee::Function => directory.function(name),
        })
    }

    /// Whether a request runs a script whose flags keep it from starting when memory is full.
    pub fn denies_oom(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        self.profile(entry, argv).flatten().is_some_and(denies_oom)
    }

    /// Whether a request runs a script that nothing keeps from writing.
    pub fn may_write(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        !entry.flags.contains(Flags::READONLY)
            && self.profile(entry, argv).is_some_and(|it| !it.is_some_and(only_reads))
    }

    /// Whether it also has a `#!` line, and so counts as a write before it runs.
    pub fn declares_writes(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        self.may_write(entry, argv)
            && self.profile(entry, argv).flatten().is_some_and(|it| it.flags.is_some())
    }

    /// Whether a request runs a script whose flags say that it only reads.
    pub fn declares_no_writes(&self, entry: &Entry, argv: Argv<'_>) -> bool {
        self.profile(entry, argv).flatten().is_some_and(only_reads)
    }

    /// Whether a request runs a script that needs every shard. So does one that is missing, as an
    /// earlier command may yet bring it.
    #[inline]
    pub fn is_wide(&self, entry: &Entry, argv: Argv<'_>, settings: &Settings) -> bool {
        self.profile(entry, argv)
            .is_some_and(|found| !found.is_some_and(|it| is_narrow(it, argv.skip(1), settings)))
    }
}

const NO_SCRIPT: Error = Error::new("NOSCRIPT No matching script. Please use EVAL.");

/// Splits what follows the callee into keys and other arguments.
fn split_keys(given: Argv<'_>, not_a_number: Error) -> Result<(Argv<'_>, Argv<'_>)> {
    let rest = given.skip(2);
    match usize::try_from(parse_i64(given.at(1)).ok_or(not_a_number)?) {
        Err(_) => Err(Error::new("ERR Number of keys can't be negative")),
        Ok(count) if count > rest.len() => {
            Err(Error::new("ERR Number of keys can't be greater than number of args"))
        }
        Ok(count) => Ok((rest.slice(0..count), rest.skip(count))),
    }
}

/// Finds what to run, its keys and its other arguments, with Redis's order of errors.
fn find<'a>(
    vm: &mut Vm,
    callee: Callee,
    given: Argv<'a>,
) -> Result<(Runnable, (Argv<'a>, Argv<'a>))> {
    let name = given.at(0);
    match callee {
        Callee::Source => {
            let lists = split_keys(given, Error::NOT_AN_INTEGER)?;
            Ok((vm.source(name).map_err(error_of)?, lists))
        }
        Callee::Digest => {
            let sha = Sha::parse(name).ok_or(NO_SCRIPT)?;
            let lists = split_keys(given, Error::NOT_AN_INTEGER)?;
            Ok((vm.script(sha).map_err(error_of)?.ok_or(NO_SCRIPT)?, lists))
        }
        Callee::Function => {
            let function = vm.function(name).ok_or(Error::new("ERR Function not found"))?;
            Ok((function, split_keys(given, Error::new("ERR Bad number of keys provided"))?))
        }
    }
}

fn call(
    exec: &mut Exec<'_>,
    vm: &mut Vm,
    form: Form,
    given: Argv<'_>,
    reply: &mut Reply,
) -> Result<()> {
    let (runnable, (keys, arguments)) = find(vm, form.callee, given)?;
    let (profile, settings) = (runnable.profile, &exec.core.policy.settings);
    if exec.core.policy.view.is_some()
        && profile.flags.is_some_and(|flags| flags.contains(ScriptFlags::NO_CLUSTER))
    {
        return Err(Error::new("ERR Can not run script on cluster, 'no-cluster' flag is set."));
    }
    let declares_no_writes = profile.flags.map(|flags| flags.contains(ScriptFlags::NO_WRITES));
    if form.read_only && declares_no_writes == Some(false) {
        return Err(Error::new("ERR Can not execute a script with write flag using *_ro command."));
    }
    exec.check_role_for_script(profile.flags)?;
    if declares_no_writes == Some(false) {
        exec.core.check_disk_for_script()?;
    }
    let is_full = exec.caller.out_of_memory && exec.core.policy.memory_limits.total > 0;
    // Planning refuses these, unless the script was loaded in the same transaction.
    if is_full && denies_oom(profile) {
        return Err(Error::new(
            "OOM allow-oom flag is not set on the script, can not run it when used memory > \
             'maxmemory'",
        ));
    }
    let (narrow, counters) = (is_narrow(profile, given, settings), &exec.core.stats().core);
    if narrow { &counters.narrow_scripts } else { &counters.wide_scripts }.add(1);
    let job = Job {
        kind: if form.callee == Callee::Function { Kind::Function } else { Kind::Script },
        name: runnable.name(),
        command: form.name,
        given,
        read_only: form.read_only || declares_no_writes == Some(true),
        allows_stale: profile.flags.is_some_and(|flags| flags.contains(ScriptFlags::ALLOW_STALE)),
        out_of_memory: is_full && profile.flags.is_none(),
        confinement: confinement(profile, given, settings),
        fence: (narrow || settings.lua_declared_keys_only).then(|| Fence::new(keys)),
    };
    let caller = exec.caller;
    let mut run = Run::new(exec, Some(job));
    let outcome = vm.run(&runnable, Invocation { keys, arguments, host: &mut run }, reply);
    drop(run);
    exec.act_for(caller, reply);
    match outcome {
        Err(failure) if failure.from_command => {
            let entry = REGISTRY.find(form.name.as_bytes());
            entry.and_then(|entry| exec.core.stats().of(entry)).inspect(|it| it.failed.add(1));
            reply.error(failure.message);
            Ok(())
        }
        outcome => outcome.map_err(error_of),
    }
}
