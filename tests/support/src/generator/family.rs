//! One file of templates.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use super::pattern::{Choices, take_weight};
use crate::words::take_markers;
use crate::{Mask, Result};

#[derive(Debug)]
pub(super) struct Template {
    pub masks: Vec<Mask>,
    pub pattern: Choices,
}

impl Template {
    fn parse(text: &str) -> Result<Self> {
        let (markers, pattern) = take_markers(text)?;
        let masks = markers.into_iter().map(Mask::parse).collect::<Result<_>>()?;
        Ok(Self { masks, pattern: Choices::parse(pattern)? })
    }
}

#[derive(Debug, Default)]
pub(super) struct Family {
    pub name: String,
    /// Each with its weight.
    pub templates: Vec<(u32, Template)>,
    /// What reads the whole of a `<key>`.
    pub inspections: Vec<Template>,
    pub definitions: HashMap<String, Choices>,
    pub settings: Vec<(String, String)>,
}

impl Family {
    pub fn load(path: &Path, common: Option<&Self>) -> Result<Self> {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = fs::read_to_string(path).map_err(Into::into);
        let family = text.and_then(|text| Self::parse(&name, &text, common));
        Ok(family.map_err(|error| format!("{}: {error}", path.display()))?)
    }

    pub fn parse(name: &str, text: &str, common: Option<&Self>) -> Result<Self> {
        let mut family = Self { name: name.into(), ..Self::default() };
        for (line, number) in text.lines().zip(1..) {
            family.add_line(line.trim()).map_err(|error| format!("line {number}: {error}"))?;
        }
        let templates = family.templates.iter().map(|(_, template)| template);
        let patterns = templates.chain(&family.inspections).map(|template| &template.pattern);
        let is_defined = |name: &str| {
            [Some(&family), common].iter().flatten().any(|file| file.definitions.contains_key(name))
        };
        let mut names = patterns.chain(family.definitions.values()).flat_map(Choices::names);
        if let Some(name) = names.find(|name| !is_defined(name)) {
            return Err(format!("<{name}> is not defined").into());
        }
        if family.templates.is_empty() {
            return Err("there is no template".into());
        }
        Ok(family)
    }

    fn add_line(&mut self, line: &str) -> Result<()> {
        let (first, rest) = line.split_once(' ').unwrap_or((line, ""));
        let name_and_value = || rest.split_once(' ').ok_or("a name and a value must follow");
        match first {
            "@define" => {
                let (name, pattern) = name_and_value()?;
                self.definitions.insert(name.into(), Choices::parse(pattern)?);
            }
            "@setting" => {
                let (name, value) = name_and_value()?;
                self.settings.push((name.into(), value.trim().into()));
            }
            "@inspect" => self.inspections.push(Template::parse(rest)?),
            _ if first.starts_with('@') => return Err(format!("unknown directive {first}").into()),
            _ if first.is_empty() || first.starts_with('#') => {}
            _ => {
                let (weight, template) = take_weight(line);
                self.templates.push((weight, Template::parse(template)?));
            }
        }
        Ok(())
    }
}
