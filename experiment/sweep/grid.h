/* What a sweep combines. A candidate is a scenario with attributes, a policy and params. A case is
 * what every candidate runs on: traces, a window of them, and a seed. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* One option with several values. */
typedef struct {
    const char *option; /* "--param", "--set" or "--trace" */
    char *key;
    char **values;
    guint count;
} Axis;

/* Reads "KEY=A,B,LOW..HIGH,LOW..HIGH/STEP" and appends it to `axes`. */
gboolean axis_add(GArray *axes, const char *option, const char *text, GError **error);
GArray *axes_new(void);

/* How many choices there are of one value from each axis; stops counting at G_MAXINT. */
guint axes_size(const GArray *axes);

/* The position on each axis of choice `index`. The last axis moves fastest. */
void axes_locate(const GArray *axes, guint index, guint *positions);
guint axes_index(const GArray *axes, const guint *positions);

/* Arguments of `spyhop sim`, under the name that results show. */
typedef struct {
    GString *name;
    GPtrArray *arguments;
} Choice;

Choice *choice_new(void);
void choice_free(Choice *choice);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Choice, choice_free)
void choice_add(Choice *choice, const char *option, const char *value);

/* Adds choice `index` of the axes. */
void choice_add_axes(Choice *choice, const GArray *axes, guint index);

/* A search space: one policy in one scenario, with all that may vary for it. */
typedef struct {
    const char *scenario;
    gboolean scenario_named; /* in its candidates' names, because there are several */
    gboolean is_baseline;
    char *policy;     /* NULL for the scenario's own */
    char *own_policy; /* the name of the one that the loaded scenario has */
    GArray *axes;     /* the sweep's attributes, then its own params */
} Space;

Choice *space_candidate(const Space *space, guint index);

typedef struct {
    Choice *traces;
    char *window; /* its name */
    char *seed;
    gboolean held_out; /* a search is checked on it, and so not tuned on it */
} Case;
