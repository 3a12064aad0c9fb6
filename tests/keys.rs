//! The keyboard: editing, steering, questions and completion, on a pseudo-terminal.

use std::{fs, sync::mpsc};

use rustix::{
    process::Signal,
    termios::{self, LocalModes},
};

use crate::{
    support::*,
    terminal::{TAKEN, Terminal},
};

const ESC: &str = "\x1b";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const BELL: &str = "\x07";

/// A command that prints `LIVE-2`, and runs until the file `go` exists.
fn held_command() -> Reply {
    bash("echo LIVE-$((1+1)); until test -f go; do sleep 0.02; done")
}

/// A conversation whose first turn is in the middle of `held_command`.
fn in_a_turn(project: &Project, model: &Model) -> Terminal {
    let mut terminal = Terminal::open(project, model, &[]);
    terminal.enter("start", "LIVE-2");
    terminal
}

/// A model whose first reply comes only once something is sent.
fn held_model(first: Reply) -> (Model, mpsc::Sender<()>) {
    let (release, released) = mpsc::channel();
    let mut first = Some(first);
    let model = Model::start(move |_| match first.take() {
        Some(reply) => released.recv().map_or(text("dropped"), |()| reply),
        None => text("done"),
    });
    (model, release)
}

fn pasted(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

/// What the model gets when `keys` and Enter are pressed at the first prompt.
fn task_after(project: &Project, keys: &str) -> String {
    let model = Model::start(in_turn([text("ANSWER")]));
    Terminal::open(project, &model, &[])
        .enter(keys, "ANSWER")
        .leave();
    assert_eq!(model.requests().len(), 1);
    model.requests()[0].history()[0].to_string()
}

#[test]
fn the_keys_of_a_shell_edit_the_draft() {
    let keys = "two junk\x17\x01one \x05界\x1b\rthree\nfour\x1bb\x0b4\x0c";
    assert_has!(task_after(&Project::new(), keys), r"one two 界\nthree\n4");
}

#[test]
fn a_huge_paste_is_one_prompt() {
    let keys = pasted(&"line\r".repeat(20_000)) + "END";
    let task = task_after(&Project::new(), &keys);
    assert_has!(task, r"line\n".repeat(20_000) + "END");
}

#[test]
fn a_burst_of_keys_is_read_to_its_end() {
    let keys = "x".repeat(3000);
    assert_has!(task_after(&Project::new(), &keys), keys);
}

#[test]
fn a_path_is_completed_fuzzily_and_never_to_an_ignored_file() {
    let project = Project::new();
    project.write(".gitignore", "mynotes\n");
    project.write("mynotes", "");
    project.write("docs/my notes.txt", "");
    let task = task_after(&project, "see @mynotes\tnow");
    assert_has!(task, r#"see @\"docs/my notes.txt\" now"#);
}

#[test]
fn the_arrows_choose_among_completions() {
    let project = Project::new();
    project.write("a1", "");
    project.write("a22", "");
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .at_prompt()
        .press("@")
        .expect("a22")
        .press(&format!("{DOWN}\rplease\r"))
        .expect("done")
        .leave();
    assert_has!(model.requests()[0].raw, "@a22 please");
}

#[test]
fn the_history_of_the_release_opens_whole_and_grows_in_its_format() {
    let project = Project::new();
    project.run([], &[]).ok();
    let released = include_str!("fixtures/v1/history");
    let history = project.store().join("history");
    fs::write(&history, released).unwrap();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &[])
        .enter(&UP.repeat(9), "done")
        .enter("\x12lines", "done")
        .leave();
    assert_has!(model.requests()[0].last(), r"C:\\new 界");
    assert_has!(model.requests()[1].last(), r"two\nlines");
    let added = "C:\\\\new 界\ntwo\\nlines\n";
    assert_eq!(
        fs::read_to_string(history).unwrap(),
        format!("{released}{added}")
    );
}

#[test]
fn words_typed_during_a_turn_steer_it() {
    let project = Project::new();
    let model = Model::start(in_turn([held_command()]));
    let mut terminal = in_a_turn(&project, &model);
    terminal.press("use tabs").expect("use tabs");
    terminal.press("\r").expect("waiting: use tabs");
    project.write("go", "");
    terminal
        .expect(&format!("{TAKEN}use tabs"))
        .expect("done")
        .leave();
    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert_has!(requests[1].last(), "use tabs");
}

#[test]
fn words_that_a_run_never_took_are_the_next_prompt() {
    let project = Project::new();
    let refusal = Reply {
        raw: Some((400, String::new(), "{}".into())),
        ..Reply::default()
    };
    let (model, release) = held_model(refusal);
    let mut terminal = Terminal::open(&project, &model, &[]);
    terminal.enter("start", "thinking");
    terminal.press("later\r").expect("waiting: later");
    release.send(()).unwrap();
    terminal.expect("error:").expect("done").leave();
    assert_has!(model.requests()[1].last(), "later");
}

#[test]
fn esc_stops_the_turn_and_gives_back_what_was_typed() {
    let project = Project::new();
    let model = Model::start(in_turn([held_command()]));
    in_a_turn(&project, &model)
        .press("sent\r!touch made\rdraft")
        .expect("draft")
        .press(ESC)
        .expect("interrupted")
        .expect("Not run: !touch made")
        .enter("!", "done")
        .leave();
    assert_has!(model.requests()[1].last(), r"sent\ndraft!");
    assert!(!project.has("made"));
}

#[test]
fn a_command_typed_during_a_turn_waits_for_its_end() {
    let project = Project::new();
    let model = Model::start(in_turn([held_command()]));
    let mut terminal = in_a_turn(&project, &model);
    terminal
        .press("/mode ask\r")
        .expect("afterwards: /mode ask");
    project.write("go", "");
    terminal.expect("done").expect("ask mode").leave();
    assert_lacks!(model.requests()[1].raw, "/mode ask");
}

#[test]
fn a_running_commands_last_lines_are_plain_and_masked() {
    let mut project = Project::new();
    project.set("MY_TOKEN", "very-secret-123456");
    let command = format!(r#"printf '\033]0;t\007SAW %s.\n' $MY_TOKEN; {}"#, nap());
    let model = Model::start(in_turn([bash(&command)]));
    Terminal::open(&project, &model, &["run", "x"])
        .expect("  SAW [redacted key].")
        .press("\x03")
        .exits_sane(130);
}

#[test]
fn a_question_rings_and_takes_one_key() {
    let project = Project::new();
    let model = Model::start(in_turn([bash("touch made")]));
    Terminal::open(&project, &model, &["run", "x", "--mode", "ask"])
        .expect(BELL)
        .expect("Allow?")
        .press("y")
        .exits_sane(0);
    assert!(project.has("made"));
}

#[test]
fn a_call_that_is_cancelled_at_its_question_is_told_as_not_run() {
    for asked in [bash("touch made"), write("made", "")] {
        let project = Project::new();
        let model = Model::start(in_turn([asked]));
        Terminal::open(&project, &model, &["run", "x", "--mode", "ask"])
            .expect("Allow?")
            .press("\x03")
            .exits_sane(130);
        let results = project.run([], &["--continue"]).ok().results();
        assert_has!(results[0], "did not run");
    }
}

#[test]
fn a_refusal_carries_words() {
    let project = Project::new();
    let model = Model::start(in_turn([bash("touch made")]));
    Terminal::open(&project, &model, &["run", "x", "--mode", "ask"])
        .expect("Allow?")
        .press("tname it any other way\r")
        .exits_sane(0);
    assert_has!(model.requests()[1].results()[0], "name it any other way");
    assert!(!project.has("made"));
}

#[test]
fn keys_pressed_before_a_question_do_not_answer_it() {
    let project = Project::new();
    let (model, release) = held_model(bash("touch made"));
    let mut terminal = Terminal::open(&project, &model, &["run", "x", "--mode", "ask"]);
    terminal.expect("thinking").press("y\n");
    release.send(()).unwrap();
    terminal.expect("Allow?").press("n").exits_sane(0);
    assert!(!project.has("made"));
}

#[test]
fn the_draft_survives_a_question_and_a_whole_word_with_enter() {
    let project = Project::new();
    let (model, release) = held_model(bash("touch made"));
    let mut terminal = Terminal::open(&project, &model, &["--mode", "ask"]);
    terminal.enter("start", "").press("half").expect("half");
    release.send(()).unwrap();
    terminal
        .expect("Allow?")
        .press("yes\r")
        .expect("done")
        .enter(" and half", "done")
        .leave();
    assert!(project.has("made"));
    assert_has!(model.requests()[2].last(), "half and half");
}

#[test]
fn a_sentence_that_starts_like_always_approves_nothing() {
    let project = Project::new();
    let model = Model::start(in_turn([bash("touch made"), text("UNDERSTOOD")]));
    let mut terminal = Terminal::open(&project, &model, &["--mode", "ask"]);
    terminal.enter("start", "Allow?").press("also not that");
    terminal.expect("also not that").expect("Allow?");
    terminal.press("n\r").expect("UNDERSTOOD");
    terminal.enter("", "done").leave();
    assert!(!project.has("made"));
    assert_has!(model.requests()[2].last(), "also not that");
}

#[test]
fn the_key_of_always_needs_no_enter() {
    let project = Project::new();
    let model = Model::start(in_turn([bash("touch a"), bash("touch b")]));
    let mut terminal = Terminal::open(&project, &model, &["run", "x", "--mode", "ask"]);
    terminal.expect("Allow?").press("a").expect("done");
    terminal.exits_sane(0);
    assert!(project.has("a") && project.has("b"));
}

#[test]
fn a_task_in_place_of_a_command_starts_the_conversation() {
    let project = Project::new();
    let model = Model::start(in_turn([text("ANSWER")]));
    Terminal::open(&project, &model, &["fix the build"])
        .expect("ANSWER")
        .leave();
    assert_has!(model.requests()[0].last(), "fix the build");
}

#[test]
fn a_mistyped_command_is_no_task() {
    assert_has!(Project::new().zero(&["rnu"]).exits(2).stderr, "'run'");
}

#[test]
fn a_dumb_terminal_gets_no_escape_codes() {
    let project = Project::new();
    let model = Model::start(in_turn([bash("touch made")]));
    let mut terminal = Terminal::of_kind("dumb", project.against(&model, &["--mode", "ask"]));
    terminal.expect("› ").press("start\n");
    terminal.expect("Allow?").press("yes\n").expect("done");
    terminal.expect("› ").press("\x04").exits_sane(0);
    assert!(project.has("made"));
    assert_lacks!(terminal.text(), ESC);
}

#[test]
fn a_signal_during_a_turn_leaves_the_terminal_sane() {
    for (sent, code) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        let project = Project::new();
        let model = Model::start(in_turn([held_command()]));
        let mut terminal = in_a_turn(&project, &model);
        signal(&terminal.child, sent);
        terminal.exits_sane(code);
    }
}

#[test]
fn a_conversation_that_cannot_open_leaves_the_terminal_sane() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &["--resume", "nothing"]).exits_sane(2);
}

#[test]
fn ctrl_z_gives_the_shell_a_sane_terminal_and_fg_the_draft() {
    let project = Project::new();
    let model = Model::start(in_turn([text("ANSWER")]));
    let zero = project.against(&model, &[]);
    let mut shell = project.program("sh");
    shell.args(["-mc", r#""$@"; echo AWAY; read line; fg"#, "sh"]);
    shell.arg(zero.get_program());
    shell.env("ZERO_BASE_URL", model.url());
    let mut terminal = Terminal::of_kind("xterm", shell);
    terminal.at_prompt().press("half\x1a");
    terminal.expect("\x1b[?2004l").expect("AWAY");
    let modes = termios::tcgetattr(&terminal.device).unwrap().local_modes;
    assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO));
    terminal.press("\n").enter(" and half", "ANSWER").leave();
    assert_has!(model.requests()[0].last(), "half and half");
}
