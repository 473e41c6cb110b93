#!/usr/bin/env bash
# An install, moved elsewhere, finds its plugins, its headers and its Python module.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export XDG_CACHE_HOME=$folder/cache

meson install -C "$G_TEST_BUILDDIR" --no-rebuild --quiet --destdir "$folder/root"
spyhop=$(find "$folder/root" -path "*/$1/spyhop" -type f)
scenario=$(find "$folder/root" -name autoscale.xml)

"$spyhop" new policy mine.c
"$spyhop" new policy mine.py
for policy in ds2 mine.c mine.py; do
    "$spyhop" sim "$scenario" --policy "$policy"
done
test "$(sqlite3 results.db "SELECT count(DISTINCT run_id) FROM actions WHERE kind = 'rescale'")" = 3
test "$(sqlite3 results.db "SELECT count(*) FROM inputs WHERE path LIKE '$G_TEST_BUILDDIR%'")" = 0
