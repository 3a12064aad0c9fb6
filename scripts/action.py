"""The GitHub Action of action.yml: runs the review or the fix recipe on a checkout.

Inputs come as variables and go on as single arguments. What the model writes goes only to files, to a code block in
the summary, and to a log in which the runner obeys no command. No output holds any of it.
"""

from __future__ import annotations

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
WORDS = SOURCE / "embedded" / "action"

INPUT_PREFIX = "ZERO_INPUT_"
FLAG_INPUTS = ["provider", "model", "base-url", "max-turns", "max-cost", "timeout"]
FIX_INPUTS = ["test-command", "allow-installs"]
# With these a command could speak for the job, or act on the repository.
HIDDEN_VARIABLES = re.compile(
    rf"{INPUT_PREFIX}.*|ACTIONS_.*|GITHUB_(OUTPUT|ENV|PATH|STATE|STEP_SUMMARY|TOKEN)|GH_TOKEN"
)
SHELL_OPERATOR = re.compile(r"[0-9]*[&|;<>]+[0-9]*")
# GitHub drops a summary of over 1 MiB.
MAX_SUMMARY_CHARACTERS = 60_000
EXIT_REJECTED = 1
EXIT_USAGE = 2


class Mistake(Exception):
    """A fault of the set-up. Its text names the cause and the fix."""


def given(name: str) -> str:
    return os.environ.get(INPUT_PREFIX + name.upper().replace("-", "_"), "").strip()


def runner_path(variable: str) -> Path:
    if not os.environ.get(variable):
        raise Mistake(f"{variable} is not set; run this through action.yml")
    return Path(os.environ[variable])


def set_output(name: str, value: object) -> None:
    with runner_path("GITHUB_OUTPUT").open("a", encoding="utf-8") as file:
        file.write(f"{name}={value}\n")


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not HIDDEN_VARIABLES.fullmatch(name)}


