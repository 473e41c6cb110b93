/* A guest: another site's job or data that this site looks after. ward.h has the other side. */
#pragma once

#include "orca/federation/backup/protected_job.h"

typedef struct {
    uint32_t owner;
    OrcaNode *guard; /* the newest */
    uint32_t epoch;
    OrcaAsk external;
    int64_t heard_ns;
    gboolean owes_reply;

    /* A job, as it would run here; NULL for data. */
    OrcaNode *application;
    char **params;
    char **fusion;
    OrcaGraph *graph;
    double cores;
    int64_t origin_ns;

    Keeping keeping;
    char *refusal;
    OrcaVerdict to_run;
    OrcaVerdict to_store;
    uint32_t stored_number; /* of the checkpoint that was last put in the store */

    Stage *stage; /* while it runs here */
    int32_t priority;
    int64_t silent_since_ns; /* of an owner that it has taken over from; else NEVER_NS */
    gboolean taking_over;    /* and does not run yet */
    gboolean orphaned;       /* that owner has not been heard since */
    gboolean interrupted;    /* by the loss of this site, and its owner has not been told */
    gboolean twin_lost;      /* the same for a pair, whose owner may be alive */
    gboolean announced;      /* it has begun to run */
    int64_t poll_ns;
    Copy copy; /* of what it has done here */
    uint32_t sent_number;
    int64_t left_ns; /* when it stopped running here; 0 if it never ran */

    double delivered; /* by its sinks, as last pushed */
    double last_reading;
    double duplicated;

    int64_t accrued_ns;
    double core_hours; /* not yet billed */
    double gb_hours;
} Guest;

static inline const char *guest_name(const Guest *guest)
{
    return letter_text(guest->guard, "name");
}

/* lodging.c. These give the reason for a refusal, to free with g_free(), or NULL. */
char *lodging_prepare(OrcaFederation *federation, Guest *guest);
char *lodging_judge(OrcaFederation *federation, Guest *guest, const GPtrArray *all, guint earlier);
char *lodging_store(OrcaFederation *federation, Guest *guest, const Letter *copy);

/* The number of the copy that the store has; 0 for none. */
uint32_t lodging_copy(const OrcaFederation *federation, const Guest *guest,
                      const OrcaRetained **item);
void lodging_accrue(OrcaFederation *federation, Guest *guest);
void lodging_bill(OrcaFederation *federation, Guest *guest);
