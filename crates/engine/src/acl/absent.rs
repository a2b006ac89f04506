//! What Redis has and slotwise lacks. Rules and `rename-command` may name these, to no effect, so
//! that files written for Redis load, while a misspelt name is still an error.

const CATEGORIES: &str = "array";
const COMMANDS: &str = "arcount ardel ardelrange arget argetrange argrep arinfo arinsert \
    arlastitems arlen armget armset arnext arop arring arscan arseek arset \
    vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim \
    module|load module|loadex module|unload script|debug pfdebug pfselftest xcfgset xidmprecord \
    cluster|migration cluster|syncslots trimslots";

fn is_listed(list: &str, name: &[u8]) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == name)
}

/// `name` is in lower case.
pub(super) fn is_category(name: &[u8]) -> bool {
    is_listed(CATEGORIES, name)
}

/// `name` is in lower case.
pub(super) fn is_command(name: &[u8]) -> bool {
    is_listed(COMMANDS, name)
}
