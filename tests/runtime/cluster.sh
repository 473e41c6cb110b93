#!/bin/bash
# Builds a cluster of three hosts in namespaces of its own, and plays one story on it, in the
# current folder. Everything that it starts vanishes with it.
#
#   cluster.sh SPYHOP partition|slurm|sweep
#
# The controller is 10.77.0.254, and host hN is 10.77.0.N. Exits with 77 if it cannot have them.
set -euo pipefail

if [ "${3:-}" != inside ]; then
    isolate=(unshare --net --mount --uts --pid --fork --kill-child --mount-proc)
    if ! "${isolate[@]}" ip link add probe type bridge 2>/dev/null; then
        echo "it takes root, unshare and ip to make network namespaces"
        exit 77
    fi
    exec "${isolate[@]}" bash "$0" "$1" "$2" inside
fi

spyhop=$1
here=$PWD

await() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        if ((SECONDS > deadline)); then
            echo "gave up waiting for: $*" >&2
            "$spyhop" ctl pes >&2
            exit 1
        fi
        sleep 0.1
    done
}

lists() {
    "$spyhop" ctl "$1" 2>/dev/null | tr -s ' ' | grep -E -- "$2" >/dev/null
}

delivered() {
    "$spyhop" ctl metrics | awk '$3 == "out" && $5 == "tuples_in" { n = $6 } END { print n + 0 }'
}

delivers_more_than() {
    (($(delivered) > $1))
}

await_output() {
    await delivers_more_than $(($(delivered) + 300))
}

runs_none() {
    local pid
    for pid in $(ip netns pids "$1"); do
        if tr '\0' ' ' <"/proc/$pid/cmdline" 2>/dev/null | grep -E "spyhop $2 " >/dev/null; then
            return 1
        fi
    done
}

kill_host() {
    ip link set "to-$1" down
    ip netns pids "$1" | xargs -r kill -KILL 2>/dev/null || true
}

build_network() {
    mount -t tmpfs none /run
    ip link set lo up
    ip link add switch type bridge
    ip address add 10.77.0.254/24 dev switch
    ip link set switch up
    for n in 1 2 3; do
        ip netns add "h$n"
        ip link add "to-h$n" type veth peer name wire netns "h$n"
        ip link set "to-h$n" master switch up
        ip -n "h$n" address add "10.77.0.$n/24" dev wire
        ip -n "h$n" link set wire up
        ip -n "h$n" link set lo up
    done
    printf '127.0.0.1 localhost\n10.77.0.254 head\n10.77.0.1 h1\n10.77.0.2 h2\n10.77.0.3 h3\n' >hosts
    mount --bind hosts /etc/hosts
    hostname head
}

# The agents cannot see this folder, so the trace and the plugin have to be shipped. Where the
# kernel allows it, their clocks are also days apart.
start_agent() {
    local skew=()
    if unshare --time --fork true 2>/dev/null; then
        skew=(--time --monotonic $((${1#h} * 100000)) --fork)
    fi
    mkdir "/run/$1"
    cp "$1.key" "/run/$1/key"
    # shellcheck disable=SC2016
    TMPDIR=/run/$1 ip netns exec "$1" unshare --mount "${skew[@]}" sh -c \
        'cd / && mount -t tmpfs none "$0" && exec "$@"' "$here" \
        "$spyhop" agent --join head:7400 --key "/run/$1/key" --name "$1" --grace 1m &
}

partition() {
    "$spyhop" ctl keygen site.key
    for host in h1 h2 h3; do
        "$spyhop" ctl keygen "$host.key" --key site.key
    done
    "$spyhop" run scenario.xml --listen head:7400 --key site.key --await all &
    local run=$!
    for host in h1 h2 h3; do
        start_agent "$host"
    done
    await lists pes ' h2 running '
    await_output

    ip link set to-h2 down
    await lists hosts 'h2 down'
    await runs_none h2 pe
    await_output
    ip link set to-h2 up
    await lists hosts 'h2 up'

    kill_host h3
    await lists hosts 'h3 down .* 0 -'
    await lists pes ' h2 running '
    await_output
    "$spyhop" ctl stop
    wait "$run"
    await runs_none h1 agent
    await runs_none h2 agent
}

start_slurm() {
    if ! type slurmctld slurmd srun munged >/dev/null 2>&1; then
        echo "Slurm is not installed"
        exit 77
    fi
    export SLURM_CONF=/run/slurm/slurm.conf
    mkdir -m 755 /run/slurm /run/slurm/{state,n1,n2,n3}
    sed "s|@FOLDER@|/run/slurm|g" "$(dirname "$0")/slurm.conf" >"$SLURM_CONF"

    # No cgroup is used, but slurmd will not start until it knows which kind it would be.
    echo CgroupPlugin=cgroup/v1 >/run/slurm/cgroup.conf
    (umask 077 && head -c 128 /dev/urandom >/run/slurm/munge.key)
    munged --force --key-file=/run/slurm/munge.key --socket=/run/slurm/munge.socket \
        --pid-file=/run/slurm/munge.pid --log-file=/run/slurm/munge.log --seed-file=/run/slurm/munge.seed
    slurmctld -D >slurmctld.log 2>&1 &
    for n in 1 2 3; do
        ip netns exec "h$n" unshare --uts sh -c "hostname h$n && exec slurmd -D -N n$n" >"n$n.log" 2>&1 &
    done
    await all_idle
}

all_idle() {
    [ "$(sinfo --noheader --states=idle --format=%D 2>/dev/null)" = 3 ]
}

no_jobs() {
    [ -z "$(squeue --noheader --states=pending,running)" ]
}

slurm() {
    # A node that is killed cannot clean up after itself.
    export TMPDIR=/run
    start_slurm

    # Run 1 is inside an allocation. Run 2 asks for its own, and loses a node.
    salloc --nodes=3 "$spyhop" run scenario.xml --on slurm --duration 3s
    await all_idle
    "$spyhop" run scenario.xml --on slurm &
    local run=$!
    await lists pes ' h3 running '
    await_output

    local target
    for host in h1 h2 h3; do
        for pid in $(ip netns pids "$host"); do
            if tr '\0' ' ' <"/proc/$pid/cmdline" | grep -E ' A/(in|out)/0' >/dev/null; then
                continue 2
            fi
        done
        target=$host
    done
    kill_host "$target"
    await lists hosts ' down .* 0 -'
    await_output
    "$spyhop" ctl stop
    wait "$run"
    await no_jobs
    for host in h1 h2 h3; do
        await runs_none "$host" agent
    done
}

# As with one of several clusters, whose files show 12 s after its queue has forgotten the job.
pretend_far_cluster() {
    mkdir far
    cat >far/sbatch <<END
#!/bin/sh
echo "\$($(command -v sbatch) --begin=now+12 "\$@");far"
END
    cat >far/squeue <<END
#!/bin/sh
line=\$*
shift 2
$(command -v squeue) "\$@" >/dev/null && echo "\$line" >>"$PWD/far/asked"
echo "CLUSTER: far"
END
    chmod +x far/sbatch far/squeue
}

# The same sweep as a job array and on this machine.
sweep() {
    local arguments=(sweep scenario.xml --duration 20s --policy 'static,ds2' --seeds 2)
    start_slurm
    pretend_far_cluster
    PATH=$PWD/far:$PATH "$spyhop" "${arguments[@]}" --on slurm
    grep -x -- '-M far -hj [0-9]*' far/asked >/dev/null
    await no_jobs
    "$spyhop" "${arguments[@]}" --jobs 1 --resolution 1s
}

build_network
"$2"
