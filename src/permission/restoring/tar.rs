//! What a `tar` command unpacks, and where.

use crate::permission::{invocation::Invocation, options::Options, word::Word};

pub const STDIN: &str = "-";

const FILE: &[&str] = &["-f", "--file"];
const FOLDER: &[&str] = &["-C", "--directory"];
const WITH_VALUE: &[&str] = &["-f", "--file", "-C", "--directory", "-I", "-T", "-X", "-b"];
const EXTRACTS: &[&str] = &["-x", "--extract", "--get"];
const SPARES_FILES: &[&str] = &[
    "-O",
    "--to-stdout",
    "-k",
    "--keep-old-files",
    "--skip-old-files",
];
const RENAMES: &[&str] = &["--strip-components", "--transform", "--xform", "-s"];

/// A use of `tar` that writes over the files that it finds.
pub struct Extraction {
    pub archive: String,
    /// Each is entered from the one before it.
    pub folders: Vec<Word>,
    /// Whether files get other paths than they have in the archive.
    pub renames: bool,
}

impl Extraction {
    pub fn of(tar: &Invocation) -> Option<Self> {
        let args = with_dashes(&tar.args);
        let options = Options::parse(&args, WITH_VALUE);
        if !options.has(EXTRACTS) || options.has(SPARES_FILES) {
            return None;
        }
        let file = options.values(FILE).pop();
        Some(Self {
            archive: file.map_or_else(|| STDIN.to_owned(), |file| file.text),
            folders: options.values(FOLDER),
            renames: options.has(RENAMES),
        })
    }
}

/// Turns the traditional `xfC - out` into `-x -f - -C out`.
fn with_dashes(args: &[Word]) -> Vec<Word> {
    let mut rest = args.iter().peekable();
    let mut dashed = Vec::new();
    if let Some(letters) = rest.next_if(|first| !first.text.starts_with('-')) {
        for letter in letters.text.chars() {
            let option = format!("-{letter}");
            dashed.push(Word::known(&option));
            if WITH_VALUE.contains(&option.as_str()) {
                dashed.extend(rest.next().cloned());
            }
        }
    }
    dashed.extend(rest.cloned());
    dashed
}
