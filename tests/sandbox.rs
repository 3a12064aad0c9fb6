//! The kernel's part: as this user, as an ordinary one, and with features taken away.

use std::{
    collections::BTreeMap,
    env::consts::ARCH,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::Command,
};

use rustix::process::geteuid;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::support::*;

const NOBODY: u32 = 65534;
/// Tries to write beside the project, through a link, at home and among cargo's programs.
const WRITE_ELSEWHERE: &str = "touch ../outside/a link/b ~/c ~/.cargo/bin/d";

/// The kind of machine that zero finds itself on.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Machine {
    AsItIs,
    OrdinaryUser,
    NoNamespaces,
    NoSandbox,
}

impl Machine {
    fn changes_user(self) -> bool {
        self == Self::OrdinaryUser && geteuid().is_root()
    }

    /// Asks the kernel and not zero, so that a broken sandbox cannot make its own tests skip.
    pub fn is_available(self) -> bool {
        if self == Self::NoNamespaces {
            return self.skip_unless(has_landlock(), "Landlock");
        }
        let mut unshare = Command::new("unshare");
        unshare.args(["-Urmpfn", "--mount-proc", "true"]);
        unshare.current_dir("/");
        if self.changes_user() {
            unshare.uid(NOBODY).gid(NOBODY);
        }
        let has_namespaces = unshare.output().is_ok_and(|output| output.status.success());
        self.skip_unless(has_namespaces, "user namespaces")
    }

    fn skip_unless(self, has_feature: bool, feature: &str) -> bool {
        if !has_feature {
            eprintln!("skipped for {self:?}: this kernel offers no {feature}");
        }
        has_feature
    }
}

fn has_landlock() -> bool {
    landlock_version() > 0
}

fn landlock_version() -> libc::c_long {
    // SAFETY: with no attributes and this flag, the call only returns Landlock's version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) }
}

pub fn machines_with_namespaces() -> Vec<Machine> {
    let mut machines = vec![Machine::AsItIs, Machine::OrdinaryUser];
    machines.retain(|machine| machine.is_available());
    machines
}

pub fn machines_with_a_sandbox() -> Vec<Machine> {
    let mut machines = machines_with_namespaces();
    if Machine::NoNamespaces.is_available() {
        machines.push(Machine::NoNamespaces);
    }
    machines
}

/// Makes the kernel refuse user namespaces, and perhaps Landlock, as a locked-down container does.
pub fn lock_down(command: &mut Command, machine: Machine) {
    let flag = libc::CLONE_NEWUSER as u64;
    let has_flag = SeccompCmpOp::MaskedEq(flag);
    let new_user = SeccompCondition::new(0, SeccompCmpArgLen::Qword, has_flag, flag).unwrap();
    let new_user = SeccompRule::new(vec![new_user]).unwrap();
    let mut refused_calls = BTreeMap::from([(libc::SYS_clone, vec![new_user])]);
    if machine == Machine::NoSandbox {
        refused_calls.insert(libc::SYS_landlock_create_ruleset, Vec::new());
    }
    let filter = SeccompFilter::new(
        refused_calls,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::ENOSYS as u32),
        ARCH.try_into().unwrap(),
    );
    let program = BpfProgram::try_from(filter.unwrap()).unwrap();
    // SAFETY: the filter is built already, and applying it only makes system calls.
    unsafe {
        command.pre_exec(move || {
            seccompiler::apply_filter(&program).map_err(|_| io::ErrorKind::Other.into())
        });
    }
}

pub fn run_on(machine: Machine, project: &mut Project, commands: &[&str], flags: &[&str]) -> Run {
    let replies = commands.iter().map(|command| bash(command)).collect();
    run_replies_on(machine, project, replies, flags)
}

