#!/usr/bin/env bash
# Does with an install what a new user would, and needs nothing else.
# Usage: use-install.sh PREFIX [--real]
set -euo pipefail
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR

prefix=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export PATH=$prefix/bin:$PATH PKG_CONFIG_PATH=$prefix/share/pkgconfig XDG_CACHE_HOME=$folder/cache

count() {
    sqlite3 results.db "SELECT count($1) FROM $2"
}

test "spyhop $(pkg-config --modversion spyhop)" = "$(spyhop --version)"
scenarios=$(pkg-config --variable scenariodir spyhop)
PYTHONPATH=$(pkg-config --variable pythondir spyhop) python3 -B -c 'import spyhop; spyhop.Env'
for scenario in "$scenarios"/*.xml; do
    spyhop check "$scenario" >/dev/null
done

spyhop new policy mine.c >/dev/null
spyhop new policy mine.py >/dev/null
spyhop new policy mine.xml >/dev/null
read -ra flags < <(pkg-config --cflags --libs spyhop)
cc -shared -fPIC mine.c -o mine.so "${flags[@]}"
for policy in ds2 mine.so mine.c mine.py mine.xml; do
    spyhop sim "$scenarios/autoscale.xml" --policy "$policy" >/dev/null
done
test "$(count 'DISTINCT run_id' "actions WHERE kind = 'rescale'")" = 5
test "$(count '*' "inputs WHERE path LIKE '/%' AND path NOT LIKE '$prefix/%'
                                                AND path NOT LIKE '$folder/%'")" = 0

if [[ ${2:-} == --real ]]; then
    spyhop run "$scenarios/autoscale.xml" --policy mine.so --duration 2m --speed 20 -o real.db \
        >/dev/null || (($? == 1))
    test "$(sqlite3 real.db "SELECT value > 0 FROM summary WHERE name = 'tuples_delivered'")" = 1
    test "$(sqlite3 real.db 'SELECT status FROM runs')" = complete
fi

# shellcheck disable=SC1091
source "$prefix/share/bash-completion/completions/spyhop.bash"
completed() {
    COMP_WORDS=(spyhop "$@")
    COMP_CWORD=$#
    _spyhop
    echo "${COMPREPLY[*]}"
}
test "$(completed sim --eng)" = --engine
test "$(completed sim --engine '')" = 'tuple flow'
test "$(completed sim --engine = f)" = flow
test "$(completed sim shop.xml --policy flink-)" = flink-autoscaler
test "$(completed sim shop.xml --policy mine.p)" = mine.py
test "$(completed new op)" = operator
test "$(completed ctl pe)" = pes
test "$(completed ctl keyg)" = keygen
test "$(completed sim '')" = ''

# Whatever --help lists is in the man page and is completed.
zcat -f "$prefix"/share/man/man1/spyhop.1* | sed 's/\\-/-/g' >manual
for command in $(spyhop --help | sed -n 's/^  \([a-z-]*\) .*/\1/p'); do
    [[ " $(completed "$command") " == *" $command "* ]]
    sed -n "/^.SS spyhop $command /,/^.S[SH] /p" manual >section
    offered=" $(completed "$command" --) "
    for option in $(spyhop "$command" --help | sed -n 's/^  \(-[^h], \)\?\(--[a-z-]*\).*/\2/p'); do
        grep -qF -- "$option\\fR" section
        [[ $offered == *" $option "* ]]
    done
done
