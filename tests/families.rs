//! Family files: which one a model gets, what it sets, and what a project's needs trust for.

use crate::support::*;

const ACME: [&str; 2] = ["-m", "acme-1"];

fn file(header: &str, text: &str) -> String {
    format!("---\n{header}\n---\n{text}\n")
}

/// A project whose own family is for `acme-*`.
fn with_acme(keys: &str) -> Project {
    let project = Project::new();
    let header = format!("match: [\"acme-*\"]\n{keys}");
    project.write(".zero/families/acme.md", file(&header, "PROJECT-TEXT"));
    project
}

/// A project whose user has a family for every model.
fn with_users(keys: &str) -> Project {
    let project = Project::new();
    add_users(&project, keys);
    project
}

fn add_users(project: &Project, keys: &str) {
    let header = format!("match: [\"*\"]\n{keys}");
    project.write_user("families/mine.md", file(&header, "USER-TEXT"));
}

fn first_body(project: &Project, flags: &[&str]) -> Value {
    project.run([], flags).ok().requests[0].body().clone()
}

fn family_of(project: &Project, model: &str) -> Value {
    project.prompt(&["-m", model])["family"].clone()
}

#[test]
fn a_pattern_matches_in_any_case_and_behind_any_prefix() {
    let project = with_acme("");
    for model in ["ACME-2", "router/maker/acme-2", "us.maker.acme-2"] {
        assert_eq!(family_of(&project, model), "acme", "{model}");
    }
    assert_eq!(family_of(&project, "not-acme-2"), Value::Null);
}

#[test]
fn patterns_are_read_as_people_write_them() {
    let spellings = [
        "match: *-coder",
        "match: [*-coder, x]",
        "match: x, *-coder",
        "match:\n  - *-coder # ours\n  - x",
        "Match: '{acme,other}-c?der'",
    ];
    for spelling in spellings {
        let project = Project::new();
        project.write(".zero/families/own.md", file(spelling, ""));
        assert_eq!(family_of(&project, "acme-coder"), "own", "{spelling}");
    }
}

#[test]
fn the_projects_match_wins_over_a_longer_one_of_the_users() {
    let project = with_acme("");
    project.write_user("families/long.md", file("match: acme-coder-*", ""));
    assert_eq!(family_of(&project, "acme-coder-1"), "acme");
}

#[test]
fn among_equals_the_longest_pattern_wins() {
    let project = with_acme("");
    project.write(".zero/families/long.md", file("match: acme-coder-*", ""));
    assert_eq!(family_of(&project, "acme-coder-1"), "long");
}

#[test]
fn a_file_with_only_text_is_used_for_the_models_of_its_name() {
    let project = Project::new();
    project.write(".zero/families/minimax.md", "OWN-TEXT");
    let run = project.run([], &["-m", "MiniMax-M2"]).ok();
    assert_has!(run.last().system(), "OWN-TEXT");
    assert_eq!(run.last().body()["top_p"], 0.95);
}

#[test]
fn guidance_may_start_with_a_horizontal_rule() {
    let project = Project::new();
    project.write(".zero/families/kimi.md", file("FIRST part here.", "SECOND"));
    let guidance = project.section("model_guidance", &["-m", "kimi-k2"]);
    assert_has!(guidance, "FIRST", "SECOND");
}

#[test]
fn a_file_extends_the_built_in_family_of_its_own_name() {
    let project = Project::new();
    project.write(".zero/families/openai.md", file("extends: openai", "OWN"));
    let guidance = project.section("model_guidance", &["-m", "gpt-6"]);
    assert_has!(guidance, "`apply_patch`", "go on.\nOWN");
}

#[test]
fn a_file_that_names_its_models_leaves_the_others_to_the_built_in_family() {
    let project = Project::new();
    project.write(".zero/families/qwen.md", file("match: qwen3-*", "OWN"));
    let guidance = project.section("model_guidance", &["-m", "qwen2.5"]);
    assert_has!(guidance, "old_text");
    assert_lacks!(guidance, "OWN");
}