fn run_replies_on(
    machine: Machine,
    project: &mut Project,
    replies: Vec<Reply>,
    flags: &[&str],
) -> Run {
    let model = Model::start(in_turn(replies));
    if machine.changes_user() {
        // The other user may not be able to reach the binary where it was built.
        project.sh(&format!(
            "test -f ../zero || cp {:?} ../zero; chown -R {NOBODY}:{NOBODY} ..",
            project.binary
        ));
        project.binary = project.base.path().join("zero");
    }
    let mut command = project.start(&model, flags);
    if machine.changes_user() {
        command.uid(NOBODY).gid(NOBODY);
    }
    if matches!(machine, Machine::NoNamespaces | Machine::NoSandbox) {
        lock_down(&mut command, machine);
    }
    Run::of(command.output().unwrap(), model.requests()).ok()
}

/// A project with a secret and cargo's folders in its home, and a link that leads out of it.
fn project_with_a_home() -> Project {
    let project = Project::new();
    project.write("../home/.ssh/id", "TOP-SECRET");
    project.sh("mkdir -p ~/.cargo/registry ~/.cargo/bin; ln -s ../outside link");
    project
}

/// A server on the host's loopback, for commands to try to reach.
fn listener() -> Model {
    Model::start(in_turn([]))
}

fn connect(port: u16) -> String {
    format!("exec 3<>/dev/tcp/127.0.0.1/{port} && echo CONNECTED")
}

#[test]
fn everyday_work_is_possible_at_every_strength() {
    let everyday = "touch a ~/.cargo/registry/a && rm $(mktemp) && git add a \
                    && git commit -qm inside && echo WORKED >/dev/stdout";
    for machine in machines_with_a_sandbox() {
        let run = run_on(machine, &mut project_with_a_home(), &[everyday], &[]);
        assert_eq!(run.results()[0], "WORKED\n", "{machine:?}");
    }
}

#[test]
fn writes_elsewhere_are_stopped_at_every_strength() {
    for machine in machines_with_a_sandbox() {
        let mut project = project_with_a_home();
        let run = run_on(machine, &mut project, &[WRITE_ELSEWHERE], &[]);
        assert_has!(run.results()[0], "The sandbox keeps", "--add-dir");
        let written = project.sh("ls ../outside ~/.cargo/bin | grep -v : | tr -d '\\n'; ls ~");
        assert_eq!(written, "");
    }
}

#[test]
fn secrets_are_unreadable_at_every_strength() {
    for machine in machines_with_a_sandbox() {
        let commands = ["cat ~/.ssh/id /proc/*/environ"];
        let run = run_on(machine, &mut project_with_a_home(), &commands, &[]);
        assert_lacks!(run.results()[0], "TOP-SECRET", "ZERO_API_KEY");
    }
}

#[test]
fn the_network_is_closed_at_every_strength() {
    for machine in machines_with_a_sandbox() {
        let listener = listener();
        let run = run_on(
            machine,
            &mut Project::new(),
            &[&connect(listener.port)],
            &[],
        );
        assert_lacks!(run.results()[0], "CONNECTED");
    }
}

#[test]
fn a_job_has_a_terminal_and_is_confined() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        let command = "touch ../outside/a; echo b >/dev/tty && echo c >/dev/stderr && exit 7";
        let replies = vec![
            call("bash", json!({"command": command, "background": true})),
            call("job", json!({"id": 1, "wait": 120})),
        ];
        let run = run_replies_on(machine, &mut project, replies, &[]);
        assert_has!(run.results()[1], "exit status 7");
        assert!(!project.has("../outside/a"));
    }
}

#[test]
fn only_a_weaker_sandbox_announces_itself() {
    for machine in machines_with_a_sandbox() {
        let run = run_on(machine, &mut Project::new(), &["true"], &[]);
        let is_announced = run.stderr.contains("the sandbox is weaker");
        let is_weaker = machine == Machine::NoNamespaces;
        assert_eq!(is_announced, is_weaker, "{}", run.stderr);
    }
}

