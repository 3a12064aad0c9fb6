//! zero on a real pseudo-terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command},
    sync::{Arc, Mutex},
};

use rustix::{
    process::Signal,
    pty::{self, OpenptFlags},
    termios::{self, LocalModes, Winsize},
};

use crate::support::*;

const PROMPT: &str = "› ";
/// Bracketed paste is turned on anew whenever the conversation waits for a line.
const WAITS: &str = "\x1b[?2004h";
/// A line that is acted on goes to the scrollback in bold.
pub const TAKEN: &str = "\x1b[1m› ";

pub struct Terminal {
    pub child: Child,
    keyboard: File,
    pub device: File,
    output: Arc<Mutex<Vec<u8>>>,
    seen: usize,
}

impl Terminal {
    pub fn open(project: &Project, model: &Model, args: &[&str]) -> Self {
        Self::of_kind("xterm", project.against(model, args))
    }

    pub fn of_kind(kind: &str, mut command: Command) -> Self {
        let keyboard = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        pty::grantpt(&keyboard)
            .and_then(|()| pty::unlockpt(&keyboard))
            .unwrap();
        let flags =
            rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY | rustix::fs::OFlags::CLOEXEC;
        let device = File::from(
            rustix::fs::open(
                pty::ptsname(&keyboard, Vec::new()).unwrap(),
                flags,
                rustix::fs::Mode::empty(),
            )
            .unwrap(),
        );
        termios::tcsetwinsize(
            &device,
            Winsize {
                ws_row: 24,
                ws_col: 60,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let copy = || device.try_clone().unwrap();
        command
            .env("TERM", kind)
            .stdin(copy())
            .stdout(copy())
            .stderr(copy());
        let take_terminal = || {
            // Whoever runs the tests may ignore these, as `nohup` does.
            for number in [libc::SIGHUP, libc::SIGTSTP] {
                // SAFETY: the default action needs no handler.
                unsafe { libc::signal(number, libc::SIG_DFL) };
            }
            Ok(rustix::process::setsid()
                .and_then(|_| rustix::process::ioctl_tiocsctty(rustix::stdio::stdin()))?)
        };
        // SAFETY: the closure only makes system calls.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();
        let (output, mut screen) = (
            Arc::<Mutex<Vec<u8>>>::default(),
            keyboard.try_clone().unwrap(),
        );
        let shared = output.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut buffer) {
                shared.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            child,
            keyboard,
            device,
            output,
            seen: 0,
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output.lock().unwrap()).into_owned()
    }

    /// Waits for `wanted` to appear after what was last waited for.
    #[track_caller]
    pub fn expect(&mut self, wanted: &str) -> &mut Self {
        eventually(|| self.text()[self.seen..].contains(wanted));
        self.seen += self.text()[self.seen..].find(wanted).unwrap() + wanted.len();
        self
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Waits until the conversation wants a line.
    #[track_caller]
    pub fn at_prompt(&mut self) -> &mut Self {
        self.expect(WAITS).expect(PROMPT)
    }

    #[track_caller]
    pub fn enter(&mut self, line: &str, then: &str) -> &mut Self {
        self.at_prompt()
            .press(line)
            .press("\r")
            .expect(TAKEN)
            .expect("\n")
            .expect(then)
    }

    /// Ends a conversation with Ctrl-D.
    #[track_caller]
    pub fn leave(&mut self) {
        self.at_prompt().press("\x04").exits_sane(0);
    }

    #[track_caller]
    pub fn exits_sane(&mut self, code: i32) {
        assert_eq!(
            self.child.wait().unwrap().code(),
            Some(code),
            "{}",
            self.text()
        );
        assert!(
            termios::tcgetattr(&self.device)
                .unwrap()
                .local_modes
                .contains(LocalModes::ICANON | LocalModes::ECHO)
        );
        eventually(|| self.text().rfind("\x1b[?2004l") >= self.text().rfind("\x1b[?2004h"));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("the terminal showed: {:?}", self.text());
        }
    }
}

#[test]
fn a_question_takes_yes_no_and_always() {
    let project = Project::new();
    let model = Model::start(in_turn([
        write("a", "NEW-LINE\n"),
        bash("mkdir b\r#hidden"),
        bash("touch c"),
        bash("touch d"),
    ]));
    let mut terminal = Terminal::open(&project, &model, &["run", "x", "--mode", "ask"]);
    terminal
        .expect("\x1b[32m+NEW-LINE")
        .expect("Allow?")
        .press("y\n");
    terminal
        .expect("mkdir b\\r#hidden")
        .expect("Allow?")
        .press("maybe\n")
        .expect("Allow?")
        .press("n\n");
    terminal
        .expect("always = `touch`")
        .expect("Allow?")
        .press("a\n")
        .expect("done")
        .exits_sane(0);
    assert_has!(model.requests()[3].last(), "<approved_prefixes>");
    project.run([bash("touch e")], &["--mode", "ask"]).ok();
    assert_eq!(project.sh("ls -A"), ".git\na\nc\nd\ne\n");
}

#[test]
fn a_question_about_an_install_offers_to_allow_all_installs() {
    let project = Project::new();
    project.sh("for name in pip npm; do echo \"touch ran-$name\" >$name; chmod +x $name; done");
    let installs = ["./pip install a", "./npm ci"]
        .map(|command| call("bash", json!({"command": command, "access": "network"})));
    let model = Model::start(in_turn(installs));
    let mut terminal = Terminal::open(&project, &model, &["run", "x"]);
    terminal.expect("[i]nstalls").press("i\n");
    terminal.expect("done").exits_sane(0);
    assert!(project.has("ran-pip") && project.has("ran-npm"));
}

#[test]
fn a_conversation_keeps_its_history_through_an_interrupted_turn() {
    let project = Project::new();
    let nap = nap();
    project.write("notes.txt", "");
    let model = Model::start(in_turn([text("**Bold** and __init__.py, 界"), bash(&nap)]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal
        .enter("\x1b[200~two\nlines 世界\x1b[201~ @no\t", "\x1b[1mBold")
        .expect(" and __init__.py, 界")
        .expect("context 1% of 128,000");
    terminal.enter("wait", "bash sleep");
    eventually(|| is_running(&nap));
    terminal.press("\x03").expect("interrupted");
    eventually(|| !is_running(&nap));
    terminal
        .enter("\x1b[A\x1b[A", "done")
        .enter("/ex\t", "")
        .exits_sane(0);
    let requests = model.requests();
    assert_eq!(
        requests[0].history()[0]["content"],
        "two\nlines 世界 @notes.txt"
    );
    assert!(requests[2].extends(&requests[1]) && requests[2].results()[0].contains("interrupted"));
    assert_eq!(requests[2].last(), requests[0].last());
}

/// The id of the project's only saved conversation.
fn only_session(project: &Project) -> String {
    let log = only_entry(&project.store().join("sessions"));
    log.file_stem().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn a_conversation_explains_its_commands() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .enter("/help", "/resume")
        .enter("/bogus", "see /help")
        .enter("/mode loud", "read-only, ask")
        .enter("/prompt", "~tokens")
        .enter("/prompt full", "<workspace>")
        .enter("/compact", "nothing to compact")
        .leave();
}

#[test]
fn a_conversation_goes_on_with_other_settings() {
    let project = Project::new();
    let model = Model::start(in_turn([write("a", "x"), text("FIRST"), text("NOTES")]));
    Terminal::open(&project, &model, &[])
        .enter("one", "FIRST")
        .enter("/compact", "compacted")
        .enter("/model other", "other on")
        .enter("/mode read-only", "read-only mode")
        .enter("/style concise", "· concise")
        .enter("two", "done")
        .leave();
    assert_has!(
        model.requests().last().unwrap().raw,
        "NOTES",
        r#""model":"other""#,
        "<style>",
        "Mode: read-only"
    );
}

#[test]
fn a_slip_in_a_models_id_gets_a_warning() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .enter("/model gpt-6-lnua", "did you mean gpt-6-luna?")
        .enter("one", "done")
        .leave();
}

#[test]
fn a_change_that_fails_leaves_the_conversation_as_it_was() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .enter("one", "done")
        .enter("/model nobody some-model", "unknown provider")
        .enter("two", "done")
        .leave();
    let requests = model.requests();
    assert!(requests[1].extends(&requests[0]));
}

#[test]
fn a_conversation_can_be_left_and_resumed() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal.enter("one", "done");
    terminal
        .enter("/new", "A new")
        .enter("two", "done")
        .enter("/resume", "type to filter")
        .press("one\r")
        .expect("Resumed: one")
        .enter("three", "done")
        .leave();
    let requests = model.requests();
    assert_eq!(requests[1].history().len(), 1);
    assert!(requests[2].extends(&requests[0]));
}

