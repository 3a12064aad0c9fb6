//! Commands and their verdicts, by example.

mod named;
mod network;
mod refusals;
mod tidying;

use std::{fs, process::Command};

use super::*;
use crate::protocol::{Grant, Mode};
use crate::settings::PermissionSettings;

pub(super) fn rules(mode: Mode, allow: &[&str], deny: &[&str]) -> Rules {
    let settings = PermissionSettings {
        mode,
        allow: allow.iter().map(ToString::to_string).collect(),
        deny: deny.iter().map(ToString::to_string).collect(),
        ..PermissionSettings::default()
    };
    Rules {
        settings,
        ..Rules::default()
    }
}

pub(super) fn verdict(rules: &Rules, command: &str) -> PermissionVerdict {
    let (verdict, _access) = rules.judge_command(command, Access::Sandbox, true);
    verdict
}

#[track_caller]
fn assert_allowed(rules: &Rules, commands: &[&str]) {
    for command in commands {
        assert_eq!(
            verdict(rules, command),
            PermissionVerdict::Allow,
            "{command}"
        );
    }
}

#[track_caller]
fn assert_confirmed(rules: &Rules, commands: &[&str]) {
    for command in commands {
        let verdict = verdict(rules, command);
        assert!(
            matches!(verdict, PermissionVerdict::Confirm(_)),
            "{command}"
        );
    }
}

#[track_caller]
fn assert_refused(rules: &Rules, commands: &[&str]) {
    for command in commands {
        let verdict = verdict(rules, command);
        assert!(matches!(verdict, PermissionVerdict::Refuse(_)), "{command}");
    }
}

/// The concern about `command` in ask mode, with nothing approved.
fn concern_about(command: &str) -> Concern {
    match verdict(&rules(Mode::Ask, &[], &[]), command) {
        PermissionVerdict::Confirm(concern) => concern,
        other => panic!("{command}: {other:?}"),
    }
}

#[track_caller]
fn assert_offers(command: &str, prefix: &str) {
    let grant = Grant::Prefixes {
        prefixes: vec![prefix.to_owned()],
        network: false,
    };
    assert_eq!(concern_about(command).always, Some(grant));
}

#[test]
fn a_chain_is_approved_if_a_prefix_matches_every_part() {
    let commands = [
        "cargo test -q",
        "ls *.rs && cargo 'test' 2>&1 | ls",
        "ls >/dev/null\nls \"a b\"",
        "ls 'a;b' \"c$\"",
    ];
    assert_allowed(&rules(Mode::Ask, &["cargo test", "ls"], &[]), &commands);
}

#[test]
fn a_prefix_matches_only_whole_words() {
    let commands = ["cargo testx", "cargo", "./ls"];
    assert_confirmed(&rules(Mode::Ask, &["cargo test", "ls"], &[]), &commands);
}

#[test]
fn a_prefix_approves_only_a_plain_chain() {
    let commands = [
        "A=1 ls",
        "ls $X",
        "ls <(x)",
        "ls >f",
        "(ls)",
        "ls >/dev/null x",
        "ls '",
    ];
    assert_confirmed(&rules(Mode::Ask, &["cargo test", "ls"], &[]), &commands);
}

fn denying_push_and_touch() -> Rules {
    rules(Mode::Full, &["git"], &["git push", "touch"])
}

#[test]
fn deny_sees_through_disguises() {
    let commands = [
        "git -C . -c a=b --no-pager push",
        "/usr/bin/git 'pu'sh",
        "git >/dev/null push",
        "sudo -u me env A=1 nice -n 5 timeout 5s touch x",
        "bash -ec \"sh -c 'touch x'\"",
        "echo $(touch x)",
        "if true; then t\\ouch x; fi",
        "tou\\\nch x",
        "find . -exec touch {} +",
        "echo x | xargs -I {} touch {}",
        "eval touch x",
        "echo 'touch x' | sh",
        "bash <<EOF\ntouch x\nEOF",
        "env -S 'touch x'",
        "bash -euo pipefail <<EOF\ntouch x\nEOF",
        "f() { touch x; }; f",
    ];
    assert_refused(&denying_push_and_touch(), &commands);
}

