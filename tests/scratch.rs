//! Scratch space in home, and the caches of package managers.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use crate::{
    sandbox::{Machine, machines_with_a_sandbox, machines_with_namespaces, run_on},
    support::*,
};

/// Writes the name of the folder that holds scratch space to the file `store`.
const NAME_THE_STORE: &str =
    "grep -o -m1 'zero-home-[^/]*' /proc/self/mountinfo >name; mv name store";

fn store_of(project: &Project) -> PathBuf {
    let name = project.read("store");
    assert_has!(name, "zero-home-");
    Path::new("/var/tmp").join(name.trim())
}

#[test]
fn new_entries_last_for_the_run_and_the_model_is_told() {
    let make = "cd; for folder in . .cache .local/share .local/state; \
                do mkdir -p $folder/new && echo KEPT >$folder/new/a; done";
    let show = "cd; cat new/a .cache/new/a .local/share/new/a .local/state/new/a";
    for machine in machines_with_namespaces() {
        for set_up in ["true", "mkdir -p ~/.cache/old ~/.local/{share,state}/old"] {
            let mut project = Project::new();
            project.sh(&format!("bash -c '{set_up}'"));
            let run = run_on(machine, &mut project, &[make, show], &[]);
            assert_has!(run.results()[0], "not kept", "home/new");
            assert_eq!(run.results()[1], "KEPT\n".repeat(4));
            assert_eq!(project.sh("find ~ -name new"), "");
        }
    }
}

#[test]
fn a_folder_that_a_variable_names_gets_scratch_space() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        let data = project.base.path().join("outside/data");
        project.set("XDG_DATA_HOME", data.display());
        let command = "echo KEPT >$XDG_DATA_HOME/new && cat $XDG_DATA_HOME/new";
        let run = run_on(machine, &mut project, &[command], &[]);
        assert_has!(run.results()[0], "KEPT\n");
        assert!(!data.join("new").exists());
    }
}

#[test]
fn what_exists_can_be_read_but_not_changed() {
    let change = "cd; for change in 'echo x >>file' 'rm file' 'mv folder moved' 'touch folder/a' \
                  'ln -sfn x link' 'touch .cache/old/a' 'mv .cache moved'; \
                  do eval $change 2>/dev/null && echo $change; done; cat file link; ls | wc -l";
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.sh(
            "cd; mkdir -p folder .cache/old; echo mine >file; ln -s file link; touch $(seq 300)",
        );
        let run = run_on(machine, &mut project, &[change], &[]);
        assert_eq!(run.results()[0], "mine\nmine\n303\n");
    }
}

#[test]
fn missing_settings_and_secrets_cannot_be_created() {
    let create = "cd; exec 2>/dev/null; mv .config moved; \
                  for file in .zshrc .gitconfig .config/zero/config.toml .config/fish/config.fish \
                  .local/state/zero/x .ssh/rc .netrc .git-credentials diary; \
                  do rm -f $file; mkdir -p $(dirname $file); echo x >$file && echo $file; done; \
                  echo END";
    for machine in machines_with_namespaces() {
        let flags = ["--deny-read", "~/diary"];
        let run = run_on(machine, &mut Project::new(), &[create], &flags);
        assert_eq!(run.results()[0], "END\n");
    }
}

#[test]
fn no_descriptor_leads_past_the_cover_of_a_secret() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.write("../home/.netrc", "TOP-SECRET");
        let command = "cat ~/.netrc /proc/[0-9]*/fd/*/.netrc";
        let run = run_on(machine, &mut project, &[command], &[]);
        assert_lacks!(run.results()[0], "TOP-SECRET");
    }
}

#[test]
fn a_workspace_in_home_stays_writable_and_protected() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.sh("git init -q ~/code/app");
        let command = "touch made ~/new ../beside .git/hooks/pre-commit";
        let run = run_on(
            machine,
            &mut project,
            &[command],
            &["-C", "../home/code/app"],
        );
        assert_has!(run.results()[0], "not kept");
        assert_eq!(
            project.sh("cd; ls . code code/app"),
            ".:\ncode\n\ncode:\napp\n\ncode/app:\nmade\n"
        );
        assert!(!project.has("../home/code/app/.git/hooks/pre-commit"));
    }
}

