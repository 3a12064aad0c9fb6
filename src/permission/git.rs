//! The git commands that discard or publish work, and those that run other commands.

use super::{
    invocation::Invocation, options::Options, paths::PathFinder, word::Word, wrappers::Nested,
};

/// A subcommand that is destructive in some or all of its forms.
struct GitHazard {
    subcommand: &'static str,
    /// Those of its options that take a value.
    with_value: &'static [&'static str],
    when: OptionsTest,
}

type OptionsTest = fn(&Options<'_>, &PathFinder<'_>) -> bool;

const FORCE: &[&str] = &["-f", "--force"];
const DRY_RUN: &[&str] = &["-n", "--dry-run"];
/// These carry changes over to another branch, and may lose some on the way.
const MERGE: &[&str] = &["-m", "--merge", "--conflict"];
const EXEC: &[&str] = &["-x", "--exec"];
/// The options of `checkout` that make sense only for files.
const FOR_FILES: &[&str] = &[
    "-p",
    "--patch",
    "-2",
    "--ours",
    "-3",
    "--theirs",
    "--pathspec-from-file",
];
/// The options of `checkout` with which git accepts no files.
const FOR_BRANCHES: &[&str] = &["-b", "-B", "--orphan", "-d", "--detach", "-t", "--track"];

const GIT_HAZARDS: &[GitHazard] = &[
    hazard("push", &[], |_, _| true),
    hazard("filter-branch", &[], |_, _| true),
    hazard("filter-repo", &[], |_, _| true),
    hazard("reset", &[], |git, _| git.has(&["--hard", "--merge"])),
    hazard("clean", &["-e", "--exclude"], |git, _| !git.is_on(DRY_RUN)),
    hazard("checkout", &["-b", "-B", "--orphan"], checkout_overwrites),
    hazard("switch", &["-c", "-C", "--orphan"], switch_overwrites),
    hazard(
        "restore",
        &["-s", "--source", "--pathspec-from-file"],
        restore_overwrites,
    ),
    hazard("checkout-index", &[], |git, _| git.has(FORCE)),
    hazard("read-tree", &[], |git, _| git.has(&["-u"])),
    hazard("merge-file", &["-L"], |git, _| {
        !git.is_on(&["-p", "--stdout"])
    }),
    hazard("apply", &[], apply_takes_changes_back),
    hazard("rm", &["--pathspec-from-file"], rm_deletes_changed_files),
    hazard("mv", &[], |git, _| git.has(FORCE) && !git.is_on(DRY_RUN)),
    hazard("merge", &["-m"], drops_resolved_conflicts),
    hazard("rebase", EXEC, drops_resolved_conflicts),
    hazard("cherry-pick", &[], drops_resolved_conflicts),
    hazard("revert", &[], drops_resolved_conflicts),
    hazard("am", &[], drops_resolved_conflicts),
    hazard("submodule", &[], submodule_overwrites),
    hazard("submodule--helper", &[], submodule_overwrites),
    hazard("branch", &[], branch_deletes_unmerged),
    hazard("stash", &["-m", "--message"], |git, _| {
        matches!(git.action(), "drop" | "clear")
    }),
    hazard("worktree", &[], |git, _| {
        git.action() == "remove" && git.has(FORCE)
    }),
    hazard("reflog", &[], |git, _| {
        matches!(git.action(), "expire" | "delete" | "drop")
    }),
];

const fn hazard(
    subcommand: &'static str,
    with_value: &'static [&'static str],
    when: OptionsTest,
) -> GitHazard {
    GitHazard {
        subcommand,
        with_value,
        when,
    }
}

pub fn is_destructive(git: &Invocation, paths: &PathFinder<'_>) -> bool {
    let Some((subcommand, args)) = git.args.split_first() else {
        return false;
    };
    // It could be any of them.
    if !subcommand.is_known {
        return true;
    }
    let hazard = find_hazard(&subcommand.text);
    hazard.is_some_and(|hazard| (hazard.when)(&Options::parse(args, hazard.with_value), paths))
}

