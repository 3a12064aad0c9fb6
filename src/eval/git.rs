//! Running git for the copies.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use crate::{
    blocking,
    git::{self, FileList},
    process::{Launcher, Output, Program},
    runtime::launcher_for,
    settings::Settings,
    workspace::GitFolders,
};

/// Checking out a very large project takes minutes.
const TIMEOUT: Duration = Duration::from_secs(1800);
/// By these, git finds the user's settings, and so all that the user ignores.
const SETTINGS_VARIABLES: [&str; 3] = ["HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"];
const VARIABLES: [(&str, &str); 2] = [
    // Even `git status` would otherwise rewrite the index of the user's checkout.
    ("GIT_OPTIONAL_LOCKS", "0"),
    // The seal reads and writes a copy's refs as files.
    ("GIT_DEFAULT_REF_FORMAT", "files"),
];
/// A copy's commits must not depend on the user's identity, hooks or signing.
const CONFIG: [&str; 8] = [
    "user.name=zero",
    "user.email=zero@localhost",
    "commit.gpgsign=false",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "gc.auto=0",
];

/// The user's git, run outside the sandbox.
pub struct Git {
    program: Option<PathBuf>,
    launcher: Launcher,
    settings_variables: Vec<(OsString, OsString)>,
}

impl Git {
    pub fn new(settings: &Settings) -> Self {
        let mut variables = settings.host.vars.clone();
        variables.retain(|name, _| SETTINGS_VARIABLES.iter().any(|known| name == known));
        Self {
            settings_variables: variables.into_iter().collect(),
            program: settings.host.find_program("git"),
            launcher: launcher_for(settings),
        }
    }

    /// Returns what git printed. `words` are split at spaces, and `paths` follow them as they are.
    pub async fn run(&self, folder: &Path, words: &str, paths: &[&Path]) -> Result<String, String> {
        self.run_with_input(folder, words, paths, Vec::new()).await
    }

    /// Like `run`, with `input` on git's stdin.
    pub async fn run_with_input(
        &self,
        folder: &Path,
        words: &str,
        paths: &[&Path],
        input: Vec<u8>,
    ) -> Result<String, String> {
        let output = self.output(folder, words, paths, input).await?;
        if output.status != Some(0) {
            return Err(describe_failure(words, &output));
        }
        Ok(output.stdout.trim().to_owned())
    }

    /// Stages all files, but for those that git cannot take, such as an empty nested repository.
    pub async fn add_all(&self, root: &Path) -> Result<(), String> {
        let words = "add --all --ignore-errors";
        let output = self.output(root, words, &[], Vec::new()).await?;
        match output.status {
            Some(0 | 1) => Ok(()),
            _ => Err(describe_failure(words, &output)),
        }
    }

    /// Runs a command that only reads, and that prints paths which end in NUL. Unlike with `run`,
    /// the list may be long, and its paths need not be UTF-8.
    pub async fn list_paths(&self, root: &Path, words: &str) -> Result<Vec<PathBuf>, String> {
        let shown = root.display();
        let folders = GitFolders::find(root).ok_or(format!("{shown} is no git repository"))?;
        let mut command = git::command(self.program()?, &folders.own);
        command
            .envs(self.settings_variables.clone())
            .current_dir(root)
            .arg("--work-tree=.")
            .args(words.split(' '));
        let listed = blocking::run(move || read_paths(command)).await;
        listed.map_err(|error| format!("git cannot list the files of {shown}: {error}"))
    }

    fn program(&self) -> Result<&Path, &'static str> {
        let program = self.program.as_deref();
        program.ok_or("git is not on PATH; install it")
    }

    async fn output(
        &self,
        folder: &Path,
        words: &str,
        paths: &[&Path],
        input: Vec<u8>,
    ) -> Result<Output, String> {
        let mut args: Vec<&OsStr> = Vec::new();
        for setting in CONFIG {
            args.extend([OsStr::new("-c"), OsStr::new(setting)]);
        }
        args.extend(words.split(' ').map(OsStr::new));
        args.extend(paths.iter().map(|path| path.as_os_str()));
        let program = Program::new(self.program()?.to_owned(), args, folder).with_env(VARIABLES);
        let output = self.launcher.output(program, input, TIMEOUT).await;
        output.map_err(|error| format!("git: {error}"))
    }

    pub async fn shut_down(&self) {
        self.launcher.shut_down().await;
    }
}

fn describe_failure(words: &str, output: &Output) -> String {
    let subcommand = words.split(' ').find(|word| !word.starts_with('-'));
    let subcommand = subcommand.unwrap_or_default();
    format!("git {subcommand}: {}", output.describe_failure())
}

fn read_paths(mut command: Command) -> io::Result<Vec<PathBuf>> {
    let listing = match git::list_files(&mut command)? {
        FileList::Whole(listing) => listing,
        FileList::TooLarge => return Err(io::Error::other("the list is over 128 MiB")),
        FileList::Failed(status) => {
            let why = format!("{status}; see what `git status` says");
            return Err(io::Error::other(why));
        }
    };
    let mut paths = Vec::new();
    for name in listing.split(|&byte| byte == 0) {
        if !name.is_empty() {
            // This drops the slash after a folder.
            paths.push(Path::new(OsStr::from_bytes(name)).components().collect());
        }
    }
    Ok(paths)
}
