/* A site's dealings with other sites. A step function, with one instance per site.
 *
 * It knows the others only by letters, which can be late or lost. It runs jobs as one more
 * orchestrator of its own site: the world attaches it right after the scenario's. */
#pragma once

#include "orca/site/site.h"

typedef struct OrcaEnvoy OrcaEnvoy;

/* One stream from an Export at one site to an Import at another. Each end opens its own half, and
 * tuples pass only while both are open. They go against the Import's credits, and are shed at the
 * Export when it has none, so that no site can hold up another's stream. */
typedef struct {
    uint32_t from_site;
    uint32_t to_site;
    uint64_t number; /* the sender's; never used again */
    uint32_t job;    /* this end, by the site's own numbers; its unit has one replica */
    uint32_t vertex;
} OrcaBridge;

typedef enum {
    ORCA_ENVOY_TICK,
    /* command: each that the site gives, in order. That includes every ORCA_COMMAND_NOTIFY, and
     * those for the envoy's own number go nowhere else. */
    ORCA_ENVOY_SITE_COMMAND,
    /* orchestrator, request: a policy's, for which orca_envoy_serves() */
    ORCA_ENVOY_REQUEST,
    /* site, letter. The world vouches for `site`, by its key; the letter may say anything. */
    ORCA_ENVOY_LETTER,
    /* text: the name that was claimed by someone whom the world cannot vouch for */
    ORCA_ENVOY_IMPOSTOR,
    /* bridge, tuples, bytes: what has left by an outgoing bridge since it was last told. Tell it
     * in answer to ORCA_ENVOY_METER and ORCA_ENVOY_CLOSE, and before ORCA_ENVOY_FINISH. */
    ORCA_ENVOY_TRAFFIC,
    /* text ("planner", "sources", "store", or "site" for all of it), up: by a fault */
    ORCA_ENVOY_SERVICE,
    /* The run ends: it records what is left, and its lines of the summary. No command follows. */
    ORCA_ENVOY_FINISH,
} OrcaEnvoyInputKind;

/* Pointers are borrowed for the step. */
typedef struct {
    OrcaEnvoyInputKind kind;
    int64_t now_ns;
    uint32_t site;
    uint32_t orchestrator;
    gboolean up;
    uint64_t tuples;
    uint64_t bytes; /* the sum of the tuples' `bytes` */
    const char *text;
    const OrcaCommand *command;
    const OrcaRequest *request;
    GBytes *letter;
    OrcaBridge bridge;
} OrcaEnvoyInput;

typedef enum {
    ORCA_ENVOY_ASK_SITE, /* request: give it to the site, later, as the envoy's own */
    ORCA_ENVOY_NOTIFY,   /* orchestrator, notice */
    /* site, letter, bytes: what it weighs on the link, which is more than its size when it stands
     * for stored data. Letters to one site wait behind each other, but not behind tuples, and
     * `bulk` ones wait only behind other bulk. */
    ORCA_ENVOY_SEND,
    ORCA_ENVOY_OPEN,  /* bridge: this site's half. Its job has been added. */
    ORCA_ENVOY_CLOSE, /* bridge. Its job may be gone. */
    ORCA_ENVOY_METER, /* report the traffic of every outgoing bridge */
} OrcaEnvoyCommandKind;

typedef struct {
    OrcaEnvoyCommandKind kind;
    uint32_t site;
    uint32_t orchestrator;
    gboolean bulk;
    uint64_t bytes;
    GBytes *letter;
    const OrcaRequest *request;
    const OrcaNotice *notice;
    OrcaBridge bridge;
} OrcaEnvoyCommand;

/* Valid, with all that it points to, until the envoy's next step. */
typedef struct {
    uint32_t count;
    const OrcaEnvoyCommand *items;
} OrcaEnvoyCommands;

/* Only for a setup that has a charter. `orchestrator` is the number that it will be attached as.
 * Borrows `setup` and `recorder`. */
OrcaEnvoy *orca_envoy_new(const OrcaSetup *setup, uint32_t site, uint32_t orchestrator,
                          OrcaRecorder *recorder);
void orca_envoy_free(OrcaEnvoy *envoy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaEnvoy, orca_envoy_free)

void orca_envoy_step(OrcaEnvoy *envoy, const OrcaEnvoyInput *input, OrcaEnvoyCommands *commands);

/* When it next needs a tick; NEVER_NS if it does not. */
int64_t orca_envoy_wake_ns(const OrcaEnvoy *envoy);

/* Whether a policy's request is for the envoy rather than the site. */
gboolean orca_envoy_serves(const OrcaRequest *request);
