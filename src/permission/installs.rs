//! Whether a command installs packages, publishes one, or has a package manager run another command.
//!
//! This tells an install from other work. It is no wall, since an install runs any code.

use super::{
    invocation::{Invocation, program_name},
    managers::{ANY, BARE, MANAGERS, ManagerVerbs, TASK_RUNNERS},
    script::Script,
    word::Word,
};

/// Options that come before a subcommand, and whose value could be mistaken for one.
const OPTIONS_WITH_VALUE: [&str; 9] = [
    "-C",
    "-F",
    "--cwd",
    "--dir",
    "--directory",
    "--filter",
    "--prefix",
    "--project",
    "--workspace",
];
/// Subcommands that are never taken for the value of an option, since any word may follow them.
const OTHER_VERBS: [&str; 9] = [
    "run",
    "run-script",
    "exec",
    "help",
    "view",
    "show",
    "search",
    "publish",
    "login",
];
/// Options of `uv run` that take no value. After any other, the program may be that value, and its
/// own arguments would be read as commands.
const LAUNCH_FLAGS: [&str; 10] = [
    "-q",
    "--quiet",
    "--frozen",
    "--locked",
    "--offline",
    "--no-sync",
    "--no-project",
    "--isolated",
    "--active",
    "--all-extras",
];
const LOGINS: &str = "login, adduser, signin, npm login, auth login";
/// With one of these, a package manager fetches nothing.
const OFFLINE_OPTIONS: [&str; 4] = ["--offline", "--no-sync", "--help", "-h"];

/// Why a command wants the network, from the weakest reason to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NetworkNeed {
    /// It fetches what is missing and then runs a program, as `uv run` and `npx` do.
    BeforeRunning,
    /// It installs, or fetches as it builds.
    Install,
}

/// Returns the strongest reason that any command of `script` has.
pub fn fetch_in(script: &Script) -> Option<NetworkNeed> {
    let fetch = script.commands().filter_map(fetch_by).max()?;
    // In `npx npm login`, the network would be for the login.
    let uses_an_account = script.commands().any(uses_an_account);
    (fetch == NetworkNeed::Install || !uses_an_account).then_some(fetch)
}

pub fn publishes(command: &Invocation) -> bool {
    if is_task_runner(command) {
        return tasks_of(command).any(is_publishing_task);
    }
    manager_of(&command.program).is_some_and(|manager| has_verb(command, manager.publishes))
}

/// Returns the words after `uv run` and its like, which hold options and then a command.
pub fn launched_by(command: &Invocation) -> Option<&[Word]> {
    let manager = manager_of(&command.program)?;
    let words = verbs_in(manager.launches).find_map(|verb| after_verb(&command.args, verb))?;
    let flags = words
        .iter()
        .take_while(|word| LAUNCH_FLAGS.contains(&word.text.as_str()));
    Some(&words[flags.count()..])
}

/// Returns the command in `python -m pip …`, if the module is a package manager.
pub fn module_run_by(python: &Invocation) -> Option<&[Word]> {
    if !matches!(plain_name(&python.program), "python" | "pypy" | "py") {
        return None;
    }
    let mut is_value = false;
    for (position, arg) in python.args.iter().enumerate() {
        let text = arg.text.as_str();
        if text.starts_with('-') && !text.starts_with("--") && text.ends_with('m') {
            let module = &python.args[position + 1..];
            return manager_of(&module.first()?.text).map(|_| module);
        }
        if text == "-c" || !(is_value || text.starts_with('-')) {
            return None;
        }
        is_value = matches!(text, "-W" | "-X");
    }
    None
}

fn fetch_by(command: &Invocation) -> Option<NetworkNeed> {
    if stays_offline(command) || uses_an_account(command) {
        return None;
    }
    if is_task_runner(command) {
        return fetch_by_tasks(command);
    }
    let manager = manager_of(&command.program)?;
    if has_verb(command, manager.installs) {
        return Some(NetworkNeed::Install);
    }
    has_verb(command, manager.runs).then_some(NetworkNeed::BeforeRunning)
}

