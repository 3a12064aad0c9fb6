//! Finding instruction files: the AGENTS.md chain, deeper ones, the user's own, and single texts.
//!
//! `zero prompt --check` must pass wherever the first release passed it. So a warning is lenient
//! if it comes from a file or an import that the first release did not read.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
};

use super::{
    cut::share,
    loader::{Loader, Opened},
    names,
    places::Owner,
    remedy::{self, Limits},
    source::{Fitted, SourceFile},
    superproject,
    watch::Watch,
};
use crate::{
    other_agents::instructions::{self as foreign, FileName},
    settings::Settings,
    workspace::Workspace,
};

/// Listing a folder this large would slow start-up, so only the usual spellings are tried there.
const MAX_FOLDER_ENTRIES: usize = 2000;

/// The instruction files from the outermost root down to the working folder.
///
/// A folder gives at most one, and its local files. Each is within the budget of a file, and
/// together they are within the total. No text is in it twice.
#[derive(Debug, Clone, Default)]
pub struct Chain {
    /// Outermost first.
    pub files: Vec<Fitted>,
}

/// An instruction file that is not yet fitted.
struct FoundFile<'a> {
    source: SourceFile,
    is_lenient: bool,
    superproject: Option<&'a Workspace>,
}

/// Loads the chain, and fits it to the budgets of one file and of all.
pub fn chain(settings: &Settings, limits: Limits, watch: &mut Watch) -> Chain {
    let workspace = &*settings.conventions;
    let superprojects = superproject::all_above(workspace);
    let mut loader = Loader::new(workspace, Owner::Project, watch);
    let mut found = Vec::new();
    for superproject in &superprojects {
        loader.superproject = Some(superproject);
        found.extend(find_down_to_cwd(
            &mut loader,
            settings,
            superproject,
            limits,
        ));
    }
    loader.superproject = None;
    found.extend(find_down_to_cwd(&mut loader, settings, workspace, limits));
    let found = with_imports(&mut loader, found, limits);

    let wants: Vec<usize> = found
        .iter()
        .map(|file| file.source.wanted_bytes())
        .collect();
    let strict_wants: Vec<usize> = found.iter().map(FoundFile::strictly_wanted).collect();
    let shares = shares_of(&wants, limits);
    let strict_shares = shares_of(&strict_wants, limits);
    let mut files = Vec::new();
    for (index, file) in found.iter().enumerate() {
        let remedy = remedy::for_cut(wants[index], &wants, limits);
        let is_lenient = strict_wants[index] <= strict_shares[index];
        files.push(loader.lenient_if(is_lenient, |loader| {
            let warnings = &mut loader.watch.warnings;
            file.source.fit(shares[index], &remedy, warnings)
        }));
    }
    Chain { files }
}

/// Loads the files of a project's folder that is not on the chain.
pub fn deeper(
    settings: &Settings,
    chain: &Chain,
    folder: &Path,
    limits: Limits,
    watch: &mut Watch,
) -> Vec<Fitted> {
    let mut loader = Loader::new(&settings.conventions, Owner::Project, watch);
    for file in &chain.files {
        loader.know(file);
    }
    let is_root = folder == settings.conventions.root;
    let found = find_in_project(&mut loader, settings, folder, is_root, limits);
    if !found.is_empty() {
        // What is a copy of the chain's text now is no longer one after an edit there.
        for origin in chain.files.iter().flat_map(|file| &file.origins) {
            loader.watch.add(&origin.real);
        }
    }
    fit_each(&mut loader, found, limits)
}

/// Loads the user's own instructions, or else those that the user keeps for another agent.
pub fn of_user(settings: &Settings, limits: Limits, watch: &mut Watch) -> Option<Fitted> {
    let mut places = vec![(settings.host.config_dir(), &names::OF_USER[..])];
    if !settings.prompt.no_other_agents {
        for place in &foreign::OF_USER {
            let folder = settings.host.folder(place.variable, place.in_home);
            places.push((folder, place.names));
        }
    }
    let mut loader = Loader::new(&settings.workspace, Owner::User, watch);
    for (index, (folder, names)) in places.iter().enumerate() {
        let mut search = FolderSearch::new(&mut loader, folder, true, limits);
        search.take_first(names, index > 0);
        let found = search.found;
        if !found.is_empty() {
            return fit_each(&mut loader, found, limits).pop();
        }
    }
    None
}

