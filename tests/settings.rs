//! How layers of settings combine, and what is said about a file that is wrong.

use crate::support::*;

fn is_verbose(project: &Project, flags: &[&str]) -> bool {
    project.run([], flags).ok().stderr.contains("[PROMPT]")
}

/// Returns what zero says when it refuses the user's `config.toml`.
fn refusal_of(config: &str) -> String {
    let project = Project::new();
    project.write_user("config.toml", config);
    project.zero(&["prompt"]).exits(2).stderr
}

/// Returns the warnings about the user's `config.toml`.
fn warnings_about(config: &str) -> String {
    let project = Project::new();
    project.write_user("config.toml", config);
    project.zero(&["prompt"]).ok().stderr
}

#[test]
fn the_verbose_flag_beats_quiet_in_a_file() {
    let project = Project::new();
    project.write_user("config.toml", "quiet = true");
    assert!(is_verbose(&project, &["-v"]));
}

#[test]
fn the_quiet_flag_beats_verbose_in_a_file() {
    let project = Project::new();
    project.write_user("config.toml", "verbose = true");
    assert!(is_verbose(&project, &[]));
    assert!(!is_verbose(&project, &["-q"]));
}

#[test]
fn verbose_in_the_project_beats_quiet_in_the_users_file() {
    let project = Project::new();
    project.write_user("config.toml", "quiet = true");
    project.write(".zero/config.toml", "verbose = true");
    assert!(is_verbose(&project, &[]));
}

#[test]
fn a_layer_that_turns_quiet_off_decides_verbose_too() {
    let project = Project::new();
    project.write_user("config.toml", "verbose = true");
    project.write(".zero/config.toml", "quiet = false");
    assert!(!is_verbose(&project, &[]));
}

#[test]
fn a_file_that_turns_both_on_is_quiet_and_is_warned_about() {
    let project = Project::new();
    project.write_user("config.toml", "quiet = true\nverbose = true");
    let run = project.run([], &[]).ok();
    assert_lacks!(run.stderr, "[PROMPT]");
    assert_has!(run.stderr, "config.toml:2: `verbose` is ignored");
}

#[test]
fn an_unknown_key_is_reported_at_its_line() {
    let warnings = warnings_about("# Mine\nstyle = 'review'\ntimeout = 9\nmax_turn = 3\n");
    assert_has!(
        warnings,
        "config.toml:4: unknown key `max_turn` is ignored; did you mean `max_turns`?"
    );
    assert_eq!(warnings.lines().count(), 1);
}

#[test]
fn an_unknown_key_of_a_provider_is_reported_at_its_line() {
    let warnings = warnings_about("[providers.'a.b']\nwire = 'chat'\n\nheader = {}\n");
    assert_has!(
        warnings,
        "config.toml:4: [providers.a.b]: unknown key `header` is ignored; did you mean `headers`?"
    );
    assert_eq!(warnings.lines().count(), 1);
}

#[test]
fn a_key_that_is_only_a_flag_is_reported_at_its_line() {
    assert_has!(
        warnings_about("\njson = true"),
        "config.toml:2: `json` is ignored: it works only as the flag --json"
    );
}

#[test]
fn a_wrong_value_of_a_provider_names_its_whole_key() {
    assert_has!(
        refusal_of("[providers.own]\nwire = 'smoke'"),
        "config.toml: `providers.own.wire`: unknown value `smoke`"
    );
}

#[test]
fn a_provider_must_be_a_table() {
    assert_has!(
        refusal_of("providers.own = []"),
        "`providers.own` must be a table"
    );
}

#[test]
fn an_unknown_price_is_an_error() {
    assert_has!(
        refusal_of("[providers.own]\nprices = { input = 1, output = 2, cache = 3 }"),
        "providers.own.prices",
        "unknown field `cache`"
    );
}

#[test]
fn what_is_skipped_for_want_of_trust_names_its_file() {
    let project = Project::new();
    project.write(".zero/config.toml", "network = true");
    project.write(".mcp.json", "{}");
    assert_has!(
        project.zero(&["prompt"]).ok().stderr,
        ".zero/config.toml: skipped network: this project is not trusted",
        ".mcp.json: skipped: this project is not trusted"
    );
}

#[test]
fn a_repository_in_home_is_no_root_for_a_folder_below() {
    let project = Project::new();
    project.sh("git init -q ~; echo '*' >~/.gitignore");
    project.write("../home/scratch/mine.txt", "");
    let script = [
        call("glob", json!({"pattern": "*.txt"})),
        call("write_file", json!({"path": "../x", "content": "x"})),
    ];
    let run = project.run(script, &["-C", "../home/scratch"]).ok();
    assert_has!(run.stderr, "is not taken as the project");
    assert_has!(run.results()[0], "mine.txt");
    assert!(!project.has("../home/x"));
}

#[test]
fn a_run_in_home_warns_and_a_tool_must_ask_for_a_start_up_file() {
    let project = Project::new();
    let write = call("write_file", json!({"path": ".zshrc", "content": "x"}));
    let run = project.run([write], &["-C", "../home"]).ok();
    assert_has!(run.stderr, "your whole home folder");
    assert!(!project.has("../home/.zshrc"));
}

#[test]
fn a_file_of_settings_under_a_wrong_name_is_warned_about() {
    for (written, meant) in [
        ("hook.json", ".zero/hooks.json"),
        ("hooks.json.txt", ".zero/hooks.json"),
        ("config.yaml", ".zero/config.toml"),
        ("settings.json", ".zero/config.toml"),
        ("mcp.json", ".mcp.json"),
    ] {
        let project = Project::new();
        project.write(&format!(".zero/{written}"), "{}");
        let warnings = project.run([], &[]).ok().stderr;
        assert_has!(
            warnings,
            &format!("{written}: zero does not read this file")
        );
        assert_has!(warnings, meant);
    }

    let project = Project::new();
    project.write_user("confg.toml", "mode = \"ask\"");
    let warnings = project.zero(&["prompt"]).ok().stderr;
    assert_has!(warnings, "confg.toml: zero does not read this file");
}

#[test]
fn other_files_beside_the_settings_get_no_warning() {
    let project = Project::new();
    project.write_user("config.toml", "");
    for name in [
        "config.json",
        "hooks.example.json",
        "map.json",
        "mcp.json.bak",
    ] {
        project.write_user(name, "{}");
    }
    assert_lacks!(project.zero(&["prompt"]).ok().stderr, "does not read");
}
