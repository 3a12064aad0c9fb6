//! What git says became of paths that are missing.
//!
//! Only plumbing that compares stored trees is used, so no filter, hook, pager or fetch can run.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    time::Duration,
};

use super::tree;
use crate::{
    process::{Launcher, Program},
    settings::Settings,
};

/// How far back a removal is looked for.
const MAX_COMMITS: &str = "--max-count=1000";
/// Finding renames means comparing contents, so it is done for fewer commits and files.
const MAX_RENAMING_COMMITS: usize = 16;
const MAX_COMPARED_FILES: &str = "-l200";
const MAX_PATHS: usize = 500;
/// How many renames in a row are followed.
const MAX_HOPS: usize = 3;
const TIMEOUT: Duration = Duration::from_secs(10);
const SAFE_OPTIONS: [&str; 8] = [
    "--no-pager",
    "--literal-pathspecs",
    "-c",
    "protocol.allow=never",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.quotePath=false",
];
const DIFF_OPTIONS: [&str; 4] = ["-r", "--name-status", "--no-ext-diff", "--no-textconv"];

/// The paths that once existed, each with its next name if it was renamed.
#[derive(Default)]
pub struct RemovedPaths {
    removed: BTreeMap<String, Option<String>>,
}

struct HistoryReader<'a> {
    program: PathBuf,
    root: &'a Path,
    launcher: &'a Launcher,
}

impl RemovedPaths {
    /// It is empty where there is no git or no repository. The first of `paths` matter most.
    pub async fn of(mut paths: Vec<String>, settings: &Settings, launcher: &Launcher) -> Self {
        let mut history = Self::default();
        if paths.is_empty() || settings.workspace.git.is_none() {
            return history;
        }
        let Some(program) = settings.host.find_program("git") else {
            return history;
        };
        let git = HistoryReader {
            program,
            root: &settings.workspace.root,
            launcher,
        };
        let commits = git.run(&["rev-list", MAX_COMMITS, "HEAD", "--"], "").await;
        let staged = git
            .diff(
                &["diff-index", "--cached"],
                &["-M", MAX_COMPARED_FILES, "--diff-filter=DR", "HEAD", "--"],
                "",
            )
            .await;
        for _ in 0..MAX_HOPS {
            paths.truncate(MAX_PATHS);
            let wanted: BTreeSet<&str> = paths.iter().map(String::as_str).collect();
            history.note(&staged, &wanted);
            history.search(&git, &commits, &wanted).await;
            let next_names = paths.iter().filter_map(|path| history.next_name(path));
            paths = next_names
                .filter(|name| !git.root.join(name).exists())
                .map(str::to_owned)
                .collect();
            if paths.is_empty() {
                break;
            }
        }
        history
    }

    pub fn once_had(&self, path: &str) -> bool {
        self.removed.contains_key(path)
    }

    /// What `path` is called now, if it was renamed to something that still exists.
    pub fn present_name<'a>(&'a self, mut path: &'a str, root: &Path) -> Option<&'a str> {
        for _ in 0..MAX_HOPS {
            path = self.next_name(path)?;
            if root.join(path).exists() {
                return Some(path);
            }
        }
        None
    }

    fn next_name(&self, path: &str) -> Option<&str> {
        self.removed.get(path)?.as_deref()
    }

    /// git sees a rename only if it compares whole commits, so the few that matter are found first.
    async fn search(&mut self, git: &HistoryReader<'_>, commits: &str, wanted: &BTreeSet<&str>) {
        let mut options = vec!["--diff-filter=D", "--"];
        options.extend(wanted);
        let removals = git.diff(&["diff-tree", "--stdin"], &options, commits).await;
        self.note(&removals, wanted);
        let removing = removals.lines().filter(|line| !line.contains('\t'));
        let removing: Vec<&str> = removing.take(MAX_RENAMING_COMMITS).collect();
        if !removing.is_empty() {
            let options = ["-M", MAX_COMPARED_FILES, "--diff-filter=R"];
            let input = removing.join("\n") + "\n";
            let renames = git.diff(&["diff-tree", "--stdin"], &options, &input).await;
            self.note(&renames, wanted);
        }
    }

    /// Reads lines of `--name-status`, the latest first. A folder goes where its files went.
    fn note(&mut self, changes: &str, wanted: &BTreeSet<&str>) {
        for line in changes.lines() {
            let mut names = line.split('\t').skip(1);
            let old = names.next().unwrap_or_default();
            let new = names.next();
            for path in tree::folders_up_from(old).filter(|path| wanted.contains(path)) {
                let next_name = self.removed.entry(path.to_owned()).or_default();
                if next_name.is_none() {
                    let renamed = new.and_then(|new| new.strip_suffix(&old[path.len()..]));
                    *next_name = renamed.map(str::to_owned);
                }
            }
        }
    }
}

impl HistoryReader<'_> {
    async fn diff(&self, command: &[&str], options: &[&str], input: &str) -> String {
        self.run(&[command, &DIFF_OPTIONS, options].concat(), input)
            .await
    }

    /// What it printed, even if it then failed: a history that lacks objects still tells something.
    async fn run(&self, arguments: &[&str], input: &str) -> String {
        let arguments = SAFE_OPTIONS.iter().chain(arguments);
        let program = Program::new(self.program.clone(), arguments, self.root)
            .with_env([("GIT_NO_LAZY_FETCH", "1"), ("GIT_OPTIONAL_LOCKS", "0")]);
        match self.launcher.output(program, input.into(), TIMEOUT).await {
            Ok(output) => output.stdout,
            Err(error) => {
                log::debug!("git did not run: {error}");
                String::new()
            }
        }
    }
}
