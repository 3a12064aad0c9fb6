//! A key is masked on every way out of zero, also where text is cut.

use crate::support::*;

/// Enough of the key to do harm, from either end.
const KEY_PARTS: [&str; 2] = ["sk-test-01", "6789abcdef"];

#[track_caller]
fn assert_holds_no_key(text: &str) {
    for part in KEY_PARTS {
        assert_lacks!(text, part);
    }
}

#[test]
fn a_key_in_a_file_reaches_neither_the_model_nor_the_output_nor_the_log() {
    let project = Project::new();
    project.write("AGENTS.md", format!("Use {KEY}."));
    project.write("notes", KEY);
    let run = project.run([read("notes"), text(KEY)], &["--json"]).ok();
    assert_eq!(run.results(), [only_line("[redacted key]")]);
    assert_holds_no_key(&run.last().raw);
    assert_holds_no_key(&run.stdout);
    let log = only_entry(&project.store().join("sessions"));
    assert_holds_no_key(&std::fs::read_to_string(log).unwrap());
}

#[test]
fn a_key_in_the_prompt_is_masked_when_that_is_printed() {
    let project = Project::new();
    project.write("AGENTS.md", format!("Use {KEY}."));
    assert_has!(project.zero(&["prompt"]).ok().stdout, "Use [redacted key].");
}

#[test]
fn an_edit_that_quotes_the_mask_is_told_why_it_misses() {
    let project = Project::new();
    project.write("notes", format!("key={KEY}\nx=1\n"));
    let edit = json!({"path": "notes", "old_text": "key=[redacted key]\nx=1", "new_text": "x=2"});
    let run = project.run([call("edit_file", edit)], &[]).ok();
    assert_has!(run.results()[0], "stands for a key");
}

#[test]
fn a_hook_gets_no_key() {
    let project = Project::new();
    let hook = json!({"type": "command", "command": "cat >seen.json"});
    project.write_user(
        "hooks.json",
        json!({"hooks": {"PostToolUse": [{"hooks": [hook]}]}}),
    );
    project.write("notes", KEY);
    project.run([read("notes")], &[]).ok();
    assert_has!(project.read("seen.json"), "[redacted key]");
    assert_holds_no_key(&project.read("seen.json"));
}

#[test]
fn no_cut_of_a_result_leaves_half_a_key() {
    let project = Project::new();
    // Wherever a line of nothing but keys is cut, it is cut inside one.
    project.write("keys", format!("x{}", KEY.repeat(20_000)));
    let script = [
        read("keys"),
        bash("cat keys"),
        call("grep", json!({"pattern": "x"})),
    ];
    for result in project.run(script, &[]).ok().results() {
        assert_has!(result, "[redacted key]");
        let rest = result.replace("[redacted key]", "");
        assert_lacks!(rest, "sk-", "cdef");
    }
}

#[test]
fn no_cut_of_a_progress_line_leaves_half_a_key() {
    let project = Project::new();
    let command = format!("echo {}", KEY.repeat(40));
    assert_holds_no_key(&project.run([bash(&command)], &[]).ok().stderr);
}

const TOKEN: &str = "made-up-0123456789";

fn result_with(name: &'static str, value: &str, command: &str) -> String {
    let mut project = Project::new();
    project.set(name, value);
    project.run([bash(command)], &[]).ok().results().remove(0)
}

#[test]
fn a_variable_named_like_a_secret_reaches_commands_and_is_masked() {
    for name in ["GITHUB_TOKEN", "my_secret_x", "PGPASSWORD", "Deploy_Key"] {
        let result = result_with(name, TOKEN, &format!("env; echo length ${{#{name}}}"));
        assert_has!(result, &format!("{name}=[redacted key]\n"), "length 18");
    }
}

#[test]
fn each_line_of_a_secret_is_masked() {
    let pem = "-----BEGIN KEY-----\r\nmade-up-first-line\r\nmade-up-second-line\r\nend=\r\n-----END KEY-----\r\n";
    let command =
        r#"echo "$A_KEY"; echo $A_KEY | grep -o '[a-z-]*second[a-z-]*'; echo "$A_KEY" | head -2"#;
    let result = result_with("A_KEY", pem, command);
    assert_lacks!(result, "made-up", "end=");
    assert_has!(result, "-----BEGIN KEY-----\n[redacted key]");
}