def git(folder: Path, arguments: list[str], advice: str, **variables: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment() | variables, capture_output=True)
    if done.returncode != 0:
        raise Mistake(f"{advice}\n{done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def find_zero(checkout: Path, scratch: Path) -> Path:
    name = given("zero")
    if not name:
        return build_zero(scratch)
    found = shutil.which(runner_path("GITHUB_WORKSPACE") / name if "/" in name else name)
    if found is None:
        raise Mistake(f"there is no program {name!r}; give the path of zero's binary, or leave `zero` out to build it")
    if Path(found).is_relative_to(checkout) or Path(found).resolve().is_relative_to(checkout):
        raise Mistake(f"{found} lies in the checkout, where a change could replace it; keep it in $RUNNER_TEMP")
    return Path(found).resolve()


def build_zero(scratch: Path) -> Path:
    if shutil.which("cargo") is None:
        raise Mistake("there is no cargo to build zero with; install Rust, or give a binary as `zero`")
    target = scratch / "target"
    command = ["cargo", "build", "--locked", "--profile=quick", f"--manifest-path={SOURCE / 'Cargo.toml'}"]
    # cargo and rustup take settings from the working folder, so that must not be the checkout.
    done = subprocess.run(
        [*command, f"--target-dir={target}"], cwd=scratch, env=environment(), stderr=subprocess.STDOUT
    )
    if done.returncode != 0:
        raise Mistake("zero could not be built; install the Rust that the log asks for, or give a binary as `zero`")
    return target / "quick" / "zero"


def read_change(checkout: Path, scratch: Path) -> str:
    base = given("base")
    if not base:
        raise Mistake("a review needs `base`, the ref to compare with, unless a pull request started the job")
    advice = f"git cannot compare {base!r} with HEAD; check out with `fetch-depth: 0`"
    commit = git(checkout, ["rev-parse", "--verify", "--end-of-options", base + "^{commit}"], advice).strip()
    repository = git(checkout, ["rev-parse", "--absolute-git-dir"], advice).removesuffix("\n")
    # Away from the work tree and the index, no .gitattributes or .gitmodules of the change can hide a part of it.
    empty = scratch / "empty"
    empty.mkdir()
    change = git(
        empty,
        ["diff", "--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", f"{commit}...HEAD", "--"],
        advice,
        GIT_DIR=repository,
        GIT_WORK_TREE=str(empty),
        GIT_INDEX_FILE=str(empty / "index"),
    )
    if not change:
        raise Mistake(f"HEAD holds no change against {base!r}; check out the commit that is to be reviewed")
    return change


def review_flags() -> list[str]:
    for name in FIX_INPUTS:
        if given(name):
            raise Mistake(f"a review does not use `{name}`; remove it, or set `recipe: fix`")
    return ["--mode=read-only", "--style=review", "--ephemeral", f"--output-schema={WORDS / 'verdict.json'}"]


def fix_flags() -> list[str]:
    command = given("test-command")
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise Mistake(f"`test-command` cannot be split into words: {error}") from error
    if not words:
        raise Mistake("a fix needs `test-command`, such as `make test`")
    if "\n" in command or any(SHELL_OPERATOR.fullmatch(word) for word in words):
        raise Mistake("`test-command` is one program and its arguments; put anything more in a script, and name that")
    if given("allow-installs") not in ("", "true", "false"):
        raise Mistake("`allow-installs` must be true or false")
    # zero gives the command to a shell, which finds each word quoted.
    flags = ["--mode=auto", f"--verify={shlex.join(words)}"]
    if given("allow-installs") == "true":
        flags.append("--allow-installs")
    return flags


def run_zero(zero: Path, folder: Path, recipe: str, flags: list[str], change: str) -> tuple[int, str]:
    """Returns the exit code and the answer."""
    command = [str(zero), "run", f"--project-from={given('base') or 'HEAD'}", *flags]
    for name in FLAG_INPUTS:
        if given(name):
            command.append(f"--{name}={given(name)}")
    task = (WORDS / f"{recipe}.md").read_text(encoding="utf-8") + "\n" + given("instructions")
    command += ["--", task.strip(), "-"]
    variables = environment()
    if given("api-key"):
        variables["ZERO_API_KEY"] = given("api-key")
    # The runner reads stderr apart from stdout, and could take a line of it before it has stopped obeying commands.
    done = subprocess.run(
        command, cwd=folder, env=variables, input=change.encode(), stdout=subprocess.PIPE, stderr=sys.stdout
    )
    code = done.returncode if done.returncode >= 0 else 128 - done.returncode
    return code, done.stdout.decode(errors="replace")


def save_patch(zero: Path, folder: Path, scratch: Path) -> None:
    # git is not asked, since a command may have changed its settings where the sandbox is weaker.
    done = subprocess.run([zero, "diff"], cwd=folder, env=environment(), stdout=subprocess.PIPE, stderr=sys.stdout)
    if done.returncode != 0:
        raise Mistake("the changes could not be read, so there is no patch; the log above says why")
    if done.stdout:
        (scratch / "fix.patch").write_bytes(done.stdout)
        set_output("patch-file", scratch / "fix.patch")


def summarise(title: str, text: str) -> None:
    print(f"{title}\n{text}")
    shown = text[:MAX_SUMMARY_CHARACTERS]
    # In a code block that it cannot close, the text makes no link and loads no image.
    fence = "`" * max(len(run) + 1 for run in ["``", *re.findall("`+", shown)])
    with runner_path("GITHUB_STEP_SUMMARY").open("a", encoding="utf-8") as file:
        file.write(f"### {title}\n\n")
        if shown:
            file.write(f"{fence}text\n{shown}\n{fence}\n")
        if shown != text:
            file.write("\nThe rest is in the log.\n")


def run_recipe() -> int:
    set_output("approve", "false")
    recipe = given("recipe")
    if recipe not in ("review", "fix"):
        raise Mistake(f"there is no recipe {recipe!r}; use `review` or `fix`")
    flags = review_flags() if recipe == "review" else fix_flags()
    folder = runner_path("GITHUB_WORKSPACE") / given("directory")
    if not folder.is_dir():
        raise Mistake(f"there is no folder {folder}; correct `directory`")
    top = git(folder, ["rev-parse", "--show-toplevel"], "there is no repository here; check one out first")
    checkout = Path(top.removesuffix("\n"))
    scratch = Path(tempfile.mkdtemp(prefix="zero-", dir=runner_path("RUNNER_TEMP")))
    change = read_change(checkout, scratch) if recipe == "review" else ""
    zero = find_zero(checkout, scratch)

    code, answer = run_zero(zero, folder, recipe, flags, change)
    set_output("exit-code", code)
    (scratch / "answer").write_text(answer, encoding="utf-8")
    set_output("answer-file", scratch / "answer")
    if recipe == "fix" and code != EXIT_USAGE:
        save_patch(zero, folder, scratch)
    if code != 0:
        summarise(f"zero did not finish the {recipe}: exit code {code}", answer)
        return code
    if recipe == "fix":
        summarise("zero made the tests pass", answer)
        return 0

    verdict = json.loads(answer)
    findings = "\n\n".join(verdict["findings"])
    if verdict["approve"] is not True:
        summarise("zero does not approve this change", findings)
        return EXIT_REJECTED
    summarise("zero approves this change", findings)
    set_output("approve", "true")
    return 0


def main() -> int:
    # Until it reads this token again, the runner takes no line of the log for a command.
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    try:
        return run_recipe()
    except (Mistake, OSError) as error:
        print(f"error: {error}")
        return EXIT_USAGE
    finally:
        print(f"\n::{token}::", flush=True)


if __name__ == "__main__":
    sys.exit(main())
