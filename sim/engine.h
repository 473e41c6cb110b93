/* The part of a simulation that moves data. Control, faults and delays of detection are the
 * world's, and the same over every engine. */
#pragma once

#include "io/lineage.h"
#include "orca/site/site.h"
#include "world/model/plan.h"
#include "world/model/wan.h"

typedef struct SimEngine SimEngine;

/* Notifies the world of PE_READY, PE_RETIRED, PE_FINISHED, CONTROL_DONE, SNAPSHOT, REVOKED, or of
 * PE_FAILED when an operator fails, at the engine's present time. The world copies the input, and
 * acts on it only after the engine has returned. It pushes `samples`, a retiring PE's last, first.
 */
typedef void (*SimReport)(void *world, uint32_t site, const OrcaInput *input,
                          const OrcaSample *samples, uint32_t sample_count);

typedef struct {
    const char *name;
    SimEngine *(*create)(const RunPlan *plan, SimReport report, void *world, GError **error);
    void (*free)(SimEngine *engine);

    /* Does all that is due before `until_ns`, not at it, and returns the new time. That is earlier
     * than `until_ns` just after a report, and now and then so that Ctrl-C is noticed. */
    int64_t (*advance)(SimEngine *engine, int64_t until_ns);

    /* Any command but ORCA_COMMAND_NOTIFY. One for a PE that has died, or for a host that is down,
     * gets no report. */
    void (*execute)(SimEngine *engine, const OrcaCommand *command);

    /* Kills the PE's current incarnation, with no report. FALSE if it has none. */
    gboolean (*crash)(SimEngine *engine, uint32_t site, uint32_t pe);

    /* A hung PE keeps its state and queues, and does no work. */
    void (*set_hung)(SimEngine *engine, uint32_t site, uint32_t pe, gboolean hung);

    /* A host that goes down takes its PEs with it. Costs on it are `slowdown` times as high. */
    void (*set_host)(SimEngine *engine, uint32_t site, uint32_t host, gboolean up, double slowdown);

    /* No tuple crosses between the two sites while they are cut. */
    void (*set_cut)(SimEngine *engine, uint32_t from, uint32_t to, gboolean cut);

    /* What has crossed by a connection between two sites since this was last asked. For one of the
     * kind ORCA_COMMAND_DISCONNECT, also what is still on the link. */
    WanTraffic (*take_traffic)(SimEngine *engine, const OrcaCommand *connection);

    /* Just after it is connected: its links, and its CIP's shaper, with 0 `bytes_per_s` for none.
     */
    void (*join_wan)(SimEngine *engine, const OrcaCommand *connection, Wan *wan, WanShaper shaper);

    /* For an engine that does not call wan_send(), and else NULL. Holds the route's streams to this
     * share of its bandwidth, and gives the bytes that they have had since the last call. */
    double (*share_link)(SimEngine *engine, WanRoute route, double share);

    /* One sample per operator of a PE, at the present time, valid until the next call. Returns
     * their count: 0 unless the PE is alive and has been told to run. */
    uint32_t (*sample)(SimEngine *engine, uint32_t site, uint32_t pe, const OrcaSample **samples);

    /* As OrcaLogReader, at the present time. */
    double (*read_log)(SimEngine *engine, uint32_t site, uint32_t job, uint32_t vertex,
                       OrcaOffsets *offsets);

    /* Corrects the books for jobs that have run at several sites. Only `finish` follows. */
    void (*recount)(SimEngine *engine, Lineages *lineages);

    /* Records the summary's tuple counts, backlog and latencies. `blob_tuples` are pending in
     * state blobs that the sites hold. Fails if the books do not balance. */
    gboolean (*finish)(SimEngine *engine, uint64_t blob_tuples, GError **error);

    /* The seconds so far that are known to have missed the latency objective. */
    double (*violation_s)(SimEngine *engine);

    /* The tuples so far that were shed or lost, in the warm-up too. */
    double (*dropped)(SimEngine *engine);

    /* A policy's status file or command may have changed the working folder. May be NULL. */
    void (*files_changed)(SimEngine *engine);

    /* Why the run cannot go on in this engine, or NULL while it can. May be NULL. */
    const GError *(*refusal)(SimEngine *engine);

    /* A policy wants an operator's own metric, which may cause a `refusal`. May be NULL. */
    void (*want_metric)(SimEngine *engine, const OrcaOrchestratorSpec *asker, const char *name);
} SimEngineKind;

extern const SimEngineKind sim_tuple_engine;
extern const SimEngineKind sim_flow_engine;
