//! The manifest: which files make up the AOF, and in what order they are loaded.

use std::fmt::{self, Write};

use slotwise_resp::{parse_i64, split_args};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A snapshot, or commands; either may be followed by more commands.
    Base,
    Incremental,
    /// No longer needed, and not yet deleted.
    History,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// Within the AOF's directory.
    pub name: String,
    pub sequence: u64,
    pub kind: Kind,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub files: Vec<File>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ManifestError {
    pub offset: usize,
    pub cause: &'static str,
}

impl fmt::Display for ManifestError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "at offset {}: {}", self.offset, self.cause)
    }
}

/// `stem` is the `appendfilename` setting.
pub fn manifest_name(stem: &str) -> String {
    format!("{stem}.manifest")
}

impl File {
    fn parse(line: &[u8]) -> Result<Self, &'static str> {
        let words = split_args(line).filter(|words| words.len().is_multiple_of(2));
        let words = words.ok_or("the line is not pairs of a name and a value")?;
        // Redis adds fields now and then, such as `startoffset`.
        let field = |name: &str| {
            let mut pairs = words.chunks_exact(2);
            let pair = pairs.rfind(|pair| pair[0].eq_ignore_ascii_case(name.as_bytes()));
            pair.map(|pair| &pair[1][..]).ok_or("the line lacks `file`, `seq` or `type`")
        };
        let name = str::from_utf8(field("file")?).or(Err("the file's name is not UTF-8"))?;
        if matches!(name, "" | "." | "..") || name.contains(['/', '\\', '\0']) {
            return Err("the file's name is a path");
        }
        let sequence = parse_i64(field("seq")?).filter(|sequence| (1..i64::MAX).contains(sequence));
        let kind = match field("type")? {
            b"b" => Kind::Base,
            b"i" => Kind::Incremental,
            b"h" => Kind::History,
            _ => return Err("the file's type is unknown"),
        };
        Ok(Self { name: name.into(), sequence: sequence.ok_or("`seq` is invalid")? as u64, kind })
    }
}

impl Manifest {
    pub fn parse(text: &[u8]) -> Result<Self, ManifestError> {
        let (mut manifest, mut offset) = (Self::default(), 0);
        for line in text.split_inclusive(|byte| *byte == b'\n') {
            manifest.add_line(line).map_err(|cause| ManifestError { offset, cause })?;
            offset += line.len();
        }
        if manifest.files.is_empty() {
            return Err(ManifestError { offset, cause: "it lists no file" });
        }
        Ok(manifest)
    }