/// Loads one file at a known path, without imports. A blank file gives an empty text.
///
/// If the file is cut, the warning ends with `remedy`.
pub fn single_file(
    workspace: &Workspace,
    owner: Owner,
    path: &Path,
    budget: usize,
    remedy: &str,
    watch: &mut Watch,
) -> Option<Fitted> {
    match Loader::new(workspace, owner, watch).open(path, budget) {
        Opened::File(source) => Some(source.fit(budget, remedy, &mut watch.warnings)),
        Opened::Blank => Some(Fitted {
            label: workspace.label(path),
            ..Fitted::default()
        }),
        Opened::AlreadyTaken | Opened::Nothing => None,
    }
}

impl FoundFile<'_> {
    /// What it wants for the parts whose cut fails `--check`.
    fn strictly_wanted(&self) -> usize {
        if self.is_lenient {
            return 0;
        }
        self.source.wanted_without_sentences()
    }
}

fn shares_of(wants: &[usize], limits: Limits) -> Vec<usize> {
    let capped: Vec<usize> = wants.iter().map(|&want| want.min(limits.file)).collect();
    share(&capped, limits.total)
}

/// Follows the imports of the files, and drops each file that is a copy of an earlier one.
///
/// Imports come second, so a file keeps its place and budget if another imports it.
fn with_imports<'a>(
    loader: &mut Loader<'a>,
    found: Vec<FoundFile<'a>>,
    limits: Limits,
) -> Vec<FoundFile<'a>> {
    for file in &found {
        loader.claim_text(&file.source);
    }
    let mut kept = Vec::new();
    for mut file in found {
        loader.superproject = file.superproject;
        loader.lenient_if(file.is_lenient, |loader| {
            loader.follow_imports(&mut file.source, limits.file);
        });
        if !loader.is_copy(&file.source) {
            kept.push(file);
        }
    }
    kept
}

/// Fits files that share no total.
fn fit_each<'a>(loader: &mut Loader<'a>, found: Vec<FoundFile<'a>>, limits: Limits) -> Vec<Fitted> {
    let mut files = Vec::new();
    for file in with_imports(loader, found, limits) {
        let remedy = remedy::for_cut(file.source.wanted_bytes(), &[], limits);
        let is_lenient = file.strictly_wanted() <= limits.file;
        files.push(loader.lenient_if(is_lenient, |loader| {
            let warnings = &mut loader.watch.warnings;
            file.source.fit(limits.file, &remedy, warnings)
        }));
    }
    files
}

fn find_down_to_cwd<'a>(
    loader: &mut Loader<'a>,
    settings: &Settings,
    repository: &Workspace,
    limits: Limits,
) -> Vec<FoundFile<'a>> {
    let folders: Vec<&Path> = repository.cwd_to_root().collect();
    let mut found = Vec::new();
    for folder in folders.into_iter().rev() {
        let is_root = folder == repository.root;
        found.extend(find_in_project(loader, settings, folder, is_root, limits));
    }
    found
}

/// Opens the instruction file of a project's folder, and then its local files.
fn find_in_project<'a>(
    loader: &mut Loader<'a>,
    settings: &Settings,
    folder: &Path,
    is_root: bool,
    limits: Limits,
) -> Vec<FoundFile<'a>> {
    let reads_foreign = !settings.prompt.no_other_agents;
    let is_in_superproject = loader.superproject.is_some();
    let mut search = FolderSearch::new(loader, folder, is_root, limits);
    let has_own = search.take_first(&names::IN_PROJECT, is_in_superproject);
    if !has_own && reads_foreign {
        search.take_first(&foreign::IN_PROJECT, true);
    }
    search.take_first(&[names::LOCAL], true);
    if reads_foreign {
        search.take_first(&[foreign::LOCAL], true);
    }
    search.found
}

