#!/bin/bash
# Runs each site of a scenario in a network namespace of its own, as its own operator would, and
# merges their logbooks into results.db in the current folder. All that it starts vanishes with it.
#
#   sites.sh SPYHOP SCENARIO SPEED SITE...
#
# Where the kernel allows it, the sites' clocks are days apart. Exits with 77 without namespaces.
set -euo pipefail

if [ "${SITES_INSIDE:-}" != yes ]; then
    isolate=(unshare --net --mount --pid --fork --kill-child --mount-proc)
    if ! "${isolate[@]}" ip link add probe type bridge 2>/dev/null; then
        echo "it takes root, unshare and ip to make network namespaces"
        exit 77
    fi
    SITES_INSIDE=yes exec "${isolate[@]}" bash "$0" "$@"
fi

spyhop=$1
scenario=$2
speed=$3
shift 3

mount -t tmpfs none /run
ip link add switch type bridge
ip link set switch up
n=0
for site in "$@"; do
    n=$((n + 1))
    ip netns add "$site"
    ip link add "to$n" type veth peer name wire netns "$site"
    ip link set "to$n" master switch up
    ip -n "$site" address add "10.78.0.$n/24" dev wire
    ip -n "$site" link set wire up
    mkdir "$site"
    "$spyhop" ctl keygen "$site/site.key"
    echo "$site 10.78.0.$n:7500 $(sed -n 's/^public=//p' "$site/site.key")" >>peers.txt
done

runs=()
for site in "$@"; do
    skew=()
    if unshare --time --fork true 2>/dev/null; then
        skew=(unshare --time --monotonic $((${#runs[@]} * 100000)) --fork)
    fi
    ip netns exec "$site" "${skew[@]}" "$spyhop" run "$scenario" --speed "$speed" --site "$site" \
        --key "$site/site.key" --peers peers.txt -o "$site/own.db" >/dev/null &
    runs+=($!)
done
for run in "${runs[@]}"; do
    wait "$run"
done
"$spyhop" merge "$scenario" ./*/own.db.runs/1/*.logbook
