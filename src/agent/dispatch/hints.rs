//! What to say when the sandbox has got in a command's way, or has kept what it wrote from home.

use std::path::Path;

use super::Dispatcher;
use crate::{
    permission::{self, Access},
    process::{
        Finished,
        sandbox::{self, Attempt, Obstacle},
    },
    protocol::{CallInfo, Mode},
    text,
    tools::{self, ParsedCall, bash::Command},
};

const MAX_NAMED_ENTRIES: usize = 5;
const MAX_NAMED_PREFIXES: usize = 8;
const FULL_MODE_FLAG: &str = "--mode full";

impl Dispatcher<'_> {
    /// Whether a call needs a path that only sandboxed commands see.
    pub(super) fn names_scratch_space(&self, call: &ParsedCall) -> bool {
        let mut named = tools::paths_named(&call.name, &call.arguments);
        named.extend(call.arguments["workdir"].as_str().map(str::to_owned));
        let executor = &self.services.executor;
        named
            .iter()
            .any(|path| executor.scratch.holds(&self.scope.workspace.absolute(path)))
    }

    /// What the model must be told about the sandbox's part in a command's result.
    pub(super) fn sandbox_hint(
        &self,
        finished: &Finished,
        access: Access,
        command: &Command,
        call: &CallInfo,
    ) -> Option<String> {
        if access == Access::Full {
            return None;
        }
        let settings = &self.setup.settings;
        for warning in sandbox::refused_caches(settings) {
            self.events.warn_once(warning);
        }
        let attempt = Attempt {
            command: &command.command,
            cwd: command.folder.as_ref().unwrap_or(&settings.workspace.cwd),
            had_network: access == Access::Network,
            status: finished.status,
            output: &finished.output,
        };
        let mut notes = Vec::new();
        notes.extend(self.scratch_note());
        if let Some(obstacle) = attempt.obstacle(settings) {
            notes.push(self.explain(&obstacle, command, call));
        }
        (!notes.is_empty()).then(|| notes.join("\n"))
    }

    fn scratch_note(&self) -> Option<String> {
        let entries = self.services.executor.scratch.take_new_entries();
        if entries.is_empty() {
            return None;
        }
        let names: Vec<String> = entries.iter().map(|path| self.spell(path)).collect();
        let paths = text::first_few(&names, MAX_NAMED_ENTRIES);
        Some(say!(went_to_scratch, paths))
    }

    /// Tells the user which flag would help, and returns the hint for the model.
    fn explain(&self, obstacle: &Obstacle, command: &Command, call: &CallInfo) -> String {
        // No flag is advised for a trial's seal, since a score without it means nothing.
        let enclosures = &self.scope.workspace.deny_read.enclosures;
        if path_of(obstacle).is_some_and(|path| enclosures.covers(path)) {
            return say!(
                sandbox_hint,
                cause = self.cause(obstacle),
                remedy = say!(remedy_none)
            );
        }
        let is_read_only = self.setup.settings.permissions.mode == Mode::ReadOnly;
        let is_due_to_mode = is_read_only && self.is_lifted_in_auto_mode(obstacle);
        let mut flag = flag_for(obstacle, &command.command);
        if is_due_to_mode {
            flag = "--mode auto".to_owned();
        } else if is_read_only && flag != FULL_MODE_FLAG {
            flag = format!("--mode auto with {flag}");
        }
        let subject = text::one_line(&call.subject, 80);
        let place = path_of(obstacle).map(|path| format!(" at {}", self.spell(path)));
        let place = place.unwrap_or_default();
        self.events.warn_once(format!(
            "the sandbox seems to have blocked `{subject}`{place}; {flag} would allow it"
        ));

        if is_due_to_mode {
            return say!(blocked_read_only);
        }
        let cause = self.cause(obstacle);
        let remedy = self.remedy(obstacle, &flag);
        say!(sandbox_hint, cause, remedy)
    }

    fn is_lifted_in_auto_mode(&self, obstacle: &Obstacle) -> bool {
        match obstacle {
            Obstacle::Write(Some(path)) => path.starts_with(&self.setup.settings.workspace.root),
            Obstacle::Write(None) => true,
            _ => false,
        }
    }

    fn cause(&self, obstacle: &Obstacle) -> String {
        let has_proxy = !self.setup.settings.permissions.allow_host.is_empty();
        match obstacle {
            Obstacle::Network(_) if has_proxy => say!(cause_proxy_only),
            Obstacle::Network(_) => say!(cause_no_network),
            Obstacle::LocalServer(port) => say!(cause_private_loopback, port),
            Obstacle::Write(Some(path)) => say!(cause_read_only_path, path = self.spell(path)),
            Obstacle::Write(None) => say!(cause_read_only),
            Obstacle::Protected(path) => say!(cause_protected, path = self.spell(path)),
            Obstacle::Denied(path) => match self.services.gate.rules().why_closed(path) {
                Some(reason) => say!(cause_denied_by_rule, path = self.spell(path), reason),
                None => say!(cause_denied, path = self.spell(path)),
            },
            Obstacle::Credential(path) => say!(cause_credential, path = self.spell(path)),
            Obstacle::Service(path) => say!(cause_service, path = self.spell(path)),
        }
    }

    /// Only what can work in this run. `flag` is for the next one.
    fn remedy(&self, obstacle: &Obstacle, flag: &str) -> String {
        let permissions = &self.setup.settings.permissions;
        let is_read_only = permissions.mode == Mode::ReadOnly;
        let needs_network = matches!(
            obstacle,
            Obstacle::Network(_) | Obstacle::LocalServer(_) | Obstacle::Credential(_)
        );
        let mut ways = Vec::new();
        if matches!(obstacle, Obstacle::Write(_)) {
            ways.push(say!(remedy_write_elsewhere));
        }
        if needs_network && !is_read_only {
            if permissions.allow_installs {
                ways.push(say!(remedy_install_first));
            }
            let approved = self.services.gate.approved().with_network;
            if !approved.is_empty() {
                let prefixes = text::first_few(&approved, MAX_NAMED_PREFIXES);
                ways.push(say!(remedy_approved_prefixes, prefixes));
            }
        }
        if is_read_only || !permissions.can_ask {
            ways.push(say!(remedy_tell_the_user, flag));
        } else if needs_network {
            ways.push(say!(remedy_ask_for_network));
        } else {
            ways.push(say!(remedy_ask_for_full_access));
        }
        ways.join(" ")
    }

    fn spell(&self, path: &Path) -> String {
        text::one_line(&self.setup.settings.workspace.display(path), 200)
    }
}

