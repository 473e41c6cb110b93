/* Keeps the newest notice about each thing that lasts, in the order in which a successor has to
 * hear them. */
#include "orca/service/estate.h"

#include "orca/site/codec.h"

typedef enum {
    SHELF_HOSTS,        /* by host */
    SHELF_APPLICATIONS, /* by the action that added it */
    SHELF_JOBS,         /* by job */
    SHELF_LAYOUTS,      /* by job and unit */
    SHELF_METRICS,      /* the last poll, from which the next one's rates count */
    SHELF_ACTIONS,      /* by action: those that have no outcome yet */
    SHELF_STREAMS,      /* by job, vertex and exporter; they are told after the start */
} Shelf;

typedef struct {
    Shelf shelf;
    uint32_t number;
    uint32_t part;
    const char *name; /* interned, or NULL */
} Key;

struct Estate {
    GTree *notices;
    GPtrArray *job_names; /* of those that are gone; ends with NULL */
    OrcaMark mark;
};

static int compare_keys(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Key *a = left;
    const Key *b = right;

    if (a->shelf != b->shelf)
        return a->shelf < b->shelf ? -1 : 1;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    if (a->part != b->part)
        return a->part < b->part ? -1 : 1;
    return g_strcmp0(a->name, b->name);
}

Estate *estate_new(void)
{
    Estate *estate = g_new0(Estate, 1);

    estate->notices = g_tree_new_full(compare_keys, NULL, g_free, orca_unpacked_free);
    estate->job_names = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(estate->job_names, NULL);
    return estate;
}

void estate_free(Estate *estate)
{
    g_tree_unref(estate->notices);
    g_ptr_array_unref(estate->job_names);
    g_free(estate);
}

static void keep(Estate *estate, Key key, const OrcaNotice *notice)
{
    g_autoptr(GBytes) packed = orca_pack(&orca_notice_shape, notice);

    g_tree_replace(estate->notices, g_memdup2(&key, sizeof key),
                   orca_unpack(&orca_notice_shape, packed));
}

static OrcaNotice *find(const Estate *estate, Shelf shelf, uint32_t number)
{
    return g_tree_lookup(estate->notices, &(Key){.shelf = shelf, number});
}

static void forget(Estate *estate, Shelf shelf, uint32_t number)
{
    for (GTreeNode *node;
         (node = g_tree_lower_bound(estate->notices, &(Key){.shelf = shelf, number}));) {
        Key key = *(Key *)g_tree_node_key(node);

        if (key.shelf != shelf || key.number != number)
            return;
        g_tree_remove(estate->notices, &key);
    }
}

static void forget_job(Estate *estate, uint32_t number)
{
    const OrcaNotice *job = find(estate, SHELF_JOBS, number);

    if (job != NULL && job->inherited.outcome == ORCA_OUTCOME_DONE)
        g_ptr_array_insert(estate->job_names, (int)estate->job_names->len - 1,
                           g_strdup(job->inherited.request->name));
    forget(estate, SHELF_JOBS, number);
    forget(estate, SHELF_LAYOUTS, number);
    forget(estate, SHELF_STREAMS, number);
}

static void note_outcome(Estate *estate, const OrcaNotice *notice)
{
    const OrcaNotice *asked = find(estate, SHELF_ACTIONS, notice->answer.action);

    if (asked == NULL || notice->answer.outcome == ORCA_OUTCOME_PENDING)
        return;

    const OrcaRequest *request = asked->inherited.request;
    gboolean done = notice->answer.outcome == ORCA_OUTCOME_DONE;
    OrcaNotice *job = find(estate, SHELF_JOBS, request->job);
    if (request->kind == ORCA_REQUEST_SUBMIT && done && job != NULL)
        job->inherited.outcome = ORCA_OUTCOME_DONE;
    else if (request->kind == (done ? ORCA_REQUEST_CANCEL : ORCA_REQUEST_SUBMIT))
        forget_job(estate, request->job);
    else if (request->kind == ORCA_REQUEST_LOAD && done && notice->answer.application != NULL)
        keep(estate, (Key){.shelf = SHELF_APPLICATIONS, notice->answer.action},
             &(OrcaNotice){ORCA_NOTICE_INHERIT_APPLICATION,
                           .application = notice->answer.application});
    forget(estate, SHELF_ACTIONS, notice->answer.action);
}

static void note_notice(Estate *estate, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_HOST) {
        keep(estate, (Key){.shelf = SHELF_HOSTS, notice->host.number}, notice);
    } else if (notice->kind == ORCA_NOTICE_METRICS) {
        keep(estate, (Key){.shelf = SHELF_METRICS}, notice);
    } else if (notice->kind == ORCA_NOTICE_OUTCOME) {
        note_outcome(estate, notice);
    } else if (find(estate, SHELF_JOBS, notice->job) == NULL) {
        return;
    } else if (notice->kind == ORCA_NOTICE_LAYOUT) {
        keep(estate, (Key){.shelf = SHELF_LAYOUTS, notice->job, notice->layout.unit}, notice);
    } else if (notice->kind == ORCA_NOTICE_STREAM) {
        Key key = {SHELF_STREAMS, notice->job, notice->stream.vertex,
                   g_intern_string(notice->name)};

        if (notice->stream.connected)
            keep(estate, key, notice);
        else
            g_tree_remove(estate->notices, &key);
    }
}

void estate_note(Estate *estate, int64_t at_ns, const OrcaNotice *notice,
                 const OrcaRequests *requests, const OrcaMark *mark)
{
    if (notice != NULL)
        note_notice(estate, notice);
    for (uint32_t i = 0; i < requests->count; i++) {
        const OrcaRequest *request = &requests->items[i];

        if (request->kind == ORCA_REQUEST_SUBMIT)
            keep(estate, (Key){.shelf = SHELF_JOBS, request->job},
                 &(OrcaNotice){ORCA_NOTICE_INHERIT_JOB, .inherited = {request, .asked_ns = at_ns}});
        if (request->action != 0)
            keep(estate, (Key){.shelf = SHELF_ACTIONS, request->action},
                 &(OrcaNotice){ORCA_NOTICE_INHERIT_ACTION, .inherited.request = request});
    }

    /* A successor's counts begin low, until it has been told these. */
    estate->mark.events = MAX(estate->mark.events, mark->events);
    estate->mark.epochs = MAX(estate->mark.epochs, mark->epochs);
    estate->mark.actions = MAX(estate->mark.actions, mark->actions);
    estate->mark.jobs = MAX(estate->mark.jobs, mark->jobs);
}

void estate_list(const Estate *estate, void (*give)(void *data, const OrcaNotice *notice),
                 void *data)
{
    GTreeNode *streams = g_tree_lower_bound(estate->notices, &(Key){.shelf = SHELF_STREAMS});
    GTreeNode *node = g_tree_node_first(estate->notices);

    for (; node != streams; node = g_tree_node_next(node))
        give(data, g_tree_node_value(node));
    give(data,
         &(OrcaNotice){ORCA_NOTICE_TAKEOVER,
                       .takeover = {&estate->mark, (const char *const *)estate->job_names->pdata}});
    give(data, &(OrcaNotice){.kind = ORCA_NOTICE_START});
    for (; node != NULL; node = g_tree_node_next(node))
        give(data, g_tree_node_value(node));
}
