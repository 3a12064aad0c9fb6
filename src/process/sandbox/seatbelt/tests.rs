//! The profile's text. What macOS makes of it is not tested.

use std::{
    fs,
    path::{Path, PathBuf},
};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

use super::{profile::MAX_PARAMETERS, *};
use crate::{
    process::sandbox::policy::GlobPatterns,
    workspace::{DeniedGlobs, DenyList},
};

fn paths<const N: usize>(names: [&str; N]) -> Vec<PathBuf> {
    names.map(PathBuf::from).to_vec()
}

fn in_project() -> Policy {
    Policy {
        writable: paths(["/w"]),
        ..Policy::default()
    }
}

/// The profile, with each parameter's value in its place.
fn rules(policy: &Policy) -> String {
    let mut arguments = SeatbeltProfile::of(policy).unwrap().into_arguments();
    let mut text = arguments.pop().unwrap().into_string().unwrap();
    for argument in &arguments {
        if let Some((name, value)) = argument.to_str().unwrap().split_once('=') {
            text = text.replace(&format!("(param \"{name}\")"), value);
        }
    }
    assert!(!text.contains("(param"), "{text}");
    text
}

#[track_caller]
fn assert_rules(policy: &Policy, wanted: &[&str]) {
    let text = rules(policy);
    for rule in wanted {
        assert!(text.lines().any(|line| line == *rule), "{rule}\n{text}");
    }
}

#[test]
fn no_name_reaches_the_text() {
    let odd = PathBuf::from("/ODD\") (allow");
    let policy = Policy {
        writable: vec![odd.clone()],
        protected: vec![odd.join(".git/hooks")],
        sealed: vec![odd.join(".zero")],
        closed: vec![odd.join("closed")],
        unreadable_globs: vec![GlobPatterns {
            base: odd,
            patterns: vec!["**/ODD\"*".into()],
        }],
        ..Policy::default()
    };
    let arguments = SeatbeltProfile::of(&policy).unwrap().into_arguments();
    let text = arguments.last().unwrap().to_str().unwrap();
    assert!(!text.contains("ODD"));
    assert_eq!(text.matches('(').count(), text.matches(')').count());
    assert!(arguments.contains(&"P0=/ODD\") (allow".into()));
}

#[test]
fn all_is_denied_by_default_and_the_network_is_only_loopback() {
    let loopback = "(allow network-outbound (remote ip \"localhost:*\"))";
    assert_rules(&in_project(), &["(deny default)", loopback]);
    let text = rules(&in_project());
    assert!(!text.contains("(allow default)") && !text.contains("(allow network*"));
    assert!(!text.contains("SecurityServer"));
}

#[test]
fn a_service_socket_is_closed_even_with_the_network() {
    let policy = Policy {
        sockets: paths(["/w/tmux"]),
        network: true,
        ..in_project()
    };
    let wanted = [
        "(allow network* system-socket)",
        "(deny network-outbound (subpath /w/tmux))",
        "(deny file-write* (subpath /w/tmux))",
    ];
    assert_rules(&policy, &wanted);
}

#[test]
fn the_folders_above_a_guarded_path_cannot_be_moved() {
    let policy = Policy {
        protected: paths(["/w/.git/hooks", "/home/.bashrc"]),
        unreadable: paths(["/w/conf/prod/key"]),
        reserved: paths(["/w/.config/fish"]),
        ..in_project()
    };
    let wanted = [
        "(deny file-write-unlink (literal /w))",
        "(deny file-write-unlink (literal /w/.git))",
        "(deny file-write-unlink (literal /w/conf))",
        "(deny file-write-unlink (literal /w/conf/prod))",
        "(deny file-write-unlink file-write-create (literal /w/.config))",
    ];
    assert_rules(&policy, &wanted);
    assert!(!rules(&policy).contains("(literal /home)"));
}

#[test]
fn links_and_sealed_folders_are_kept_as_they_are() {
    let policy = Policy {
        links: paths(["/w/.bashrc"]),
        sealed: paths(["/w/.zero"]),
        ..in_project()
    };
    let wanted = [
        "(deny file-write* (literal /w/.bashrc))",
        r"(deny file-write* (regex ^/w/\.zero/[^/]+$))",
    ];
    assert_rules(&policy, &wanted);
}

