/* A random federation at work: its agreements, sources, processors, inquiries and faults. */
#pragma once

#include "tests/agreements/cip_model.h"

/* Sources fall in this bin of a summary's qualities, and processors in another. */
#define SOURCE_QUALITY "0.55"
#define SOURCE_BIN 5

enum {
    INQUIRIES = 3, /* at each site; the one numbered n at site s is named "qS-N" */
    UNIFORM_PRICE = 7
};

typedef struct {
    gboolean exists;
    int type;
    int class;
    gboolean stored;
    CipModelLabel label;
} SourceModel;

typedef enum {
    SANITIZER_NONE,
    SANITIZER_PLAIN,
    SANITIZER_RELABELS, /* as public */
} Sanitizer;

typedef struct {
    CipModel model;
    SourceModel sources[MAX_SITES][NAMES];
    Sanitizer sanitizers[MAX_SITES][NAMES][METHODS]; /* by type */
    int parents[MAX_SITES];
    int users[MAX_SITES][INQUIRIES];
    int quota_places; /* under the first term of the first CIP; or UNSTATED */

    /* Every stream goes straight home, at UNIFORM_PRICE a GB. */
    gboolean uniform;
} RandomScenario;

/* Returns its scenario, which uses the kinds Stamp and Witness. Free it with g_free(). */
char *random_scenario_draw(RandomScenario *scenario, guint32 seed);
