#!/usr/bin/env bash
# Puts the files of a commit in place of the project's. `paths` names what goes, and `files.tar` has what comes.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "${ZERO_HARBOR_ROOT:-}/app"

while IFS= read -r -d '' path; do
  # A link in place of a folder on the way would lead out of the project.
  folder=./$path
  while folder=${folder%/*} && [ "$folder" != . ]; do
    if [ -L "$folder" ] || [ -f "$folder" ]; then
      rm -f "$folder"
    fi
  done
  rm -rf "./$path"
done <"$here/paths"

if [ -f "$here/files.tar" ]; then
  # With today's time, so that no build takes its older output for fresh.
  tar --extract --no-same-owner -m --file "$here/files.tar"
fi
