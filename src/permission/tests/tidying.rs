//! Which deletions and overwrites lose nothing.

use std::os::unix::fs::symlink;

use super::*;
use crate::host::Host;

/// A workspace and a home that both lie in `TMPDIR`, beside a folder `scratch`.
struct Disk {
    temp: tempfile::TempDir,
    rules: Rules,
}

impl Disk {
    fn new() -> Self {
        let base = fs::canonicalize("/var/tmp").unwrap();
        let temp = tempfile::tempdir_in(base).unwrap();
        let root = temp.path().join("work/project");
        for folder in [
            "src/__pycache__",
            "empty/inner",
            "ignored",
            ".git",
            "../../home/a",
        ] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::create_dir(temp.path().join("scratch")).unwrap();
        fs::write(root.join("src/a.py"), "").unwrap();
        fs::write(root.join("src/__pycache__/a.pyc"), "").unwrap();
        fs::write(root.join("ignored/.env"), "").unwrap();
        fs::write(root.join(".git/index"), ".ruff_cache/tracked\0").unwrap();
        symlink(root.join("src"), temp.path().join("link")).unwrap();
        symlink(root.join("src"), root.join(".mypy_cache")).unwrap();
        let vars = [("TMPDIR", temp.path()), ("OUT", &root)];
        let host = Host {
            vars: vars.map(|(name, value)| (name.into(), value.into())).into(),
            home: temp.path().join("home"),
        };
        let rules = Rules {
            cwd: root.clone(),
            git_dir: Some(root.join(".git")),
            root,
            surroundings: InheritedEnvironment::of(&host),
            ..rules(Mode::Auto, &[], &[])
        };
        Self { temp, rules }
    }

    /// Here home is the folder that holds the project.
    fn with_project_in_home() -> Self {
        let mut disk = Self::new();
        disk.rules.surroundings.home = disk.temp.path().join("work");
        disk
    }

