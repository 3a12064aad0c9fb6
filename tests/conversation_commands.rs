//! What a conversation adds to a run: `!CMD`, `@path`, and the `/commands`.

use crate::{support::*, terminal::Terminal};

fn converse(project: &Project, replies: impl IntoIterator<Item = Reply>) -> (Terminal, Model) {
    let model = Model::start(in_turn(replies));
    (Terminal::open(project, &model, &[]), model)
}

#[test]
fn the_users_command_is_shown_and_goes_with_the_next_task() {
    let project = Project::new();
    let (mut terminal, model) = converse(&project, []);
    terminal.enter("!echo OWN-$((1+1)); exit 3", "OWN-2");
    assert_eq!(model.requests().len(), 0);
    terminal.enter("why?", "done").leave();
    assert_has!(model.requests()[0].raw, "why?", "OWN-2", "exit status 3");
}

#[test]
fn the_users_command_is_no_part_of_a_run() {
    let project = Project::new();
    let (mut terminal, _model) = converse(&project, [write("agents", "x")]);
    terminal
        .enter("one", "done")
        .enter("!touch mine; echo MADE-$?", "MADE-0")
        .enter("/undo", "removed agents")
        .leave();
    assert!(project.has("mine"));
}

#[test]
fn a_key_in_the_output_of_the_users_command_is_masked() {
    let project = Project::new();
    project.write("secret", KEY);
    let (mut terminal, model) = converse(&project, []);
    terminal
        .enter("!cat secret", "redacted")
        .enter("go", "done")
        .leave();
    assert_lacks!(model.requests()[0].body().to_string(), KEY);
}

#[test]
fn a_mentioned_file_is_attached_with_its_rules_and_can_be_overwritten() {
    let project = Project::new();
    project.write("deep/AGENTS.md", "DEEP-RULE\n");
    project.write("deep/a.txt", "FILE-BODY\n");
    let (mut terminal, model) = converse(&project, [write("deep/a.txt", "new")]);
    terminal
        .enter("rewrite @deep/a.txt, please", "done")
        .leave();
    assert_has!(model.requests()[0].raw, "FILE-BODY", "DEEP-RULE");
    assert_eq!(project.read("deep/a.txt"), "new");
}

#[test]
fn a_mentioned_folder_is_listed() {
    let project = Project::new();
    project.write("deep/er/listed.txt", "x");
    let (mut terminal, model) = converse(&project, []);
    terminal.enter("look at @deep/ now", "done").leave();
    assert_has!(model.requests()[0].last(), "deep/er/listed.txt");
}

#[test]
fn a_denied_file_is_not_attached() {
    let project = Project::new();
    project.write("private.txt", "FILE-BODY\n");
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &["--deny-read", "private.txt"])
        .enter("see @private.txt now", "off limits")
        .expect("done")
        .leave();
    assert_lacks!(model.requests()[0].raw, "FILE-BODY");
}

#[test]
fn a_mention_of_no_file_is_named() {
    let project = Project::new();
    let (mut terminal, _model) = converse(&project, []);
    terminal.enter("see @src/mian.rs now", "no such file: src/mian.rs");
    terminal.expect("done").leave();
}

#[test]
fn a_run_attaches_nothing() {
    let project = Project::new();
    project.write("a.txt", "FILE-BODY\n");
    let model = Model::start(in_turn([]));
    project
        .against(&model, &["run", "see @a.txt"])
        .output()
        .unwrap();
    assert_lacks!(model.requests()[0].raw, "FILE-BODY");
}

#[test]
fn changes_are_shown_undone_and_redone() {
    let project = Project::new();
    let (mut terminal, model) = converse(&project, [write("a", "NEW-LINE\n")]);
    terminal
        .enter("one", "done")
        .enter("/diff", "+NEW-LINE")
        .enter("/undo", "removed a")
        .enter("/diff", "no changes")
        .enter("/redo", "restored a")
        .enter("two", "done")
        .leave();
    assert_eq!(project.read("a"), "NEW-LINE\n");
    assert_has!(model.requests().last().unwrap().raw, "brought back");
}

#[test]
fn redo_stays_within_its_conversation() {
    let project = Project::new();
    project.run([write("a", "x")], &[]).ok();
    project.zero(&["undo"]).ok();
    let (mut terminal, _model) = converse(&project, []);
    terminal.enter("/redo", "Nothing to redo").leave();
}

#[test]
fn a_plan_changes_nothing_until_it_is_approved() {
    let project = Project::new();
    let replies = [bash("touch early"), text("THE-PLAN"), write("late", "x")];
    let (mut terminal, _model) = converse(&project, replies);
    terminal.enter("/plan add a file", "THE-PLAN");
    terminal.expect("[y]es").press("y").expect("auto mode");
    terminal.expect("done").leave();
    assert!(!project.has("early"));
    assert!(project.has("late"));
}

#[test]
fn a_plan_that_is_refused_leaves_the_session_read_only() {
    let project = Project::new();
    let (mut terminal, _model) = converse(&project, [text("THE-PLAN")]);
    terminal
        .enter("/plan", "Planning")
        .enter("add a file", "THE-PLAN");
    terminal.expect("[y]es").press("n").expect("Still planning");
    terminal
        .enter("/mode", "read-only mode")
        .enter("/plan", "auto mode")
        .leave();
}