/// The search of one folder for instruction files.
struct FolderSearch<'s, 'a> {
    loader: &'s mut Loader<'a>,
    /// `None` if there is no such folder.
    listing: Option<MarkdownFiles<'s>>,
    is_root: bool,
    budget: usize,
    found: Vec<FoundFile<'a>>,
}

impl<'s, 'a> FolderSearch<'s, 'a> {
    fn new(loader: &'s mut Loader<'a>, folder: &'s Path, is_root: bool, limits: Limits) -> Self {
        // A folder's stamp changes when a file appears in it, so absent names need no watch.
        let exists = loader.watch.add(folder);
        Self {
            loader,
            listing: exists.then(|| MarkdownFiles::list(folder)),
            is_root,
            budget: limits.file,
            found: Vec::new(),
        }
    }

    /// Takes the first of `names` that is a usable file. Returns whether there is one.
    fn take_first(&mut self, names: &[FileName], is_lenient: bool) -> bool {
        for name in names {
            for path in self.paths_for(name) {
                let budget = self.budget;
                let loader = &mut *self.loader;
                match loader.lenient_if(is_lenient, |loader| loader.open(&path, budget)) {
                    Opened::File(source) => {
                        self.found.push(FoundFile {
                            source,
                            is_lenient,
                            superproject: loader.superproject,
                        });
                        return true;
                    }
                    // This is the folder's file, and the model has it already.
                    Opened::AlreadyTaken => return true,
                    Opened::Blank | Opened::Nothing => {}
                }
            }
        }
        false
    }

    fn paths_for(&mut self, name: &FileName) -> Vec<PathBuf> {
        let Some(listing) = &self.listing else {
            return Vec::new();
        };
        let mut paths = match name.subfolder {
            None => listing.spellings_of(name.name),
            Some(subfolder) => {
                let subfolder = listing.folder.join(subfolder);
                if !self.loader.watch.add(&subfolder) {
                    return Vec::new();
                }
                MarkdownFiles::list(&subfolder).spellings_of(name.name)
            }
        };
        paths.retain(|path| {
            let found = path.file_name().unwrap_or_default();
            names::is_spelling_of(name, found, self.is_root)
        });
        paths
    }
}

/// The Markdown files of one folder, for finding a name in any letter case.
struct MarkdownFiles<'a> {
    folder: &'a Path,
    /// The names in sorted order, or `None` if the folder has too many entries to list.
    names: Option<Vec<OsString>>,
}

impl<'a> MarkdownFiles<'a> {
    fn list(folder: &'a Path) -> Self {
        let mut names = Vec::new();
        if let Ok(entries) = fs::read_dir(folder) {
            for entry in entries.flatten().take(MAX_FOLDER_ENTRIES) {
                names.push(entry.file_name());
            }
        }
        if names.len() == MAX_FOLDER_ENTRIES {
            return Self {
                folder,
                names: None,
            };
        }
        names.retain(|name| is_markdown(name));
        names.sort();
        Self {
            folder,
            names: Some(names),
        }
    }

    /// Returns the paths to try for `wanted`, with its exact spelling first.
    fn spellings_of(&self, wanted: &str) -> Vec<PathBuf> {
        let Some(names) = &self.names else {
            return usual_spellings(wanted)
                .map(|name| self.folder.join(name))
                .into();
        };
        let mut matches: Vec<&OsString> = names
            .iter()
            .filter(|name| name.eq_ignore_ascii_case(wanted))
            .collect();
        matches.sort_by_key(|&name| name != wanted);
        matches.iter().map(|name| self.folder.join(name)).collect()
    }
}

/// Whether a file's name ends in `.md`, in any letter case.
pub(super) fn is_markdown(name: &OsStr) -> bool {
    let extension = Path::new(name).extension();
    extension.is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
}

/// For `AGENTS.md`, returns that, `AGENTS.MD`, `Agents.md` and `agents.md`.
fn usual_spellings(name: &str) -> [String; 4] {
    let (initial, rest) = name.split_at(1);
    let capitalised = format!("{initial}{}", rest.to_lowercase());
    [
        name.to_owned(),
        name.to_uppercase(),
        capitalised,
        name.to_lowercase(),
    ]
}
