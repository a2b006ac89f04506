//! Seeded random commands, from a file of templates for each family. `docs/testing.md` gives the
//! format. The same templates and seed always give the same commands.

mod family;
mod pattern;

use std::fmt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use self::family::{Family, Template};
use self::pattern::{Choices, Piece, Repeats};
use crate::words::{self, Word};
use crate::{Mask, Result, Value};

/// The file, beside the families', with the placeholders and templates that all of them share.
const COMMON_FILE: &str = "common.txt";
/// Few, so that commands keep meeting each other's keys; enough to spread over several shards.
const KEYS_PER_FAMILY: usize = 6;
/// One key in this many is another family's, and so probably of the wrong type.
const FOREIGN_KEY_ODDS: u32 = 25;
/// One unit in this many comes from the common file.
const COMMON_UNIT_ODDS: u32 = 20;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    pub words: Vec<Word>,
    masks: Vec<Mask>,
}

impl Command {
    pub fn add_mask(&mut self, mask: Mask) {
        self.masks.push(mask);
    }

    /// The part of a reply to this command that two right servers must agree on.
    pub fn normalise(&self, reply: Value) -> Value {
        Mask::apply_all(&self.masks, reply)
    }
}

impl From<Vec<Word>> for Command {
    fn from(words: Vec<Word>) -> Self {
        Self { words, masks: Vec::new() }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&words::join(&self.words))
    }
}

/// Commands that belong together on one connection, such as a MULTI block. Mostly there is one.
pub type Unit = Vec<Command>;

pub struct Templates {
    common: Family,
    families: Vec<Family>,
}

impl Templates {
    /// The project's own directory of templates.
    pub fn directory() -> PathBuf {
        Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("templates")
    }

    /// The file of each of the project's families.
    pub fn family_files() -> Result<Vec<PathBuf>> {
        let mut files = crate::text_files(&Self::directory())?;
        files.retain(|file| !file.ends_with(COMMON_FILE));
        Ok(files)
    }

    /// Every family of the project, mixed.
    pub fn all() -> Result<Self> {
        Self::load(&Self::family_files()?)
    }

    /// The families in these files, mixed.
    pub fn load(files: &[impl AsRef<Path>]) -> Result<Self> {
        let first = files.first().ok_or("no file of templates was named")?;
        let common = Family::load(&first.as_ref().with_file_name(COMMON_FILE), None)?;
        let families = files.iter().map(|file| Family::load(file.as_ref(), Some(&common)));
        Ok(Self { families: families.collect::<Result<_>>()?, common })
    }

    /// The settings that the families ask for: low thresholds, so that every encoding is reached.
    pub fn settings(&self) -> impl Iterator<Item = &(String, String)> {
        self.families.iter().flat_map(|family| &family.settings)
    }

    /// An endless sequence of units.
    pub fn generate(&self, seed: u64) -> impl Iterator<Item = Unit> {
        let mut rng = Rng::with_seed(seed);
        std::iter::repeat_with(move || {
            let (family, template) = self.pick_template(&mut rng);
            Expansion::new(self, family, rng.fork()).finish(template)
        })
    }

    /// Units that read back the whole of every key that [`Self::generate`] can name.
    pub fn inspections(&self) -> Vec<Unit> {
        let mut units = Vec::new();
        for family in &self.families {
            for index in 0..KEYS_PER_FAMILY {
                for template in self.common.inspections.iter().chain(&family.inspections) {
                    let mut expansion = Expansion::new(self, family, Rng::with_seed(0));
                    expansion.fixed_key = Some(index);
                    units.push(expansion.finish(template));
                }
            }
        }
        units
    }

    fn pick_family(&self, rng: &mut Rng) -> &Family {
        &self.families[rng.usize(..self.families.len())]
    }

    /// A template, and the family whose keys it is to use.
    fn pick_template(&self, rng: &mut Rng) -> (&Family, &Template) {
        let family = self.pick_family(rng);
        let source = if rng.u32(..COMMON_UNIT_ODDS) == 0 { &self.common } else { family };
        (family, pick(rng, &source.templates))
    }
}

fn pick<'a, T>(rng: &mut Rng, weighted: &'a [(u32, T)]) -> &'a T {
    let mut ticket = rng.u32(..weighted.iter().map(|(weight, _)| weight).sum::<u32>());
    for (weight, choice) in weighted {
        match ticket.checked_sub(*weight) {
            Some(rest) => ticket = rest,
            None => return choice,
        }
    }
    unreachable!("the ticket is below the sum of the weights")
}

/// One template on its way to being a unit.
struct Expansion<'a> {
    templates: &'a Templates,
    family: &'a Family,
    rng: Rng,
    fixed_key: Option<usize>,
    last_count: usize,
    word: Option<Word>,
    words: Vec<Word>,
    commands: Vec<Vec<Word>>,
}

