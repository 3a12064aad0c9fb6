#!/usr/bin/env bash
# Unpacks the project, runs the task's setup, and leaves a repository with one commit.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
app=${ZERO_HARBOR_ROOT:-}/app

start_repository() {
  git init --quiet --initial-branch main
  git config user.name zero
  git config user.email zero@localhost
}

commit() {
  git -c commit.gpgsign=false -c core.hooksPath=/dev/null -c gc.auto=0 commit --quiet --allow-empty --message start
}

mkdir "$app"
cd "$app"
tar --extract --no-same-owner --file "$here/project.tar"
if [ -f "$here/folders" ]; then
  xargs -0 mkdir -p -- <"$here/folders"
fi
start_repository
git add --all --force
commit

if [ -f "$here/setup" ]; then
  (cd "./$(cat "$here/workdir")" && bash -c "$(cat "$here/setup")" </dev/null)
  # The first commit would show what the setup changed, so the repository is made anew.
  tracked=$(mktemp)
  git add --all
  git ls-files -z >"$tracked"
  rm -rf .git
  start_repository
  git update-index --add --remove -z --stdin <"$tracked"
  rm "$tracked"
  commit
fi
