/* What the flow engine knows of one operator's windows. */
#pragma once

#include "sim/flow/key_gaps.h"
#include "sim/flow/stage.h"

typedef struct {
    int64_t period_ns; /* 0 if it has none in due time */
    int64_t length_ns;
    gboolean by_key;
    double mean_tuples; /* in one, at its mean rate; 0 if keys do not matter */
    int64_t began_ns;
    int64_t last_end_ns;     /* of those that close within the run */
    int64_t input_period_ns; /* of windows upstream whose results are spread; or 0 */
    gboolean behind_windows;
    double per_s; /* its input per second of due time */

    /* Its keys are those of earlier windows, else as measured, else drawn from `keys`. */
    const FlowVertex *earlier;
    FlowKeyGaps *key_gaps;
    FlowKeyGaps *tuple_gaps; /* the same, with all tuples as one key */
    Keys keys;
    double copies; /* tuples per draw */
    gboolean even; /* its source spaces tuples evenly */
    gboolean keys_found;
    gboolean guessed; /* `keys` may not be what arrives */
    double lateness_s;
    double idle_s;

    /* The rest is for windows that close one by one. Others spread their results evenly. */
    GArray *panes;           /* NULL if they are spread */
    FlowDue input[2];        /* at the ends of the last span */
    double newest_s;         /* of all input so far */
    double tuples_per_due_s; /* input per second of due time */
    double active_s;         /* when it last had input or output */
    double ticking_since_s;  /* it looks for silence every `idle_s` from then on */
    gboolean is_ticking;     /* until one of those looks leaves no pane open */
    int64_t first_left_open; /* the first window that input has left open */
    int64_t first_open;      /* the first that is to stay open */
    int64_t next_window;     /* the first that has never closed */
    gboolean is_closing;
    gboolean is_flushing; /* it closes them for want of input */
    double unsent;        /* results of the window that has closed */
    double trigger;       /* the input that they go out with */
    double gain;          /* results per tuple of that */
    double results_due_s;
    double results; /* so far */
    double late_results;
    double min_keys; /* of the window that has closed */
} FlowWindow;
