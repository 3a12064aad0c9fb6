//! The commands that discard work, publish it, or raise privileges.

use super::{
    git, installs,
    invocation::{Invocation, has_flag},
    paths::PathFinder,
    script::Script,
};

/// A command that is destructive in some or all of its forms.
struct Hazard {
    program: &'static str,
    /// Tells the destructive forms from the harmless ones.
    when: InvocationTest,
}

type InvocationTest = fn(&Invocation) -> bool;

const HAZARDS: &[Hazard] = &[
    Hazard::program("rm", |rm| has_flag(&rm.args, "rR", "--recursive")),
    Hazard::program("find", find_deletes),
    Hazard::program("rsync", rsync_deletes),
    Hazard::program("dd", dd_writes_to_a_device),
    Hazard::program("shred", always),
    Hazard::program("wipefs", always),
    Hazard::program("mkfs", always),
    Hazard::program("sudo", always),
    Hazard::program("doas", always),
    Hazard::program("su", always),
    Hazard::program("shutdown", always),
    Hazard::program("reboot", always),
];

/// The programs that most often publish. `installs` knows when they and others do.
const PUBLISHERS: [&str; 5] = ["npm", "pnpm", "yarn", "cargo", "twine"];

/// Programs that turn text which says nothing into code.
const DECODERS: [&str; 4] = ["base64", "base32", "xxd", "rev"];

/// Whether any command that can be seen or guessed in `script` is destructive.
pub fn is_in(script: &Script, paths: &PathFinder<'_>) -> bool {
    let mut commands = script.commands();
    commands.any(|command| is_destructive(command, paths)) || takes_back_a_diff(script)
}

/// Whether `command` is a use of `rm` or `find` that is destructive, unless it only tidies.
pub fn is_deletion(command: &Invocation) -> bool {
    matches!(command.program.as_str(), "rm" | "find")
        && is_destructive(command, &PathFinder::default())
}

/// `git diff -R | git apply` and `git diff | patch -R` are `git restore` by other names.
pub fn takes_back_a_diff(script: &Script) -> bool {
    let mut has_diff = false;
    let mut applies = false;
    let mut reverses = false;
    for command in &script.invocations {
        if command.program == "git"
            && matches!(command.arg(0), "diff" | "diff-files" | "diff-index")
        {
            has_diff = true;
        } else if applies_a_patch(command) {
            applies = true;
        } else {
            continue;
        }
        reverses |= has_flag(&command.args, "R", "--reverse");
    }
    has_diff && applies && reverses
}

pub fn applies_a_patch(command: &Invocation) -> bool {
    let is_git_apply = command.program == "git" && command.arg(0) == "apply";
    let spares_files = ["--check", "--cached", "--dry-run"].map(|flag| command.has_arg(flag));
    (is_git_apply || command.program == "patch") && !spares_files.contains(&true)
}

/// Whether there is reason to fear a destructive command in what could not be read of `source`.
pub fn may_hide_in(script: &Script, source: &str) -> bool {
    if script.is_too_big {
        return true;
    }
    let mut invocations = script.invocations.iter();
    if script.runs_unseen_code && invocations.any(|found| DECODERS.contains(&&*found.program)) {
        return true;
    }
    if !script.is_unclear {
        return false;
    }
    // A mere slip of syntax is left to bash, whose message says more.
    let unquoted = source.replace("\\\n", "").replace(['\'', '"', '\\'], "");
    let mut words = unquoted.split(|c: char| !c.is_ascii_alphanumeric());
    words.any(names_a_hazard)
}

pub fn is_destructive(invocation: &Invocation, paths: &PathFinder<'_>) -> bool {
    if invocation.program == "git" {
        return git::is_destructive(invocation, paths);
    }
    if installs::publishes(invocation) {
        return !has_flag(&invocation.args, "", "--dry-run");
    }
    let hazard = find_hazard(&invocation.program);
    hazard.is_some_and(|hazard| (hazard.when)(invocation))
}

/// Whether `program` has any destructive use.
pub fn names_a_hazard(program: &str) -> bool {
    program == "git"
        || PUBLISHERS.contains(&program)
        || HAZARDS.iter().any(|hazard| hazard.program == program)
}

/// Whether a command that starts with these words can be destructive, given the right arguments.
pub fn has_destructive_form(program: &str, first_arg: Option<&str>) -> bool {
    if program == "git" {
        return first_arg.is_some_and(git::has_destructive_form);
    }
    // Many more programs can publish than the table knows.
    let publishes = matches!(
        (program, first_arg),
        (_, Some("publish")) | ("twine", Some("upload"))
    );
    publishes || find_hazard(program).is_some()
}

fn find_hazard(program: &str) -> Option<&'static Hazard> {
    // Each file system has a `mkfs` of its own, such as `mkfs.ext4`.
    let program = if program.starts_with("mkfs") {
        "mkfs"
    } else {
        program
    };
    HAZARDS.iter().find(|hazard| hazard.program == program)
}

impl Hazard {
    const fn program(program: &'static str, when: InvocationTest) -> Self {
        Self { program, when }
    }
}

fn always(_: &Invocation) -> bool {
    true
}

fn find_deletes(find: &Invocation) -> bool {
    let runs_rm = find.has_arg("-exec") && find.has_arg("rm");
    runs_rm || find.has_arg("-delete")
}

fn rsync_deletes(rsync: &Invocation) -> bool {
    rsync.arg_texts().any(|arg| arg.starts_with("--delete"))
}

fn dd_writes_to_a_device(dd: &Invocation) -> bool {
    dd.arg_texts()
        .any(|arg| arg.starts_with("of=/dev/") && arg != "of=/dev/null")
}
