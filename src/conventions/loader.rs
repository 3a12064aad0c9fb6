//! Reading files for the prompt, and following their imports.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use super::{
    markdown::{self, ImportLine},
    places::Owner,
    rules,
    source::{Fitted, Import, SourceFile},
    watch::Watch,
};
use crate::{
    files::{self, TextFile},
    host,
    protocol::Diagnostic,
    text::{self, frames},
    workspace::Workspace,
};

/// How far a read goes past the budget, to find the headings of what is cut.
const READ_AHEAD_BYTES: usize = 1 << 20;
/// In UTF-16, a file may be twice as long on disk as its text is in the prompt.
const MAX_ENCODING_GROWTH: usize = 2;
/// The bound on the imports of one loader, for each kind. It also bounds how deep they nest.
const MAX_IMPORTS: usize = 64;
/// Each `@word` that is watched costs a `stat` a round, and most are handles or packages.
const MAX_WATCHED_WORDS: usize = 32;
/// In a file of another kind, such as code or JSON, an `@` starts no import in a sentence.
const PROSE_EXTENSIONS: [&str; 6] = ["md", "mdc", "mdx", "markdown", "txt", "rst"];

/// Reads the files of one owner.
///
/// It reads only regular files that the owner may lead to, and never more of one than a limit.
/// Whatever it refuses gets a warning in the watch.
pub struct Loader<'a> {
    workspace: &'a Workspace,
    owner: Owner,
    pub watch: &'a mut Watch,
    /// The resolved paths that were opened, so that each file counts once and cycles end.
    pub taken: BTreeSet<PathBuf>,
    /// The label of the first file that has each text.
    first_with_text: HashMap<Rc<str>, String>,
    /// While this is set, the files are a superproject's, and may lead anywhere in that.
    pub superproject: Option<&'a Workspace>,
    /// Whether the warnings that are given now are lenient ones.
    is_lenient: bool,
    /// The imports that were met while `is_lenient`, and the others. Neither crowds out the other.
    lenient_imports: usize,
    strict_imports: usize,
    watched_words: usize,
}

/// What a loader finds at a path.
pub enum Opened {
    File(SourceFile),
    /// The loader has opened this file before, perhaps by another name.
    AlreadyTaken,
    /// The file holds only white space.
    Blank,
    /// There is no regular file, or it was skipped with a warning.
    Nothing,
}

/// Why a file that exists is not used. It completes the sentence "The file is skipped: …".
type SkipReason = String;

impl<'a> Loader<'a> {
    pub fn new(workspace: &'a Workspace, owner: Owner, watch: &'a mut Watch) -> Self {
        Self {
            workspace,
            owner,
            watch,
            taken: BTreeSet::new(),
            first_with_text: HashMap::new(),
            superproject: None,
            is_lenient: false,
            lenient_imports: 0,
            strict_imports: 0,
            watched_words: 0,
        }
    }

    /// Runs `load`. If `is_lenient`, the warnings that it gives do not fail `--check`.
    pub fn lenient_if<T>(&mut self, is_lenient: bool, load: impl FnOnce(&mut Self) -> T) -> T {
        if !is_lenient || self.is_lenient {
            return load(self);
        }
        let earlier = self.watch.warnings.len();
        self.is_lenient = true;
        let loaded = load(self);
        self.is_lenient = false;
        let given = self.watch.warnings.drain(earlier..);
        self.watch.lenient_warnings.extend(given);
        loaded
    }

    /// Takes note of a file that the model has already, so that it is not loaded again.
    pub fn know(&mut self, file: &Fitted) {
        let paths = file.delivered_paths();
        self.taken.extend(paths.map(Path::to_owned));
        self.first_with_text
            .insert(Rc::clone(&file.own_text), file.label.clone());
    }

    /// Makes `source` the file that stands for its text, unless there is one. Returns that one.
    pub fn claim_text(&mut self, source: &SourceFile) -> &str {
        let entry = self.first_with_text.entry(source.file.text.trim().into());
        entry.or_insert_with(|| source.label.clone())
    }

