//! The file that is tuned: its text, the patch to another text, and writing that.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    changes::{Patch, Recorder},
    eval::{
        Lab,
        suite::{Variant, is_plain_project_path},
    },
    failure::{Failure, Result},
    files::{self, Change, Document, FileState, Splice},
    settings::Settings,
    workspace::resolve,
};

const DEFAULT_TARGET: &str = "AGENTS.md";
/// Far past any budget for instructions. A larger file is no file of instructions.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file of instructions in the project, as it was when the tuning began. It may be absent.
pub struct TunedFile {
    /// From the project root, with links followed, so that a link to it stays a link.
    pub path: PathBuf,
    /// The link that the user named, if they named one.
    pub link: Option<String>,
    state: FileState,
    /// Decoded, with `\n` line ends.
    pub text: String,
}

impl TunedFile {
    /// `given` is the value of `--target`.
    pub fn load(given: Option<&Path>, lab: &Lab) -> Result<Self> {
        let settings = &lab.settings;
        let workspace = &settings.workspace;
        let named = match given {
            Some(path) => settings.host.absolute(&workspace.cwd, path),
            None => workspace.root.join(DEFAULT_TARGET),
        };
        let refuse = |why| Failure::Usage(format!("--target: {} {why}", workspace.display(&named)));
        let real = resolve(&named).map_err(|error| refuse(format!("cannot be read: {error}")))?;
        let path = real.strip_prefix(&workspace.root).unwrap_or(&real);
        if !is_plain_project_path(path) {
            let why = "is not a file of the project; tune a copy of it as AGENTS.md, or in \
                       .zero/families";
            return Err(refuse(why.into()));
        }
        let read = Self::read(&real, path, lab);
        let mut target = read.map_err(|error| refuse(format!("cannot be read: {error}")))?;
        target.link = named.is_symlink().then(|| workspace.label(&named));
        Ok(target)
    }

    fn read(real: &Path, path: &Path, lab: &Lab) -> io::Result<Self> {
        let mut text = String::new();
        if fs::exists(real)? {
            let file = files::load_text(real, MAX_FILE_BYTES)?.require_whole()?;
            if let Some(warning) = file.warning(path) {
                lab.warn(warning);
            }
            text = file.text;
        }
        Ok(Self {
            path: path.to_owned(),
            link: None,
            state: FileState::read(real)?,
            text,
        })
    }

    pub fn label(&self) -> String {
        self.path.display().to_string()
    }

    pub fn is_absent(&self) -> bool {
        self.state == FileState::Absent
    }

    /// The variant in which the file is as the user has it, committed or not.
    pub fn as_it_is(&self, name: &str) -> Variant {
        let mut variant = self.with_text(name, &self.text);
        if self.is_absent() {
            variant.files.clear();
        }
        variant
    }

    pub fn with_text(&self, name: &str, text: &str) -> Variant {
        Variant {
            name: name.to_owned(),
            files: vec![(self.path.clone(), text.as_bytes().to_vec())],
            place: self.label(),
            ..Variant::default()
        }
    }

    /// The step to `text`, for `git apply` at the project root.
    pub fn patch_to(&self, text: &str) -> Vec<u8> {
        Patch::of_file(&self.path, self.state.bytes(), &self.encode(text)).bytes
    }

    /// Writes `text` as a run of its own, so that `zero undo` takes it back.
    pub fn write(&self, text: &str, settings: &Settings) -> Result<(), String> {
        let path = settings.workspace.root.join(&self.path);
        if FileState::read(&path).map_err(|error| error.to_string())? != self.state {
            return Err("it has changed since the tuning began".into());
        }
        let change = Change {
            path,
            before: self.state.clone(),
            after: self.state.with_bytes(self.encode(text)),
        };
        let mut recorder = Recorder::new(settings);
        let applied = recorder.apply(&[change]);
        recorder.end_run();
        applied.map_err(|(_, error)| error.to_string())
    }

    /// `text` with the file's line ends, and in its encoding if that can hold it.
    fn encode(&self, text: &str) -> Vec<u8> {
        let Some(document) = self.state.bytes().and_then(Document::open) else {
            return text.into();
        };
        let mut text = text.to_owned();
        if document.text.contains("\r\n") {
            text = text.replace('\n', "\r\n");
        }
        let whole = Splice {
            range: 0..document.text.len(),
            text: text.clone(),
        };
        document.splice(&[whole]).unwrap_or(text.into_bytes())
    }
}