#[test]
fn deny_asks_where_it_cannot_tell() {
    let commands = [
        "$X x",
        "git $Y",
        "git {push,x}",
        "echo push | xargs git",
        ". <(cat x)",
        "/usr/bin/tou?h x",
        "git -c alias.p=push p",
        "curl x | sh",
        "$'touch' x",
        "env A=$B x",
    ];
    assert_confirmed(&denying_push_and_touch(), &commands);
}

#[test]
fn deny_ignores_a_denied_word_that_is_only_an_argument() {
    let commands = [
        "echo touch",
        "git commit -m push",
        "command -v touch",
        "env A=1 echo touch",
        "git log $X",
    ];
    assert_allowed(&denying_push_and_touch(), &commands);
}

#[test]
fn auto_mode_asks_about_destructive_commands() {
    let commands = [
        "rm -fR a",
        "rm a --recursive",
        "cd a && git reset --hard",
        "sh -c 'git clean -fd'",
        "git restore a",
        "git checkout HEAD a",
    ];
    assert_confirmed(&rules(Mode::Auto, &["rm -rf build"], &[]), &commands);
}

#[test]
fn auto_mode_runs_harmless_forms_and_approved_destructive_ones() {
    let commands = [
        "rm a",
        "rm -- -r",
        "git clean -n",
        "git reset a",
        "echo rm -rf a",
        "rm -rf build && make",
        "ls > a",
    ];
    assert_allowed(&rules(Mode::Auto, &["rm -rf build"], &[]), &commands);
}

#[test]
fn always_offers_the_program_and_its_subcommand() {
    assert_offers("cargo test -q", "cargo test");
    assert_offers("ls -a", "ls");
}

#[test]
fn always_never_offers_a_prefix_that_approves_anything() {
    for command in [
        "rm a",
        "git reset HEAD a",
        "python3 -c 'print(1)'",
        "rm -rf a",
        "git -C a status",
        "twine upload --dry-run a",
    ] {
        assert_offers(command, command);
    }
}

#[test]
fn the_advised_flag_nests_its_quotes_readably() {
    let concern = concern_about("python3 -c 'print(1)'");
    let flag = r#"--allow "python3 -c 'print(1)'""#;
    assert_eq!(concern.allow_with.unwrap(), flag);
}

#[test]
fn the_advised_flag_approves_the_command_when_it_is_pasted() {
    for command in [
        "rm a=b 50% größe",
        r#"sh -c 'echo $HOME! ^ \n'"#,
        r#"rm "it's" '' '#'"#,
    ] {
        let flag = concern_about(command).allow_with.unwrap();
        let paste = format!("set -- {flag}; printf %s \"$2\"");
        let output = Command::new("bash").args(["-c", &paste]).output().unwrap();
        let prefix = String::from_utf8(output.stdout).unwrap();
        assert_allowed(&rules(Mode::Ask, &[&prefix], &[]), &[command]);
    }
}