    /// Whether `source`, with its imports followed, adds nothing. If so, it is noted as unused.
    pub fn is_copy(&mut self, source: &SourceFile) -> bool {
        let first = self.claim_text(source).to_owned();
        // The same words import other files from another folder.
        if first == source.label || !source.imports.is_empty() || !source.file.whole {
            return false;
        }
        let why = format!("it has the same text as {first}");
        self.watch.note_unused(source.label.clone(), why);
        true
    }

    pub fn warn_skipped(&mut self, path: &Path, why: &str) {
        let message = format!("the file is skipped: {why}");
        self.watch
            .warnings
            .push(Diagnostic::in_file(self.workspace.label(path), message));
    }

    /// Reads up to `limit` bytes of a file, without watching it or counting it as taken.
    pub fn read(&mut self, path: &Path, limit: usize) -> Option<TextFile> {
        self.read_part(path, limit, str::len)
    }

    /// Like `read`, but keeps only as many bytes as `length_of` the text gives.
    ///
    /// Defusing is most of the cost of a read, and a list of skills needs only their headers.
    pub fn read_part(
        &mut self,
        path: &Path,
        limit: usize,
        length_of: fn(&str) -> usize,
    ) -> Option<TextFile> {
        let real = regular_file(path)?;
        match self.try_read(path, &real, limit, length_of) {
            Ok(file) => Some(file),
            Err(why) => {
                let is_lenient = self.workspace.is_denied_by_other_agent(path);
                self.lenient_if(is_lenient, |loader| loader.warn_skipped(path, &why));
                None
            }
        }
    }

    /// Opens and watches a file that will be fitted to `budget`. Its imports are not yet followed.
    pub fn open(&mut self, path: &Path, budget: usize) -> Opened {
        match self.try_open(path, budget) {
            Ok(opened) => opened,
            Err(why) => {
                let is_lenient = self.workspace.is_denied_by_other_agent(path);
                self.lenient_if(is_lenient, |loader| loader.warn_skipped(path, &why));
                Opened::Nothing
            }
        }
    }

    /// Opens the files that `source` imports, and those that they import.
    ///
    /// An `@path` that names no file is left alone, since it may be a decorator or someone's name.
    pub fn follow_imports(&mut self, source: &mut SourceFile, budget: usize) {
        self.follow_lines(source, budget);
        if is_prose(&source.real) {
            self.lenient_if(true, |loader| loader.follow_sentences(source, budget));
        }
    }

    fn follow_lines(&mut self, source: &mut SourceFile, budget: usize) {
        for line in markdown::import_lines(&source.file.text) {
            if !self.count_import(&source.label, &line) {
                return;
            }
            let path = self.target_of(source, &line);
            if let Some(imported) = self.import(&source.label, &line, &path, budget) {
                source.imports.push(Import::below_line(line.end, imported));
            }
        }
    }

    fn follow_sentences(&mut self, source: &mut SourceFile, budget: usize) {
        let mut tried = BTreeSet::new();
        for line in markdown::inline_imports(&source.file.text) {
            if !tried.insert(line.path) {
                continue;
            }
            let path = self.target_of(source, &line);
            if self.watched_words < MAX_WATCHED_WORDS {
                self.watched_words += 1;
                self.watch.add(&path);
            }
            if regular_file(&path).is_none_or(|real| self.taken.contains(&real)) {
                continue;
            }
            if !self.count_import(&source.label, &line) {
                return;
            }
            if let Some(imported) = self.import(&source.label, &line, &path, budget) {
                source.imports.push(Import::after(source, imported));
            }
        }
    }

    /// Returns whether one more import may be followed, and warns if not.
    fn count_import(&mut self, importer: &str, line: &ImportLine<'_>) -> bool {
        let count = if self.is_lenient {
            &mut self.lenient_imports
        } else {
            &mut self.strict_imports
        };
        *count += 1;
        if *count <= MAX_IMPORTS {
            return true;
        }
        let why = format!("only {MAX_IMPORTS} imports are followed");
        self.warn_import_skipped(importer, line, &why);
        false
    }

    fn target_of(&self, importer: &SourceFile, line: &ImportLine<'_>) -> PathBuf {
        let folder = importer.real.parent().unwrap_or(&importer.real);
        let written = line.path.replace("\\ ", " ");
        let from = |folder| host::absolute_path(folder, &self.workspace.home, Path::new(&written));
        let beside = from(folder);
        match rules::folder_ruled_by(&importer.real) {
            Some(ruled) if !beside.exists() => from(ruled),
            _ => beside,
        }
    }

