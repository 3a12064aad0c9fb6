//! Named rules, by example.

use std::sync::Arc;

use super::*;
use crate::{
    other_agents::claude_rule,
    settings::named_rules::{Anchors, Coverage, Effect, NamedRule},
};

fn with_rule(mode: Mode, effect: Effect, text: &str) -> Rules {
    let anchors = Anchors {
        home: "/none".into(),
        source: "/none".into(),
        root: "/none".into(),
        cwd: "/none".into(),
    };
    let mut named = Vec::new();
    for topic in claude_rule::topics(text, effect).unwrap() {
        named.push(NamedRule {
            effect,
            text: text.to_owned(),
            file: "settings.json".into(),
            coverage: Coverage::of(topic, effect, &anchors).unwrap(),
        });
    }
    let mut rules = rules(mode, &[], &[]);
    rules.settings.named_rules = Arc::new(named);
    rules
}

#[test]
fn an_allow_rule_approves_what_it_says_and_no_more() {
    for (rule, approved, other) in [
        ("Bash(make a)", "make 'a' 2>&1", "make a b"),
        ("Bash(make a b)", "make a b", "make 'a b'"),
        ("Bash(ls *)", "ls", "lsof"),
        ("Bash(ls:*)", "ls a && ls b", "ls a && make"),
        ("Bash(ls:*)", "ls -l a", "ls $(make)"),
        ("Bash(ls*)", "lsof -i", "ls/../make"),
        ("Bash(npm run test:*)", "npm run test:a", "npm run tests"),
        ("Bash(git * main)", "git log -5 main", "git log main a"),
        ("Bash(* --help *)", "npm --help a", "npm --help"),
        ("Bash(git commit -m ':*)", "git commit -m 'a b'", "git gc"),
        ("Bash(A=1 make >log)", "A=1 make >log", "A=1 make"),
        (r"Bash(echo '\(a\)')", "echo '(a)'", "echo a"),
    ] {
        let rules = with_rule(Mode::Ask, Effect::Allow, rule);
        assert_allowed(&rules, &[approved]);
        assert_confirmed(&rules, &[other]);
    }
}

#[test]
fn a_deny_rule_refuses_a_command_wherever_it_appears() {
    for (rule, denied, other) in [
        ("Bash(git push)", "echo $(git -C a push)", "git push a"),
        ("Bash(git push:*)", "sh -c 'git push $A'", "git log $A"),
        ("Bash(git -C *)", "git -C a log", "git log"),
        ("Bash(git * --force*)", "git push a --force", "git push a"),
        ("Bash(/bin/rm *)", "A=1 RM a", "rmdir a"),
        ("Bash(./scripts/*)", "ls; ./scripts/a", "ls"),
        ("Bash(cat * | wc)", "cat a|wc", "cat a"),
        ("Bash(* > a.txt)", "echo 1 > a.txt", "echo $A"),
        ("Bash(dd if=:*)", "dd if=a", "dd --help"),
        (r"Bash(find * -exec * \;)", r"env find . -exec a \;", "find"),
    ] {
        let rules = with_rule(Mode::Full, Effect::Deny, rule);
        let is_refused = matches!(verdict(&rules, denied), PermissionVerdict::Refuse(_));
        assert!(is_refused, "{rule}");
        assert_allowed(&rules, &[other]);
    }
}

#[test]
fn what_may_hide_a_denied_command_is_a_question() {
    let rules = with_rule(Mode::Full, Effect::Deny, "Bash(git push *)");
    assert_confirmed(&rules, &["git $A", "$A push"]);
}

#[test]
fn a_blanket_allow_keeps_the_sandbox_and_the_check_for_destruction() {
    let rules = with_rule(Mode::Ask, Effect::Allow, "Bash(*)");
    let judged = rules.judge_command("make >log", Access::Sandbox, true);
    assert_eq!(judged, (PermissionVerdict::Allow, Access::Sandbox));
    assert_confirmed(&rules, &["git reset --hard"]);
    for (asked, has_sandbox) in [
        (Access::Full, true),
        (Access::Network, true),
        (Access::Sandbox, false),
    ] {
        let (verdict, _) = rules.judge_command("make", asked, has_sandbox);
        assert!(matches!(verdict, PermissionVerdict::Confirm(_)));
    }
}

#[test]
fn a_rule_names_a_server_or_its_tools() {
    for (rule, covered, other) in [
        ("mcp__a", "mcp__a__b", "mcp__ab__c"),
        ("mcp__a__*", "mcp__a__b", "mcp__ab__c"),
        ("mcp__a__b", "mcp__a__b", "mcp__a__b__c"),
        ("mcp__a__get_*", "mcp__a__get_b", "mcp__a__set_b"),
    ] {
        let allowing = with_rule(Mode::Auto, Effect::Allow, rule);
        assert_eq!(allowing.judge_external(covered), PermissionVerdict::Allow);
        assert_ne!(allowing.judge_external(other), PermissionVerdict::Allow);
        let asking = with_rule(Mode::Full, Effect::Ask, rule);
        assert_ne!(asking.judge_external(covered), PermissionVerdict::Allow);
        assert_eq!(asking.judge_external(other), PermissionVerdict::Allow);
    }
}