#[test]
fn an_opening_is_an_exception_and_opens_nothing_else_that_is_denied() {
    let policy = Policy {
        closed: paths(["/w/c", "/w/c/open/shut"]),
        openings: paths(["/w/c/open"]),
        unreadable: paths(["/w/c/open/.env"]),
        ..in_project()
    };
    let wanted = [
        "(deny file-read-data file-write* (require-all (subpath /w/c) (require-not (subpath /w/c/open))))",
        "(deny file-read-data file-write* (subpath /w/c/open/shut))",
        "(deny file-read* file-write* (subpath /w/c/open/.env))",
    ];
    assert_rules(&policy, &wanted);
    let text = rules(&policy);
    let (_, after_first_denial) = text.split_once("(deny network-outbound").unwrap();
    assert!(!after_first_denial.contains("(allow"));
}

#[test]
fn a_glob_denies_later_matches_and_pins_the_folders_of_present_ones() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    fs::create_dir(root.join("deep")).unwrap();
    fs::write(root.join("deep/a.pem"), "").unwrap();
    let policy = Policy {
        writable: vec![root.clone()],
        unreadable_globs: vec![GlobPatterns {
            base: root.clone(),
            patterns: vec!["**/*.pem".into()],
        }],
        ..Policy::default()
    };
    let pin = format!("(deny file-write-unlink (literal {}/deep))", root.display());
    assert_rules(&policy, &[&pin]);
    assert!(rules(&policy).contains(r"/(/?|.*/)[^/]*\.pem(/.*)?$) (require-not (regex ^"));
}

#[test]
fn a_glob_means_the_same_to_seatbelt_as_to_the_file_tools() {
    let patterns = r"**/.env* *.pem conf/*.key a/**/b ?.key k[0-9] k[!0-9] {a,b}/c x{,.bak} x{,}
        {a,{b,x}}/* é* a+(b)|$^ \*\x41 a-b&c~#";
    let names = r".env a/.env.local a/env a.pem a/a.pem apem a.pem/in conf/a.key conf/a/b.key a/b
        a/x/y/b ab a.key ab.key k1 kx k/x a/c b/c c/c x x.bak x.ba x/y éa ea a+(b)|$^ aab *x41 *A
        a-b&c~#";
    for base in ["/", "/w (1)/[x].y"].map(Path::new) {
        for pattern in patterns.split_whitespace() {
            let expression = regex::matches_of(base, pattern).unwrap();
            let expression = expression.to_str().unwrap();
            for unknown in ["(?", "(|", "|)", "()"] {
                assert!(!expression.contains(unknown), "{expression}");
            }
            let matcher = RegexMatcher::new(expression).unwrap();
            let denied = DenyList {
                globs: vec![DeniedGlobs::new(base.into(), vec![pattern.into()]).unwrap()],
                ..DenyList::default()
            };
            for name in names.split_whitespace() {
                let path = base.join(name);
                let is_match = matcher.is_match(path.as_os_str().as_encoded_bytes());
                assert_eq!(is_match.unwrap(), denied.covers(&path), "{pattern} {name}");
            }
        }
    }
}

#[test]
fn a_class_that_seatbelt_cannot_spell_denies_more() {
    let expression = regex::matches_of(Path::new("/w"), "a[].-]b").unwrap();
    assert_eq!(expression, "^/w/a[^/]b(/.*)?$");
}

#[test]
fn too_many_paths_are_an_error() {
    let mut policy = in_project();
    for number in 0..MAX_PARAMETERS {
        policy.unreadable.push(format!("/w/{number}").into());
    }
    let error = SeatbeltProfile::of(&policy).err().unwrap();
    assert!(error.to_string().contains("deny_read"), "{error}");
}

#[test]
fn the_strength_is_never_full() {
    let (_, strength) = enter(Some(in_project()), |_| {});
    assert!(matches!(strength, Strength::Weaker(what) if what.contains("untested")));
}