    fn import(
        &mut self,
        importer: &str,
        line: &ImportLine<'_>,
        path: &Path,
        budget: usize,
    ) -> Option<SourceFile> {
        match self.try_open(path, budget) {
            Ok(Opened::File(mut imported)) => {
                // The path as it was written may be full of `..`.
                imported.label = self.workspace.label(&imported.real);
                imported.path_for_model = self.workspace.display(&imported.real);
                self.follow_imports(&mut imported, budget);
                (!self.is_copy(&imported)).then_some(imported)
            }
            Ok(Opened::AlreadyTaken | Opened::Blank | Opened::Nothing) => None,
            Err(why) => {
                let is_lenient = self.workspace.is_denied_by_other_agent(path);
                self.lenient_if(is_lenient, |loader| {
                    loader.warn_import_skipped(importer, line, &why)
                });
                None
            }
        }
    }

    fn warn_import_skipped(&mut self, importer: &str, line: &ImportLine<'_>, why: &str) {
        let message = format!("the import of {} is skipped: {why}", line.path);
        let warning = Diagnostic::in_file(importer, message).at_line(line.number);
        self.watch.warnings.push(warning);
    }

    fn try_open(&mut self, path: &Path, budget: usize) -> Result<Opened, SkipReason> {
        self.watch.add(path);
        let Some(real) = regular_file(path) else {
            return Ok(Opened::Nothing);
        };
        let limit = budget * MAX_ENCODING_GROWTH + READ_AHEAD_BYTES;
        let mut file = self.try_read(path, &real, limit, str::len)?;
        file.text.truncate(file.text.trim_end().len());
        if file.text.is_empty() {
            if file.whole {
                return Ok(Opened::Blank);
            }
            let size = text::grouped(file.size);
            return Err(format!("it has {size} bytes, and its start holds no text"));
        }
        if !self.taken.insert(real.clone()) {
            return Ok(Opened::AlreadyTaken);
        }
        log::debug!(
            "read {} for the prompt: {} bytes",
            path.display(),
            file.size
        );
        Ok(Opened::File(SourceFile {
            label: self.workspace.label(path),
            path_for_model: self.workspace.display(path),
            real,
            file,
            imports: Vec::new(),
        }))
    }

    /// Reads `real`, the file that `path` leads to.
    fn try_read(
        &mut self,
        path: &Path,
        real: &Path,
        limit: usize,
        length_of: fn(&str) -> usize,
    ) -> Result<TextFile, SkipReason> {
        if path != real && self.workspace.has_unreadable_link(path) {
            return Err("it matches deny_read".into());
        }
        if let Some(objection) = self.objection(real) {
            return Err(objection.into());
        }
        let mut file = files::load_text(real, limit as u64).map_err(|error| error.to_string())?;
        // This comes before any cut, so that budgets count the text as the model gets it.
        file.text = frames::defuse(&file.text[..length_of(&file.text)]);
        self.watch
            .warnings
            .extend(file.warning(self.workspace.label(path)));
        Ok(file)
    }

    fn objection(&self, real: &Path) -> Option<&'static str> {
        // The user's files may lie anywhere, so only `deny_read` stands against them.
        if self.owner == Owner::User && !self.workspace.is_unreadable(real) {
            return None;
        }
        let Some(superproject) = self.superproject else {
            return self.workspace.objection(real);
        };
        // A relative entry of `deny_read`, such as `.env`, is meant for every project.
        if let Ok(inside) = real.strip_prefix(&superproject.root)
            && self
                .workspace
                .is_unreadable(&self.workspace.root.join(inside))
        {
            return Some("it matches deny_read");
        }
        superproject.objection(real)
    }
}

fn is_prose(path: &Path) -> bool {
    let Some(extension) = path.extension() else {
        return true;
    };
    let mut known = PROSE_EXTENSIONS.iter();
    known.any(|prose| extension.eq_ignore_ascii_case(prose))
}

/// Resolves `path` if it leads to a regular file. A pipe or a device could block a read forever.
fn regular_file(path: &Path) -> Option<PathBuf> {
    fs::canonicalize(path).ok().filter(|real| real.is_file())
}
