//! Whether a path is a temp folder, an empty folder or a cache.

use std::{
    cell::{Cell, OnceCell},
    ffi::OsStr,
    fs,
    path::{Component, Path, PathBuf},
};

use crate::{
    permission::{
        invocation::{Invocation, is_glob},
        options::Options,
        paths::{PathFinder, may_exist, read_index},
        rules::Rules,
        script::Script,
    },
    workspace::{resolve, resolve_or_keep},
};

/// What tools make again by themselves, without the network.
const CACHES: [&str; 11] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".pytype",
    ".eslintcache",
    ".nyc_output",
    ".parcel-cache",
    ".sass-cache",
    "*.pyc",
    "*.pyo",
];
const NESTED_CACHES: [&str; 2] = ["node_modules/.cache", "node_modules/.vite"];
/// One command line gets only this many looks at the disk.
const MAX_LOOKS: usize = 512;
/// With a shorter start, a glob in temp is too close to all of it.
const MIN_GLOB_START: usize = 3;

/// The disk as one command line will find it.
pub struct DiskView<'a> {
    rules: &'a Rules,
    /// Where relative paths may start. Empty if that is not known.
    working_folders: Vec<PathBuf>,
    temp_folders: Vec<PathBuf>,
    home: PathBuf,
    /// Whether the line moves anything, which may fill a folder that is empty now.
    moves: bool,
    /// Whether it moves something that is not in temp already.
    moves_work: bool,
    /// Whether it makes links, which cannot be followed before they exist.
    makes_links: bool,
    spares_the_missing: bool,
    index: OnceCell<Vec<u8>>,
    looks: Cell<usize>,
}

impl<'a> DiskView<'a> {
    pub fn new(rules: &'a Rules, script: &Script) -> Self {
        let mut temp_folders = rules.surroundings.temp_folders.clone();
        temp_folders.retain(|folder| folder.parent().is_some());
        let working_folders = PathFinder::new(rules, script).working_folders();
        let mut places = Self {
            rules,
            working_folders: working_folders.unwrap_or_default(),
            temp_folders: temp_folders.into_iter().map(resolve_or_keep).collect(),
            home: resolve_or_keep(rules.surroundings.home.clone()),
            moves: script.commands().any(moves),
            moves_work: false,
            makes_links: script.commands().any(makes_links),
            spares_the_missing: false,
            index: OnceCell::new(),
            looks: Cell::new(0),
        };
        let mut movers = script.commands().filter(|command| moves(command));
        places.moves_work = movers.any(|mover| !places.moves_only_temp(mover));
        places
    }

    /// Lets a path that does not exist count as disposable too.
    pub fn sparing_the_missing(mut self) -> Self {
        self.spares_the_missing = true;
        // What the line moves is judged where its variables have their values.
        self.moves_work = false;
        self
    }

    pub fn moves_work(&self) -> bool {
        self.moves_work
    }

    /// Whether removing what `word` names, with all that is in it, loses nothing.
    pub fn is_disposable(&self, word: &str) -> bool {
        if word.is_empty() {
            return true;
        }
        self.holds_wherever_it_is(word, |path| {
            self.is_temp(path) || self.is_cache(path) || self.is_empty(path)
        }) || self.is_a_cache_anywhere(word)
    }

    pub fn is_temp_folder(&self, word: &str) -> bool {
        self.holds_wherever_it_is(word, |path| self.is_temp(path))
    }

    /// Whether `find` may look for caches there.
    pub fn may_be_searched(&self, word: &str) -> bool {
        let path = self.rules.cwd.join(word);
        let is_inside = resolve(&path).is_ok_and(|real| real.starts_with(&self.rules.root));
        is_straight(word) && is_inside && self.may_look()
    }

    /// A name that git tracks anywhere in the project is no cache there.
    pub fn is_cache_name(&self, name: &str) -> bool {
        if !CACHES.contains(&name) || !self.may_look() {
            return false;
        }
        let index = self.index.get_or_init(|| read_index(self.rules));
        let tracked = name.trim_start_matches('*');
        memchr::memmem::find(index, tracked.as_bytes()).is_none()
    }

    /// After a `cd`, which may fail, a word can mean two paths. Each must pass or be missing.
    fn holds_wherever_it_is(&self, word: &str, test: impl Fn(&Path) -> bool) -> bool {
        if self.moves_work || !is_straight(word) || !self.may_look() {
            return false;
        }
        let mut paths = Vec::new();
        if word.starts_with('/') {
            paths.push(PathBuf::from(word));
        } else {
            paths.extend(self.working_folders.iter().map(|folder| folder.join(word)));
        }
        let may_appear = !self.spares_the_missing && (self.moves || self.makes_links);
        let mut has_passed = self.spares_the_missing && !paths.is_empty();
        for path in paths {
            if test(&path) {
                has_passed = true;
            } else if is_glob(word) || may_exist(&path) || may_appear {
                return false;
            }
        }
        has_passed
    }

    fn is_temp(&self, path: &Path) -> bool {
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else {
            return false;
        };
        let Ok(parent_place) = resolve(parent) else {
            return false;
        };
        let name = name.to_string_lossy();
        if is_glob(&parent.to_string_lossy()) {
            return false;
        }
        let is_top = self.temp_folders.contains(&parent_place);
        // Only then would `rm` remove a new link itself, and not what it leads to.
        if self.makes_links && (!is_top || follows_links(path)) {
            return false;
        }
        if let Some(wildcard) = name.find(['*', '?', '[', '{']) {
            return !follows_links(path) && self.is_temp_glob(&parent_place, &name[..wildcard]);
        }
        let place = parent_place.join(&*name);
        self.lies_in_temp(&place) && resolve(&place).is_ok_and(|real| self.lies_in_temp(&real))
    }