#[test]
fn a_stored_prefix_matches_however_it_is_quoted() {
    let rules = rules(Mode::Ask, &[r"rm a=b 'it'\''s'"], &[]);
    assert_allowed(&rules, &[r#"rm a=b "it's""#]);
}

#[test]
fn deny_sees_a_substitution_wherever_the_shell_runs_it() {
    let commands = [
        "cat <<E\n`touch x`\nE",
        "cat <<-E | wc\n\t'$(touch x)'\n\tE",
        "cat <<A <<'B'\n$(touch x)\nA\nB",
        "echo ${X:-`touch x`}",
        "echo \"${X:-'$(touch x)'}\"",
        "echo ${X/a/$(touch x)}",
        "echo $((1 + `touch x`))",
        "a[$(touch x)]=1",
        "let 'a[$(touch x)]'",
        "a=(b $(touch x))",
        "case a in $(touch x)) ;; esac",
        "echo $(case a in a) touch x;; esac)",
        ": >$(touch x)",
        "[[ a =~ `touch x` ]]",
        "cat <(touch x)",
        "echo `echo \\`touch x\\``",
        "echo $((touch x) )",
        "git rebase -x 'touch x' main",
        "git submodule foreach --recursive touch x",
    ];
    assert_refused(&denying_push_and_touch(), &commands);
}

#[test]
fn deny_ignores_what_is_only_text() {
    let commands = [
        "cat <<'E'\n`touch x` $(touch x) it's\nE",
        "cat <<\\E\n`touch x`\nE",
        "cat <<E\n\\`touch x\\` it's\ntouch x\nE",
        "git commit -m \"$(cat <<'E'\nDon't `touch` it :)\nE\n)\"",
        "echo '$(touch x)' # `touch x`",
        "case touch in touch) ;; esac",
        "for touch in touch; do :; done",
    ];
    assert_allowed(&denying_push_and_touch(), &commands);
}

#[test]
fn auto_mode_asks_about_what_probably_hides_a_destructive_command() {
    let commands = [
        "$GIT reset --hard",
        "$(which rm) -r a",
        "$SUDO rm -r a",
        "${X:-rm} -r a",
        "X='git reset --hard'; $X",
        "F=--hard; git reset $F",
        "git $ACTION",
        "git reset {--hard,HEAD}",
        "bash -c \"rm -rf $DIR\"",
        "bash -c $'cd a\\nrm -r b'",
        "eval \"$(echo git reset --hard)\"",
        "echo git reset --hard | sh",
        "echo cm0gLXIgYQ== | base64 -d | sh",
        "git config alias.undo 'reset --hard'",
        "cat <<$E\nrm -r a",
    ];
    assert_confirmed(&rules(Mode::Auto, &[], &[]), &commands);
}

#[test]
fn auto_mode_runs_everyday_commands_that_are_not_plain() {
    let commands = [
        "$PYTHON -m pytest -rf",
        "\"$VENV/bin/pip\" install -r requirements.txt",
        "$MAKE clean",
        "env A=$B PATH=$C/bin timeout $T make clean",
        "eval \"$(ssh-agent -s)\" && git status",
        "source \"$VENV/bin/activate\" && echo 'rm -r is next' | rev",
        "for f in *.tmp; do rm \"$f\"; done",
        "for d in a* b*; do git -C $d status; done",
        "for ((i = 0; i < 3; i++)); do git log -$i; done",
        "git commit -F - <<EOF\nDon't run git reset --hard in $PWD\nEOF",
        "git reset --soft $(git merge-base HEAD main)",
        "if [[ $(git status -s) =~ ^(M|A) ]]; then echo \"${#a[@]} ${b%.*}\"; fi",
        "f() { git diff \"$@\"; }; while read -r x; do f $x; done < <(ls)",
        "echo 'unclosed",
    ];
    assert_allowed(&rules(Mode::Auto, &[], &[]), &commands);
}

#[test]
fn any_nesting_or_length_gets_a_verdict() {
    let rules = rules(Mode::Auto, &[], &[]);
    let pieces = [
        "env ",
        "env -i ",
        "xargs ",
        "eval ",
        "$(",
        "\"$(",
        "${a:-",
        "$((",
        "(",
        "a=(",
        "$X ",
        "find -exec ",
        "cat <<E\n$(",
        "a=$a$a;",
        "{ ",
        "a[",
        "time ",
    ];
    for piece in pieces {
        assert_confirmed(&rules, &[&format!("{} rm -r a", piece.repeat(20_000))]);
    }
}

/// Auto mode in a folder that holds `src/a.txt`.
fn in_a_workspace(folder: &tempfile::TempDir) -> Rules {
    fs::create_dir(folder.path().join("src")).unwrap();
    fs::write(folder.path().join("src/a.txt"), "").unwrap();
    Rules {
        cwd: folder.path().to_owned(),
        ..rules(Mode::Auto, &[], &[])
    }
}

#[test]
fn git_asks_before_it_overwrites_uncommitted_work() {
    let commands = [
        "git checkout src",
        "git checkout -q src/a.txt",
        "git checkout -q HEAD gone",
        "git checkout '*.txt'",
        "git checkout :/",
        "git checkout $X",
        "git checkout -p",
        "git checkout --our x",
        "git checkout --pathspec-from-file=list",
        "git checkout -fb new",
        "cd src && git checkout a.txt",
        "git -C src checkout a.txt",
        "cd $X && git checkout main",
        "echo src | xargs git checkout",
        "git restore -sS a",
        "git restore --staged --no-staged a",
        "git reset --mer",
        "git checkout-index -af",
        "git merge-file --theirs a base b",
        "git read-tree -u --reset HEAD",
        "git switch --discard main",
        "git clean -fen",
        "git clean -n --no-dry-run -f",
        "git mv -f a b",
        "git mv a b && git checkout b",
        "git submodule update --force",
        "git submodule deinit -f a",
        "git submodule foreach 'git checkout a.txt'",
        "git rebase --exec='git reset --hard' main",
        "git merge --abort",
        "git diff | git apply -R",
        "git diff -R | git apply",
        "git diff-files -p | patch -Rp1",
        "git diff | patch -R -p1",
        "git read-tree -mu HEAD",
        "/usr/lib/git-core/git-reset --hard",
    ];
    assert_confirmed(&in_a_workspace(&tempfile::tempdir().unwrap()), &commands);
}

#[test]
fn git_changes_branches_unasked() {
    let commands = [
        "git checkout main",
        "git checkout -q feature/src",
        "git checkout -",
        "git checkout HEAD~1",
        "git checkout -bfix",
        "git checkout -b src origin/main",
        "git checkout -b \"$NAME\"",
        "cd src && git checkout main",
        "git switch -cfix",
        "git restore --staged src",
        "git rebase --continue",
        "git submodule update --init",
        "git mv a b",
    ];
    assert_allowed(&in_a_workspace(&tempfile::tempdir().unwrap()), &commands);
}

#[test]
fn a_prefix_may_be_written_as_other_agents_write_it() {
    for prefix in ["npm test *", "npm test:*", "Bash(npm test:*)", "npm te*"] {
        let commands = ["npm test", "npm test -- a"];
        assert_allowed(&rules(Mode::Ask, &[prefix], &[]), &commands);
        assert_confirmed(&rules(Mode::Ask, &[prefix], &[]), &["npm install"]);
        assert_refused(&rules(Mode::Full, &[], &[prefix]), &commands);
    }
}

#[test]
fn a_denied_wildcard_stands_for_any_words() {
    let rules = rules(Mode::Full, &[], &["git * --force"]);
    assert_refused(&rules, &["git push a b --force c"]);
    assert_confirmed(&rules, &["git push $X"]);
    assert_allowed(&rules, &["git push a"]);
}

#[test]
fn always_turns_no_glob_into_a_wildcard() {
    assert_offers("rm *", "rm '*'");
    assert_confirmed(&rules(Mode::Ask, &["rm '*'"], &[]), &["rm a"]);
}

#[test]
fn always_on_a_harmless_use_approves_no_other() {
    assert_offers("twine check dist/a", "twine check");
    assert_eq!(concern_about("env").always, None);
}

#[test]
fn an_mcp_tool_is_approved_only_by_its_server_or_its_full_name() {
    let tool = "mcp__db__get__all";
    for prefix in ["mcp__db", "mcp__db__*", tool] {
        let verdict = rules(Mode::Auto, &[prefix], &[]).judge_external(tool);
        assert_eq!(verdict, PermissionVerdict::Allow, "{prefix}");
    }
    for prefix in ["mcp", "mcp *", "mcp__d", "mcp__db__get"] {
        let verdict = rules(Mode::Auto, &[prefix], &[]).judge_external(tool);
        assert!(matches!(verdict, PermissionVerdict::Confirm(_)), "{prefix}");
    }
}
