/* Real runs under test: starts one, looks at it through `spyhop ctl`, and checks what it leaves. */
#pragma once

#include "tests/support/trial.h"

/* A trial whose runs keep their sockets in a folder of their own, and which has the test plugins
 * as probe.so and scripted.so. */
Trial *live_trial_new(void);

/* Asserts that no process or temporary file of its runs is left, soon after, and frees it. */
void live_trial_finish(Trial *trial);

/* Writes scenario.xml, starts `spyhop run` and waits until every PE runs. */
GSubprocess *live_start(Trial *trial, const char *scenario, ...) G_GNUC_NULL_TERMINATED;

/* Waits for a row of `spyhop ctl LISTING` that matches the glob once its cells are joined by single
 * spaces, and gives the last cell as a number: a process id, or a metric's value. */
int live_await(Trial *trial, const char *listing, const char *pattern);

/* Ends the run with `spyhop ctl stop`, and gives its exit status. */
int live_stop(Trial *trial, GSubprocess *run);

/* Waits until the sink "out" has taken more tuples than at the first push from now. */
void live_await_output(Trial *trial);

/* Of the newest run. */
void live_assert_books_balance(Trial *trial);

/* A file in the working folder of a run. */
const char *live_output(Trial *trial, int run_id, const char *name);

int live_pid(GSubprocess *process);

/* Waits until the process is gone, or a zombie. */
void live_await_death(int pid);
