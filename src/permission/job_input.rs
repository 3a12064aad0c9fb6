//! The policy for what is typed into a job.
//!
//! What a shell gets is a command line, and is judged as one. Any other program could have been
//! given the same code as an argument, as in `python3 -c`, so its input is only searched for
//! denied and destructive commands, in case a shell stands behind it.

use super::{
    limits::CommandLimits,
    named_commands,
    rules::Rules,
    typing::Typed,
    verdict::{Access, Concern, PermissionVerdict},
};
use crate::protocol::Mode;

/// How a job came to run.
pub struct JobOrigin {
    pub command: String,
    pub asked: Access,
    pub granted: Access,
    pub has_sandbox: bool,
}

impl Rules {
    /// Decides on input to a job. A refusal of any part wins over a question about another.
    pub fn judge_input(&self, typed: &Typed, job: &JobOrigin) -> PermissionVerdict {
        if typed.only_stops {
            return PermissionVerdict::Allow;
        }
        let verdicts = [
            self.judge_typed_commands(typed, job),
            self.confirm_using_a_confirmed_program(typed, job),
            self.judge_suspects(typed),
            self.confirm_blind_input(typed),
        ];
        let mut strictest = PermissionVerdict::Allow;
        for verdict in verdicts {
            if matches!(verdict, PermissionVerdict::Refuse(_)) {
                return verdict;
            }
            if strictest == PermissionVerdict::Allow {
                strictest = verdict;
            }
        }
        strictest
    }

    /// They run with the job's access, so each must deserve that by itself.
    fn judge_typed_commands(&self, typed: &Typed, job: &JobOrigin) -> PermissionVerdict {
        if typed.commands.trim().is_empty() {
            return PermissionVerdict::Allow;
        }
        let mut rules = self.clone();
        rules.surroundings.has_a_past = true;
        let (verdict, _) = rules.judge_command(&typed.commands, job.granted, job.has_sandbox);
        verdict
    }

    /// A yes to `python3` was no yes to all the Python that follows. An approved prefix is.
    fn confirm_using_a_confirmed_program(
        &self,
        typed: &Typed,
        job: &JobOrigin,
    ) -> PermissionVerdict {
        let mode = self.settings.mode;
        if mode == Mode::Full || typed.commands == typed.text {
            return PermissionVerdict::Allow;
        }
        let reason = if job.granted == Access::Full {
            say!(because_job_is_unconfined)
        } else if job.granted == Access::Network && !self.settings.network {
            say!(because_job_has_network)
        } else if !job.has_sandbox {
            say!(because_no_sandbox)
        } else if mode == Mode::Ask {
            say!(because_ask_mode)
        } else {
            return PermissionVerdict::Allow;
        };
        match self.judge_command(&job.command, job.asked, job.has_sandbox) {
            (PermissionVerdict::Allow, access) if access == job.granted => PermissionVerdict::Allow,
            (PermissionVerdict::Confirm(concern), _) => PermissionVerdict::Confirm(Concern {
                reason,
                advice: None,
                ..concern
            }),
            _ => PermissionVerdict::Confirm(Concern::because(reason)),
        }
    }

    fn judge_suspects(&self, typed: &Typed) -> PermissionVerdict {
        if typed.suspects.is_empty() {
            return PermissionVerdict::Allow;
        }
        let mut rules = self.clone();
        if rules.settings.mode == Mode::Ask {
            rules.settings.mode = Mode::Auto;
        }
        let has_sandbox = true;
        let (verdict, _) = rules.judge_command(&typed.suspects, Access::Sandbox, has_sandbox);
        verdict
    }

    fn confirm_blind_input(&self, typed: &Typed) -> PermissionVerdict {
        let has_guards =
            !self.settings.deny.is_empty() || named_commands::has_guards(&self.settings);
        let checks_nothing = self.settings.mode == Mode::Full && !has_guards;
        if !typed.is_blind || checks_nothing {
            return PermissionVerdict::Allow;
        }
        let mut concern = Concern::because(say!(because_blind_input));
        concern.advice = Some(say!(type_plainly_instead));
        PermissionVerdict::Confirm(concern)
    }
}

