/* The kinds of fault. To add one, give it a value in setup.h, a row here, an element in the schema
 * and its effect in world/model/faults.c; a row in experiment/hunt/kinds.c lets the hunt use it.
 */
#pragma once

#include "orca/model/setup.h"

typedef enum {
    ORCA_TARGET_PE,        /* one PE: a fault at a set time must name its operator or job */
    ORCA_TARGET_PES,       /* all PEs that it describes */
    ORCA_TARGET_HOST,      /* a fault at a set time must name it; a repeated one may hit each */
    ORCA_TARGET_LOAD,      /* sources, whose arrivals are settled before the run */
    ORCA_TARGET_SITE,      /* a site or its control plane */
    ORCA_TARGET_PARTITION, /* of a source */
} OrcaFaultTarget;

typedef struct {
    const char *element; /* in a scenario, and for `ctl fault` */
    const char *name;    /* in the results */
    OrcaFaultTarget target;
    gboolean needs_factor;
    gboolean needs_length; /* `for` */
} OrcaFaultType;

extern const OrcaFaultType orca_fault_types[ORCA_FAULT_KIND_COUNT];

/* The elements by kind, ending with NULL. */
void orca_fault_elements(const char *elements[ORCA_FAULT_KIND_COUNT + 1]);

/* Whether it is a load spike on that source. */
gboolean orca_spike_reaches(const OrcaFaultSpec *fault, const char *job, const char *source);
