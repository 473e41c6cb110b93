#!/usr/bin/env bash
# Checks that orca/ imports no clock, file, socket, process, thread or random function.
set -euo pipefail

forbidden=(
    # Clocks
    'time|clock|clock_[a-z]+|gettimeofday|times|timespec_get|getrusage|(u|nano)?sleep|timer_[a-z]+'
    'g_get_(monotonic|real|current)_time|g_usleep|g_timer_.*|g_date_time_new_now.*|g_timeout_.*'
    # Files
    'f?open(at)?|creat|p?readv?|p?writev?|f?close|fread|fwrite|fgets|f?puts|v?[fd]?printf|mmap'
    '[fl]?stat(at)?|access|unlink|remove|rename|mkdir|opendir|dlopen|std(in|out|err)|sqlite3_.*'
    'g_(file|dir|mapped_file|io_channel|module)_.*|g_(f?open|mkdir.*|mkstemp.*|print|printerr)'
    # Sockets
    'socket(pair)?|connect|bind|listen|accept4?|(send|recv)(to|from|msg)?|p?poll|p?select|epoll_.*'
    'getaddrinfo|pipe2?|eventfd|zmq_.*|curl_.*|g_(socket|resolver)_.*'
    # Processes and their surroundings
    'v?fork|exec[lv].*|posix_spawn.*|system|popen|getpid|kill|signal|sigaction|syscall'
    '(g_|secure_)?getenv|g_(spawn|subprocess)_.*'
    # Threads
    '(pthread|thrd|mtx|cnd|sem)_.*|g_(thread|mutex|rec_mutex|rw_lock|cond|async_queue|main)_.*'
    # Randomness
    's?rand(om)?(_r)?|[dejlmns]rand48|getrandom|getentropy|arc4random.*|g_rand(om)?_.*|gsl_r(ng|an)_.*'
    'g_uuid_string_random'
)
pattern="^(__)?($(IFS='|' && echo "${forbidden[*]}"))(64)?(_chk|_2)?\$"

offenders() {
    nm --undefined-only --format=posix "$1" | awk '{print $1}' | grep -E "$pattern" | sort -u |
        xargs || true
}

count=0
status=0
verdict() {
    count=$((count + 1))
    if "${@:2}"; then echo "ok $count $1"; else echo "not ok $count $1" && status=1; fi
}

while read -r library; do
    found=$(offenders "$library")
    verdict "${library#"$G_TEST_BUILDDIR"/} imports: ${found:-nothing forbidden}" test -z "$found"
done < <(find "$G_TEST_BUILDDIR/orca" -name '*.a' | sort)

verdict "the core's libraries were found" test "$count" -ge 4
verdict "the attached core is among them" test -f "$G_TEST_BUILDDIR/orca/attached/libattached.a"
verdict "a library that reads the clock is caught" \
    grep -q g_get_monotonic_time <(offenders "$G_TEST_BUILDDIR/analysis/libanalysis.a")
echo "1..$count"
exit "$status"
