/* Keeps the requests that a fault has delayed, or will fail, until their time. */
#include "world/model/request_faults.h"

#include "base/quantity.h"

typedef struct {
    uint32_t site;
    uint32_t orchestrator;
    int64_t at_ns;
    gboolean fails;
    OrcaRequest request;
} Entry;

struct RequestFaults {
    GQueue entries;   /* by time, and then in the order made */
    GArray *released; /* of OrcaRequest: what the last effect points to */
    OrcaNotice failure;
};

static void free_entry(void *entry)
{
    orca_request_clear(&((Entry *)entry)->request);
    g_free(entry);
}

RequestFaults *request_faults_new(void)
{
    RequestFaults *delayed = g_new0(RequestFaults, 1);

    delayed->released = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
    g_array_set_clear_func(delayed->released, (GDestroyNotify)orca_request_clear);
    return delayed;
}

void request_faults_free(RequestFaults *delayed)
{
    g_queue_clear_full(&delayed->entries, free_entry);
    g_array_unref(delayed->released);
    g_free(delayed);
}

void request_faults_add(RequestFaults *delayed, uint32_t site, uint32_t orchestrator,
                        const OrcaRequest *request, int64_t at_ns, gboolean fails)
{
    Entry *entry = g_new(Entry, 1);
    GList *before = delayed->entries.tail;

    *entry = (Entry){site, orchestrator, at_ns, fails, orca_request_copy(request)};
    while (before != NULL && ((Entry *)before->data)->at_ns > at_ns)
        before = before->prev;
    g_queue_insert_after(&delayed->entries, before, entry);
}

int64_t request_faults_next_ns(const RequestFaults *delayed)
{
    return delayed->entries.head != NULL ? ((Entry *)delayed->entries.head->data)->at_ns : NEVER_NS;
}

static gboolean is_same_batch(const Entry *next, const Entry *first)
{
    return next != NULL && !next->fails && next->at_ns == first->at_ns &&
           next->site == first->site && next->orchestrator == first->orchestrator;
}

FaultEffect request_faults_pop(RequestFaults *delayed)
{
    const Entry first = *(Entry *)g_queue_peek_head(&delayed->entries);
    FaultEffect effect = {FAULT_EFFECT_REQUESTS, first.site, .orchestrator = first.orchestrator};

    if (first.fails) {
        delayed->failure =
            (OrcaNotice){ORCA_NOTICE_OUTCOME, .answer = {first.request.action, ORCA_OUTCOME_FAILED},
                         .text = "a fault made it fail"};
        free_entry(g_queue_pop_head(&delayed->entries));
        effect.kind = FAULT_EFFECT_NOTICE;
        effect.notice = &delayed->failure;
        return effect;
    }

    g_array_set_size(delayed->released, 0);
    while (is_same_batch(g_queue_peek_head(&delayed->entries), &first)) {
        g_autofree Entry *entry = g_queue_pop_head(&delayed->entries);

        g_array_append_val(delayed->released, entry->request);
    }
    effect.requests = (const OrcaRequest *)delayed->released->data;
    effect.request_count = delayed->released->len;
    return effect;
}
