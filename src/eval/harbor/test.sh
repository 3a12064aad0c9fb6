#!/usr/bin/env bash
# Brings in the hidden tests, runs the task's check, and writes the reward.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
app=${ZERO_HARBOR_ROOT:-}/app
logs=${ZERO_HARBOR_ROOT:-}/logs

# zero's agent class leaves the answer in a file. For another agent it is the last reply of the trajectory.
print_answer() {
  if [ -f "$logs/agent/answer.txt" ]; then
    cat "$logs/agent/answer.txt"
  elif [ -f "$logs/agent/trajectory.json" ]; then
    python3 -I -c '
import json, sys
steps = json.load(open(sys.argv[1], "rb"))["steps"]
reply = [step["message"] for step in steps if step["source"] == "agent"][-1]
print(reply if isinstance(reply, str) else "".join(part.get("text") or "" for part in reply), end="")
' "$logs/agent/trajectory.json"
  fi
}

mkdir -p "$logs/verifier"
echo 0 >"$logs/verifier/reward.txt"

if [ -f "$here/paths" ]; then
  bash "$here/lay_over.sh"
fi
if [ -d "$here/commits" ]; then
  mkdir -p "$app/.git/objects/info"
  echo "$here/commits/objects" >>"$app/.git/objects/info/alternates"
  if [ -f "$here/commits/shallow" ]; then
    cat "$here/commits/shallow" >>"$app/.git/shallow"
  fi
fi

# The kernel limits a variable's size. The dot keeps the shell from dropping newlines at the end.
ZERO_ANSWER=$(print_answer | head -c 65536; echo .)
export ZERO_ANSWER=${ZERO_ANSWER%.}

cd "$app/$(cat "$here/workdir")"
if bash -c "$(cat "$here/check")" </dev/null; then
  echo 1 >"$logs/verifier/reward.txt"
else
  echo 0 >"$logs/verifier/reward.txt"
fi