impl CommandLimits {
    /// Like `judge`, for input to a job that was started within these limits.
    pub fn judge_input(&self, typed: &Typed) -> PermissionVerdict {
        if typed.only_stops || *self == Self::default() {
            return PermissionVerdict::Allow;
        }
        if typed.is_blind {
            return PermissionVerdict::Refuse(Concern::because(say!(because_blind_input)));
        }
        if !typed.commands.trim().is_empty()
            && let refusal @ PermissionVerdict::Refuse(_) = self.judge(&typed.commands)
        {
            return refusal;
        }
        let barred = Self {
            only: None,
            never: self.never.clone(),
        };
        barred.judge(&typed.suspects)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permission::Typing;

    /// The verdict on the last of `inputs`, in auto mode with `touch` denied.
    fn verdict(command: &str, inputs: &[&str]) -> &'static str {
        let mut rules = Rules::default();
        rules.settings.mode = Mode::Auto;
        rules.settings.deny = vec!["touch".to_owned()];
        let job = JobOrigin {
            command: command.to_owned(),
            asked: Access::Sandbox,
            granted: Access::Sandbox,
            has_sandbox: true,
        };
        let mut typing = Typing::at_start_of(command);
        let mut verdict = PermissionVerdict::Allow;
        for input in inputs {
            let typed = typing.read(input);
            verdict = rules.judge_input(&typed, &job);
            typing = typed.sequel;
        }
        match verdict {
            PermissionVerdict::Allow => "allow",
            PermissionVerdict::Confirm(_) => "confirm",
            PermissionVerdict::Refuse(_) => "refuse",
        }
    }

    #[test]
    fn a_denied_command_is_found_however_it_is_typed() {
        let ways: [&[&str]; 6] = [
            &["touch x\n"],
            &["ls\rtouch x\r"],
            &["tou", "ch x\n"],
            &["tou\\\n", "ch x\n"],
            &["tou\x04ch x\n"],
            &["toux\x7fch x\n"],
        ];
        for inputs in ways {
            for command in ["bash", "./console"] {
                assert_eq!(verdict(command, inputs), "refuse", "{command} {inputs:?}");
            }
        }
        assert_eq!(verdict("sh", &["echo '\n", "'; touch x #'\n"]), "refuse");
        assert_eq!(verdict("gdb a.out", &["shell touch x\n"]), "refuse");
        assert_eq!(verdict("ipython", &["!touch x\n"]), "refuse");
    }

    #[test]
    fn what_a_shell_would_complete_or_recall_is_a_question() {
        for input in ["tou\t x\n", "\x1b[A\n", "!ec\n", "^ls^x\n", "$X y\n"] {
            assert_eq!(verdict("bash", &[input]), "confirm", "{input:?}");
            assert_eq!(verdict("gdb", &["shell\n", input]), "confirm", "{input:?}");
        }
    }

    #[test]
    fn a_destructive_command_is_a_question() {
        for command in ["bash", "./console"] {
            assert_eq!(verdict(command, &["git reset --hard\n"]), "confirm");
        }
    }

    #[test]
    fn a_variable_that_earlier_input_may_have_set_is_no_temp_folder() {
        let inputs = ["d=src\n", "false && d=$(mktemp -d); rm -rf $d\n"];
        assert_eq!(verdict("bash", &inputs), "confirm");
    }

    #[test]
    fn code_for_a_repl_raises_no_question() {
        let inputs = [
            "print(6 * 7, 'it is', f\"{x!r}\")\n",
            "def f(a):\n\treturn [x for x in a if x]\n\n",
            "{'git': 1}['git']\n",
            "p $rax\n",
            "!x = f(1)\n",
            "eval(code)\n",
            "source f\n",
            "print(\"it's\")  # don't touch\n",
            "select * from t;\n",
            "\x1b[B\r",
            "\x03",
        ];
        for input in inputs {
            assert_eq!(verdict("python3", &[input]), "allow", "{input:?}");
        }
    }
}