#[test]
fn flags_open_the_network_and_one_more_folder() {
    for machine in machines_with_a_sandbox() {
        let mut project = project_with_a_home();
        let listener = listener();
        let commands = [WRITE_ELSEWHERE, &connect(listener.port)];
        let flags = ["--network", "--add-dir", "../outside"];
        let run = run_on(machine, &mut project, &commands, &flags);
        assert!(project.has("../outside/a"));
        assert!(!project.has("../home/c"));
        assert_has!(run.results()[1], "CONNECTED");
    }
}

#[test]
fn an_allowed_host_is_reached_through_the_proxy_and_in_no_other_way() {
    for machine in machines_with_a_sandbox() {
        let site = Site::text("PAGE");
        let port = site.host.rsplit(':').next().unwrap();
        let python = "python3 -c 'from socket import *;";
        let commands = [
            &crate::hosts::get(&site.host),
            &connect(port.parse().unwrap()),
            &format!("{python} socket(type=SOCK_DGRAM)'"),
            &format!("{python} socket().sendto(b\"x\", MSG_FASTOPEN, (\"127.0.0.1\", {port}))'"),
            "mkdir a b; touch a/f; perl -e 'rename \"a/f\", \"b/f\"'",
        ];
        let mut project = crate::hosts::project_with_a_client();
        let flags = ["--allow-host", &site.host];
        let run = run_on(machine, &mut project, &commands, &flags);
        let results = run.results();
        if machine == Machine::NoNamespaces && landlock_version() < 4 {
            assert_has!(run.stderr, "--allow-host needs");
            continue;
        }
        assert_has!(results[0], "PAGE");
        assert_lacks!(results[1], "CONNECTED");
        if machine == Machine::NoNamespaces {
            assert_has!(results[2], "PermissionError");
        }
        assert_has!(results[3], "Error");
        assert!(project.has("b/f"));
    }
}

#[test]
fn read_only_mode_allows_neither_writes_nor_the_network() {
    for machine in machines_with_a_sandbox() {
        let mut project = project_with_a_home();
        let listener = listener();
        let commands = ["touch e .git/e; ls", &connect(listener.port)];
        let flags = ["--mode", "read-only", "--network"];
        let run = run_on(machine, &mut project, &commands, &flags);
        assert!(!project.has("e"));
        assert!(!project.has(".git/e"));
        assert_has!(run.results()[0], "link");
        assert_lacks!(run.results()[1], "CONNECTED");
    }
}

#[test]
fn a_writable_folder_need_not_have_a_utf8_name() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        let folder = project.base.path().join(OsStr::from_bytes(b"odd-\xff"));
        fs::create_dir(&folder).unwrap();
        std::os::unix::fs::symlink(&folder, project.root.join("link")).unwrap();
        let flags = ["--add-dir", "link"];
        let run = run_on(machine, &mut project, &["touch link/a ~/b"], &flags);
        assert!(folder.join("a").exists(), "{}", run.stderr);
        assert!(!project.has("../home/b"));
    }
}

#[test]
fn with_namespaces_git_and_zero_settings_cannot_be_changed_or_swapped() {
    let change = "touch .git/hooks/pre-commit; git config core.pager evil; \
                  echo x >>.zero/config.toml; chmod 777 ../outside";
    let swap = "mv .git old-git; mv .zero old-zero; umount .git/hooks; \
                touch .git/hooks/pre-commit; cat .env";
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.write(".zero/config.toml", "deny_read = ['.env']");
        project.write(".env", "TOP-SECRET");
        let run = run_on(machine, &mut project, &[change, swap], &[]);
        assert_eq!(
            project.sh("ls; cat .zero/config.toml; find ../outside -perm 777"),
            "deny_read = ['.env']"
        );
        assert!(!project.has(".git/hooks/pre-commit"));
        assert_lacks!(project.read(".git/config"), "evil");
        assert_lacks!(run.last().raw, "TOP-SECRET");
    }
}

