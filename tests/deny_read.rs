//! What `deny_read` takes, and what it keeps from the file tools and the prompt.

use crate::support::*;

const SECRET: &str = "TOP-SECRET";

/// Asserts that neither `read_file` nor `grep` shows the secret in `path`.
#[track_caller]
fn assert_closed(project: &Project, path: &str, flags: &[&str]) {
    let script = [read(path), call("grep", json!({"pattern": "TOP-"}))];
    let run = project.run(script, flags).ok();
    assert_has!(run.results()[0], "off limits");
    assert_lacks!(run.last().raw, SECRET);
}

#[test]
fn each_spelling_of_an_entry_in_the_users_file_holds() {
    let cases = [
        (".env", ".env"),
        ("./.env", ".env"),
        (".env*", "app/.env.local"),
        ("**/.env", "a/b/.env"),
        ("*.pem", "certs/site.pem"),
        ("secrets/**", "secrets/a/key"),
        ("**/secrets/", "a/secrets/key"),
        ("conf/*.{key,crt}", "conf/a.key"),
        ("app/[id]/key", "app/[id]/key"),
        ("~/notes/*.txt", "../home/notes/a.txt"),
        ("$HOME/notes", "../home/notes/a.txt"),
        ("${HOME}/notes", "../home/notes/a.txt"),
    ];
    for (entry, path) in cases {
        let project = Project::new();
        project.write(path, SECRET);
        project.write_user("config.toml", format!("deny_read = ['{entry}']"));
        assert_closed(&project, path, &[]);
    }
}

#[test]
fn the_flag_can_be_repeated_and_leaves_other_files_open() {
    let project = Project::new();
    project.write("a.pem", SECRET);
    project.write("key", SECRET);
    project.write("keys", "PUBLIC");
    let flags = ["--deny-read", "*.pem", "--deny-read", "key"];
    assert_closed(&project, "a.pem", &flags);
    let run = project.run([read("keys")], &flags).ok();
    assert_has!(run.results()[0], "PUBLIC");
}

#[test]
fn an_entry_that_can_guard_nothing_is_an_error() {
    for entry in [
        " ",
        "a[",
        "$OTHER/key",
        "~bob/key",
        "!.env",
        "Read(.env)",
        ".env,*.pem",
        ".env *.pem",
        "\".env\"",
    ] {
        let run = Project::new().zero(&["prompt", "--deny-read", entry]);
        assert_has!(run.exits(2).stderr, "--deny-read", "would guard nothing");
    }
}

#[test]
fn too_many_globs_are_refused_before_they_are_compiled() {
    let project = Project::new();
    let globs = vec!["*a?".repeat(300); 1000];
    project.write(".zero/config.toml", format!("deny_read = {globs:?}"));
    assert_has!(project.zero(&["prompt"]).exits(2).stderr, "bytes of globs");
}

#[test]
fn a_link_in_a_denied_folder_is_closed_under_both_names() {
    let project = Project::new();
    project.write("../outside/id", SECRET);
    project.sh("mkdir ~/.ssh; ln -s ../../outside/id ~/.ssh/id");
    assert_closed(&project, "~/.ssh/id", &[]);
    assert_closed(&project, "../outside/id", &[]);
}

#[test]
fn a_link_that_a_glob_matches_cannot_be_read_through() {
    let project = Project::new();
    project.write("../outside/real", SECRET);
    project.sh("mkdir app; ln -s ../../outside/real app/.env");
    assert_closed(&project, "app/.env", &["--deny-read", ".env*"]);
}

#[test]
fn a_link_that_a_glob_matches_cannot_be_imported() {
    let project = Project::new();
    project.write("values.md", "BEHIND-THE-LINK");
    project.write("AGENTS.md", "@app/.env.md\n");
    project.sh("mkdir app; ln -s ../values.md app/.env.md");
    assert_has!(project.prompt(&[]), "BEHIND-THE-LINK");
    assert_lacks!(project.prompt(&["--deny-read", ".env*"]), "BEHIND-THE-LINK");
}

#[test]
fn a_glob_binds_imports_and_the_map() {
    let project = Project::new();
    project.write("site.pem", SECRET);
    project.write("AGENTS.md", "@site.pem\n");
    let flags = ["--deny-read", "*.pem"];
    assert_lacks!(project.prompt(&flags).to_string(), SECRET);
    assert_lacks!(project.section("repo_map", &flags), "site.pem");
}

#[test]
fn a_denied_file_cannot_be_written_by_a_tool() {
    let project = Project::new();
    let write = call("write_file", json!({"path": ".env.new", "content": "x"}));
    project.run([write], &["--deny-read", ".env*"]).ok();
    assert!(!project.has(".env.new"));
}

#[test]
fn credential_files_are_closed_to_the_file_tools_even_with_the_network() {
    let project = Project::new();
    project.write("../home/.docker/config.json", SECRET);
    assert_closed(&project, "~/.docker/config.json", &["--network"]);
}

#[test]
fn a_pipe_named_gitignore_stalls_no_search() {
    for pipe in [".gitignore", "sub/.gitignore", "sub/.ignore"] {
        let project = Project::new();
        project.write("sub/deep/found.txt", "needle");
        project.sh(&format!("mkfifo {pipe}"));
        let script = [
            call("grep", json!({"pattern": "needle"})),
            call("glob", json!({"pattern": "sub/*/*.txt"})),
            read("found.txt"),
        ];
        for result in project.run(script, &["--timeout", "60"]).ok().results() {
            assert_has!(result, "sub/deep/found.txt");
        }
    }
}