    /// `@` stands for the temp folder.
    #[track_caller]
    fn assert_all(&self, are_allowed: bool, commands: &[&str]) {
        let mut wrong = Vec::new();
        for command in commands {
            let line = command.replace('@', self.temp.path().to_str().unwrap());
            if (verdict(&self.rules, &line) == PermissionVerdict::Allow) != are_allowed {
                wrong.push(command);
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}");
    }
}

#[test]
fn temp_folders_may_be_removed() {
    let commands = [
        "rm -rf @/scratch /tmp/zero-no-such-folder",
        "rm -rf @/scratch/* @/scratch/ @/scr*",
        "rm -rf $TMPDIR/scratch \"${TMPDIR:-/tmp}/scratch\"",
        "d=$(mktemp -d); touch \"$d/a\"; rm -rf \"$d\"",
        "d=\"$(mktemp -d -t a.XXXX)\" && cp -r . $d && cd $d && make; cd -; rm -rf ${d}",
        "d=`mktemp -d`; trap 'rm -rf \"$d\"' EXIT; ln -s a $d/b",
        "d=$(mktemp -d); cp a $d; mv $d/a a; rm -rf $d/zero-sub $d",
        "d=$TMPDIR/a$$; mkdir $d; rm -r $d",
        "cd @ && rm -rf scratch",
        "find @/scratch -type f -delete",
    ];
    Disk::new().assert_all(true, &commands);
}

#[test]
fn what_only_looks_like_temp_is_kept() {
    let commands = [
        "rm -rf /tmp",
        "rm -rf /tmp/*",
        "rm -rf @",
        "rm -rf $TMPDIR/",
        "rm -rf @/work",
        "rm -rf @/wor*",
        "rm -rf @/*/project",
        "rm -rf @/work/project/src",
        "rm -rf src",
        "rm -rf @/home/a",
        "rm -rf @/scratch src",
        "rm -rf @/scratch/../work",
        "rm -rf @/scratch/.*",
        "rm -rf @/link/",
        "rm -rf @/lin*/",
        "rm -rf @/link/a.py",
        "rm -rf @/$X",
        "cd @; rm -rf src",
        "mv src @/a; rm -rf @/a",
        "ln -s $PWD @/a; rm -rf @/a/src",
        "ln -s $PWD @/a; rm -rf @/a/",
        "sudo rm -rf @/scratch",
        "find @ -delete",
        "find @/link/ -delete",
        "find -L @/scratch -delete",
        "find @/scratch -exec rm -rf src {} +",
    ];
    Disk::new().assert_all(false, &commands);
}

#[test]
fn a_variable_that_may_hold_something_else_is_no_temp_folder() {
    let commands = [
        "rm -rf \"$d\"",
        "d=$(mktemp -d); d=src; rm -rf $d",
        "d=$(mktemp -d); d+=/../..; rm -rf $d",
        "d=$(mktemp -d); for d in src; do rm -rf $d; done",
        "d=$(mktemp -d); set src; for d; do rm -rf $d; done",
        "d=$(mktemp -d); read d; rm -rf $d",
        "d=$(mktemp -d); printf -v d src; rm -rf $d",
        "d=$(mktemp -d); export d=src; rm -rf $d",
        "d=$(mktemp -d); ((d = 1)); rm -rf $d",
        "(d=$(mktemp -d)); : ${d:=src}; rm -rf $d",
        "d=$(mktemp -d; echo src); rm -rf $d",
        "d=$(mktemp -d 'src XXX'); rm -rf $d",
        "d=$(mktemp -d); rm -rf ${d%/*}",
        "d=$(mktemp -d); rm -rf $d/..",
        "d=$(mktemp -d); rm -rf $d $(echo src)",
        "d=$(mktemp -d); rm -rf $d; rm -rf $(pwd)",
        "d=$(mktemp -d); rm -rf $d; $RM -rf src",
        "false && d=$(mktemp -d); rm -rf $d/*",
        "false && d=@/a; rm -rf $d@/work",
        "false && OUT=$(mktemp -d); rm -rf $OUT",
        "mktemp() { echo src; }; d=$(mktemp -d); rm -rf $d",
        "TMPDIR=.; rm -rf $TMPDIR/src",
        "d=$(mktemp -d); cd $d; rm -rf *",
    ];
    Disk::new().assert_all(false, &commands);
}

#[test]
fn caches_and_empty_folders_may_be_removed() {
    let commands = [
        "rm -rf empty",
        "rm -rf src/__pycache__/ .pytest_cache */__pycache__ node_modules/.cache",
        "cd $X && rm -rf __pycache__",
        "find . -name __pycache__ -exec rm -rf {} +",
        "find src -type d -name '__pycache__' -prune -exec rm -r {} \\; 2>/dev/null",
        "find . \\( -name __pycache__ -o -name '*.pyc' \\) -not -path './.venv/*' -delete",
        "find . -path ./.venv -prune -o -name __pycache__ -print0 | xargs -0 rm -rf",
        "find . -type d -empty -delete",
    ];
    Disk::new().assert_all(true, &commands);
}

#[test]
fn what_only_looks_like_a_cache_is_kept() {
    let commands = [
        "rm -rf ignored",
        "rm -rf node_modules",
        "rm -rf .ruff_cache",
        "rm -rf .mypy_cache/",
        "rm -rf src/__pycache__/..",
        "rm -rf ~/__pycache__",
        "mv src empty && rm -rf empty",
        "mv src __pycache__ && rm -rf __pycache__",
        "find . -delete -name __pycache__",
        "find . -name __pycache__ -o -delete",
        "find . ! -name __pycache__ -delete",
        "find . \\( -name __pycache__ -o -name src \\) -delete",
        "find . -name __pycache__ -exec rm -rf {}/.. \\;",
        "find . -name __pycache__ -exec rm -rf src {} +",
        "find . -name __pycache__ | xargs rm -rf",
        "find . -print0 | xargs -0 rm -rf",
        "find . -name __pycache__ -print0 | xargs -0 rm -rf src",
        "find . -name __pycache__ -print0; xargs -0 rm -rf",
        "find . -empty -delete",
    ];
    Disk::new().assert_all(false, &commands);
}

#[test]
fn gits_copy_of_a_file_may_not_replace_the_file() {
    let commands = [
        "git archive HEAD | tar x",
        "git archive HEAD src | tar -xvf - -C .",
        "git archive HEAD:src | tar xfC - src",
        "git archive HEAD | tar --extract --directory=@/link",
        "git archive HEAD | tar x -C \"$OUT\"",
        "git archive --prefix=new/ HEAD | tar x --strip-components=1",
        "git archive -o @/a.tar HEAD && tar xf @/a.tar",
        "git archive HEAD >@/a.tar; tar xf @/a.tar",
        "(cd @/scratch && ls); git archive HEAD | tar x",
        "cd @/missing; git archive HEAD | tar x",
        "git show HEAD:src/a.py > src/a.py",
        "timeout 5 git cat-file blob :0:src/a.py >| ./src/a.py",
        "cd src && git show HEAD:src/a.py >a.py",
        "sh -c 'git show HEAD:src/a.py >@/work/project/src/a.py'",
        "for f in $(git diff --name-only); do git show \"HEAD:$f\" >\"$f\"; done",
        "git show HEAD:src/a.py | tee src/a.py",
        "git show HEAD:src/a.py > $PWD/src/a.py",
        "git show HEAD:src/a.py > $HOME/../work/project/src/a.py",
        "git -C src show HEAD:./a.py > src/a.py",
        "cd src && git show HEAD:./a.py > ../src/a.py",
    ];
    Disk::new().assert_all(false, &commands);
}

#[test]
fn gits_copy_of_a_file_may_be_put_elsewhere() {
    let commands = [
        "git archive HEAD | tar x -C /tmp/zero-no-such-folder",
        "git archive HEAD | tar xfC - @/scratch",
        "git archive HEAD | (cd @/scratch && tar xf -)",
        "mkdir @/new && cd @/new && git -C ../work/project archive HEAD | tar x",
        "d=$(mktemp -d); git archive HEAD | tar x -C \"$d\"; rm -rf \"$d\"",
        "mkdir old && git archive HEAD | tar x -C old",
        "git archive --prefix=old/ HEAD | tar x",
        "git archive HEAD | tar x -C ~/old",
        "git archive HEAD | tar t",
        "git archive HEAD | tar xO src/a.py",
        "git archive -o @/a.tar HEAD; tar xf vendor.tar",
        "git show HEAD:src/a.py > @/a.py; echo new > src/a.py",
        "git show HEAD:src/a.py > ignored/.env",
        "git show HEAD:gone.py > gone.py",
        "git show HEAD:src/a.py >> src/a.py",
        "git show HEAD:src/a.py | diff - src/a.py | tee log",
        "for f in $(git ls-files); do git show HEAD:$f >@/scratch/$f; done",
    ];
    Disk::new().assert_all(true, &commands);
}

#[test]
fn the_projects_files_may_not_be_moved_into_home() {
    let commands = [
        "mv ignored/.env ~/env.bak",
        "mv ignored ..",
        "mkdir -p ~/.local/share/a && mv src/*.py \"$HOME/.local/share/a/\"",
        "mv -t ~ src/a.py",
        "cd src && mv a.py ../../a.$(date +%s)",
        "for f in src/*; do mv \"$f\" ~; done",
        "find src -name '*.py' -exec mv {} ~/old/ \\;",
        "ls src/*.py | xargs -I{} mv {} ~/old/",
        "ls src/*.py | xargs mv -t ~/old",
        "cd \"$(git rev-parse --show-toplevel)\" && mv ignored ~/old",
        "cd ~ && mv project/ignored old",
        "cd @/scratch; cd -; mv ignored ~/old",
        "(cd @/scratch && ls); mv ignored ~/old",
        "(cd src && ls); mv ignored ../old",
        "(cd src && ls); mv ignored/.e* ..",
        "(cd src && ls); mv ign* ..",
        "pushd src; pushd __pycache__; popd; popd; mv ignored ../old",
    ];
    Disk::with_project_in_home().assert_all(false, &commands);
}

#[test]
fn other_moves_and_copies_into_home_lose_nothing() {
    let commands = [
        "cp src/a.py ~/a.py",
        "mv src/a.py src/b.py",
        "mv src/a.py @/scratch",
        "mv @/scratch/tool ~/.local/bin/",
        "mv ~/a.py src/",
        "mv src/a.py \"$OUT\"",
        "cd src && mv a.py ../a.py && mv b.py ../b.py",
        "cd src && ls && cd .. && mkdir docs && mv README docs/",
        "cd src && ls && cd ../ignored && ls && mv .env env",
        "(cd ../other && ls); mv ignored src/",
        "x=$(cd .. && pwd); mv ignored kept",
        "ROOT=$(pwd); cd ~/other; ls; cd \"$ROOT\"; mv ignored kept",
        "mkdir new && cd new && tar xf ../a.tar && mv * .. && cd .. && rmdir new",
        "(mkdir new && cd new && touch ignored && mv ignored * ..)",
        "cd empty; touch ignored; mv ign* ../src/",
        "mkdir -p new/deep && cd new/deep && mv ../../src/a.py ..",
        "t=$(mktemp); echo 1 >\"$t\"; mv \"$t\" ~/.toolrc",
        "mkdir ~/.tool && cd ~/.tool && echo 1 >x.tmp && mv x.tmp x",
    ];
    Disk::with_project_in_home().assert_all(true, &commands);
}

#[test]
fn a_denied_prefix_is_not_feared_behind_a_variable_whose_value_is_certain() {
    let mut disk = Disk::new();
    disk.rules.settings.deny = vec!["sudo".into(), "rm -rf".into()];
    let certain = [
        "\"$HOME/bin/tool\" -V",
        "$PWD/tool -V",
        "d=$(mktemp -d); $d/venv/bin/pip -V",
        "t=$(mktemp); echo x >\"$t\"; rm \"$t\"",
        "rm \"$TMPDIR/x\"",
    ];
    disk.assert_all(true, &certain);
    let in_doubt = [
        "$HOME/bin/sudo ls",
        "HOME='sudo ls '; $HOME/tool",
        "read HOME; $HOME/tool",
        "PWD='sudo ls '; $PWD/tool",
        "false && t=/tmp/a; $t sudo ls",
        "$OUT/tool",
        "rm $FLAGS $HOME/a",
    ];
    disk.assert_all(false, &in_doubt);
}

#[test]
fn a_move_of_any_glob_gets_a_verdict() {
    let nested = format!("{}a{}", "{a,".repeat(2000), "}".repeat(2000));
    let commands = [nested, "*a".repeat(100_000)].map(|glob| format!("(cd src); mv {glob} src"));
    Disk::with_project_in_home().assert_all(true, &[&commands[0], &commands[1]]);
}

#[test]
fn a_denied_path_is_seen_behind_the_working_folder() {
    let mut disk = Disk::new();
    let file = disk.rules.root.join("src/a.py");
    disk.rules.settings.deny = vec![format!("rm {}", file.display())];
    disk.assert_all(false, &["rm $PWD/src/a.py", "cd src; rm $PWD/a.py"]);
    disk.assert_all(true, &["rm $PWD/src/b.py"]);
}
