//! Reading what is typed into a job: which of it is shell code, and what it leaves unfinished.

use super::{
    invocation::{Invocation, is_glob, program_name},
    prefix,
    script::Script,
    word::literal,
};

const SHELLS: [&str; 9] = [
    "sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh",
];
/// Programs that start a shell without naming one.
const SHELL_STARTERS: [&str; 5] = ["script", "ssh", "tmux", "screen", "nix-shell"];
/// With these, a line of a debugger or a REPL runs a command.
const SHELL_ESCAPES: [&str; 7] = [
    "!",
    ":!",
    "\\!",
    "shell ",
    "platform shell ",
    ".shell ",
    ".system ",
];

const CTRL_C: char = '\x03';
const CTRL_D: char = '\x04';
const CTRL_U: char = '\x15';
const CTRL_Z: char = '\x1a';
const CTRL_BACKSLASH: char = '\x1c';
const ERASE_KEYS: [char; 2] = ['\x08', '\x7f'];
const STOP_KEYS: [char; 4] = [CTRL_C, CTRL_D, CTRL_Z, CTRL_BACKSLASH];

/// Put before commands, this makes their folder unknown.
const MOVE_ANYWHERE: &str = "cd \"$OLDPWD\"\n";

/// What earlier input has left behind in a job. Later input is read as its sequel, so a command
/// gains nothing by coming in pieces.
#[derive(Debug, Clone, Default)]
pub struct Typing {
    /// Text that the program has not acted on yet, such as half a line.
    unfinished: String,
    is_shell: bool,
    has_changed_folder: bool,
    /// Only a part of an input has arrived, so what is unfinished is not known.
    is_uncertain: bool,
}

/// One input, as the rules see it.
#[derive(Debug, Default)]
pub struct Typed {
    /// As the program will read it, with what was unfinished before.
    pub text: String,
    /// What holds once it has been sent.
    pub sequel: Typing,
    /// It only interrupts, or ends the input.
    pub only_stops: bool,
    /// Shell code, which is judged like any command.
    pub(super) commands: String,
    /// What would be run if it were shell code. It must only not be denied or destructive.
    pub(super) suspects: String,
    /// A shell may run other words than these, after completing or recalling some.
    pub(super) is_blind: bool,
}

impl Typing {
    /// For a job that has just been started with `command`.
    pub fn at_start_of(command: &str) -> Self {
        let script = Script::parse(command);
        Self {
            unfinished: String::new(),
            is_shell: script.is_opaque || script.invocations.iter().any(starts_a_shell),
            has_changed_folder: script.invocations.iter().any(changes_folder),
            is_uncertain: false,
        }
    }

    /// A script may have started a shell, which the job's command does not show.
    pub fn notice_foreground(&mut self, words: &[String]) {
        if let Some(command) = Invocation::new(&literal(words))
            && SHELLS.contains(&command.program.trim_start_matches('-'))
        {
            self.is_shell |= is_interactive(&command);
        }
    }

    pub fn unfinished(&self) -> &str {
        &self.unfinished
    }

    /// What holds if only a part of the last input has arrived.
    pub fn interrupted(&self) -> Self {
        Self {
            is_uncertain: true,
            ..self.clone()
        }
    }

    pub fn read(&self, input: &str) -> Typed {
        let mut typed = Typed {
            text: self.unfinished.clone(),
            sequel: self.clone(),
            only_stops: input.chars().all(|key| STOP_KEYS.contains(&key)),
            ..Typed::default()
        };
        let mut has_editing_keys = false;
        // What came before an interrupt is judged, but nothing continues it.
        let mut live_from = 0;
        for key in input.chars() {
            has_editing_keys |= is_editing_key(key);
            match key {
                CTRL_C => {
                    typed.text.push('\n');
                    live_from = typed.text.len();
                }
                '\n' | '\r' | CTRL_U => typed.text.push('\n'),
                _ if ERASE_KEYS.contains(&key) && !typed.text.ends_with('\n') => {
                    typed.text.pop();
                }
                _ if key.is_control() && key != '\t' => {}
                _ => typed.text.push(key),
            }
        }
        typed.sort_lines();
        if typed.sequel.is_shell {
            let script = Script::parse(&typed.commands);
            let has_unknown_program =
                script.is_opaque && !script.is_unclear && !script.runs_unseen_code;
            typed.is_blind = has_editing_keys
                || has_unknown_program
                || recalls_history(&typed.commands, &script);
            typed.sequel.has_changed_folder |= script.invocations.iter().any(changes_folder);
        }
        if self.is_uncertain && !input.starts_with(CTRL_C) {
            typed.is_blind = true;
        }
        typed.sequel.is_uncertain &= !input.contains(CTRL_C);
        if self.has_changed_folder {
            typed.suspects = format!("{MOVE_ANYWHERE}{}{}", typed.suspects, typed.commands);
        }
        let live = &typed.text[live_from..];
        typed.sequel.unfinished = unfinished_end(live, typed.sequel.is_shell).to_owned();
        typed
    }
}

