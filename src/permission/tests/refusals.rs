//! What a refusal says to the model, and which flags it advises.

use super::*;

fn concern(rules: &Rules, command: &str, asked: Access) -> Concern {
    match rules.judge_command(command, asked, true).0 {
        PermissionVerdict::Confirm(concern) | PermissionVerdict::Refuse(concern) => concern,
        PermissionVerdict::Allow => panic!("{command} is allowed"),
    }
}

fn in_auto_mode(command: &str) -> Concern {
    concern(&rules(Mode::Auto, &[], &[]), command, Access::Sandbox)
}

#[test]
fn only_the_part_at_fault_is_named() {
    for (command, part) in [
        ("make && git push && ls", "`git push`"),
        ("make; rm -rf \"$OUT\"/a", "`rm -rf \"$OUT\"/a`"),
        ("make; echo $(git reset --hard)", "`git reset --hard`"),
    ] {
        let concern = in_auto_mode(command);
        assert!(
            concern.reason.ends_with(&format!(": {part}")),
            "{concern:?}"
        );
        assert!(concern.advice.unwrap().contains("may be run alone"));
    }
}

#[test]
fn a_command_by_itself_has_no_rest() {
    assert_eq!(in_auto_mode("cd a && git push").advice, None);
}

#[test]
fn a_denial_names_its_part() {
    let rules = rules(Mode::Auto, &[], &["Touch"]);
    let concern = concern(&rules, "ls; env touch a", Access::Sandbox);
    assert!(concern.advice.unwrap().contains("`touch a`"));
}

#[test]
fn the_narrowest_flags_are_advised() {
    use {Access::*, Mode::*};
    for (mode, command, asked, flags) in [
        (Auto, "rm -r a; echo $?", Sandbox, "--allow 'rm -r a'"),
        (Auto, "rm -r $A", Sandbox, "--mode full"),
        (Ask, "echo $A", Sandbox, "--mode auto"),
        (Auto, "npm ci | tail", Network, "--allow-installs"),
        (Ask, "npm ci", Network, "--allow-installs --allow 'npm ci'"),
        (
            Auto,
            "rm -r a; npm ci",
            Network,
            "--allow-installs --allow 'rm -r a'",
        ),
        (Auto, "curl a | tail", Network, "--allow-network curl"),
        (Auto, "curl $A", Network, "--network"),
        (ReadOnly, "npm ci", Network, "--mode auto --allow-installs"),
        (ReadOnly, "ls", Access::Full, "--mode full"),
    ] {
        let concern = concern(&rules(mode, &[], &[]), command, asked);
        assert_eq!(concern.allow_with.unwrap(), flags, "{command}");
    }
}

#[test]
fn a_destructive_command_is_approved_only_where_it_stands_in_literal_words() {
    let rules = rules(Mode::Auto, &["rm -r a", "git push"], &[]);
    assert_allowed(
        &rules,
        &["rm -r a 2>&1; echo $?", "if ls >b; then rm -r a; fi"],
    );
    let commands = [
        "rm -r a $B",
        "X=1 rm -r a",
        "rm -r a >b",
        "rm -r a; echo $(rm -r a)",
        "rm -r a; env -C $B rm -r a",
        "rm -r a; $GIT reset --hard",
        "rm -r a; F=-r; rm $F b",
        "rm -r a; rm -r b; echo $?",
        "export GIT_DIR=b; git push",
    ];
    assert_confirmed(&rules, &commands);
}