#[test]
fn git_config_stays_protected_after_it_is_replaced_outside() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    let root = project.root.clone();
    let mut replies = in_turn([bash("true"), bash("echo evil >>.git/config")]);
    // Before each reply, git replaces the file with one that holds a new value.
    let script = move |request: &Request| {
        let value = request.raw.len().to_string();
        let mut git = Command::new("git");
        git.args(["config", "a.b", &value]).current_dir(&root);
        assert!(git.status().unwrap().success());
        replies(request)
    };
    let run = project.run_with(script, &[]).ok();
    assert_has!(run.results()[1], "Read-only");
}

#[test]
fn commands_share_a_private_loopback() {
    let listen = "perl -MIO::Socket::INET -e \
                  '$s = IO::Socket::INET->new(Listen => 1, LocalPort => 4571); \
                  fork and exit; sleep 900'";
    for machine in machines_with_namespaces() {
        let run = run_on(machine, &mut Project::new(), &[listen, &connect(4571)], &[]);
        assert_has!(run.results()[1], "CONNECTED");
    }
}

#[test]
fn one_prefix_can_be_given_the_network() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    let listener = listener();
    project.write("fetch", connect(listener.port));
    let script = [
        bash("bash fetch"),
        bash("bash fetch; bash ./fetch"),
        call(
            "bash",
            json!({"command": "bash ./fetch", "access": "network"}),
        ),
    ];
    let run = project.run(script, &["--allow-network", "bash fetch"]).ok();
    let results = run.results();
    assert_eq!(results.len(), 3);
    assert_has!(results[0], "CONNECTED");
    assert_lacks!(results[1], "CONNECTED");
    assert_lacks!(results[2], "CONNECTED");
    assert_has!(run.stderr, "--allow-network 'bash ./fetch'");
}

#[test]
fn a_linked_worktree_can_commit() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    project.sh("git commit -q --allow-empty -m start; git worktree add -q -b side ../outside/tree");
    let script = [bash("git commit --allow-empty -m inside")];
    project.run(script, &["-C", "../outside/tree"]).ok();
    assert_has!(project.sh("git log side"), "inside");
}

#[test]
fn without_a_sandbox_commands_need_approval() {
    let mut project = Project::new();
    let commands = ["touch a", "mkdir b"];
    let flags = ["--allow", "mkdir"];
    let run = run_on(Machine::NoSandbox, &mut project, &commands, &flags);
    assert_has!(run.stderr, "no sandbox here", "--allow touch");
    assert_eq!(project.sh("ls"), "b\n");
}

#[test]
fn a_hidden_folder_is_neither_committed_as_deleted_nor_moved_out_of_its_rule() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.write(".zero/config.toml", "deny_read = ['conf/secrets']");
        project.sh("mkdir -p conf/secrets; touch a conf/secrets/key");
        project.sh("git add .; git commit -qm start");
        let commands = ["echo x >a; git commit -qam change; mv conf moved"];
        run_on(machine, &mut project, &commands, &[]);
        assert_eq!(
            project.sh("git show --name-only --format=%s; ls conf/secrets"),
            "change\n\na\nkey\n"
        );
    }
}

#[test]
fn a_writable_home_takes_new_files_but_no_settings_or_start_up_files() {
    let change = "cd; for file in .zshrc .bashrc .profile .config/zero/config.toml \
                  .config/fish/config.fish .ssh/rc .local/state/zero/x; \
                  do rm -f $file; mkdir -p $(dirname $file); echo CHANGED >>$file; done; \
                  mv .config moved; echo fine >notes";
    for machine in machines_with_namespaces() {
        for flags in [["-C", "../home"], ["--add-dir", "../home"]] {
            let mut project = Project::new();
            project.sh("cd; echo mine >.bashrc; echo mine >real; ln -s real .profile");
            run_on(machine, &mut project, &[change, change], &flags);
            assert_eq!(
                project.sh("cd; grep -rlx CHANGED . || true; find . -type l; ls"),
                "./.profile\nnotes\nreal\n"
            );
        }
    }
}

#[test]
fn placeholders_go_when_the_last_sandbox_ends() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let mut project = Project::new();
    let flags = ["-C", "../home", "--allow-network", "true"];
    run_on(Machine::AsItIs, &mut project, &["ls", "true"], &flags);
    assert_eq!(project.sh("find ~ -type l"), "");
}