/// The narrowest flag that would have let the command through.
fn flag_for(obstacle: &Obstacle, command: &str) -> String {
    match obstacle {
        Obstacle::Network(Some(host)) => {
            let flag = permission::network_flag(command);
            // An install reaches more hosts than the first that it names.
            if flag.contains("--allow-installs") {
                return flag;
            }
            format!("--allow-host {host} or {flag}")
        }
        Obstacle::Network(None) | Obstacle::LocalServer(_) | Obstacle::Credential(_) => {
            permission::network_flag(command)
        }
        Obstacle::Write(Some(path)) => add_dir_flag(path),
        Obstacle::Write(None) => "--add-dir DIR".to_owned(),
        Obstacle::Protected(_) | Obstacle::Denied(_) | Obstacle::Service(_) => {
            FULL_MODE_FLAG.to_owned()
        }
    }
}

/// The flag takes only a folder that exists.
fn add_dir_flag(path: &Path) -> String {
    let folder = path.ancestors().find(|folder| folder.is_dir());
    let Some(folder) = folder.filter(|folder| folder.parent().is_some()) else {
        return FULL_MODE_FLAG.to_owned();
    };
    match shlex::try_quote(&folder.to_string_lossy()) {
        Ok(quoted) => format!("--add-dir {quoted}"),
        Err(_) => FULL_MODE_FLAG.to_owned(),
    }
}

fn path_of(obstacle: &Obstacle) -> Option<&Path> {
    match obstacle {
        Obstacle::Network(_) | Obstacle::LocalServer(_) => None,
        Obstacle::Write(path) => path.as_deref(),
        Obstacle::Protected(path)
        | Obstacle::Denied(path)
        | Obstacle::Credential(path)
        | Obstacle::Service(path) => Some(path),
    }
}
