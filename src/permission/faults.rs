//! The destructive commands of a line that still need confirmation: those that neither only tidy
//! nor are approved.

use std::collections::{HashMap, HashSet};

use super::{
    case::CommandCase,
    destructive::{self, applies_a_patch, is_deletion, is_destructive},
    invocation::Invocation,
    paths::PathFinder,
    restoring,
    script::{Part, Script},
    tidying::{self, Tidied},
};

/// In a longer line that is not a plain chain, no prefix approves anything.
const MAX_STEPS: usize = 256;

pub struct ScriptFaults {
    /// Each as the model would recognise it.
    pub names: Vec<String>,
    /// The commands whose approval would let the line run. Empty if no prefix can.
    pub parts: Vec<Part>,
    /// Whether a word counted as a path only because it could not be looked up.
    pub is_unsure_of_a_path: bool,
}

/// Returns `None` if nothing destructive in the line needs confirmation.
pub fn find(case: &CommandCase<'_>) -> Option<ScriptFaults> {
    let script = case.script;
    let finder = FaultFinder {
        case,
        paths: PathFinder::new(case.rules, script),
        tidied: tidying::find_in(script, case.command, case.rules),
        takes_back_a_diff: destructive::takes_back_a_diff(script),
        restoring: restoring::find_in(script, case.command, case.rules),
    };
    let commands = finder.commands_at_fault(script);
    if commands.is_empty() {
        return None;
    }
    let mut faults = match script.is_plain() {
        true => finder.among_parts(&script.parts),
        false => finder.among_steps(&commands),
    };
    faults.is_unsure_of_a_path = finder.paths.has_been_unsure();
    if faults.names.is_empty() && script.is_opaque {
        // What cannot be seen may change what an approved command does.
        faults.names = finder.names_of(&commands);
    }
    (!faults.names.is_empty()).then_some(faults)
}

struct FaultFinder<'a> {
    case: &'a CommandCase<'a>,
    paths: PathFinder<'a>,
    tidied: Tidied<'a>,
    takes_back_a_diff: bool,
    restoring: HashSet<&'a Invocation>,
}

impl FaultFinder<'_> {
    /// `script` is the whole line or a part of it. Guesses count only if nothing sure is at fault.
    fn commands_at_fault<'s>(&self, script: &'s Script) -> Vec<&'s Invocation> {
        let mut commands = Vec::new();
        for command in &script.invocations {
            let loses_work = is_destructive(command, &self.paths)
                || self.restoring.contains(command)
                || (self.takes_back_a_diff && applies_a_patch(command));
            if loses_work && !self.tidied.commands.contains(command) {
                commands.push(command);
            }
        }
        if commands.is_empty() {
            commands.extend(self.guesses_at_fault(script));
        }
        commands
    }

    fn guesses_at_fault<'s>(&self, script: &'s Script) -> Vec<&'s Invocation> {
        let guesses = script.guesses.iter();
        guesses
            .filter(|guess| is_destructive(guess, &self.paths))
            .filter(|guess| !(self.tidied.covers_guesses && is_deletion(guess)))
            .collect()
    }

    fn among_parts(&self, parts: &[Part]) -> ScriptFaults {
        let mut faults = ScriptFaults::named(Vec::new());
        for part in parts.iter().filter(|part| !self.case.is_approved(part)) {
            let script = Script::of_part(part);
            if script.is_too_big || !self.commands_at_fault(&script).is_empty() {
                faults.names.push(part.label());
                faults.parts.push(part.clone());
            }
        }
        faults
    }

    /// A line with other syntax can be approved too, if each destructive command in it stands by
    /// itself in literal words, as in `rm -rf build; echo $?`.
    fn among_steps(&self, commands: &[&Invocation]) -> ScriptFaults {
        let script = self.case.script;
        let mut variables = script.variables.iter();
        let redirects_programs = variables.any(|name| name == "PATH" || name.starts_with("GIT_"));
        let is_in_view = !script.is_opaque && self.guesses_at_fault(script).is_empty();
        if !is_in_view || redirects_programs || script.steps.len() > MAX_STEPS {
            return ScriptFaults::named(self.names_of(commands));
        }
        let steps = script.steps.iter();
        let parts: Vec<Part> = steps.flat_map(|step| Script::parse(step).parts).collect();
        let mut in_parts: HashMap<Invocation, usize> = HashMap::new();
        for command in parts
            .iter()
            .flat_map(|part| Script::of_part(part).invocations)
        {
            *in_parts.entry(command).or_default() += 1;
        }
        for command in commands {
            match in_parts.get_mut(*command) {
                Some(count @ 1..) => *count -= 1,
                _ => return ScriptFaults::named(self.names_of(commands)),
            }
        }
        self.among_parts(&parts)
    }

    fn names_of(&self, commands: &[&Invocation]) -> Vec<String> {
        // Only the text as it was written shows what stands in place of an unknown word, or the
        // redirection that makes a command restore a file.
        let mut written = HashMap::new();
        for step in self.case.script.steps.iter().take(MAX_STEPS) {
            let script = Script::parse(step);
            if let Some(command) = script.invocations.last()
                && (command.args.iter().any(|arg| !arg.is_known)
                    || self.restoring.contains(command))
            {
                let text = written.entry(command.label()).or_insert(Some(step));
                text.take_if(|earlier| *earlier != step);
            }
        }
        let labels = commands.iter().map(|command| command.label());
        labels
            .map(|label| {
                written
                    .get(&label)
                    .copied()
                    .flatten()
                    .cloned()
                    .unwrap_or(label)
            })
            .collect()
    }
}

impl ScriptFaults {
    fn named(names: Vec<String>) -> Self {
        Self {
            names,
            parts: Vec::new(),
            is_unsure_of_a_path: false,
        }
    }
}