#[test]
fn commands_with_and_without_the_network_share_it() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        project.write(
            "fetch",
            "mkdir -p ~/.cache/pip; cp ~/offline ~/.cache/pip/a",
        );
        let commands = [
            "echo ONE >~/offline",
            "bash fetch",
            "cd ~/.cache/pip; echo TWO >>a; cat a",
        ];
        let flags = ["--allow-network", "bash fetch"];
        let run = run_on(machine, &mut project, &commands, &flags);
        assert_eq!(run.results()[2], "ONE\nTWO\n");
    }
}

#[test]
fn changes_to_the_real_home_show_in_the_next_command() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    project.sh("cd; echo old >replaced; touch removed; echo old >.netrc");
    let home = project.base.path().join("home");
    let mut replies = in_turn([bash("true"), bash("cd; ls; cat replaced .zshrc .netrc")]);
    let script = move |request: &Request| {
        if request.results().len() == 1 {
            for name in ["replaced", "added", ".zshrc", ".netrc"] {
                fs::write(home.join("next"), format!("new {name}\n")).unwrap();
                fs::rename(home.join("next"), home.join(name)).unwrap();
            }
            fs::remove_file(home.join("removed")).unwrap();
        }
        replies(request)
    };
    let run = project.run_with(script, &[]).ok();
    assert_has!(
        run.results()[1],
        "added\nreplaced\nnew replaced\nnew .zshrc\n"
    );
    assert_lacks!(run.results()[1], "new .netrc", "not kept");
}

#[test]
fn it_is_removed_at_the_end_with_its_read_only_folders() {
    for machine in machines_with_namespaces() {
        let mut project = Project::new();
        let commands = ["mkdir -p ~/a/b; chmod 500 ~/a", NAME_THE_STORE];
        run_on(machine, &mut project, &commands, &[]);
        assert!(!store_of(&project).exists());
    }
}

#[test]
fn it_does_not_stay_for_good_after_a_kill() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    let command = format!("{NAME_THE_STORE}; {}", nap());
    let model = Model::start(in_turn([bash(&command)]));
    let mut zero = project.start(&model, &[]);
    let mut zero = zero
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    eventually(|| project.has("store"));
    zero.kill().unwrap();
    zero.wait().unwrap();

    let store = store_of(&project);
    eventually(|| {
        Project::new().run([bash("true")], &[]).ok();
        !store.exists()
    });
}

#[test]
fn a_cache_is_kept_where_a_variable_puts_it() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        let outside = project.base.path().join("outside");
        project.set("UV_CACHE_DIR", outside.join("uv").display());
        project.set("GOPATH", format!("{}/go:/nonexistent", outside.display()));
        project.sh("mkdir -p ../outside/go/pkg/mod ../outside/go/bin");
        let command = "cd ../outside; touch uv/a go/pkg/mod/a go/bin/a";
        run_on(machine, &mut project, &[command], &[]);
        let written = project.sh("cd ../outside; find . -type f | sort");
        assert_eq!(written, "./go/pkg/mod/a\n./uv/a\n");
    }
}

#[test]
fn no_cache_variable_opens_home_or_a_folder_of_programs_or_settings() {
    for machine in machines_with_a_sandbox() {
        let mut project = Project::new();
        let home = project.base.path().join("home");
        project.sh("mkdir -p ~/.local/bin ~/.config");
        project.set("npm_config_cache", home.display());
        project.set("UV_CACHE_DIR", home.join(".local/bin").display());
        project.set("GOCACHE", home.join(".config").display());
        let command = "cd; touch made .local/bin/made .config/made";
        let run = run_on(machine, &mut project, &[command], &[]);
        assert_eq!(project.sh("find ~ -name made"), "");
        assert_has!(run.stderr, "npm_config_cache", "UV_CACHE_DIR", "GOCACHE");
    }
}

#[test]
fn a_file_tool_is_told_why_it_cannot_see_a_new_entry() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let script = [bash("mkdir ~/.new && echo 1 >~/.new/a"), read("~/.new/a")];
    let run = Project::new().run(script, &[]).ok();
    assert_has!(run.results()[1], "in scratch space");
}

#[test]
fn an_ignored_file_is_not_moved_where_it_would_be_lost() {
    if !Machine::AsItIs.is_available() {
        return;
    }
    let project = Project::new();
    project.write(".gitignore", "only-copy\n");
    project.write("only-copy", "KEPT");
    let run = project.run([bash("mv only-copy ~/backup")], &[]);
    assert_has!(run.results()[0], "would be lost", "copy them");
    assert_eq!(project.read("only-copy"), "KEPT");
}