#[test]
fn a_resumed_conversation_goes_back_to_its_own_provider() {
    let project = Project::new();
    let own = Model::start(in_turn([text("FIRST"), text("SECOND")]));
    project.run_on(&own, &["--model", "own-model"]).ok();
    let other = Model::start(in_turn([]));
    Terminal::open(&project, &other, &WIRES[2])
        .enter(
            &format!("/resume {}", only_session(&project)),
            "own-model on",
        )
        .enter("go on", "SECOND")
        .leave();
    assert!(other.requests().is_empty());
    let requests = own.requests();
    assert_eq!(requests[1].body()["model"], "own-model");
    assert!(requests[1].extends(&requests[0]));
}

#[test]
fn the_key_for_one_address_does_not_follow_a_resume_to_another() {
    let project = Project::new();
    let own = Model::start(in_turn([text("FIRST"), text("SECOND")]));
    project.run_on(&own, &[]).ok();
    let chosen = Model::start(in_turn([]));
    Terminal::open(&project, &chosen, &[])
        .enter(&format!("/resume {}", only_session(&project)), &own.url())
        .enter("go on", "SECOND")
        .leave();
    assert_lacks!(own.requests()[1].headers, KEY);
}

#[test]
fn a_new_conversation_after_a_resume_has_the_chosen_address() {
    let project = Project::new();
    let own = Model::start(in_turn([]));
    project.run_on(&own, &[]).ok();
    let chosen = Model::start(in_turn([text("CHOSEN")]));
    Terminal::open(&project, &chosen, &[])
        .enter(&format!("/resume {}", only_session(&project)), "Resumed")
        .enter("/new", &chosen.url())
        .enter("fresh work", "CHOSEN")
        .leave();
    assert_eq!(own.requests().len(), 1);
    assert_has!(chosen.requests()[0].headers, KEY);
}