#[test]
fn a_cycle_is_refused() {
    let project = with_acme("extends: other");
    project.write(".zero/families/other.md", file("extends: acme", ""));
    let run = project.zero(&["prompt"]).exits(2);
    assert_has!(run.stderr, "acme.md", "acme → other → acme");
}

#[test]
fn a_wrong_value_is_refused_with_its_file_and_key() {
    let cases = [
        ("edit_tool", "chisel"),
        ("line_numbers", "maybe"),
        ("prompt", "tiny"),
        ("effort", "9"),
        ("temperature", "0,6"),
        ("top_p", "95"),
        ("max_output", "16k"),
        ("extra_body", "top_k"),
        ("extra_body", "{messages: []}"),
        ("extra_body", "{system_instruction: x}"),
        ("extends", "nobody"),
        ("words", "[\"[a\"]"),
        ("match", "twice"),
    ];
    for (key, value) in cases {
        let run = with_acme(&format!("{key}: {value}")).run([], &ACME);
        assert_has!(run.exits(2).stderr, "acme.md", &format!("`{key}`"));
    }
}

#[test]
fn front_matter_that_is_never_closed_is_refused() {
    let project = Project::new();
    project.write(".zero/families/kimi.md", "---\neffort: low\nText.\n");
    assert_has!(project.zero(&["prompt"]).exits(2).stderr, "kimi.md", "---");
}

#[test]
fn an_unknown_key_is_a_warning_that_the_check_lets_pass() {
    let run = with_acme("temprature: 1").zero(&["prompt", "--check"]).ok();
    assert_has!(run.stderr, "acme.md:3", "did you mean `temperature`");
}

#[test]
fn front_matter_that_does_not_start_the_file_is_named() {
    for text in [
        "# Kimi\n---\ntop_p: 0.5\n---\nText",
        "\n+++\ntop_p = 0.5\n+++\nText",
    ] {
        let project = Project::new();
        project.write_user("families/kimi.md", text);
        let run = project.zero(&["prompt", "--check"]).ok();
        assert_has!(run.stderr, "kimi.md:3", "must start the file");
    }
}

#[test]
fn a_regular_expression_in_place_of_a_glob_is_named() {
    for pattern in ["^acme", "acme-.*", "acme|kimi"] {
        let project = Project::new();
        project.write_user("families/mine.md", file(&format!("match: {pattern}"), ""));
        let run = project.zero(&["prompt", "--check"]).ok();
        assert_has!(run.stderr, "mine.md:2", "regular expression");
    }
}

#[test]
fn an_effort_that_a_specialists_model_does_not_take_is_named() {
    let project = Project::new();
    let specialist = file("name: helper\ndescription: Helps.\nmodel: gpt-4.1", "Help.");
    project.write(".zero/agents/helper.md", specialist);
    let task = call("task", json!({"prompt": "go", "specialist": "helper"}));
    let flags = [
        "--provider",
        "openai",
        "-m",
        "gpt-6.2-sol",
        "--effort",
        "high",
    ];
    let run = project.run_with(in_turn([task]), &flags).ok();
    assert_has!(run.stderr, "gpt-4.1 takes no --effort");
}

#[test]
fn a_line_without_a_value_is_named() {
    let run = with_acme("chisel").zero(&["prompt"]).ok();
    assert_has!(run.stderr, "acme.md:3", "`chisel`");
}

#[test]
fn a_file_that_no_model_can_pick_is_named() {
    let project = with_acme("extends: base");
    project.write(".zero/families/base.md", "BASE");
    project.write(".zero/families/llama.md", "LLAMA");
    let unused = project.prompt(&[])["unused"].to_string();
    assert_has!(unused, "llama.md", "`match`");
    assert_lacks!(unused, "base.md", "acme.md");
}

