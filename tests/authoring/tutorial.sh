#!/usr/bin/env bash
# Runs the shell blocks of docs/tutorial.md in an empty folder.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export PATH="$G_TEST_BUILDDIR:$PATH"

# shellcheck disable=SC2016
sed -n '/^```sh$/,/^```$/{/^```/!p}' "$G_TEST_SRCDIR/docs/tutorial.md" >commands.sh
bash -eux commands.sh

complete="SELECT count(*) FROM runs WHERE status = 'complete'"
test "$(sqlite3 results.db "$complete")" = 14
test "$(sqlite3 check.db "$complete")" = 2
