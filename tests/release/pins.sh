#!/usr/bin/env bash
# What users made with each released version still works. scripts/pin.py writes the pins.
set -Eeuo pipefail
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PATH=$G_TEST_BUILDDIR:$PATH XDG_CACHE_HOME=$work/cache PYTHONDONTWRITEBYTECODE=1

ask() {
    sqlite3 results.db "$1"
}

headers_only_grew() {
    cc -fsyntax-only -std=c11 -I"$G_TEST_SRCDIR" -I"$G_TEST_SRCDIR/orca/include" abi.c
}

options_remain() {
    local command options option help
    while read -r command options; do
        help=$(spyhop "$command" --help)
        for option in $options; do
            grep -qE -- " $option( |=)" <<<"$help"
        done
    done <commands.txt
}

scenarios_load() {
    local scenario
    for scenario in scenarios/*.xml; do
        spyhop check "$scenario" >/dev/null
    done
}

# These scenarios have expectations. Each .so stands for a binary that was built back then.
old_binaries_run() {
    local name
    for name in composition dependencies failover; do
        cc -shared -fPIC -Iinclude "policies/$name.c" -o "$name.so" -lm
        spyhop sim "scenarios/$name.xml" --set "orchestrator.policy=$PWD/$name.so" >/dev/null
    done
    test "$(ask "SELECT count(*) FROM inputs WHERE path LIKE '$PWD/%.so'")" = 3

    cc -shared -fPIC -Iinclude Sample.c -o Sample.so
    for name in Sample.so Sample.c; do
        echo "<scenario name='sampled' duration='20s'><plugin file='$name'/><application name='A'>
              <operator name='in' kind='Source' rate='100/s' count='1000'/>
              <operator name='some' kind='Sample' input='in' every='10'/>
              <operator name='out' kind='Sink' input='some'/></application>
              <expect summary='tuples_delivered' min='100' max='100'/></scenario>" >sampled.xml
        spyhop sim sampled.xml >/dev/null
    done
}

# They are one policy in three languages.
old_sources_agree() {
    local policy
    for policy in mine.c mine.py mine.xml; do
        spyhop sim scenarios/autoscale.xml --policy "$policy" -o mine.db >/dev/null
    done
    test "$(sqlite3 mine.db "SELECT count(*), count(DISTINCT steps) FROM (SELECT group_concat(
            time_s || '>' || (detail ->> 'to')) steps FROM actions WHERE kind = 'rescale'
            GROUP BY run_id)")" = '3|1'
    sqlite3 -bail mine.db <views.sql >/dev/null
}

old_results_serve() {
    rm results.db
    sed "s|/@PINS@|$PWD|g" results.sql | sqlite3 -bail results.db
    spyhop compare results.db 1 2 >/dev/null
    spyhop calibrate results.db 2 -o calibration.xml >/dev/null
    spyhop replay results.db 1 >/dev/null
    spyhop replay results.db 2 >/dev/null
    spyhop sim scenarios/autoscale.xml --calibration calibration.xml >/dev/null
    test "$(ask "SELECT group_concat(world) FROM runs WHERE status = 'complete'")" = tuple,real,tuple
    sqlite3 -bail results.db <views.sql >/dev/null
}

count=0
for pins in "$G_TEST_SRCDIR"/tests/release/pins/*/; do
    version=$(basename "$pins")
    cp -r "$pins" "$work/$version"
    cd "$work/$version"
    for check in headers_only_grew options_remain scenarios_load old_binaries_run \
        old_sources_agree old_results_serve; do
        "$check"
        echo "ok $((++count)) $version: $check"
    done
done
