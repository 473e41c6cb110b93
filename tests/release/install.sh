#!/usr/bin/env bash
# An install works wherever it is moved to.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

meson install -C "$G_TEST_BUILDDIR" --no-rebuild --quiet --destdir "$folder"
spyhop=$(find "$folder" -path '*/bin/spyhop' -type f)
env -u G_TEST_BUILDDIR "$(dirname "$0")/use-install.sh" "${spyhop%/bin/spyhop}"