impl Typed {
    /// Fills in `commands` and `suspects`. From a line that starts a shell on, all is commands.
    fn sort_lines(&mut self) {
        if self.sequel.is_shell {
            self.commands = self.text.clone();
            return;
        }
        for line in self.text.replace("\\\n", "").split_inclusive('\n') {
            if self.sequel.is_shell {
                self.commands += line;
                continue;
            }
            let escaped = after_shell_escape(line);
            let code = escaped.unwrap_or(line);
            let script = Script::parse(code);
            let is_bare_escape = matches!(line.trim(), "shell" | "!" | "\\!" | ":sh" | ":shell");
            let names_a_shell = script.runs_unseen_code || escaped.is_some();
            self.sequel.is_shell = is_bare_escape
                || (names_a_shell
                    && !script.is_unclear
                    && script.invocations.iter().any(starts_a_shell));
            self.sequel.has_changed_folder |= script.invocations.iter().any(changes_folder);
            // In pdb, `!` comes before Python.
            if self.sequel.is_shell || (escaped.is_some() && !script.is_unclear) {
                self.commands += code;
                continue;
            }
            self.is_blind |= script.is_too_big;
            for invocation in &script.invocations {
                let suspect = spelled_out(invocation);
                if !Script::parse(&suspect).is_opaque {
                    self.suspects += &suspect;
                }
            }
        }
    }
}

/// Whether `command` is only a shell with nothing to run. As a job it runs what is typed, which is
/// judged, and otherwise it finds its input empty.
pub fn is_bare_shell(command: &str) -> bool {
    let mut words = command.split_ascii_whitespace();
    let is_shell = words
        .next()
        .is_some_and(|program| SHELLS.contains(&program));
    is_shell && words.all(|word| matches!(word, "-i" | "--norc" | "--noprofile"))
}

/// `docker run -it debian bash` counts, and `bash build.sh` does not.
fn starts_a_shell(command: &Invocation) -> bool {
    let program = command.program.as_str();
    if SHELLS.contains(&program) {
        return is_interactive(command);
    }
    let last_operand = command.arg_texts().filter(|arg| !arg.starts_with('-'));
    let last_operand = program_name(last_operand.last().unwrap_or_default());
    SHELL_STARTERS.contains(&program) || SHELLS.contains(&last_operand)
}

fn is_interactive(shell: &Invocation) -> bool {
    shell.has_arg("-i") || shell.arg_texts().all(|arg| arg.starts_with('-'))
}

fn changes_folder(command: &Invocation) -> bool {
    matches!(command.program.as_str(), "cd" | "pushd" | "popd")
}

fn is_editing_key(key: char) -> bool {
    key.is_control() && !matches!(key, '\n' | '\r' | CTRL_C | CTRL_D)
}

/// Whether a shell could take words from its history, as for `!!`, `^old^new` or `fc`.
fn recalls_history(commands: &str, script: &Script) -> bool {
    let has_event = commands.match_indices('!').any(|(at, _)| {
        let is_event = |next: char| next.is_alphanumeric() || "!-?$#^*:./".contains(next);
        commands[at + 1..].starts_with(is_event) && !commands[..at].ends_with(['$', '#', '['])
    });
    let mut programs = script.invocations.iter().map(|found| &*found.program);
    has_event
        || commands.lines().any(|line| line.starts_with('^'))
        || programs.any(|program| matches!(program, "fc" | "bind"))
}

fn after_shell_escape(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mut escapes = SHELL_ESCAPES.iter();
    escapes.find_map(|escape| line.strip_prefix(escape))
}

/// One line of shell code that is read as this invocation.
fn spelled_out(command: &Invocation) -> String {
    let mut line = prefix::quote(&command.program);
    for word in command.git_options.iter().chain(&command.args) {
        line.push(' ');
        if word.is_known && !is_glob(&word.text) {
            line += &prefix::quote(&word.text);
        } else {
            line += "\"$_\"";
        }
    }
    line + "\n"
}

/// The end of `text` that later input will continue.
fn unfinished_end(text: &str, is_shell: bool) -> &str {
    let has_open_quote = is_shell && shlex::split(text).is_none() && Script::parse(text).is_unclear;
    if has_open_quote {
        return text;
    }
    let mut start = text.rfind('\n').map_or(0, |end| end + 1);
    while let Some(before) = text[..start].strip_suffix('\n')
        && (before.ends_with('\\') || (is_shell && before.trim_end().ends_with('|')))
    {
        start = before.rfind('\n').map_or(0, |end| end + 1);
    }
    &text[start..]
}