    fn add_line(&mut self, line: &[u8]) -> Result<(), &'static str> {
        if line.starts_with(b"#") {
            return Ok(());
        }
        if !line.ends_with(b"\n") {
            return Err("the line has no end");
        }
        let file = File::parse(line)?;
        match (file.kind, self.last(file.kind)) {
            (Kind::Base, Some(_)) => return Err("there is a second base"),
            (Kind::Incremental, Some(last)) if last.sequence >= file.sequence => {
                return Err("the incremental files are out of order");
            }
            _ => self.files.push(file),
        }
        Ok(())
    }

    /// The manifest of an AOF from before Redis 7, which is one file.
    pub fn of_single_file(name: &str) -> Self {
        Self { files: vec![File { name: name.into(), sequence: 1, kind: Kind::Base }] }
    }

    pub fn last(&self, kind: Kind) -> Option<&File> {
        self.files.iter().rfind(|file| file.kind == kind)
    }

    /// The files that hold the data, in the order of loading.
    pub fn live_files(&self) -> impl Iterator<Item = &File> {
        let of_kind = |kind| self.files.iter().filter(move |file| file.kind == kind);
        of_kind(Kind::Base).chain(of_kind(Kind::Incremental))
    }

    /// Whether `name` is that of an incremental file of this AOF, and has no line.
    pub fn omits(&self, stem: &str, name: &str) -> bool {
        let middle = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(".incr.aof"));
        let sequence = middle.and_then(|middle| middle.strip_prefix('.'));
        sequence.is_some_and(|sequence| sequence.parse::<u64>().is_ok())
            && self.files.iter().all(|file| file.name != name)
    }

    /// Which of the live files, given their lengths, a crash can have torn: the last that has any
    /// bytes. A base is complete before another file is listed after it.
    pub fn open_end(&self, lengths: impl Iterator<Item = u64>) -> usize {
        let last = lengths.enumerate().filter(|(_, len)| *len > 0).last().map_or(0, |(at, _)| at);
        let is_base_closed = self.last(Kind::Base).and(self.last(Kind::Incremental)).is_some();
        last.max(is_base_closed.into())
    }

    /// The next base. `is_rdb` says whether it is a snapshot.
    pub fn next_base(&self, stem: &str, is_rdb: bool) -> File {
        self.next(Kind::Base, stem, if is_rdb { "base.rdb" } else { "base.aof" })
    }

    pub fn next_incremental(&self, stem: &str) -> File {
        self.next(Kind::Incremental, stem, "incr.aof")
    }

    fn next(&self, kind: Kind, stem: &str, suffix: &str) -> File {
        let first = self.last(kind).map_or(1, |last| last.sequence + 1);
        let file = |sequence| File { name: format!("{stem}.{sequence}.{suffix}"), sequence, kind };
        let is_new = |new: &File| self.files.iter().all(|old| old.name != new.name);
        (first..).map(file).find(is_new).expect("the list has an end")
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for File { name, sequence, kind } in &self.files {
            out.write_str("file ")?;
            write_name(out, name)?;
            let kind = match kind {
                Kind::Base => 'b',
                Kind::Incremental => 'i',
                Kind::History => 'h',
            };
            writeln!(out, " seq {sequence} type {kind}")?;
        }
        Ok(())
    }
}

fn write_name(out: &mut fmt::Formatter<'_>, name: &str) -> fmt::Result {
    let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte);
    if name.bytes().all(is_plain) {
        return out.write_str(name);
    }
    out.write_char('"')?;
    name.bytes().try_for_each(|byte| match is_plain(byte) || byte == b' ' {
        true => out.write_char(byte.into()),
        false => write!(out, "\\x{byte:02x}"),
    })?;
    out.write_char('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_redis_writes() {
        let text = "# a comment\nfile a.2.incr.aof seq 2 type i startoffset 85 endoffset 85\n\
                    file a.1.base.rdb seq 1 type h\nfile a.2.base.rdb seq 2 type b\n";
        let manifest = Manifest::parse(text.as_bytes()).unwrap();
        let names: Vec<_> = manifest.live_files().map(|file| &file.name).collect();
        assert_eq!(names, ["a.2.base.rdb", "a.2.incr.aof"]);
        assert_eq!(manifest.next_base("a", false).name, "a.3.base.aof");
        assert_eq!(manifest.next_incremental("a").name, "a.3.incr.aof");
    }

    #[test]
    fn odd_names_survive() {
        // Escapes make the second four times as long.
        for name in ["it's \"é\"\n.aof", &"é".repeat(127)] {
            let manifest = Manifest::of_single_file(name);
            assert_eq!(Manifest::parse(manifest.to_string().as_bytes()), Ok(manifest));
        }
    }

    #[test]
    fn a_fault_is_placed() {
        let first = "file a seq 2 type i\n";
        for second in [
            "file ../b seq 3 type i\n",
            "file b seq 2 type i\n",
            "file b seq 0 type b\n",
            "file b seq 3 type x\n",
            "file b seq 3\n",
            "file \"b seq 3 type i\n",
            "file b seq 3 type i",
            "\n",
        ] {
            let error = Manifest::parse([first, second].concat().as_bytes()).unwrap_err();
            assert_eq!(error.offset, first.len(), "{second}");
        }
        assert!(Manifest::parse(b"").is_err());
        assert!(Manifest::parse(b"file a seq 1 type b\nfile b seq 2 type b\n").is_err());
    }
}
