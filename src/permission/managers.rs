//! The package managers that zero knows, and what their subcommands do.

/// One package manager. A verb may have several words, and the lists are separated by commas.
pub struct ManagerVerbs {
    pub programs: &'static str,
    /// These fetch packages, by themselves or as they build.
    pub installs: &'static str,
    /// These fetch what is missing, and then run a program that may be anything.
    pub runs: &'static str,
    /// These are followed by another command.
    pub launches: &'static str,
    pub publishes: &'static str,
}

/// In a list of verbs, this stands for every use of the program.
pub const ANY: &str = "*";
/// In a list of verbs, this stands for the program with nothing but options.
pub const BARE: &str = "-";

const NONE: ManagerVerbs = ManagerVerbs {
    programs: "",
    installs: "",
    runs: "",
    launches: "",
    publishes: "",
};

pub const MANAGERS: &[ManagerVerbs] = &[
    ManagerVerbs {
        programs: "pip",
        installs: "install, download, wheel, lock, index",
        ..NONE
    },
    ManagerVerbs {
        programs: "uv",
        installs: "sync, add, remove, lock, venv, build, export, tree, pip install, pip sync, \
            pip compile, tool install, tool upgrade, python install",
        runs: "run, tool run",
        launches: "run, tool run",
        publishes: "publish",
    },
    ManagerVerbs {
        programs: "poetry, pipenv, pdm, rye",
        installs: "install, sync, add, remove, lock, update, upgrade, build, self add",
        launches: "run",
        publishes: "publish",
        ..NONE
    },
    ManagerVerbs {
        programs: "hatch, flit, pixi, pipx",
        installs: "install, add, update, upgrade, lock, inject, build, test, env create",
        runs: "run",
        launches: "run",
        publishes: "publish, upload",
    },
    ManagerVerbs {
        programs: "conda, mamba, micromamba",
        installs: "install, create, update, env create, env update",
        launches: "run",
        ..NONE
    },
    ManagerVerbs {
        programs: "pip-compile, pip-sync, pyproject-build, tox, nox",
        installs: ANY,
        ..NONE
    },
    ManagerVerbs {
        programs: "twine",
        publishes: "upload",
        ..NONE
    },
    ManagerVerbs {
        programs: "pre-commit",
        installs: "install, install-hooks, run, autoupdate",
        ..NONE
    },
    ManagerVerbs {
        programs: "npm",
        installs: "install, i, ci, clean-install, add, update, up, upgrade, uninstall, remove, rm, \
            dedupe, rebuild, install-test, it, install-ci-test, cit, pack, audit fix, cache add",
        runs: "exec, x, create",
        launches: "exec, x",
        publishes: "publish, unpublish",
    },
    ManagerVerbs {
        programs: "pnpm",
        installs: "install, i, add, update, up, upgrade, remove, rm, fetch, dedupe, rebuild, \
            import, install-test, it, store add",
        runs: "dlx, create",
        launches: "dlx, exec",
        publishes: "publish, unpublish",
    },
    ManagerVerbs {
        programs: "yarn, yarnpkg",
        installs: "-, install, add, up, upgrade, remove, dedupe, global add, workspaces focus, \
            set version, workspace * add, workspace * install, workspace * remove",
        runs: "dlx, create",
        launches: "dlx, exec",
        publishes: "publish, npm publish, workspace * publish, workspace * npm publish",
    },
    ManagerVerbs {
        programs: "bun",
        installs: "install, i, ci, add, a, update, remove, rm",
        runs: "x, create",
        launches: "x",
        publishes: "publish",
    },
    ManagerVerbs {
        programs: "deno",
        installs: "install, add, cache, test, check",
        runs: "run",
        publishes: "publish",
        ..NONE
    },
    ManagerVerbs {
        programs: "corepack",
        installs: "install, prepare, use, up, pack",
        runs: "pnpm, pnpx, yarn, npm, npx",
        launches: ANY,
        ..NONE
    },
    ManagerVerbs {
        programs: "npx, pnpx, bunx, uvx",
        runs: ANY,
        launches: ANY,
        ..NONE
    },
    ManagerVerbs {
        programs: "playwright, cypress",
        installs: "install",
        ..NONE
    },
    ManagerVerbs {
        programs: "cargo",
        installs: "fetch, install, add, remove, update, vendor, generate-lockfile, metadata, tree, \
            build, b, check, c, test, t, bench, clippy, doc, fix, rustc, nextest",
        runs: "run, r",
        publishes: "publish, yank",
        ..NONE
    },
    ManagerVerbs {
        programs: "rustup",
        installs: "install, update, toolchain install, toolchain add, component add, target add",
        launches: "run *",
        ..NONE
    },
    ManagerVerbs {
        programs: "go",
        installs: "get, install, build, test, vet, list, generate, mod download, mod tidy, \
            mod vendor, work sync, work vendor",
        runs: "run, tool",
        ..NONE
    },
    ManagerVerbs {
        programs: "bundle, bundler",
        installs: "-, install, add, update, lock, cache, package",
        launches: "exec",
        ..NONE
    },
    ManagerVerbs {
        programs: "gem",
        installs: "install, i, update, fetch",
        publishes: "push, yank",
        ..NONE
    },
    ManagerVerbs {
        programs: "composer, composer.phar",
        installs: "install, i, update, u, require, remove, create-project",
        ..NONE
    },
    ManagerVerbs {
        programs: "dotnet",
        installs: "restore, build, test, add, tool install, tool restore",
        runs: "run",
        publishes: "nuget push",
        ..NONE
    },
    ManagerVerbs {
        programs: "mix",
        installs: "deps.get, deps.update, local.hex, local.rebar",
        publishes: "hex.publish",
        ..NONE
    },
    ManagerVerbs {
        programs: "dart, flutter",
        installs: "pub get, pub add, pub upgrade, test",
        publishes: "pub publish",
        ..NONE
    },
    ManagerVerbs {
        programs: "swift, cabal, stack, zig",
        installs: "build, test, install, update, fetch, package resolve, package update",
        runs: "run",
        publishes: "upload",
        ..NONE
    },
    ManagerVerbs {
        programs: "mise, asdf",
        installs: "install",
        launches: "exec, x",
        ..NONE
    },
];

/// These take any number of tasks in place of a subcommand, and fetch for each.
pub const TASK_RUNNERS: [&str; 5] = ["mvn", "mvnw", "gradle", "gradlew", "sbt"];
