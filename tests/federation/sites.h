/* What the tests of federations share. */
#pragma once

#include "tests/support/trial.h"

#define OPEN_CIP "<cip name='open' grantor='*' grantee='*' default='allow'/>"

/* Simulates a scenario with this body, in the engine named by the test's data. */
static inline void simulate(Trial *trial, const void *engine, const char *duration,
                            const char *body)
{
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='sites' duration='%s' resolution='1s'>%s</scenario>", duration, body);

    trial_sim(trial, scenario, "--engine", engine, NULL);
}

/* What happened to an inquiry or a job, a line each, in whole seconds. */
static inline const char *events_of(Trial *trial, const char *subject)
{
    return trial_rows(trial,
                      "SELECT printf('%%d %%s %%s', time_s, site, kind) FROM federation WHERE "
                      "subject = %Q AND run_id = (SELECT max(run_id) FROM runs)",
                      subject);
}

/* Those of the last run. */
static inline const char *warnings_of(Trial *trial, const char *kind)
{
    return trial_rows(trial,
                      "SELECT message FROM warnings WHERE kind = %Q AND run_id = (SELECT "
                      "max(run_id) FROM runs)",
                      kind);
}

/* The tuples of the named streams that crossed between `from_s` and `to_s`. */
static inline double crossed(Trial *trial, const char *subject, double from_s, double to_s)
{
    return trial_number(trial,
                        "SELECT total(tuples) FROM wan_traffic WHERE kind = 'stream' AND subject "
                        "GLOB %Q AND time_s > %f AND time_s <= %f",
                        subject, from_s, to_s);
}

static inline void add_for_both_engines(const char *name, GTestDataFunc test)
{
    for (const char *const *engine = (const char *const[]){"tuple", "flow", NULL}; *engine != NULL;
         engine++) {
        g_autofree char *path = g_strdup_printf("/%s/%s", name, *engine);

        g_test_add_data_func(path, *engine, test);
    }
}
