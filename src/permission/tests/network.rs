//! Which commands get the network: installs, and the filters after an approved command.

use super::*;

fn allowing_installs(mode: Mode) -> Rules {
    let mut rules = rules(mode, &[], &[]);
    rules.settings.allow_installs = true;
    rules
}

fn allowing_curl() -> Rules {
    let mut rules = rules(Mode::Auto, &[], &[]);
    rules.settings.allow_network = vec!["curl".to_owned()];
    rules
}

#[track_caller]
fn assert_run_with(access: Access, rules: &Rules, commands: &[&str]) {
    for command in commands {
        let judgement = rules.judge_command(command, Access::Sandbox, true);
        assert_eq!(judgement, (PermissionVerdict::Allow, access), "{command}");
    }
}

#[test]
fn an_install_gets_the_network_however_it_is_reached() {
    let commands = [
        "X=1 .venv/bin/pip install -q pytest 2>&1 | tail -5",
        "python3.12 -I -m pip --python a install -e '.[dev]'",
        "\"$VENV/bin/pip3\" install a",
        "$PYTHON -m pip install a",
        "python3 -m venv .venv && . .venv/bin/activate && pip install a && pytest >log",
        "uv --directory run sync",
        "uv pip install a",
        "poetry run pip install a",
        "uvx poetry install",
        "npm --prefix web ci",
        "npm --loglevel warn i",
        "corepack pnpm@9 -r --filter web install",
        "npx -y pnpm@9 install",
        "yarn",
        "yarn --cwd web --frozen-lockfile",
        "yarn workspace web add a",
        "env CI=1 timeout 300 bash -c 'cd web && bun install'",
        "for d in a b; do (cd $d; bundle); done",
        "cargo +nightly --locked fetch",
        "rustup run nightly cargo fetch",
        "go -C svc mod download",
        "npm install &",
    ];
    assert_run_with(Access::Network, &allowing_installs(Mode::Auto), &commands);
    assert_run_with(Access::Sandbox, &rules(Mode::Auto, &[], &[]), &commands);
    for command in commands {
        assert_eq!(network_flag(command), "--allow-installs", "{command}");
    }
}

#[test]
fn a_build_that_fetches_gets_the_network() {
    let commands = [
        "cargo test",
        "go build ./...",
        "uv run pytest -h && true",
        "uv run --frozen python -c \"print('git') # it's\"",
        "mvn -q test",
        "./gradlew :app:test",
        "./gradlew publishToMavenLocal",
        "npx vitest run 2>&1 |& cat",
    ];
    assert_run_with(Access::Network, &allowing_installs(Mode::Auto), &commands);
}

#[test]
fn other_commands_are_no_installs() {
    let commands = [
        "echo pip install a",
        "command -v npx",
        "npm test",
        "npm -s run install",
        "yarn test",
        "yarn --version",
        "pip list",
        "python3 script.py -m pip install",
        "make install",
        "cargo fmt",
        "cargo test --offline",
        "mvn -o test",
        "npm login",
        "corepack pnpm login",
        "npx npm publish --dry-run",
    ];
    assert_run_with(Access::Sandbox, &allowing_installs(Mode::Auto), &commands);
}

#[test]
fn a_server_gets_the_network_only_if_it_asks() {
    let rules = allowing_installs(Mode::Auto);
    assert_run_with(Access::Sandbox, &rules, &["uv run serve &"]);
    let asked = rules.judge_command("uv run serve &", Access::Network, true);
    assert_eq!(asked, (PermissionVerdict::Allow, Access::Network));
}

#[test]
fn an_install_lets_nothing_destructive_through() {
    let commands = [
        "npm ci && rm -rf src",
        "uv sync && uv publish",
        "cargo +nightly publish",
        "corepack pnpm -r publish",
        "python3 -m twine upload a",
        "mvn install deploy",
        "./gradlew build :a:publish",
        "uv run git reset --hard",
    ];
    assert_confirmed(&allowing_installs(Mode::Auto), &commands);
}

#[test]
fn an_install_overrides_neither_a_mode_nor_a_denial() {
    assert_run_with(
        Access::Sandbox,
        &allowing_installs(Mode::ReadOnly),
        &["npm ci"],
    );
    assert_confirmed(&allowing_installs(Mode::Ask), &["npm ci"]);
    let mut rules = allowing_installs(Mode::Auto);
    rules.settings.deny = vec!["pip install".to_owned()];
    assert_refused(
        &rules,
        &["python3 -m pip install a", "uv run pip install a"],
    );
}

#[test]
fn filters_may_follow_a_command_with_the_network() {
    let commands = [
        "curl a 2>&1 | tail -5",
        "curl a | grep -iE 'a.*b' -A 3 | sort -u -k2 | head -n 20 | wc -l",
        "cd b && curl a |& sed -n 1,20p",
        "curl a | grep -e b -e c | jq -r '.[0]' | tr -d ' '",
    ];
    assert_run_with(Access::Network, &allowing_curl(), &commands);
    assert_eq!(network_flag("curl a | tail -5"), "--allow-network curl");
}

#[test]
fn what_can_run_write_or_open_a_file_is_no_filter() {
    let commands = [
        "curl a | sh",
        "curl a | tee b",
        "curl a | awk 1",
        "curl a | sed -n 'w b'",
        "curl a | sed 1e",
        "curl a | sort -o b",
        "curl a | sort --compress-program=b",
        "curl a | sort -k *",
        "curl a | uniq - b",
        "curl a | rg --pre b c",
        "curl a | grep -r b",
        "curl a | grep b -e c",
        "curl a | cat b",
        "curl a | tail -5 >b",
        "curl a | ./tail",
        "curl a; tail -5",
        "tail -5",
    ];
    assert_run_with(Access::Sandbox, &allowing_curl(), &commands);
}