    /// Whether all names in `folder` that begin with `start` are temp.
    fn is_temp_glob(&self, folder: &Path, start: &str) -> bool {
        if self.lies_in_temp(folder) {
            return true;
        }
        let stem = folder.join(start);
        let mut kept = self.kept_folders().chain(&self.temp_folders);
        let may_match = kept.any(|kept| bytes(kept).starts_with(bytes(&stem)));
        start.len() >= MIN_GLOB_START && !may_match && self.lies_in_temp(&stem)
    }

    fn lies_in_temp(&self, real: &Path) -> bool {
        if self.temp_folders.iter().any(|temp| temp.starts_with(real)) || self.holds_work(real) {
            return false;
        }
        let around = self
            .temp_folders
            .iter()
            .filter(|temp| real.starts_with(temp));
        let Some(temp) = around.max() else {
            return false;
        };
        // A `TMPDIR` within home is temp all the same.
        let is_own_temp = temp.starts_with(&self.home) && *temp != self.home;
        let mut kept = self.kept_folders();
        !kept.any(|kept| real.starts_with(kept) && !(is_own_temp && *kept == self.home))
    }

    /// The folders that are no temp, wherever they lie.
    fn kept_folders(&self) -> impl Iterator<Item = &PathBuf> {
        let rules = self.rules;
        let folders = [&rules.root, &self.home].into_iter();
        folders
            .chain(&rules.git_dir)
            .chain(&rules.settings.add_dirs)
            .chain(&rules.protected)
    }

    fn holds_work(&self, real: &Path) -> bool {
        self.rules.cwd.starts_with(real) || self.kept_folders().any(|kept| kept.starts_with(real))
    }

    fn is_cache(&self, path: &Path) -> bool {
        let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        let is_nested = NESTED_CACHES.iter().any(|cache| path.ends_with(cache));
        if !is_nested && !self.is_cache_name(name) {
            return false;
        }
        let may_be_a_link = self.makes_links || is_glob(&path.to_string_lossy());
        self.is_a_place_in_the_workspace(path) && !(may_be_a_link && follows_links(path))
    }

    /// After a `cd` that cannot be followed, the name alone tells. Without a slash, `rm` follows no
    /// link.
    fn is_a_cache_anywhere(&self, word: &str) -> bool {
        self.working_folders.is_empty() && !self.moves_work && self.is_cache_name(word)
    }

    fn is_empty(&self, path: &Path) -> bool {
        let may_change = self.moves || self.makes_links || is_glob(&path.to_string_lossy());
        let is_gits = path.iter().any(|name| name == ".git");
        !may_change && !is_gits && self.is_a_place_in_the_workspace(path) && self.has_no_files(path)
    }

    fn is_a_place_in_the_workspace(&self, path: &Path) -> bool {
        let Ok(real) = resolve(path) else {
            return false;
        };
        let is_link = path.components().as_path().is_symlink();
        !is_link && real.starts_with(&self.rules.root) && !self.holds_work(&real)
    }

    fn has_no_files(&self, folder: &Path) -> bool {
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop() {
            let Ok(entries) = fs::read_dir(folder) else {
                return false;
            };
            for entry in entries {
                match entry {
                    Ok(entry) if is_folder(&entry) && self.may_look() => pending.push(entry.path()),
                    _ => return false,
                }
            }
        }
        true
    }

    fn moves_only_temp(&self, mover: &Invocation) -> bool {
        let options = Options::parse(&mover.args, &[]);
        let Some((_destination, sources)) = options.operands.split_last() else {
            return false;
        };
        let is_simple = mover.program == "mv" && !options.has(&["-t", "--target-directory"]);
        let mut sources = sources.iter();
        is_simple
            && mover.args.iter().all(|arg| arg.is_known)
            && sources.all(|source| self.is_temp_folder(&source.text))
    }

    fn may_look(&self) -> bool {
        self.looks.set(self.looks.get() + 1);
        self.looks.get() <= MAX_LOOKS
    }
}

fn moves(command: &Invocation) -> bool {
    match command.program.as_str() {
        "mv" | "mount" | "rename" => true,
        "git" => {
            command.arg(0) == "mv" || (command.arg(0) == "worktree" && command.has_arg("move"))
        }
        _ => command.has_arg("--remove-source-files") || command.has_arg("--remove-files"),
    }
}

fn makes_links(command: &Invocation) -> bool {
    command.program == "ln"
}

/// Whether `word` leads neither up nor into home. A glob such as `.*` may match `..`, and `find` may
/// put any path in place of `{}`.
fn is_straight(word: &str) -> bool {
    let mut components = Path::new(word).components();
    let goes_up = components.any(|name| name == Component::ParentDir);
    let may_go_up = word
        .split('/')
        .any(|name| name.starts_with('.') && is_glob(name));
    !goes_up && !may_go_up && !word.starts_with('~') && !word.contains("{}")
}

/// With a slash at its end, a link stands for the folder that it leads to.
fn follows_links(path: &Path) -> bool {
    bytes(path).ends_with(b"/") || bytes(path).ends_with(b"/.")
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

fn is_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
