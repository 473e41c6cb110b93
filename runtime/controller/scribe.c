/* Queues records and journal entries, and passes them on in order. */
#include "runtime/controller/scribe.h"

#include "orca/site/codec.h"

#include <stdatomic.h>

#define PROGRESS_US 50000

typedef enum {
    ENTRY_RECORD,
    ENTRY_STEP,
    ENTRY_JOB,
    ENTRY_LAST,
} EntryKind;

typedef struct {
    EntryKind kind;
    GBytes *packed; /* a record, or a step's notice; or NULL */
    char *orchestrator;
    int64_t now_ns;
    OrcaGraph *graph;
} Entry;

struct Scribe {
    OrcaRecorder recorder;
    RunPlan plan;
    const RunPlan *target;
    GAsyncQueue *entries;
    GThread *thread;
    _Atomic int64_t now_ns;
    GError *_Atomic objection; /* why the run has to end */
};

static Scribe *scribe_of(const RunPlan *plan)
{
    return (Scribe *)plan->recorder;
}

static void post(Scribe *scribe, Entry entry)
{
    g_async_queue_push(scribe->entries, g_memdup2(&entry, sizeof entry));
}

static void post_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    post((Scribe *)recorder,
         (Entry){ENTRY_RECORD, .packed = orca_pack(&orca_record_shape, record)});
}

static void post_step(const RunPlan *plan, const char *orchestrator, int64_t now_ns,
                      const OrcaNotice *notice)
{
    post(scribe_of(plan), (Entry){ENTRY_STEP, notice ? orca_pack(&orca_notice_shape, notice) : NULL,
                                  g_strdup(orchestrator), now_ns, NULL});
}

static void post_job(const RunPlan *plan, OrcaGraph *graph)
{
    post(scribe_of(plan), (Entry){ENTRY_JOB, .graph = orca_graph_ref(graph)});
}

static gboolean note_progress(const RunPlan *plan, int64_t now_ns, GError **error)
{
    const GError *objection = atomic_load(&scribe_of(plan)->objection);

    atomic_store(&scribe_of(plan)->now_ns, now_ns);
    if (objection)
        g_propagate_error(error, g_error_copy(objection));
    return objection == NULL;
}

static void pass_on(const RunPlan *target, const Entry *entry)
{
    const OrcaShape *shape = entry->kind == ENTRY_RECORD ? &orca_record_shape : &orca_notice_shape;
    void *value = entry->packed ? orca_unpack(shape, entry->packed) : NULL;

    if (entry->kind == ENTRY_RECORD)
        target->recorder->record(target->recorder, value);
    else if (entry->kind == ENTRY_STEP)
        target->journal(target, entry->orchestrator, entry->now_ns, value);
    else if (entry->kind == ENTRY_JOB)
        target->job_added(target, entry->graph);
    orca_unpacked_free(value);
}

static void *write_entries(void *data)
{
    Scribe *scribe = data;

    for (gboolean last = FALSE; !last;) {
        g_autofree Entry *entry = g_async_queue_timeout_pop(scribe->entries, PROGRESS_US);
        GError *error = NULL;

        if (entry) {
            pass_on(scribe->target, entry);
            last = entry->kind == ENTRY_LAST;
            g_clear_pointer(&entry->packed, g_bytes_unref);
            g_clear_pointer(&entry->graph, orca_graph_unref);
            g_free(entry->orchestrator);
        }
        if (!atomic_load(&scribe->objection) &&
            !scribe->target->progress(scribe->target, atomic_load(&scribe->now_ns), &error))
            atomic_store(&scribe->objection, error);
    }
    return NULL;
}

Scribe *scribe_new(const RunPlan *plan)
{
    Scribe *scribe = g_new0(Scribe, 1);

    scribe->recorder.record = post_record;
    scribe->target = plan;
    scribe->plan = *plan;
    scribe->plan.recorder = &scribe->recorder;
    scribe->plan.journal = plan->journal ? post_step : NULL;
    scribe->plan.job_added = plan->job_added ? post_job : NULL;
    scribe->plan.progress = note_progress;
    scribe->entries = g_async_queue_new();
    scribe->thread = g_thread_new("scribe", write_entries, scribe);
    return scribe;
}

const RunPlan *scribe_plan(const Scribe *scribe)
{
    return &scribe->plan;
}

void scribe_free(Scribe *scribe)
{
    post(scribe, (Entry){.kind = ENTRY_LAST});
    g_thread_join(scribe->thread);
    g_async_queue_unref(scribe->entries);
    if (scribe->objection)
        g_error_free(scribe->objection);
    g_free(scribe);
}