fn fetch_by_tasks(runner: &Invocation) -> Option<NetworkNeed> {
    if tasks_of(runner).any(|task| task.to_ascii_lowercase().ends_with("run")) {
        return Some(NetworkNeed::BeforeRunning);
    }
    // A wrapper script downloads its own tool, whatever it is asked.
    let fetches = runner.program.ends_with('w') || !only_shows_its_version(runner);
    fetches.then_some(NetworkNeed::Install)
}

fn stays_offline(command: &Invocation) -> bool {
    let mut options = command.arg_texts().take_while(|arg| *arg != "--");
    options.any(|option| match (command.program.as_str(), option) {
        ("mvn" | "mvnw", "-o") | ("cargo", "--frozen") | ("npx", "--no-install") => true,
        // After a command that is launched, the option is that command's.
        (_, "--help" | "-h") => launched_by(command).is_none(),
        _ => OFFLINE_OPTIONS.contains(&option),
    })
}

fn only_shows_its_version(command: &Invocation) -> bool {
    matches!(command.arg(0), "--version" | "-version" | "-v")
}

fn uses_an_account(command: &Invocation) -> bool {
    let logs_in = manager_of(&command.program).is_some() && has_verb(command, LOGINS);
    logs_in || publishes(command)
}

fn is_task_runner(command: &Invocation) -> bool {
    TASK_RUNNERS.contains(&command.program.as_str())
}

fn tasks_of(runner: &Invocation) -> impl Iterator<Item = &str> {
    let mut is_value = false;
    runner.arg_texts().filter(move |arg| {
        let is_task = !is_value && !arg.starts_with('-');
        is_value = matches!(*arg, "-x" | "-p" | "-pl" | "-P" | "-f" | "--tests");
        is_task
    })
}

fn is_publishing_task(task: &str) -> bool {
    let name = task.rsplit(':').next().unwrap_or(task);
    let uploads = name.starts_with("publish") && !name.ends_with("Local") && name != "publishM2";
    uploads
        || matches!(
            name,
            "deploy" | "deploy-file" | "perform" | "uploadArchives"
        )
}

fn manager_of(program: &str) -> Option<&'static ManagerVerbs> {
    let name = plain_name(program);
    let mut managers = MANAGERS.iter();
    managers.find(|manager| verbs_in(manager.programs).any(|known| known == name))
}

/// Takes the version off `pip3.12` and `pnpm@9`.
fn plain_name(program: &str) -> &str {
    let name = program_name(program);
    let name = name.split_once('@').map_or(name, |(name, _version)| name);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

fn verbs_in(list: &str) -> impl Iterator<Item = &str> {
    list.split(", ").filter(|verb| !verb.is_empty())
}

fn has_verb(command: &Invocation, list: &str) -> bool {
    verbs_in(list).any(|verb| match verb {
        BARE => is_bare(command),
        ANY => !only_shows_its_version(command),
        _ => after_verb(&command.args, verb).is_some(),
    })
}

fn is_bare(command: &Invocation) -> bool {
    let mut is_value = false;
    for arg in command.arg_texts() {
        if !is_value && !arg.starts_with('-') {
            return false;
        }
        is_value = OPTIONS_WITH_VALUE.contains(&arg);
    }
    !only_shows_its_version(command)
}

/// If `args` start with the words of `verb`, options aside, returns what follows them.
fn after_verb<'a>(mut args: &'a [Word], verb: &str) -> Option<&'a [Word]> {
    if verb == ANY {
        return Some(args);
    }
    for word in verb.split(' ') {
        args = after_word(args, word)?;
    }
    Some(args)
}

/// Managers differ in which options take a value, so a word after an option may be either.
fn after_word<'a>(args: &'a [Word], wanted: &str) -> Option<&'a [Word]> {
    let mut previous = "";
    for (position, arg) in args.iter().enumerate() {
        let text = arg.text.as_str();
        let is_value = OPTIONS_WITH_VALUE.contains(&previous);
        let may_be_value = previous.starts_with('-') && !previous.contains('=');
        previous = text;
        // `+nightly` picks a toolchain.
        if is_value || text.starts_with(['-', '+']) {
            continue;
        }
        if wanted == ANY || text.split('@').next() == Some(wanted) {
            return Some(&args[position + 1..]);
        }
        if !may_be_value || OTHER_VERBS.contains(&text) {
            return None;
        }
    }
    None
}