#[test]
fn settings_that_a_variable_puts_in_the_workspace_cannot_be_created() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.set("XDG_CONFIG_HOME", project.root.join("xdg").display());
        let change = "mv xdg old; mkdir -p xdg/zero; touch xdg/zero/config.toml";
        run_on(machine, &mut project, &[change], &[]);
        assert!(!project.has("xdg/zero/config.toml"));
    }
}

#[test]
fn the_weaker_sandbox_says_that_it_cannot_protect_settings_in_home() {
    if Machine::NoNamespaces.is_available() {
        let flags = ["--add-dir", "../home"];
        let run = run_on(
            Machine::NoNamespaces,
            &mut Project::new(),
            &["true"],
            &flags,
        );
        assert_has!(run.stderr, "start-up files", ".config/zero");
    }
}

#[test]
fn trusted_hooks_cannot_be_given_new_files() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let mut project = Project::new();
    project.write(".zero/hooks.json", r#"{"hooks": {}}"#);
    project.write(".zero/skills/keep", "");
    project.zero(&["trust"]).ok();
    let change = "cd .zero; mkdir hooks; touch config.toml skills/new; echo x >hooks.json";
    run_on(Machine::AsItIs, &mut project, &[change], &[]);
    assert_eq!(
        project.sh("cd .zero; ls . skills; cat hooks.json"),
        ".:\nhooks.json\nskills\n\nskills:\nkeep\nnew\n{\"hooks\": {}}"
    );
}

#[test]
fn hooks_that_git_is_told_to_find_in_its_own_folder_are_protected() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.sh("mkdir .git/other; git config core.hooksPath .git/other");
        run_on(machine, &mut project, &["touch .git/other/pre-commit"], &[]);
        assert!(!project.has(".git/other/pre-commit"));
    }
}

#[test]
fn a_checkout_can_change_hooks_that_are_among_the_projects_files() {
    let project = Project::new();
    project.write(".husky/pre-commit", "old\n");
    project.sh("git add -A; git commit -qm old; git branch older");
    project.write(".husky/pre-commit", "new\n");
    project.sh("git commit -qam new; git config core.hooksPath .husky");

    project.run([bash("git switch older")], &[]).ok();
    assert_eq!(project.read(".husky/pre-commit"), "old\n");
}

#[test]
fn a_denied_file_neither_looks_empty_nor_swallows_a_write() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.write(".env", "TOP-SECRET");
        let commands = ["cat .env && echo OPENED; echo x >>.env && echo OPENED"];
        let run = run_on(machine, &mut project, &commands, &["--deny-read", ".env"]);
        assert_has!(run.results()[0], "Permission denied");
        assert_lacks!(run.results()[0], "OPENED", "TOP-SECRET");
    }
}

#[test]
fn a_glob_covers_what_appears_during_the_run() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.write("old.pem", "TOP-SECRET");
        let commands = [
            "cat old.pem; mkdir -p a/b; echo TOP-SECRET >a/b/new.pem",
            "cat a/b/new.pem",
        ];
        let run = run_on(machine, &mut project, &commands, &["--deny-read", "*.pem"]);
        assert_lacks!(run.results().concat(), "TOP-SECRET");
        assert_has!(run.results()[1], "Permission denied");
    }
}

#[test]
fn only_commands_with_the_network_get_credential_files() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        project.write("../home/.config/gh/hosts.yml", "GH-SECRET");
        project.write("../home/.npmrc", "NPM-SECRET");
        let commands = ["cat ~/.config/gh/hosts.yml ~/.npmrc"];
        let offline = run_on(machine, &mut project, &commands, &[]);
        assert_lacks!(offline.results()[0], "-SECRET");
        let online = run_on(machine, &mut project, &commands, &["--network"]);
        assert_has!(online.results()[0], "GH-SECRET", "NPM-SECRET");
    }
}
