//! What a command line would run.

use std::mem;

use super::{
    guess,
    invocation::{Invocation, is_glob},
    reader::{Assignment, Overwrite, ShellFindings},
    syntax,
    word::{Word, literal},
    wrappers::{self, Nested},
};

/// How deep `sh -c` and `eval` may nest. No real command comes near it.
const MAX_DEPTH: usize = 8;
const MAX_SOURCE_BYTES: usize = 1 << 20;

/// Two views of a command line.
///
/// `parts` is for approving, and is filled only if it is exactly what bash will run. `invocations`
/// is for denying, and holds everything that might run. Any input gives a `Script`: what cannot be
/// understood makes it opaque.
#[derive(Debug, Default)]
pub struct Script {
    /// The commands of a plain chain, or nothing. A plain chain has only literal words, joined by
    /// `&&`, `||`, `;`, `|`, `&` or newlines.
    pub parts: Vec<Part>,
    /// Every command anywhere in it, also behind wrappers and `sh -c`.
    pub invocations: Vec<Invocation>,
    /// What the commands with unknown words may turn out to be.
    pub guesses: Vec<Invocation>,
    /// The names of the variables that it sets.
    pub variables: Vec<String>,
    /// Each time that it sets one, in order.
    pub assignments: Vec<Assignment>,
    /// The commands in it that have a redirection such as `>`.
    pub overwrites: Vec<Overwrite>,
    /// Its outermost simple commands, as they were written.
    pub steps: Vec<String>,
    /// Whether it starts something with `&`.
    pub has_background: bool,
    /// Whether it runs commands that `invocations` may lack. Each of the next three implies it.
    pub is_opaque: bool,
    /// Whether a shell in it gets code from stdin or from an expansion.
    pub runs_unseen_code: bool,
    /// Whether bash may read some of it differently, as after a syntax error.
    pub is_unclear: bool,
    /// Whether it is past a limit, so that some of it was not read.
    pub is_too_big: bool,
}

/// One command of a plain chain.
#[derive(Debug, Clone)]
pub struct Part {
    /// As they were written, but without their quotes.
    pub words: Vec<String>,
    pub reads_a_pipe: bool,
    pub has_glob: bool,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        let mut scanner = ScriptScanner::default();
        let commands = scanner.read(source, CodeOrigin::default());
        scanner.script.steps = mem::take(&mut scanner.found.steps);
        // The full parser has no bounds of its own, so it sees only what may well be a plain chain.
        let found = &scanner.found;
        if !found.has_nesting && !found.is_unclear && !found.is_too_big {
            scanner.script.parts = syntax::plain_parts(source).unwrap_or_default();
        }
        scanner.add_commands(commands, CodeOrigin::default());
        scanner.finish()
    }

    /// Finds the invocations of one part by itself.
    pub fn of_part(part: &Part) -> Self {
        let mut scanner = ScriptScanner::default();
        scanner.add_commands(vec![literal(&part.words)], CodeOrigin::default());
        scanner.finish()
    }

    /// Every command that can be seen or guessed in it.
    pub fn commands(&self) -> impl Iterator<Item = &Invocation> {
        self.invocations.iter().chain(&self.guesses)
    }

    pub fn is_plain(&self) -> bool {
        !self.parts.is_empty()
    }
}

impl Part {
    pub fn label(&self) -> String {
        self.words.join(" ")
    }

    /// Some rules let a `cd` pass without a prefix. It does nothing by itself, and a command has no
    /// other way to choose its folder.
    pub fn is_cd(&self) -> bool {
        self.runs("cd")
    }

    pub fn runs(&self, program: &str) -> bool {
        self.words.first().is_some_and(|first| first == program)
    }
}

/// How the scanner came to a piece of code.
#[derive(Clone, Copy, Default)]
struct CodeOrigin {
    depth: usize,
    is_guess: bool,
}

impl CodeOrigin {
    fn deeper(self, is_guess: bool) -> Self {
        Self {
            depth: self.depth + 1,
            is_guess: self.is_guess || is_guess,
        }
    }
}

/// Builds a `Script` from a command line and from all the shell code that is nested in it.
#[derive(Default)]
struct ScriptScanner {
    script: Script,
    found: ShellFindings,
    /// Whether some shell takes its commands from stdin.
    runs_stdin: bool,
}

impl ScriptScanner {
    fn finish(mut self) -> Script {
        // The input may come from anywhere, but what can be seen of it is worth checking.
        let mut origin = CodeOrigin::default();
        while self.runs_stdin && !self.found.possible_input.is_empty() {
            origin = origin.deeper(false);
            for input in mem::take(&mut self.found.possible_input) {
                self.scan(&input, origin);
            }
        }
        let mut script = self.script;
        script.variables = self.found.variables.into_keys().collect();
        script.assignments = self.found.assignments;
        script.overwrites = self.found.overwrites;
        script.has_background = self.found.has_background;
        script.runs_unseen_code |= self.runs_stdin;
        script.is_unclear = self.found.is_unclear;
        script.is_too_big = self.found.is_too_big;
        script.is_opaque |= script.runs_unseen_code || script.is_unclear || script.is_too_big;
        script
    }

    fn scan(&mut self, source: &str, origin: CodeOrigin) {
        let commands = self.read(source, origin);
        self.add_commands(commands, origin);
    }

    fn read(&mut self, source: &str, origin: CodeOrigin) -> Vec<Vec<Word>> {
        self.found.is_too_big |= origin.depth > MAX_DEPTH || source.len() > MAX_SOURCE_BYTES;
        self.found.read(source);
        mem::take(&mut self.found.commands)
    }

    /// Adds commands, and all that they run in turn. Wrappers nest without using the stack.
    fn add_commands(&mut self, commands: Vec<Vec<Word>>, origin: CodeOrigin) {
        let mut pending = Vec::new();
        for words in commands.into_iter().rev() {
            pending.push((words, origin));
        }
        while let Some((words, origin)) = pending.pop()
            && !self.found.is_too_big
        {
            let Some(program) = words.first() else {
                continue;
            };
            if is_glob(&program.text) || words.iter().any(|word| !word.is_known) {
                let guessed = CodeOrigin {
                    is_guess: true,
                    ..origin
                };
                for likely in guess::likely_commands(&words) {
                    self.found.spend_on(&likely);
                    pending.push((likely, guessed));
                }
            }
            let Some(invocation) = Invocation::new(&words) else {
                self.script.is_opaque = true;
                continue;
            };
            for nested in wrappers::nested_in(&invocation) {
                if let Some(words) = self.follow(nested, origin) {
                    self.found.spend_on(&words);
                    pending.push((words, origin));
                }
            }
            if origin.is_guess {
                self.script.guesses.push(invocation);
            } else {
                self.script.invocations.push(invocation);
            }
        }
    }

    /// Takes note of what an invocation runs. If that is another command, this returns its words.
    fn follow(&mut self, nested: Nested<'_>, origin: CodeOrigin) -> Option<Vec<Word>> {
        if self.found.is_too_big {
            return None;
        }
        match nested {
            Nested::Command(words) => return Some(words.to_vec()),
            Nested::CommandWithInput(words) => return Some([words, &[Word::unknown()]].concat()),
            Nested::Source(code) => {
                self.script.runs_unseen_code |= !code.is_known;
                self.scan(&code.text, origin.deeper(!code.is_known));
            }
            Nested::Printed(text) => self.found.possible_input.push(text),
            Nested::Stdin => self.runs_stdin = true,
        }
        None
    }
}