#[test]
fn what_a_hook_said_at_the_start_outlasts_a_refused_task() {
    let project = Project::new();
    let hook = |command: &str| json!([{"hooks": [{"type": "command", "command": command}]}]);
    let hooks = json!({
        "SessionStart": hook("echo AT-START"),
        "UserPromptSubmit": hook("! grep -q forbidden || exit 2"),
    });
    project.write_user("hooks.json", json!({"hooks": hooks}));
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .enter("forbidden", "blocked the task")
        .enter("fine", "done")
        .leave();
    assert_has!(model.requests()[0].raw, "AT-START");
}

#[test]
fn a_return_to_ask_mode_brings_the_questions_back() {
    let project = Project::new();
    let model = Model::start(in_turn([write("a", "x"), text("FIRST"), write("b", "x")]));
    Terminal::open(&project, &model, &["--mode", "ask"])
        .enter("one", "Allow?")
        .press("a\n")
        .expect("FIRST")
        .enter("/mode auto", "auto mode")
        .enter("/mode ask", "ask mode")
        .enter("two", "Allow?")
        .press("n\n")
        .expect("done")
        .leave();
    assert!(!project.has("b"));
}

#[test]
fn the_model_hears_which_files_an_undo_restored() {
    let project = Project::new();
    let model = Model::start(in_turn([write("a", "x").and(write("b", "x"))]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal.enter("one", "done");
    project.write("b", "mine");
    terminal
        .enter("/undo", "removed a")
        .enter("two", "done")
        .leave();
    assert_has!(model.requests().last().unwrap().raw, "rely on it: a\"");
}

#[test]
fn the_model_hears_nothing_of_an_undo_that_did_nothing() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .enter("one", "done")
        .enter("/undo", "Nothing to undo")
        .enter("two", "done")
        .leave();
    assert_lacks!(model.requests()[1].raw, "undid");
}

#[test]
fn undo_stays_within_its_conversation() {
    let project = Project::new();
    project.run([bash("touch earlier")], &[]).ok();
    let model = Model::start(in_turn([bash("touch a"), text("first"), bash("touch b")]));
    Terminal::open(&project, &model, &[])
        .enter("one", "first")
        .enter("two", "done")
        .enter("/undo", "removed b")
        .enter("/undo", "removed a")
        .enter("/undo", "Nothing to undo")
        .leave();
    assert!(project.has("earlier"));
}

#[test]
fn always_outlasts_a_change_of_style_and_of_model() {
    let project = Project::new();
    let model = Model::start(in_turn([write("a", "x"), text("FIRST"), write("b", "x")]));
    Terminal::open(&project, &model, &["--mode", "ask"])
        .enter("one", "Allow?")
        .press("a\n")
        .expect("FIRST")
        .enter("/style concise", "· concise")
        .enter("/model other", "other on")
        .enter("two", "done")
        .leave();
    assert!(project.has("b"));
}

#[test]
fn a_background_command_outlasts_a_change_of_style_but_not_of_mode() {
    let project = Project::new();
    let nap = nap();
    let model = Model::start(in_turn([bash(&format!("{nap} >/dev/null 2>&1 &"))]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal
        .enter("one", "done")
        .enter("/style concise", "· concise");
    eventually(|| is_running(&nap));
    terminal.enter("/mode read-only", "read-only mode");
    assert!(!is_running(&nap));
    terminal.leave();
}

#[test]
fn a_subagents_question_reaches_the_user() {
    let project = Project::new();
    let script = [
        call("task", json!({"prompt": "make it"})),
        bash("touch made"),
    ];
    let model = Model::start(in_turn(script));
    Terminal::open(&project, &model, &["run", "x", "--mode", "ask"])
        .expect("touch made")
        .expect("Allow?")
        .press("y\n")
        .exits_sane(0);
    assert!(project.has("made"));
}

#[test]
fn an_interrupt_ends_a_subagents_command() {
    let project = Project::new();
    let nap = nap();
    let model = Model::start(in_turn([
        call("task", json!({"prompt": "wait"})),
        bash(&nap),
    ]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal.enter("one", "bash sleep");
    eventually(|| is_running(&nap));
    terminal.press("\x03").expect("interrupted");
    eventually(|| !is_running(&nap));
    terminal.enter("two", "done").leave();
}

#[test]
fn a_signal_at_the_prompt_leaves_the_terminal_sane() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    signal(&terminal.expect(PROMPT).child, Signal::TERM);
    terminal.exits_sane(143);
}

#[test]
fn a_second_ctrl_c_at_the_prompt_leaves() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .expect(PROMPT)
        .press("\x03")
        .expect("again")
        .expect(PROMPT)
        .press("\x03")
        .exits_sane(0);
}

#[test]
fn another_host_is_one_question_for_the_whole_run() {
    if !crate::hosts::has_proxy() {
        return;
    }
    for (answer, outcome, reached) in [("y\n", "PAGE", 2), ("n\n", "declined", 0)] {
        let site = Site::text("PAGE");
        let project = crate::hosts::project_with_a_client();
        let get = crate::hosts::get(&site.host);
        let model = Model::start(in_turn([bash(&format!("{get}; {get}"))]));
        let args = ["run", "x", "--allow-host", "a.example"];
        let mut terminal = Terminal::open(&project, &model, &args);
        terminal.expect("Allow?").press(answer).exits_sane(0);
        assert_has!(model.requests()[1].results()[0], outcome);
        assert_eq!(site.requests().len(), reached);
    }
}

#[test]
fn always_lets_web_fetch_return_to_a_host() {
    let site = Site::text("PAGE");
    let project = Project::new();
    let fetch = || crate::web_fetch::fetch(&site);
    let model = Model::start(in_turn([fetch(), fetch()]));
    let mut terminal = Terminal::open(&project, &model, &["run", "x"]);
    terminal.expect("Allow?").press("a\n").exits_sane(0);
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn ctrl_c_at_a_question_leaves_the_terminal_sane() {
    let mut project = Project::new();
    project.set("NO_COLOR", "1");
    let model = Model::start(|_| bash("rm -rf x"));
    let mut terminal = Terminal::open(&project, &model, &["run", "x"]);
    terminal.expect("Allow?").press("\x03").exits_sane(130);
    assert_lacks!(terminal.text(), "\x1b[0m");
}

#[test]
fn a_job_runs_on_into_the_next_prompt_which_owns_its_changes() {
    let project = Project::new();
    let job = json!({"command": "read name; touch $name", "background": true});
    let model = Model::start(in_turn([
        call("bash", job),
        text("STARTED"),
        call("job", json!({"id": 1, "input": "made\n", "wait": 120})),
        text("FINISHED"),
    ]));
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal.enter("one", "STARTED").expect("changed");
    project.write("mine", "");
    terminal.enter("two", "FINISHED");
    assert!(project.has("made"));
    terminal.enter("/undo", "made").leave();
    assert!(!project.has("made"));
    assert!(project.has("mine"));
}

#[test]
fn a_projects_command_is_listed_completed_and_run() {
    let project = Project::new();
    project.write(
        ".zero/commands/fix-it.md",
        "---\ndescription: Mends one\n---\nMend $1.",
    );
    let model = Model::start(in_turn([text("ANSWER")]));
    Terminal::open(&project, &model, &[])
        .enter("/help", "Mends one")
        .enter("/fix\t 12", "ANSWER")
        .leave();
    assert_has!(model.requests()[0].last(), "Mend 12.");
}

#[test]
fn a_built_in_command_wins_and_the_clash_is_named() {
    let project = Project::new();
    project.write(".zero/commands/new.md", "Make one.");
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .expect("commands/new.md")
        .enter("/new", "A new conversation.")
        .leave();
    assert!(model.requests().is_empty());
}