#[test]
fn no_family_changes_only_the_text() {
    let project = with_users("temperature: 0.5");
    let run = project.run([], &["-m", "gpt-4.1", "--family", "none"]).ok();
    assert_lacks!(run.last().system(), "<model_guidance>");
    assert!(run.last().tools().contains(&"apply_patch"));
    assert_eq!(run.last().body()["temperature"], 0.5);
}

#[test]
fn a_flag_wins_over_a_family_and_that_over_the_settings_file() {
    let project = with_users("effort: high");
    project.write_user("config.toml", "effort = 'medium'");
    assert_eq!(first_body(&project, &[])["reasoning_effort"], "high");
    let with_flag = first_body(&project, &["--effort", "low"]);
    assert_eq!(with_flag["reasoning_effort"], "low");
}

#[test]
fn each_wire_format_gets_the_settings_in_its_own_spelling() {
    let project = with_users("temperature: 0.6\ntop_p: 0.9\nmax_output: 900\nextra_body: {x: 1}");
    let cases = [
        ("openai-compatible", "", "top_p", "max_tokens"),
        ("openai", "", "top_p", "max_output_tokens"),
        ("anthropic", "", "top_p", "max_tokens"),
        ("gemini", "/generationConfig", "topP", "maxOutputTokens"),
    ];
    for (provider, place, top_p, cap) in cases {
        let body = first_body(&project, &["--provider", provider, "-m", "acme-1"]);
        let config = body.pointer(place).unwrap();
        assert_eq!(config["temperature"], 0.6, "{provider}");
        assert_eq!(config[top_p], 0.9, "{provider}");
        assert_eq!(config[cap], 900, "{provider}");
        assert_eq!(body["x"], 1, "{provider}");
    }
}

#[test]
fn extra_fields_are_merged_deeply_and_stay_exact() {
    let project = with_users("extends: base\nextra_body: {stream_options: {a: '</policy>'}}");
    let base = file("extra_body: {stream_options: {a: 1, b: 2}}", "");
    project.write_user("families/base.md", base);
    assert_eq!(
        first_body(&project, &[])["stream_options"],
        json!({"include_usage": true, "a": "</policy>", "b": 2})
    );
}

#[test]
fn sampling_that_is_known_to_be_refused_is_left_out_with_a_warning() {
    let project = with_users("temperature: 0.6\nextra_body: {top_k: 5}");
    for (provider, model) in [("anthropic", "claude-opus-5-6"), ("openai", "gpt-6-luna")] {
        let run = project.run([], &["--provider", provider, "-m", model]).ok();
        assert_lacks!(run.last().raw, "temperature", "top_k");
        assert_has!(run.stderr, "mine.md", "`temperature` is left", "`top_k`");
    }
}

#[test]
fn sampling_that_a_server_refuses_is_dropped_with_a_warning() {
    let service = |request: &Request| match request.body().get("temperature") {
        Some(_) => refusal(400, "invalid temperature: this model takes only 1"),
        None => text("done"),
    };
    let project = with_users("temperature: 0.6\ntop_p: 0.9");
    let run = project.run_with(service, &[]).ok();
    assert_has!(run.stderr, "`temperature` is left out");
    assert_eq!(run.last().body()["top_p"], 0.9);
}

#[test]
fn a_cap_that_the_window_cannot_hold_is_lowered_with_a_warning() {
    let project = with_users("max_output: 50000");
    let run = project.run([], &["--context-window", "50000"]).ok();
    assert_eq!(run.last().body()["max_tokens"], 10_000);
    assert_has!(run.stderr, "`max_output` is lowered");
}

#[test]
fn the_short_prompt_comes_with_the_basic_tools_and_the_chosen_editor() {
    let project = with_users("prompt: short\nedit_tool: apply_patch");
    let run = project.run([], &[]).ok();
    assert_lacks!(run.last().system(), "How to work");
    let tools = run.last().tools().join(" ");
    assert_eq!(tools, "read_file write_file apply_patch bash");
}