#[test]
fn a_projects_own_plan_command_keeps_its_name() {
    let project = Project::new();
    project.write(".claude/commands/plan.md", "OWN-PLAN-TEXT\n");
    let (mut terminal, model) = converse(&project, []);
    terminal.enter("/plan", "done").leave();
    assert_has!(model.requests()[0].last(), "OWN-PLAN-TEXT");
}

#[test]
fn cost_adds_up_all_turns() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &["-m", "claude-sonnet-5-6"])
        .enter("one", "done")
        .enter("two", "done")
        .enter("/cost", "2 requests")
        .expect("$0.0")
        .leave();
}

#[test]
fn a_new_effort_is_sent_and_outlasts_a_new_conversation() {
    let project = Project::new();
    let model = Model::start(in_turn([]));
    Terminal::open(
        &project,
        &model,
        &["--provider", "openai", "-m", "gpt-6.2-sol"],
    )
    .enter("/effort high", "high effort")
    .enter("/clear", "A new conversation")
    .enter("one", "done")
    .leave();
    assert_eq!(model.requests()[0].body()["reasoning"]["effort"], "high");
}

#[test]
fn a_fork_leaves_the_original_as_it_was() {
    let project = Project::new();
    let (mut terminal, model) = converse(&project, []);
    terminal
        .enter("FIRST", "done")
        .enter("/fork", "The original")
        .enter("SIDE-TRACK", "done")
        .leave();
    assert_has!(model.requests()[1].raw, "FIRST");
    let logs = std::fs::read_dir(project.store().join("sessions")).unwrap();
    let logs = logs.map(|log| std::fs::read_to_string(log.unwrap().path()).unwrap());
    let mut has_side_track: Vec<bool> = logs.map(|log| log.contains("SIDE-TRACK")).collect();
    has_side_track.sort();
    assert_eq!(has_side_track, [false, true]);
}

#[test]
fn a_continued_conversation_shows_its_last_turns() {
    let project = Project::new();
    project.run([text("OLD-ANSWER")], &[]).ok();
    let model = Model::start(in_turn([]));
    Terminal::open(&project, &model, &["--continue"])
        .expect("Resumed")
        .expect("OLD-ANSWER")
        .leave();
}

#[test]
fn a_table_at_the_end_of_an_answer_is_laid_out() {
    let project = Project::new();
    let (mut terminal, _model) = converse(&project, [text("| a | b |\n|---|---|\n| 1 | 2 |")]);
    terminal.enter("one", "──┼──").leave();
}

#[test]
fn the_users_command_shows_its_lines_and_keeps_them_when_it_is_stopped() {
    let project = Project::new();
    let (mut terminal, model) = converse(&project, []);
    terminal.enter("!echo LIVE-$((1+1)); sleep 300", "LIVE-2");
    terminal.press("\x1b").expect("stopped by the user");
    terminal.enter("why?", "done").leave();
    assert_has!(model.requests()[0].raw, "LIVE-2", "stopped by the user");
}

#[test]
fn words_do_not_overtake_a_command_that_waits() {
    let project = Project::new();
    let held = bash("echo LIVE-$((1+1)); until test -f go; do sleep 0.02; done");
    let (mut terminal, model) = converse(&project, [held, text("FIRST-END"), text("THE-PLAN")]);
    terminal.enter("start", "LIVE-2");
    terminal.press("/plan\r").expect("afterwards: /plan");
    terminal
        .press("LATER-WORDS\r")
        .expect("afterwards: LATER-WORDS");
    project.write("go", "");
    terminal
        .expect("THE-PLAN")
        .expect("[y]es")
        .press("n")
        .leave();
    assert_lacks!(model.requests()[1].raw, "LATER-WORDS");
    assert_has!(model.requests()[2].last(), "LATER-WORDS", "Plan only");
}

#[test]
fn the_model_knows_what_was_read_of_an_interrupted_reply() {
    let project = Project::new();
    let long = format!("OPTION-TWO\n{}", "more words\n".repeat(40));
    let stalling = text(&long).delivered(Delivery::StallsHalfway);
    let (mut terminal, model) = converse(&project, [stalling]);
    terminal
        .enter("options?", "OPTION-TWO")
        .press("\x1b")
        .expect("interrupted");
    terminal.enter("take it", "done").leave();
    assert_has!(model.requests()[1].raw, "OPTION-TWO");
}

#[test]
fn a_range_of_lines_is_attached_alone() {
    let project = Project::new();
    let lines: String = (1..=5000)
        .map(|number| format!("LINE-{number}.\n"))
        .collect();
    project.write("big.txt", lines);
    let (mut terminal, model) = converse(&project, []);
    terminal
        .enter("see @big.txt#L4000-4001 now", "done")
        .leave();
    assert_has!(model.requests()[0].raw, "LINE-4000.", "LINE-4001.");
    assert_lacks!(model.requests()[0].raw, "LINE-1.", "LINE-4002.");
}

#[test]
fn attachments_leave_the_window_room_and_the_rest_is_named() {
    let project = Project::new();
    let mut task = String::new();
    for number in 0..15 {
        project.write(
            &format!("f{number}"),
            "a line of some length\n".repeat(3000),
        );
        task += &format!("@f{number} ");
    }
    let (mut terminal, model) = converse(&project, []);
    terminal
        .enter(&format!("{task}now"), "not attached")
        .expect("done")
        .leave();
    assert_eq!(model.requests().len(), 1);
    assert!(model.requests()[0].raw.len() < 250_000);
}
