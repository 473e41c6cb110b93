/* Child processes that cannot outlive their parent, unless they are meant to. Main thread only. */
#pragma once

#include "runtime/process/identity.h"

#include <sched.h>

typedef struct Child Child;

/* Called from the default main context. The child is freed when this returns. */
typedef void (*ChildEnded)(void *data, int wait_status);

typedef struct {
    const char *const *argv;
    const char *input;     /* its standard input, which is short; or NULL */
    const cpu_set_t *cpus; /* or NULL */
    int death_signal;      /* what it gets when the parent dies; 0 for SIGKILL */
    ChildEnded ended;
    void *data;
    gboolean outlives; /* it gets no signal when the parent dies */
} ChildSpec;

/* The child is deaf to the terminal's Ctrl-C, so that its parent can end the run in order. What
 * it prints goes to standard error. */
Child *child_start(const ChildSpec *spec, GError **error);

/* The same in two steps. A signal for one that has no process yet is sent when it has. Launching
 * ignores the `ended` and `data` of `spec`. */
Child *child_reserve(ChildEnded ended, void *data);
gboolean child_launch(Child *child, const ChildSpec *spec, GError **error);

/* Gives a reserved child a process that another one started, and that may be gone by now. */
void child_adopt(Child *child, ProcessId process);

/* Ends a reserved child as if it had exited. */
#define CHILD_STATUS_UNKNOWN (-1)
void child_conclude(Child *child, int wait_status);

GPid child_pid(const Child *child);
void child_signal(Child *child, int signal);

/* Kills it, waits for it and frees it. `ended` is not called. */
void child_end(Child *child);

/* The path of the running program. */
const char *child_program(void);

/* That of the program beside it, for PEs and orchestrators. */
const char *child_worker_program(void);

/* "was killed by signal 9 (Killed)". Free it with g_free(). */
char *child_describe(int wait_status);

/* Whether it was ended by a limit on its open files, file sizes or CPU time. */
gboolean child_hit_limit(int wait_status);

/* Ends this process, in a way that child_hit_limit() knows, if it can open no more files. */
void child_check_open_files(void);

/* Makes that check before any abort, which is how ZeroMQ meets the limit. */
void child_watch_open_files(void);

/* Lifts the soft limit on open files, which a few hundred PEs would pass. */
void child_raise_limits(void);