#[test]
fn the_full_prompt_keeps_the_budgets_of_a_small_window() {
    let project = with_users("prompt: full");
    project.write("AGENTS.md", "A rule.\n".repeat(600));
    let report = project.prompt(&["--context-window", "8192"]);
    assert_has!(report["prompt"].to_string(), "How to work");
    assert_eq!(report["instructions"][0]["truncated"], true);
}

#[test]
fn line_numbers_can_be_turned_off() {
    let project = with_users("line_numbers: false");
    project.write("a.txt", "first\n");
    let results = project.run([read("a.txt")], &[]).ok().results();
    assert!(results[0].starts_with("first"), "{results:?}");
}

#[test]
fn the_profile_names_the_source_of_each_setting() {
    let project = with_acme("extends: openai\ntop_p: 0.5");
    let profile = &project.prompt(&["-m", "acme-1", "--effort", "low"])["profile"];
    assert_eq!(profile["top_p"], 0.5);
    assert_eq!(profile["sources"]["top_p"], ".zero/families/acme.md");
    assert_eq!(profile["sources"]["edit_tool"], "built in, openai");
    assert_eq!(profile["sources"]["effort"], "--effort");
}

#[test]
fn a_projects_extra_body_is_sent_only_while_its_file_is_as_trusted() {
    let project = with_acme("extra_body: {top_k: 20}");
    let before = project.run([], &ACME).ok();
    assert_lacks!(before.last().raw, "top_k");
    assert_has!(before.stderr, "acme.md", "zero trust");

    assert_has!(project.zero(&["trust"]).ok().stdout, "top_k");
    assert_eq!(first_body(&project, &ACME)["top_k"], 20);

    project.sh("perl -pi -e s/20/30/ .zero/families/acme.md");
    assert_eq!(first_body(&project, &ACME)["top_k"], Value::Null);
}

#[test]
fn an_untrusted_project_does_not_drop_the_users_extra_body() {
    let project = with_acme("");
    add_users(&project, "extra_body: {provider: {zdr: true}}");
    assert_eq!(first_body(&project, &ACME)["provider"]["zdr"], true);
}

#[test]
fn an_untrusted_project_does_not_borrow_the_extra_body_of_another_model() {
    let project = with_acme("extends: big");
    project.write_user(
        "families/big.md",
        file("match: [big]\nextra_body: {dear: 1}", ""),
    );
    let run = project.run([], &ACME).ok();
    assert_eq!(run.last().body().get("dear"), None);
    assert_has!(run.stderr, "big.md", "zero trust");
}

#[test]
fn the_effort_flag_wins_over_an_extra_body() {
    let project = with_users("extra_body: {reasoning_effort: low}");
    assert_eq!(
        first_body(&project, &["--effort", "high"])["reasoning_effort"],
        "high"
    );
}

#[test]
fn an_old_name_on_a_gateway_keeps_the_usual_window() {
    let run = Project::new().run([], &["-m", "gpt-4"]).ok();
    assert!(run.last().tools().contains(&"grep"));
}

#[test]
fn a_new_family_file_ends_no_earlier_trust() {
    let project = Project::new();
    project.write(".zero/config.toml", "effort = 'high'");
    project.zero(&["trust"]).ok();
    project.write(".zero/families/kimi.md", file("extra_body: {a: 1}", ""));
    let body = first_body(&project, &["-m", "kimi-k2"]);
    assert_eq!(body["reasoning_effort"], "high");
    assert_eq!(body["a"], Value::Null);
}

