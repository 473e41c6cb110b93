/* A steerer's claims, log and status. Private to this folder. */
#pragma once

#include "connect/driver.h"

/* attachment.c: whether a job is there to be attached to. */
gboolean attachment_can_describe(Attachment *attachment, const char *asked);

/* claim.c: tells the core whether it may act. FALSE if the target did not say. */
gboolean claim_renew(Attachment *attachment, const OrcaAttachedJob *job);
void claim_release_all(Attachment *attachment);

/* decision_log.c: a recorder that prints decisions and warnings, and passes all on to `next`. */
typedef struct DecisionLog {
    OrcaRecorder recorder;
    OrcaRecorder *next;
    uint64_t outcomes[ORCA_OUTCOME_UNKNOWN + 1]; /* how many actions have had each */
} DecisionLog;

DecisionLog decision_log_begin(OrcaRecorder *next);

/* status.c: gives the plan's viewer the current metrics and health, once a second. */
void status_show(Attachment *attachment);
