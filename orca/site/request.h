/* What an orchestrator asks of its world. A job is named by the number that its orchestrator gave
 * it; a PE by job, unit and replica. Every pointer is borrowed for the call that carries it. */
#pragma once

#include "orca/model/graph.h"

/* Who carries a request out. */
typedef enum {
    ORCA_ROUTE_SITE,
    ORCA_ROUTE_EXTERNAL, /* the control loop, outside the core */
    ORCA_ROUTE_FEDERATION,
} OrcaRequestRoute;

/* Every action of a policy: its request, its member of OrcaPolicyHost, its name in the results, its
 * route, and the types of its arguments. The service, the control loop and the calls of policies in
 * other languages are all made from this table. */
#define ORCA_ACTIONS(X)                                                                            \
    X(SUBMIT, submit, "submit", SITE, TEXT)                                                        \
    X(CANCEL, cancel, "cancel", SITE, ID)                                                          \
    X(STOP_PE, stop, "stop_pe", SITE, ID)                                                          \
    X(RESTART_PE, restart, "restart_pe", SITE, ID)                                                 \
    X(MOVE_PE, move, "move_pe", SITE, ID, ID)                                                      \
    X(RESCALE, rescale, "rescale", SITE, ID, NUMBER)                                               \
    X(CONTROL, control, "control", SITE, ID, ID, TEXT, TEXT)                                       \
    X(CHECKPOINT, checkpoint, "checkpoint", SITE, ID)                                              \
    X(CHECKPOINT_EVERY, checkpoint_every, "checkpoint_every", SITE, ID, INTEGER)                   \
    X(EXTERNAL, external, "external", EXTERNAL, TEXT, TEXTS)                                       \
    X(LOAD, add_application, "add_application", EXTERNAL, TEXT)                                    \
    X(STATUS, status, "status", EXTERNAL, TEXT, TEXT)                                              \
    X(INQUIRE, inquire, "inquire", FEDERATION, TEXT, TEXTS)                                        \
    X(WITHDRAW, withdraw, "withdraw", FEDERATION, TEXT)                                            \
    X(HONOUR, honour, "honour", FEDERATION, TEXT, ID)                                              \
    X(OFFLOAD, offload, "offload", FEDERATION, ID, OPTIONAL_TEXT)                                  \
    X(DRAIN, drain, "drain", SITE, ID)

#define ORCA_ACTION_KIND(kind, ...) ORCA_REQUEST_##kind,

typedef enum {
    ORCA_ACTIONS(ORCA_ACTION_KIND)

    ORCA_REQUEST_POLL, /* answered by ORCA_NOTICE_METRICS */

    ORCA_REQUEST_RANK, /* changes a job's priority */

    /* From the federation to its site. The first three are about any orchestrator's job. */
    ORCA_REQUEST_EVICT,
    ORCA_REQUEST_REINSTATE,
    ORCA_REQUEST_RELAY, /* `submit.state` is a packed notice from where an evicted job runs */
    /* A muted job is to commit: from the checkpoint `submit.state`, or else from `submit.as_of_ns`.
     */
    ORCA_REQUEST_PROMOTE,

    ORCA_REQUEST_KINDS
} OrcaRequestKind;

/*   kind             name                     text
 *   SUBMIT           the job's                the name that was asked for
 *                    (`arguments`, if any, are each unit's replicas, also in a REINSTATE)
 *   CONTROL          a command                its argument
 *   EXTERNAL         a <command>'s            (`arguments` are the command's)
 *   LOAD             an application's file
 *   STATUS           a file to replace        its contents
 *   INQUIRE          the inquiry's            (`arguments` are "attribute=value")
 *   WITHDRAW         the inquiry's
 *   HONOUR           a CIP's or a term's
 *   OFFLOAD          the job's                a site; "" for any
 *   DRAIN            the host's
 *   EVICT, REINSTATE the job's                the reason for an eviction
 *   RELAY            the job's */
typedef struct {
    OrcaRequestKind kind;
    uint32_t action; /* from 1; each is answered by exactly one ORCA_NOTICE_OUTCOME */
    uint32_t job;    /* from 0, never reused */
    const char *name;
    const char *text;
    const char *const *arguments;
    uint64_t transaction; /* of the event that caused the action */
    union {
        /* `state` is a checkpoint to start from, or NULL. What came into its sources' logs before
         * `as_of_ns`, or before it was taken, counts as offered to an earlier job. */
        struct {
            OrcaSubmission submission;
            GBytes *state;
            int64_t as_of_ns;
            int64_t interval_ns; /* between checkpoints; 0 for what the application states */
            uint32_t home;       /* one more than the number of the job's own site; 0 for this */
            gboolean from_end;   /* of the logs that `state` names, rather than from its offsets */
            gboolean muted;      /* it commits nothing until it is promoted */
        } submit;
        /* A PE that is stopped keeps its state and queue; a running one that restarts loses both.
         */
        struct {
            uint32_t unit;
            uint32_t replica;
            uint32_t host; /* to move to; ORCA_NO_INDEX for any other */
        } pe;
        struct {
            uint32_t unit;
            uint32_t parallelism;
        } rescale;
        struct {
            uint32_t vertex;
            uint32_t replica; /* ORCA_NO_INDEX for all */
        } control;
        int64_t interval_ns; /* between checkpoints; 0 for none */
        int64_t before_ns;   /* a poll sees what was pushed before this instant, not at it */
        int32_t priority;
        gboolean honoured;
        gboolean for_good; /* an evicted job will run nowhere else */
    };
} OrcaRequest;

/* Sets of request kinds, as bit masks. */
#define ORCA_OF(kind) (1U << ORCA_REQUEST_##kind)
#define ORCA_OF_STARTS (ORCA_OF(SUBMIT) | ORCA_OF(REINSTATE) | ORCA_OF(RELAY) | ORCA_OF(PROMOTE))
#define ORCA_OF_PES (ORCA_OF(STOP_PE) | ORCA_OF(RESTART_PE) | ORCA_OF(MOVE_PE))

/* The union's members, how each is packed (see codec.h), and the kinds that have it. */
#define ORCA_REQUEST_VARIANTS(X)                                                                   \
    X(submit.submission, STRUCT, ORCA_OF_STARTS, .shape = &submission_shape)                       \
    X(submit.state, BYTES, ORCA_OF_STARTS)                                                         \
    X(submit.as_of_ns, U64, ORCA_OF_STARTS)                                                        \
    X(submit.interval_ns, U64, ORCA_OF_STARTS)                                                     \
    X(submit.home, U32, ORCA_OF_STARTS)                                                            \
    X(submit.from_end, U32, ORCA_OF_STARTS)                                                        \
    X(submit.muted, U32, ORCA_OF_STARTS)                                                           \
    X(for_good, U32, ORCA_OF(EVICT))                                                               \
    X(pe, RAW, ORCA_OF_PES)                                                                        \
    X(rescale, RAW, ORCA_OF(RESCALE))                                                              \
    X(control, RAW, ORCA_OF(CONTROL))                                                              \
    X(interval_ns, U64, ORCA_OF(CHECKPOINT_EVERY))                                                 \
    X(before_ns, U64, ORCA_OF(POLL))                                                               \
    X(priority, U32, ORCA_OF(RANK))                                                                \
    X(honoured, U32, ORCA_OF(HONOUR))

OrcaRequestRoute orca_request_route(const OrcaRequest *request);

/* The copy owns all that it points to. Release that with orca_request_clear(). */
OrcaRequest orca_request_copy(const OrcaRequest *request);
void orca_request_clear(OrcaRequest *copy);