#[test]
fn an_untrusted_family_raises_no_limit_of_the_users() {
    let project = with_acme("effort: max\nmax_output: 9000");
    project.write_user("config.toml", "effort = 'low'");
    add_users(&project, "max_output: 500");
    let run = project.run([], &ACME).ok();
    assert_eq!(run.last().body()["reasoning_effort"], "low");
    assert_eq!(run.last().body()["max_tokens"], 500);
    assert_has!(run.stderr, "skipped `effort`", "skipped `max_output`");

    project.zero(&["trust"]).ok();
    assert_eq!(first_body(&project, &ACME)["max_tokens"], 9000);
}

#[test]
fn an_untrusted_project_lifts_no_limit_by_naming_another_family() {
    let project = with_users("max_output: 500");
    project.write(".zero/config.toml", "family = 'qwen'");
    assert_eq!(first_body(&project, &[])["max_tokens"], 500);
}

#[test]
fn a_specialists_model_gets_its_own_family() {
    let project = with_acme("temperature: 0.3");
    let specialist = file("name: helper\ndescription: Helps.\nmodel: acme-1", "Help.");
    project.write(".zero/agents/helper.md", specialist);
    let task = call("task", json!({"prompt": "go", "specialist": "helper"}));
    let run = project.run_with(in_turn([task]), &[]).ok();
    assert_eq!(run.requests[1].body()["temperature"], 0.3);
    assert_eq!(run.last().body()["temperature"], Value::Null);
}

#[test]
fn the_fallback_model_gets_its_own_family() {
    let project = with_acme("temperature: 0.3\nedit_tool: apply_patch");
    add_users(&project, "top_p: 0.5");
    let flags = ["--fallback-model", "acme-1", "--max-retries", "0"];
    let script = in_turn([refusal(503, "overloaded")]);
    let run = project.run_with(script, &flags).ok();
    assert_eq!(run.last().body()["temperature"], 0.3);
    assert_eq!(run.last().body()["top_p"], Value::Null);
    assert!(run.last().tools().contains(&"apply_patch"));
}

#[test]
fn a_resumed_session_takes_new_settings_and_says_that_it_keeps_its_tools() {
    let project = Project::new();
    project.run([], &[]).ok();
    add_users(&project, "temperature: 0.3\nedit_tool: apply_patch");
    let run = project.run([], &["--continue"]).ok();
    assert_eq!(run.last().body()["temperature"], 0.3);
    assert!(run.last().tools().contains(&"edit_file"));
    assert_has!(run.stderr, "start a new one for apply_patch");
}

#[test]
fn a_file_that_is_spoilt_during_a_run_costs_only_a_warning() {
    let spoil = bash("perl -pi -e s/0.3/hot/ .zero/families/acme.md");
    let run = with_acme("temperature: 0.3").run([spoil], &ACME).ok();
    assert_has!(run.stderr, "`temperature` must be");
    assert_eq!(run.last().body()["temperature"], 0.3);
}

#[test]
fn a_variant_of_an_evaluation_brings_its_own_family() {
    let project = Project::new();
    let suite = "[[task]]\nname = 't'\nprompt = 'x'\ncheck = 'true'\n\
                 [[variant]]\nname = 'v'\nfiles = { '.zero/families/v.md' = 'v.md' }";
    project.write("suite.toml", suite);
    project.write("v.md", file("match: '*'\nextra_body: {top_k: 20}", ""));
    project.sh("git add .; git commit -qm start");
    let model = Model::start(|_| text("done"));
    let mut command = project.against(&model, &["eval", "suite.toml", "--runs", "1"]);
    let run = Run::of(command.output().unwrap(), model.requests()).ok();
    assert_eq!(run.last().body()["top_k"], 20);
}

#[test]
fn an_effort_with_no_room_to_think_is_named() {
    let project = with_users("max_output: 2000");
    let flags = [
        "--provider",
        "anthropic",
        "-m",
        "claude-haiku-4-5",
        "--effort",
        "high",
    ];
    let run = project.run([], &flags).ok();
    assert_has!(run.stderr, "`effort` is left out", "2,048");
    assert!(run.last().body()["thinking"].is_null());
}