pub fn has_destructive_form(subcommand: &str) -> bool {
    find_hazard(subcommand).is_some() || matches!(subcommand, "bisect" | "difftool")
}

fn find_hazard(subcommand: &str) -> Option<&'static GitHazard> {
    let mut hazards = GIT_HAZARDS.iter();
    hazards.find(|hazard| hazard.subcommand == subcommand)
}

fn checkout_overwrites(git: &Options<'_>, paths: &PathFinder<'_>) -> bool {
    if git.has_separator || git.has(FORCE) || git.has(MERGE) || git.has(FOR_FILES) {
        return true;
    }
    if git.is_on(FOR_BRANCHES) {
        return false;
    }
    match git.operands.as_slice() {
        [] => false,
        [branch_or_path] => paths.could_be_path(branch_or_path),
        _commit_and_paths => true,
    }
}

fn switch_overwrites(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    git.has(FORCE) || git.has(MERGE) || git.has(&["--discard-changes"])
}

/// With `--staged` alone, only the index changes.
fn restore_overwrites(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    !git.is_on(&["-S", "--staged"]) || git.has(&["-W", "--worktree"])
}

/// `git diff | git apply -R` is `git restore` by another name.
fn apply_takes_changes_back(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    let only_looks = git.is_on(&["--check", "--stat", "--numstat"]) && !git.has(&["--apply"]);
    git.has(&["-R", "--reverse"]) && !only_looks && !git.is_on(&["--cached"])
}

fn rm_deletes_changed_files(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    git.has(FORCE) && !git.is_on(&["--cached"]) && !git.is_on(DRY_RUN)
}

/// Both reset the files, with all that was edited since the operation stopped.
fn drops_resolved_conflicts(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    git.has(&["--abort", "--skip"])
}

fn submodule_overwrites(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    matches!(git.action(), "update" | "deinit") && git.has(FORCE)
}

fn branch_deletes_unmerged(git: &Options<'_>, _: &PathFinder<'_>) -> bool {
    git.has(&["-D"]) || (git.has(&["-d", "--delete"]) && git.has(FORCE))
}

/// Returns the commands that git is told to run.
pub fn nested_in(git: &Invocation) -> Vec<Nested<'_>> {
    let args = git.args.get(1..).unwrap_or_default();
    let code = match git.arg(0) {
        "rebase" => Options::parse(args, EXEC).values(EXEC),
        "difftool" => Options::parse(args, &["-x", "--extcmd"]).values(&["-x", "--extcmd"]),
        "config" => alias_defined_by(args).into_iter().collect(),
        "bisect" => return command_after("run", args),
        "submodule" | "submodule--helper" => return command_after("foreach", args),
        _ => Vec::new(),
    };
    code.into_iter().map(Nested::Source).collect()
}

/// The first word of the command is shell code, and any others are its arguments.
fn command_after<'a>(action: &str, args: &'a [Word]) -> Vec<Nested<'a>> {
    let Some(position) = args.iter().position(|arg| arg.text == action) else {
        return Vec::new();
    };
    let mut command = &args[position + 1..];
    while let [option, rest @ ..] = command
        && option.text.starts_with('-')
    {
        command = rest;
    }
    match command.first() {
        Some(first) if first.text.contains([' ', '\t', '\n', ';']) => {
            vec![Nested::Source(Word::join(command))]
        }
        _ => vec![Nested::Command(command)],
    }
}

/// An alias is judged when it is defined, since its later use shows nothing.
fn alias_defined_by(args: &[Word]) -> Option<Word> {
    let position = args.iter().position(|arg| arg.text.starts_with("alias."))?;
    let value = &args.get(position + 1)?.text;
    let mut code = Word::known("");
    match value.strip_prefix('!') {
        Some(shell_code) => code.push_guess(shell_code),
        None => code.push_guess(&format!("git {value}")),
    }
    Some(code)
}
