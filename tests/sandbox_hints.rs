//! What the model and the user are told when the sandbox is in a command's way.

use crate::{
    sandbox::{Machine, machines_with_a_sandbox, machines_with_namespaces, run_on},
    support::*,
};

/// Says what curl does when it has no network.
const FAILING_FETCH: &str = "echo 'curl: (6) Could not resolve host: files.example' >&2; exit 6";

#[test]
fn a_write_behind_a_pipe_is_named_with_its_folder() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        let command = "mkdir -p ../outside/new 2>&1 | cat; seq 300";
        let run = run_on(machine, &mut project, &[command], &[]);
        let flag = format!("--add-dir {}/outside", project.base.path().display());
        assert_has!(run.results()[0], "outside/new read-only", &flag);
        assert_lacks!(run.results()[0], "access");
        assert_has!(run.stderr, &flag);
    }
}

#[test]
fn a_missing_network_is_answered_with_the_host_and_what_has_it() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        project.write("fetch", FAILING_FETCH);
        let flags = ["--allow-network", "make deps"];
        let run = run_on(machine, &mut project, &["sh fetch 2>&1 | tail -1"], &flags);
        assert_has!(run.results()[0], "no network", "make deps");
        assert_lacks!(run.results()[0], "access");
        assert_has!(run.stderr, "--allow-host files.example");
    }
}

#[test]
fn a_credential_file_is_named() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        project.write("../home/.kube/config", "TOP-SECRET");
        let run = run_on(machine, &mut project, &["cat ~/.kube/config"], &[]);
        assert_has!(run.results()[0], ".kube/config is a credential file");
    }
}

#[test]
fn a_denied_key_is_named() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        project.write("../home/.ssh/id", "TOP-SECRET");
        let run = run_on(machine, &mut project, &["cat ~/.ssh/id"], &[]);
        assert_has!(run.results()[0], ".ssh/id (deny_read)");
    }
}

#[test]
fn a_missing_start_up_file_is_explained_only_when_it_is_written() {
    for machine in machines_with_namespaces() {
        let commands = ["echo x >>~/.zshrc", "cat ~/.zshrc"];
        let run = run_on(machine, &mut Project::new(), &commands, &[]);
        assert_has!(run.results()[0], "The sandbox protects");
        assert_lacks!(run.results()[1], "sandbox");
    }
}

#[test]
fn quoted_words_and_other_causes_draw_no_hint() {
    let commands = [
        "cat log; exit 1",
        "grep -rn resolve .",
        "./log",
        "sh own-fault",
    ];
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        project.write(
            "log",
            "touch: /x: Read-only file system\ncurl: Could not resolve host: a.example\n",
        );
        project.write(
            "own-fault",
            "echo 'psql: permission denied for table users'; exit 1",
        );
        let run = run_on(machine, &mut project, &commands, &[]);
        assert_lacks!(run.results().concat(), "sandbox");
    }
}

#[test]
fn a_refused_connection_draws_a_hint_only_if_the_server_is_up_outside() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let server = Model::start(in_turn([]));
    let up = format!("exec 3<>/dev/tcp/127.0.0.1/{}", server.port);
    let commands = [&up, "exec 3<>/dev/tcp/127.0.0.1/2"];
    let run = run_on(Machine::AsItIs, &mut Project::new(), &commands, &[]);
    assert_has!(run.results()[0], "localhost of its own");
    assert_lacks!(run.results()[1], "sandbox");
}

#[test]
fn git_failing_on_a_denied_tracked_file_gets_a_hint() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    project.write(".env.example", "A=");
    project.sh("git add -A && git commit -qm example");
    let script = [bash("git diff"), bash("git add -u")];
    let run = project.run(script, &["--deny-read", ".env*"]).ok();
    for result in run.results() {
        assert_has!(result, "deny_read");
    }
}
