//! What a command in a text needs of the project: scripts, targets, packages and files.

use super::{manifests::Runner, stance::is_among};

/// The next word is a file that they run.
const INTERPRETERS: &str = "python python3 node bash sh zsh ruby perl tsx ts-node source pytest";
/// These run the rest of their line.
const WRAPPERS: &str = "$ sudo time env npx uv poetry run exec corepack";
/// Their arguments need not exist, or are no paths.
const MAKERS: &str = "mkdir touch cp mv rm ln tee echo printf git gh docker curl wget test [";
/// `pnpm NAME` and `yarn NAME` also run built-in verbs and installed programs. These are neither.
const USUAL_SCRIPTS: &str = "build dev lint format fmt typecheck type-check check-types e2e \
    coverage watch generate codegen validate";
/// Options of the package managers that take no value.
const PACKAGE_SWITCHES: &str = "-s --silent -r --recursive --parallel --stream --workspaces -ws";
const CARGO_VERBS: &str = "build b test t run r check c clippy bench doc fmt nextest";
/// After `make` or `just`, these show a sentence.
const PROSE: &str = "sure a an the it this that to of for and or in use like changes target recipe";

/// A name that a command expects to be defined.
#[derive(Debug, PartialEq)]
pub struct Call {
    pub runner: Runner,
    pub name: String,
    /// The folder that an option sends it to.
    pub folder: Option<String>,
    /// The package of a workspace that an option sends it to.
    pub package: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum ShellStep {
    Enter(String),
    Call(Call),
    /// A file that is run.
    Program(String),
    /// A word that may be a file to read, or one to make.
    Argument(String),
}

/// The steps of one line of shell, in order. A line that cannot be split has none.
pub fn steps(line: &str) -> Vec<ShellStep> {
    let spaced = line.trim_end_matches('\\').replace("; ", " ; ");
    let words = shlex::split(&spaced).unwrap_or_default();
    let words: Vec<&str> = words
        .iter()
        .map(|word| word.trim_matches(['(', ')']))
        .collect();
    let mut steps = Vec::new();
    for command in words.split(|word| is_among(word, "&& || ; | &")) {
        let start = command
            .iter()
            .position(|word| !is_among(word, WRAPPERS) && !word.contains('='));
        let end = command
            .iter()
            .position(|word| word.trim_start_matches(['1', '2']).starts_with('>'));
        let range = start.unwrap_or(command.len())..end.unwrap_or(command.len());
        if let Some([program, arguments @ ..]) = command.get(range) {
            read_command(program, arguments, &mut steps);
        }
    }
    steps
}

fn read_command(program: &str, arguments: &[&str], steps: &mut Vec<ShellStep>) {
    let calls = match program {
        "cd" | "pushd" => {
            steps.push(ShellStep::Enter(
                arguments.first().unwrap_or(&"~").to_string(),
            ));
            return;
        }
        "npm" | "pnpm" | "yarn" | "bun" => Vec::from_iter(package_script(program, arguments)),
        "make" | "gmake" => make_targets(arguments),
        "just" => Vec::from_iter(just_recipe(arguments)),
        "cargo" => cargo_packages(arguments),
        _ if is_among(program, MAKERS) => return,
        _ => Vec::new(),
    };
    steps.extend(calls.into_iter().map(ShellStep::Call));
    if program.contains('/') {
        steps.push(ShellStep::Program(program.to_owned()));
    }
    let mut previous = program;
    for &word in arguments {
        if is_among(previous, INTERPRETERS) {
            steps.push(ShellStep::Program(word.to_owned()));
        } else if word.contains('/') && previous != "-o" && !previous.starts_with("--out") {
            steps.push(ShellStep::Argument(word.to_owned()));
        }
        previous = word;
    }
}

impl Call {
    fn new(runner: Runner, name: &str) -> Self {
        Self {
            runner,
            name: name.to_owned(),
            folder: None,
            package: None,
        }
    }
}

/// `None` also where an unknown option leaves it unclear which word is the script.
fn package_script(program: &str, arguments: &[&str]) -> Option<Call> {
    let mut call = Call::new(Runner::Package, "");
    let mut says_run = false;
    let mut words = arguments.iter().copied().take_while(|&word| word != "--");
    while let Some(word) = words.next() {
        let (option, attached) = match word.split_once('=') {
            Some((option, value)) => (option, Some(value)),
            None => (word, None),
        };
        match option {
            "--if-present" => return None,
            "--prefix" | "-C" | "--dir" | "--cwd" => {
                call.folder = Some(attached.or_else(|| words.next())?.to_owned());
            }
            "-w" if program == "pnpm" => {}
            "--filter" | "-F" | "-w" | "--workspace" | "workspace" => {
                call.package = Some(attached.or_else(|| words.next())?.to_owned());
            }
            _ if !call.name.is_empty() => {}
            "run" | "run-script" => says_run = true,
            _ if is_among(option, PACKAGE_SWITCHES) => {}
            _ if option.starts_with('-') => return None,
            _ => call.name = word.to_owned(),
        }
    }
    let is_surely_a_script = call.name.contains(':') || is_among(&call.name, USUAL_SCRIPTS);
    let is_script = match program {
        "npm" => says_run,
        "pnpm" => says_run || is_surely_a_script,
        "bun" => says_run && is_surely_a_script,
        _ => is_surely_a_script,
    };
    is_script.then_some(call)
}

fn make_targets(arguments: &[&str]) -> Vec<Call> {
    let mut folder = None;
    let mut calls = Vec::new();
    let mut words = arguments.iter().copied();
    while let Some(word) = words.next() {
        if word == "-C" {
            folder = words.next();
        } else if word.starts_with("-j") || is_among(word, "-s -k -B -n") {
            continue;
        } else if word.starts_with('-') || is_among(word, PROSE) {
            return Vec::new();
        } else if !word.contains('=') && word.parse::<u32>().is_err() {
            calls.push(Call::new(Runner::Make, word));
        }
    }
    for call in &mut calls {
        call.folder = folder.map(str::to_owned);
    }
    calls
}

/// The words after the first may be its arguments, or a recipe of the module that it names.
fn just_recipe(arguments: &[&str]) -> Option<Call> {
    let word = arguments.iter().find(|word| !word.contains('='))?;
    if is_among(word, PROSE) || arguments.iter().any(|word| word.starts_with("--justfile")) {
        return None;
    }
    Some(Call::new(Runner::Just, word.split("::").next()?))
}

fn cargo_packages(arguments: &[&str]) -> Vec<Call> {
    let mut calls = Vec::new();
    let mut words = arguments.iter().copied().take_while(|&word| word != "--");
    let verb = words
        .find(|word| !word.starts_with('+'))
        .unwrap_or_default();
    if !is_among(verb, CARGO_VERBS) {
        return calls;
    }
    while let Some(word) = words.next() {
        let name = match word {
            "-p" | "--package" => words.next(),
            _ => word.strip_prefix("--package="),
        };
        calls.extend(name.map(|name| Call::new(Runner::Cargo, name)));
    }
    calls
}
