/* Short scenarios for the flow engine's tests. */
#pragma once

#include <math.h>

#include "tests/support/trial.h"

/* Runs `body` inside <scenario `attributes`>, under the policy of flow_script.c. */
static inline void flow_run_on(Trial *trial, const char *engine, const char *attributes,
                               const char *body)
{
    g_autofree char *xml = g_strdup_printf("<scenario name='t' %s>%s</scenario>", attributes, body);

    trial_sim(trial, xml, "--engine", engine, "--policy",
              trial_built(trial, "tests/sim/flow_script.so"), NULL);
}

static inline void flow_run(Trial *trial, const char *attributes, const char *body)
{
    flow_run_on(trial, "flow", attributes, body);
}

/* A counter at the end of the newest run, over all replicas. */
static inline double flow_total(Trial *trial, const char *op, const char *metric)
{
    return trial_number(trial,
                        "SELECT sum(top) FROM (SELECT max(value) AS top FROM metrics WHERE run_id ="
                        " (SELECT max(run_id) FROM runs) AND operator = %Q AND name = %Q"
                        " GROUP BY job, replica)",
                        op, metric);
}

#define assert_near(value, expected, share)                                                        \
    g_assert_cmpfloat_with_epsilon(value, expected, fabs((double)(expected)) * (share) + 1e-9)
#define assert_figure(name, expected, share) assert_near(trial_figure(trial, name), expected, share)

#define HOSTS "<hosts name='h' count='4' cores='64'/>"
#define APP(operators) "<application name='A'>" operators "</application>"
#define SOURCE(attributes) "<operator name='src' kind='Source' " attributes "/>"
#define EVEN(rate) SOURCE("arrivals='even' rate='" rate "/s'")
#define WORK(attributes) "<operator name='work' kind='Work' input='src' " attributes "/>"
#define SINK(input) "<operator name='out' kind='Sink' input='" input "'/>"
#define EVENT(at, verb, text) "<event at='" at "' name='" verb "' value='" text "'/>"
