/* Keeps the newest notice about each thing that lasts, in the order in which a successor has to
 * get them. */
#include "orca/service/snapshot.h"

#include "base/each.h"
#include "orca/site/codec.h"

typedef enum {
    SECTION_DATE,
    SECTION_HOSTS,        /* by host */
    SECTION_APPLICATIONS, /* by the action that added it */
    SECTION_JOBS,         /* by job */
    SECTION_LAYOUTS,      /* by job and unit */
    SECTION_METRICS,      /* the last poll, from which the next one's rates count */
    SECTION_ACTIONS,      /* by action: those that have no outcome yet */
    SECTION_STREAMS,      /* by job, vertex and exporter; they come after the start */
} Section;

typedef struct {
    Section section;
    uint32_t number;
    uint32_t part;
    const char *name; /* interned, or NULL */
} Key;

struct PolicySnapshot {
    GTree *notices;
    GPtrArray *job_names; /* of those that are gone; ends with NULL */
    OrcaMark mark;
};

static int compare_keys(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Key *a = left;
    const Key *b = right;

    if (a->section != b->section)
        return a->section < b->section ? -1 : 1;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return g_strcmp0(a->name, b->name);
}

PolicySnapshot *snapshot_new(void)
{
    PolicySnapshot *snapshot = g_new0(PolicySnapshot, 1);

    snapshot->notices = g_tree_new_full(compare_keys, NULL, g_free, orca_unpacked_free);
    snapshot->job_names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(snapshot->job_names, NULL);
    return snapshot;
}

void snapshot_free(PolicySnapshot *snapshot)
{
    g_tree_unref(snapshot->notices);
    g_ptr_array_unref(snapshot->job_names);
    g_free(snapshot);
}

static void keep(PolicySnapshot *snapshot, Key key, const OrcaNotice *notice)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, notice);

    g_tree_replace(snapshot->notices, g_memdup2(&key, sizeof key),
                   orca_unpack(&orca_notice_shape, packed));
}

static OrcaNotice *find(const PolicySnapshot *snapshot, Section section, uint32_t number)
{
    return g_tree_lookup(snapshot->notices, &(Key){.section = section, number});
}

static void forget(PolicySnapshot *snapshot, Section section, uint32_t number)
{
    for (GTreeNode *node;
         (node = g_tree_lower_bound(snapshot->notices, &(Key){.section = section, number}));) {
        Key key = *(Key *)g_tree_node_key(node);

        if (key.section != section || key.number != number)
            return;
        g_tree_remove(snapshot->notices, &key);
    }
}

static void forget_job(PolicySnapshot *snapshot, uint32_t number)
{
    const OrcaNotice *job = find(snapshot, SECTION_JOBS, number);

    if (job != NULL && job->inherited.outcome == ORCA_OUTCOME_DONE)
        g_ptr_array_insert(snapshot->job_names, (int)snapshot->job_names->len - 1,
                           g_strdup(job->inherited.request->name));
    forget(snapshot, SECTION_JOBS, number);
    forget(snapshot, SECTION_LAYOUTS, number);
    forget(snapshot, SECTION_STREAMS, number);
}

static void note_outcome(PolicySnapshot *snapshot, const OrcaNotice *notice)
{
    const OrcaNotice *asked = find(snapshot, SECTION_ACTIONS, notice->answer.action);

    if (asked == NULL || notice->answer.outcome == ORCA_OUTCOME_PENDING)
        return;

    const OrcaRequest *request = asked->inherited.request;
    gboolean done = notice->answer.outcome == ORCA_OUTCOME_DONE;
    OrcaNotice *job = find(snapshot, SECTION_JOBS, request->job);
    if (request->kind == ORCA_REQUEST_SUBMIT && done && job != NULL)
        job->inherited.outcome = ORCA_OUTCOME_DONE;
    else if (request->kind == (done ? ORCA_REQUEST_CANCEL : ORCA_REQUEST_SUBMIT))
        forget_job(snapshot, request->job);
    else if (request->kind == ORCA_REQUEST_LOAD && done && notice->answer.application != NULL)
        keep(snapshot, (Key){.section = SECTION_APPLICATIONS, notice->answer.action},
             &(OrcaNotice){ORCA_NOTICE_INHERIT_APPLICATION,
                           .inherited_application = notice->answer.application});
    forget(snapshot, SECTION_ACTIONS, notice->answer.action);
}

static void note_notice(PolicySnapshot *snapshot, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_HOST) {
        keep(snapshot, (Key){.section = SECTION_HOSTS, notice->host.number}, notice);
    } else if (notice->kind == ORCA_NOTICE_DATE) {
        keep(snapshot, (Key){.section = SECTION_DATE}, notice);
    } else if (notice->kind == ORCA_NOTICE_METRICS) {
        keep(snapshot, (Key){.section = SECTION_METRICS}, notice);
    } else if (notice->kind == ORCA_NOTICE_OUTCOME) {
        note_outcome(snapshot, notice);
    } else if (find(snapshot, SECTION_JOBS, notice->job) == NULL) {
        return;
    } else if (notice->kind == ORCA_NOTICE_LAYOUT) {
        keep(snapshot, (Key){.section = SECTION_LAYOUTS, notice->job, notice->layout.unit}, notice);
    } else if (notice->kind == ORCA_NOTICE_STREAM) {
        Key key = {SECTION_STREAMS, notice->job, notice->stream.vertex,
                   g_intern_string(notice->name)};

        if (notice->stream.connected)
            keep(snapshot, key, notice);
        else
            g_tree_remove(snapshot->notices, &key);
    }
}

void snapshot_update(PolicySnapshot *snapshot, int64_t at_ns, const OrcaNotice *notice,
                     const OrcaRequests *requests, const OrcaMark *mark)
{
    if (notice != NULL)
        note_notice(snapshot, notice);
    FOR_EACH_IN (const OrcaRequest, request, requests->items, requests->count) {
        if (request->kind == ORCA_REQUEST_SUBMIT)
            keep(snapshot, (Key){.section = SECTION_JOBS, request->job},
                 &(OrcaNotice){ORCA_NOTICE_INHERIT_JOB, .inherited = {request, .asked_ns = at_ns}});
        if (request->action != 0)
            keep(snapshot, (Key){.section = SECTION_ACTIONS, request->action},
                 &(OrcaNotice){ORCA_NOTICE_INHERIT_ACTION, .inherited.request = request});
    }

    /* A successor's counts begin low, until it has been told these. */
    snapshot->mark.events = MAX(snapshot->mark.events, mark->events);
    snapshot->mark.epochs = MAX(snapshot->mark.epochs, mark->epochs);
    snapshot->mark.actions = MAX(snapshot->mark.actions, mark->actions);
    snapshot->mark.jobs = MAX(snapshot->mark.jobs, mark->jobs);
}

void snapshot_list(const PolicySnapshot *snapshot,
                   void (*give)(void *data, const OrcaNotice *notice), void *data)
{
    GTreeNode *streams = g_tree_lower_bound(snapshot->notices, &(Key){.section = SECTION_STREAMS});
    GTreeNode *node = g_tree_node_first(snapshot->notices);

    for (; node != streams; node = g_tree_node_next(node))
        give(data, g_tree_node_value(node));
    give(data, &(OrcaNotice){
                   ORCA_NOTICE_TAKEOVER,
                   .takeover = {&snapshot->mark, (const char *const *)snapshot->job_names->pdata}});
    give(data, &(OrcaNotice){.kind = ORCA_NOTICE_START});
    for (; node != NULL; node = g_tree_node_next(node))
        give(data, g_tree_node_value(node));
}
