//! `--check-config`: what a start would refuse, as far as that shows without listening or writing.
//! So it can be asked while the server runs.

use std::env;
use std::fs::File;

use slotwise_config::Settings;
use slotwise_engine::{Access, CorePorts};

use crate::tls::Context;
use crate::{StartError, bus, listen, placement};

pub fn check_settings(mut settings: Settings) -> Result<(), StartError> {
    enter_directory(&mut settings)?;
    if let Some(file) = &settings.logfile
        && file.parent().is_some_and(|parent| !settings.dir.join(parent).is_dir())
    {
        return Err(format!("the directory of {file:?} is missing; check `logfile`"));
    }
    Access::load(&settings, |path| File::open(path))?;
    CorePorts::of(&settings, placement::place_shards(&settings)?.len())?;
    listen::check(&settings)?;
    bus::Node::check(&settings)?;
    Context::is_needed(&settings).then(|| Context::load(&settings)).transpose().map(drop)
}

/// Goes to `dir`, from which other paths count, and makes the setting absolute.
pub(crate) fn enter_directory(settings: &mut Settings) -> Result<(), StartError> {
    let entered = env::set_current_dir(&settings.dir).and_then(|()| env::current_dir());
    settings.dir = entered.map_err(|error| {
        format!("cannot work in {}: {error}; check `dir`", settings.dir.display())
    })?;
    Ok(())
}
