/* A logbook: all that one site contributes to a run's results, as a stream of entries. merger.h
 * makes one run out of those of all sites. */
#pragma once

#include "io/lineage.h"
#include "orca/pe/stats.h"
#include "orca/site/site.h"
#include "world/model/plan.h"

typedef enum {
    LOG_HEADER,  /* name (the site), text (the version), fingerprint, speed */
    LOG_RECORD,  /* record */
    LOG_STEP,    /* name (an orchestrator), notice (or NULL) */
    LOG_COMMAND, /* command: one that changes what the site has provisioned */
    /* books, bridge_counts, incarnations, figures, and at times stats and backlogs. Until one is
     * `closed`, they are as if the site were killed now, with all that it holds lost. */
    LOG_SNAPSHOT,
    LOG_END,        /* text: why the site's run broke; or NULL */
    LOG_SINK_COUNT, /* sink_count */
    LOG_KIND_COUNT,
} LogKind;

/* Tuples that have passed a gateway, by one open bridge or in all. */
typedef struct {
    uint32_t peer;
    uint16_t outgoing;
    uint16_t is_total;
    uint64_t number;
    uint64_t tuples;
} BridgeCount;

typedef struct {
    LogKind kind;
    int64_t time_ns;
    const char *name;
    const char *text;
    const char *fingerprint; /* of the scenario */
    double speed;
    const OrcaRecord *record;
    const OrcaNotice *notice;
    const OrcaCommand *command;
    gboolean closed;
    OrcaBooks books;
    OrcaSiteFigures figures;
    SinkCount sink_count;
    GBytes *stats;         /* packed; its books do not count */
    GBytes *backlogs;      /* of uint64_t, by second */
    GBytes *bridge_counts; /* of BridgeCount */
    GBytes *incarnations;  /* from start_sync_incarnations() */
} LogEntry;

/* NULL, with a constant phrase in `why`, for a bad frame. Free it with orca_unpacked_free(). */
LogEntry *log_entry_decode(GBytes *frame, const char **why);

/* In a file, each frame is followed by this. */
uint64_t log_frame_checksum(GBytes *frame);

/* Where the frames go. Calls come from any thread, but one at a time. */
typedef struct {
    void (*write)(void *data, GBytes *frame);
    /* Called often. FALSE, with the reason, ends the run. */
    gboolean (*poll)(void *data, GError **error);
    void *data;
} LogSink;

typedef struct Logbook Logbook;

/* Borrows `plan`, whose recorder, record_input and progress may be NULL. */
Logbook *logbook_new(const RunPlan *plan, LogSink sink);
void logbook_free(Logbook *logbook);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Logbook, logbook_free)

/* Like the first, but what it is given goes into the logbook too. */
const RunPlan *logbook_plan(const Logbook *logbook);

/* From any thread. */
void logbook_write(Logbook *logbook, const LogEntry *entry);

/* `failure` may be NULL. A run that was told to end, as by Ctrl-C, has not broken. */
void logbook_end(Logbook *logbook, const GError *failure);

/* Equal for copies of a scenario in different folders. Free it with g_free(). */
char *logbook_fingerprint(const OrcaNode *scenario);
