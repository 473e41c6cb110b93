/* The scenario of these tests, and what they read from its results. */
#pragma once

#include "tests/support/trial.h"

#define SHOP(attributes, platform, more)                                                           \
    "<scenario name='shop' " attributes "><hosts name='h' count='2' cores='2'/>"                   \
    "<platform " platform "/><application name='A'>"                                               \
    "<operator name='in' kind='Source' rate='200/s' arrivals='even' host='h1'/>"                   \
    "<operator name='work' kind='Work' input='in' parallelism='2'/>"                               \
    "<operator name='out' kind='Sink' input='work' host='h1'/></application>"                      \
    "<command name='note' effect='run' run='sh -c \"echo $0 >> notes\"'/>"                         \
    "<command name='slow' duration='20s' run='sh -c \"echo began >> slow; exec sleep "             \
    "600\"'/>" more "</scenario>"

static inline const char *warnings_of(Trial *trial)
{
    return trial_rows(trial,
                      "SELECT kind, count(*) FROM warnings WHERE kind GLOB 'policy_*' OR kind "
                      "IN ('event_set_aside', 'controller_resumed', 'outcome_unknown') "
                      "GROUP BY kind");
}

/* Each action names the event that caused it, and that is the id that the policy saw. */
static inline void assert_transactions(Trial *trial, int count)
{
    g_assert_cmpfloat(
        trial_number(trial, "SELECT count(*) FROM actions a JOIN events e ON e.seq = a.cause "
                            "WHERE a.subject = 'note' AND e.kind = 'user' "
                            "AND a.detail ->> 'reason' = 'transaction ' || e.seq"),
        ==, count);
}
