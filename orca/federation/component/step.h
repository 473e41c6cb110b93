/* The inputs and commands of orca_federation_step(). */
#pragma once

#include "orca/site/site.h"

typedef struct OrcaFederation OrcaFederation;

/* One stream from an Export at one site to an Import at another. Each end opens its own end, and
 * tuples pass only while both are open. They go against the Import's credits, and are shed at the
 * Export when it has none, so that no site can hold up another's stream. */
typedef struct {
    uint32_t from_site;
    uint32_t to_site;
    uint64_t number; /* the sender's; never used again */
    uint32_t job;    /* this end, by the site's own numbers; its unit has one replica */
    uint32_t vertex;

    /* At the sender: its bridges with the same two are shaped to that bandwidth together. */
    uint32_t grantee;
    double bytes_per_s; /* 0 for no limit */

    gboolean waits; /* at the sender: without credits it holds its Export back, and sheds nothing */
} OrcaBridge;

typedef enum {
    ORCA_FEDERATION_TICK,
    /* command: each that the site gives, in order. That includes every ORCA_COMMAND_NOTIFY, and
     * those for the federation's own number go nowhere else. */
    ORCA_FEDERATION_SITE_COMMAND,
    /* orchestrator, request: a policy's, whose route is ORCA_ROUTE_FEDERATION */
    ORCA_FEDERATION_REQUEST,
    /* site, message. The world has authenticated `site`; the message may say anything. */
    ORCA_FEDERATION_MESSAGE,
    /* text: the name that was claimed by someone who could not be authenticated */
    ORCA_FEDERATION_SPOOFED_SENDER,
    /* bridge, tuples, bytes: what has left by an outgoing bridge since the last report. Report it
     * in answer to ORCA_FEDERATION_METER and ORCA_FEDERATION_CLOSE, and before
     * ORCA_FEDERATION_FINISH. */
    ORCA_FEDERATION_TRAFFIC,
    /* site, text, bytes: a `bulk` message has left or, before ORCA_FEDERATION_FINISH, so much of
     * it has */
    ORCA_FEDERATION_SENT,
    /* text ("planner", "sources", "store", or "site" for all of it), up: by a fault. Also
     * "controller", up: it was held up, and is told so before the site takes any input. */
    ORCA_FEDERATION_SERVICE,
    /* The run ends: it records what is left, and its lines of the summary. No command follows. */
    ORCA_FEDERATION_FINISH,
} OrcaFederationInputKind;

/* Pointers are borrowed for the step. */
typedef struct {
    OrcaFederationInputKind kind;
    int64_t now_ns;
    uint32_t site;
    uint32_t orchestrator;
    gboolean up;
    uint64_t tuples;
    uint64_t bytes; /* the sum of the tuples' `bytes` */
    const char *text;
    const OrcaCommand *command;
    const OrcaRequest *request;
    GBytes *message;
    OrcaBridge bridge;
} OrcaFederationInput;

typedef enum {
    ORCA_FEDERATION_ASK_SITE, /* request: give it to the site, later, as the federation's own */
    ORCA_FEDERATION_NOTIFY,   /* orchestrator, notice */
    /* site, message, bytes: what it takes on the link, which is more than its size when it stands
     * for stored data. A `bulk` one is a copy of what `text` names, and shares the link with
     * tuples. Others go first. */
    ORCA_FEDERATION_SEND,
    ORCA_FEDERATION_OPEN,  /* bridge: this site's half. Its job has been added. */
    ORCA_FEDERATION_CLOSE, /* bridge. Its job may be gone. */
    ORCA_FEDERATION_METER, /* report the traffic of every outgoing bridge */
} OrcaFederationCommandKind;

typedef struct {
    OrcaFederationCommandKind kind;
    uint32_t site;
    uint32_t orchestrator;
    gboolean bulk;
    uint64_t bytes;
    GBytes *message;
    const char *text;
    const OrcaRequest *request;
    const OrcaNotice *notice;
    OrcaBridge bridge;
} OrcaFederationCommand;

/* Valid, with all that it points to, until the federation's next step. */
typedef struct {
    uint32_t count;
    const OrcaFederationCommand *items;
} OrcaFederationCommands;
