/* Writes a site's records, recorded inputs and snapshots as frames, and decodes them. */
#include "runtime/federation/logbook.h"

#include "base/each.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "runtime/wire/frame.h"

static const OrcaMember entry_members[] = {
    ORCA_MEMBER(LogEntry, kind, U32),
    ORCA_MEMBER(LogEntry, time_ns, U64),
    ORCA_MEMBER(LogEntry, name, TEXT),
    ORCA_MEMBER(LogEntry, text, TEXT),
    ORCA_MEMBER(LogEntry, fingerprint, TEXT),
    ORCA_MEMBER(LogEntry, speed, U64),
    ORCA_MEMBER(LogEntry, record, POINTER, .shape = &orca_record_shape),
    ORCA_MEMBER(LogEntry, notice, POINTER, .shape = &orca_notice_shape),
    ORCA_MEMBER(LogEntry, command, POINTER, .shape = &orca_command_shape),
    ORCA_MEMBER(LogEntry, closed, U32),
    ORCA_MEMBER(LogEntry, books, RAW),
    ORCA_MEMBER(LogEntry, figures, RAW),
    ORCA_NAMED_MEMBER("tally", LogEntry, stats, BYTES),
    ORCA_MEMBER(LogEntry, backlogs, BYTES),
    ORCA_NAMED_MEMBER("passages", LogEntry, bridge_counts, BYTES),
    ORCA_NAMED_MEMBER("lives", LogEntry, incarnations, BYTES),
    ORCA_MEMBER(LogEntry, sink_count, RAW),
    {0},
};
static const OrcaShape entry_shape = {sizeof(LogEntry), entry_members};

struct Logbook {
    OrcaRecorder recorder;
    RunPlan plan;
    const RunPlan *target;
    LogSink sink;
    GMutex lock;
    gboolean cancelled;
};

/* Whether it has all that the results database reads without looking. */
static gboolean is_whole(const OrcaRecord *record)
{
    switch (record->kind) {
    case ORCA_RECORD_SAMPLE:
        return record->sample && record->job && record->subject;
    case ORCA_RECORD_PE:
    case ORCA_RECORD_MEASURE:
        return record->name && record->job && record->subject;
    case ORCA_RECORD_CHARGE:
        return record->name && record->host && record->peer;
    case ORCA_RECORD_EVENT:
    case ORCA_RECORD_ACTION:
    case ORCA_RECORD_METRIC:
    case ORCA_RECORD_FIGURE:
        return record->name != NULL;
    default:
        return TRUE;
    }
}

static gboolean is_valid(const void *value)
{
    const LogEntry *entry = value;

    if (entry->time_ns < 0 || entry->time_ns > NEVER_NS)
        return FALSE;
    switch (entry->kind) {
    case LOG_HEADER:
        return entry->name && entry->text && entry->fingerprint && entry->speed > 0;
    case LOG_RECORD:
        return entry->record && is_whole(entry->record);
    case LOG_STEP:
        return entry->name != NULL;
    case LOG_COMMAND:
        return entry->command != NULL;
    default:
        return (guint)entry->kind < LOG_KIND_COUNT;
    }
}

LogEntry *log_entry_decode(GBytes *frame, const char **why)
{
    return frame_unpack(FRAME_LOG, &entry_shape, is_valid, frame, why);
}

uint64_t log_frame_checksum(GBytes *frame)
{
    return hash_bytes(g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
}

void logbook_write(Logbook *logbook, const LogEntry *entry)
{
    g_autoptr(GBytes) frame = frame_pack(FRAME_LOG, &entry_shape, entry);

    g_mutex_lock(&logbook->lock);
    logbook->sink.write(logbook->sink.data, frame);
    g_mutex_unlock(&logbook->lock);
}

static Logbook *logbook_of(const RunPlan *plan)
{
    return (Logbook *)plan->recorder;
}

static void write_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Logbook *logbook = (Logbook *)recorder;
    OrcaRecorder *target = logbook->target->recorder;

    logbook_write(logbook, &(LogEntry){LOG_RECORD, MAX(record->time_ns, 0), .record = record});
    if (target)
        target->record(target, record);
}

static void write_step(const RunPlan *plan, const char *orchestrator, int64_t now_ns,
                       const OrcaNotice *notice)
{
    const RunPlan *target = logbook_of(plan)->target;

    logbook_write(logbook_of(plan), &(LogEntry){LOG_STEP, now_ns, orchestrator, .notice = notice});
    if (target->record_input)
        target->record_input(target, orchestrator, now_ns, notice);
}

static gboolean note_progress(const RunPlan *plan, int64_t now_ns, GError **error)
{
    Logbook *logbook = logbook_of(plan);
    const RunPlan *target = logbook->target;

    g_mutex_lock(&logbook->lock);
    gboolean goes_on = logbook->sink.poll(logbook->sink.data, error);
    g_mutex_unlock(&logbook->lock);

    goes_on = goes_on && (!target->progress || target->progress(target, now_ns, error));
    logbook->cancelled |= !goes_on;
    return goes_on;
}

Logbook *logbook_new(const RunPlan *plan, LogSink sink)
{
    Logbook *logbook = g_new(Logbook, 1);

    *logbook = (Logbook){{.record = write_record}, *plan, plan, .sink = sink};
    logbook->plan.recorder = &logbook->recorder;
    logbook->plan.record_input = write_step;
    logbook->plan.progress = note_progress;
    g_mutex_init(&logbook->lock);
    return logbook;
}

void logbook_free(Logbook *logbook)
{
    g_mutex_clear(&logbook->lock);
    g_free(logbook);
}

const RunPlan *logbook_plan(const Logbook *logbook)
{
    return &logbook->plan;
}

void logbook_end(Logbook *logbook, const GError *failure)
{
    gboolean broke = failure && !logbook->cancelled;

    logbook_write(logbook, &(LogEntry){LOG_END, .text = broke ? failure->message : NULL});
}

static void digest_text(GChecksum *digest, const char *text)
{
    g_checksum_update(digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

static void digest_node(GChecksum *digest, const OrcaNode *node)
{
    digest_text(digest, node->element);
    FOR_EACH_VALUE (const OrcaAttribute, attribute, node->attributes) {
        const char *value = attribute->value;

        digest_text(digest, attribute->name);
        digest_text(digest, g_path_is_absolute(value) ? strrchr(value, '/') : value);
    }
    digest_text(digest, node->text ? node->text : "");
    FOR_EACH (const OrcaNode, child, node->children)
        digest_node(digest, child);
    digest_text(digest, "/");
}

char *logbook_fingerprint(const OrcaNode *scenario)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);

    digest_node(digest, scenario);
    return g_strdup(g_checksum_get_string(digest));
}
