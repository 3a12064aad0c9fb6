//! Bash as the oracle: whatever it runs, the judge has seen or has called opaque, and an approved
//! prefix lets nothing else run.

use std::{
    fs,
    process::{Command, Stdio},
};

use proptest::{prelude::*, sample::select};

use super::{
    PermissionVerdict,
    script::Script,
    tests::{rules, verdict},
};
use crate::{protocol::Mode, seeded};

/// Each is put around other code, which takes the place of the `@`.
const FRAMES: &[&str] = &[
    ": $(@)",
    ": \"$(@)\"",
    ": `@`",
    ": \"`@`\"",
    ": '@'",
    ": \"@\"",
    ": $'@'",
    ": <(@)",
    ": <<E\n@\nE\n",
    ": <<'E'\n@\nE\n",
    ": <<-E\n\t@\n\tE\n",
    ": <<<@",
    ": ${x:-@}",
    ": \"${x:-@}\"",
    ": \"${PWD#@}\"",
    ": ${a[@]}",
    ": $((@))",
    ": $[@]",
    "((@))",
    "(@)",
    "{ @; }",
    "a[@]=1",
    "a=(@)",
    "x=@",
    "[[ @ ]]",
    "[[ a =~ @ ]]",
    "case a in @) ;; esac",
    "case a in a) @;; esac",
    "for x in @; do :; done",
    "for x in a; do @; done",
    "if @; then :; fi",
    "f() { @; }; f",
    "time @",
    "! @",
    ": <@",
    ": # @\n",
    "@; evil",
    "@\nevil",
];
const CORES: &[&str] = &["evil", "$(evil)", "`evil`", "\\`evil\\`", "'$(evil)'", "a"];
const NOISE: &[&str] = &[
    "", "", "", "", "'", "\"", "\\", "\\\n", "\n", "`", "(", ")", "{", "}", "#", " ", ";", "$",
    "<<", "\nE\n", "]", "esac",
];

/// With no `PATH`, nothing but builtins can run.
fn bash_runs_evil(code: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("PATH=/none; exec 9>&1 >&2; evil() {{ echo ran >&9; }}\n{code}");
    let mut bash = Command::new("bash");
    bash.args(["-c", &script]).current_dir(&folder);
    !bash
        .stdin(Stdio::null())
        .output()
        .unwrap()
        .stdout
        .is_empty()
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn whatever_bash_runs_is_seen_or_opaque(
        core in select(CORES),
        frames in prop::collection::vec(select(FRAMES), 1..4),
        noise in prop::collection::vec((select(NOISE), any::<prop::sample::Index>()), 0..3),
    ) {
        let mut code = core.to_owned();
        for frame in frames {
            code = frame.replace('@', &code);
        }
        for (piece, place) in noise {
            code.insert_str(place.index(code.len() + 1), piece);
        }
        let script = Script::parse(&code);
        let is_seen = script.invocations.iter().any(|found| found.program == "evil");
        if !is_seen && !script.is_opaque {
            prop_assert!(!bash_runs_evil(&code), "{:?}", code);
        }
    }
}

/// Pieces of shell syntax that might hide a second command or a redirection.
const PIECES: &[&str] = &[
    " ",
    " ",
    "evil",
    " evil",
    ":",
    " : ",
    ";",
    "&&",
    "||",
    "|",
    "&",
    "\n",
    "\\",
    "\\\n",
    "'",
    "\"",
    "`",
    "$(",
    ")",
    "(",
    "#",
    ">",
    "<",
    "2>&1",
    ">/dev/null",
    "<<E\n",
    "\nE\n",
    "{",
    "}",
    "$",
    "=",
    "\r",
    "\t",
    "!",
    "[",
    "]",
    "<(",
];

/// Runs `command` in bash, in an empty folder, and returns whether it wrote a file there or tried
/// to start any program.
fn has_an_effect(command: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let script = format!("PATH=/none; command_not_found_handle() {{ echo >ran; }}\n{command}");
    let mut bash = Command::new("bash");
    bash.args(["-c", &script]).current_dir(&folder);
    bash.output().unwrap();
    fs::read_dir(&folder).unwrap().count() > 0
}

proptest! {
    #![proptest_config(seeded(4000))]

    /// Bash is the judge: whatever the prefix `:` approves must run nothing else and write no file.
    #[test]
    fn no_chain_gets_an_unapproved_command_past_a_prefix(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 1..8),
    ) {
        let command = format!(": {}", pieces.concat());
        if verdict(&rules(Mode::Ask, &[":"], &[]), &command) == PermissionVerdict::Allow {
            prop_assert!(!has_an_effect(&command), "{:?}", command);
        }
    }
}
