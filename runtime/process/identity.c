/* Reads a process's state and start time from /proc. */
#include "runtime/process/identity.h"

#include <signal.h>
#include <string.h>

/* Fields of /proc/PID/stat, counted from the one after the program's name. */
enum {
    STATE_FIELD = 0,
    THREADS_FIELD = 17,
    START_FIELD = 19,
};

#define EXIT_TIMEOUT_US ((gint64)5 * G_USEC_PER_SEC)
#define POLL_US 2000

ProcessId process_identify(GPid pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *status = NULL;

    if (!g_file_get_contents(path, &status, NULL, NULL) || !strstr(status, ") "))
        return (ProcessId){.pid = pid};

    g_auto(GStrv) fields = g_strsplit(strrchr(status, ')') + 2, " ", -1);
    if (g_strv_length(fields) <= START_FIELD)
        return (ProcessId){.pid = pid};

    /* A zombie's files stay open until its last thread has gone. */
    if (strchr("ZX", fields[STATE_FIELD][0]) &&
        g_ascii_strtoll(fields[THREADS_FIELD], NULL, 10) < 2)
        return (ProcessId){.pid = pid};
    return (ProcessId){pid, g_ascii_strtoll(fields[START_FIELD], NULL, 10) + 1};
}

gboolean process_is_alive(ProcessId process)
{
    return process.start_ticks != 0 &&
           process_identify(process.pid).start_ticks == process.start_ticks;
}

void process_kill(ProcessId process)
{
    gint64 deadline_us = g_get_monotonic_time() + EXIT_TIMEOUT_US;

    if (process_is_alive(process))
        kill(process.pid, SIGKILL);
    while (process_is_alive(process) && g_get_monotonic_time() < deadline_us)
        g_usleep(POLL_US);
}