#[test]
fn a_secret_is_masked_in_the_quotes_of_json_and_of_a_shell() {
    let as_json = r#"python3 -c 'import json, os; print(json.dumps(os.environ["A_SECRET"]))'"#;
    let command = format!("{as_json}; (export -p; set) | grep 'A_SECRET=.made'");
    let result = result_with("A_SECRET", r#"made-up"a\b$c'd-0123"#, &command);
    assert_lacks!(result, "made-up", "0123");
}

#[test]
fn a_path_is_no_secret_but_a_key_that_starts_with_a_slash_is() {
    let path = "/etc/made-up/id_rsa";
    assert_has!(result_with("SSH_KEY", path, "echo $SSH_KEY"), path);
    let result = result_with("SSH_KEY", "/made/up+0123456789", "echo $SSH_KEY");
    assert_eq!(result, "[redacted key]\n");
}

#[test]
fn the_mask_is_not_written_over_a_secret_in_a_file_that_quotes_it() {
    let mut project = Project::new();
    project.set("A_TOKEN", TOKEN);
    project.write(".env", format!("# [redacted key]\nA={TOKEN}\n"));
    let rewritten = "# [redacted key]\nA=[redacted key]\nB=1\n";
    project
        .run([read(".env"), write(".env", rewritten)], &[])
        .ok();
    assert_has!(project.read(".env"), TOKEN);
}

#[test]
fn the_secrets_of_a_server_that_never_starts_are_masked() {
    let project = Project::new();
    let server = json!({
        "disabled": true,
        "env": {"APIKEY": "made-up-in-env", "DB": "postgres://me:made-up-in-url@db", "TEAM": "the-blue-team"},
        "headers": {"Authorization": "Bearer made-up-in-header"},
    });
    project.write_user("mcp.json", json!({"mcpServers": {"off": server}}));
    project.write("notes", server.to_string());
    let result = project.run([read("notes")], &[]).ok().results().remove(0);
    assert_lacks!(result, "made-up");
    assert_has!(result, "the-blue-team");
}

#[test]
fn an_error_of_a_server_shows_no_credential_from_its_url() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    // It hangs up on every request.
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let mut project = Project::new();
    project.set("PIN", "pin42");
    let url = format!("http://me:${{PIN}}@{address}/${{PIN}}?p=${{PIN}}");
    project.write_user("mcp.json", json!({"mcpServers": {"far": {"url": url}}}));
    let run = project.run([], &[]).ok();
    assert_has!(run.stderr, "the MCP server far is skipped");
    assert_lacks!(run.stderr, "pin42");
}

fn project_that_hides(entry: &str) -> Project {
    let mut project = Project::new();
    project.set("CORP_A", "hidden-a");
    project.set("OTHER", "seen-b");
    project.write_user("config.toml", format!("hide_env = [\"{entry}\"]"));
    project
}

#[test]
fn a_hidden_variable_reaches_no_command_in_any_mode() {
    for mode in ["read-only", "auto", "full"] {
        let run = project_that_hides("CORP_*").run([bash("env")], &["--mode", mode]);
        assert_has!(run.results()[0], "seen-b");
        assert_lacks!(run.results()[0], "CORP_A");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_hidden_variable_cannot_be_read_back_in_the_sandbox() {
    let command =
        "cat /proc/{1,$PPID,$$}/environ 2>/dev/null | tr '\\0' '\\n' | grep -e ^CORP_A= -e ^OTHER=";
    let run = project_that_hides("CORP_A").run([bash(command)], &[]).ok();
    if run.stderr.contains("no sandbox") {
        eprintln!("skipped: this kernel offers no sandbox");
        return;
    }
    assert_has!(run.results()[0], "seen-b");
    assert_lacks!(run.results()[0], "hidden-a");
}

#[test]
fn no_command_runs_while_an_entry_of_hide_env_is_faulty() {
    for entry in ["$CORP_A", "CORP_.*", "CORP_.+"] {
        let project = project_that_hides(entry);
        let run = project.run([bash("touch ran")], &[]);
        assert!(!project.has("ran"));
        assert_has!(run.stderr, "hide_env");
    }
}

#[test]
fn a_secret_is_masked_in_json_that_is_only_ascii() {
    let mut project = Project::new();
    project.set("DB_PASSWORD", "pässwörd-made-up");
    let command = "python3 -c 'import json, os; print(json.dumps(os.environ[\"DB_PASSWORD\"]))'";
    let run = project.run([bash(command)], &[]).ok();
    assert_has!(run.results()[0], "[redacted key]");
}

#[test]
fn the_name_of_a_folder_is_no_secret() {
    let mut project = Project::new();
    project.write("payments-service/a", "");
    project.set("SONAR_PROJECT_KEY", "payments-service");
    let run = project.run([bash("ls")], &[]).ok();
    assert_has!(run.results()[0], "payments-service");
}