impl<'a> Expansion<'a> {
    fn new(templates: &'a Templates, family: &'a Family, rng: Rng) -> Self {
        let (word, words, commands) = Default::default();
        Self { templates, family, rng, fixed_key: None, last_count: 0, word, words, commands }
    }

    fn finish(mut self, template: &Template) -> Unit {
        self.choose(&template.pattern);
        self.end_command();
        let command = |words| Command { words, masks: template.masks.clone() };
        self.commands.into_iter().map(command).collect()
    }

    fn choose(&mut self, choices: &Choices) {
        pick(&mut self.rng, &choices.0).iter().for_each(|piece| self.add(piece));
    }

    fn add(&mut self, piece: &Piece) {
        match piece {
            Piece::Text(text) => self.write(text),
            Piece::Space => self.end_word(),
            Piece::NextCommand => self.end_command(),
            Piece::Number(range) => {
                let number = self.rng.i64(range.clone());
                self.write(number.to_string());
            }
            Piece::Key(family) => self.add_key(family.as_deref()),
            Piece::Command => self.add_command(),
            Piece::Named(name) => {
                let own = self.family.definitions.get(name);
                self.choose(own.unwrap_or_else(|| &self.templates.common.definitions[name]));
            }
            Piece::Group { choices, repeats } => {
                for repeat in 0..self.count(repeats) {
                    if repeat > 0 {
                        self.end_word();
                    }
                    self.choose(choices);
                }
            }
        }
    }

    fn count(&mut self, repeats: &Repeats) -> usize {
        match repeats {
            Repeats::Between(range) => self.rng.usize(range.clone()),
            Repeats::AsCounted => self.last_count,
            Repeats::Counted(range) => {
                self.last_count = self.rng.usize(range.clone());
                self.write(self.last_count.to_string());
                self.end_word();
                self.last_count
            }
        }
    }

    fn add_key(&mut self, family: Option<&str>) {
        let is_foreign = self.fixed_key.is_none() && self.rng.u32(..FOREIGN_KEY_ODDS) == 0;
        let family = match family {
            Some("any") => &self.templates.pick_family(&mut self.rng).name,
            Some(named) => named,
            None if is_foreign => &self.templates.pick_family(&mut self.rng).name,
            None => &self.family.name,
        };
        let index = self.fixed_key.unwrap_or_else(|| self.rng.usize(..KEYS_PER_FAMILY));
        self.write(format!("{family}:{index}"));
    }

    /// Any family's single command whose reply needs no mask, since it may end up inside another's.
    fn add_command(&mut self) {
        loop {
            let (family, template) = self.templates.pick_template(&mut self.rng);
            if template.masks.is_empty() && template.pattern.is_one_plain_command() {
                let outer = std::mem::replace(&mut self.family, family);
                self.choose(&template.pattern);
                self.family = outer;
                return;
            }
        }
    }

    fn write(&mut self, text: impl AsRef<[u8]>) {
        self.word.get_or_insert_default().extend_from_slice(text.as_ref());
    }

    fn end_word(&mut self) {
        self.words.extend(self.word.take());
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// Every distinct unit that a family yields, apart from the common file's PING.
    fn yields(text: &str) -> Vec<String> {
        let common = Family::parse("common", "@define bit 0 | 1\nPING", None).unwrap();
        let families = vec![Family::parse("f", text, Some(&common)).unwrap()];
        let templates = Templates { common, families };
        let show = |unit: Unit| unit.iter().map(Command::to_string).collect::<Vec<_>>().join("; ");
        let distinct: BTreeSet<_> = templates.generate(1).take(500).map(show).collect();
        distinct.into_iter().filter(|unit| unit != "PING").collect()
    }

    #[test]
    fn groups_choose_repeat_and_count() {
        assert_eq!(yields("A { x | 3x y z }?"), ["A", "A x", "A y z"]);
        assert_eq!(yields("A #{ k }1..2 W { w }#"), ["A 1 k W w", "A 2 k k W w w"]);
    }

    #[test]
    fn pieces_join_into_one_word() {
        assert_eq!(
            yields("A {(}?<bit>-<7..7> \"\""),
            ["A (0-7 \"\"", "A (1-7 \"\"", "A 0-7 \"\"", "A 1-7 \"\""]
        );
    }

    #[test]
    fn a_unit_may_wrap_other_commands() {
        assert_eq!(yields("A\n[shape] B\nM ; <command> ; E"), ["A", "B", "M; A; E", "M; PING; E"]);
    }

    #[test]
    fn an_undefined_placeholder_is_refused() {
        let error = Family::parse("f", "A { <what> }", None).unwrap_err();
        assert_eq!(error.to_string(), "<what> is not defined");
    }

    #[test]
    fn the_projects_templates_follow_their_seed() {
        let templates = Templates::all().unwrap();
        let run = |seed| templates.generate(seed).take(2000).collect::<Vec<_>>();
        assert_eq!(run(1), run(1));
        assert_ne!(run(1), run(2));
    }
}
