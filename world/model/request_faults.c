/* Keeps the requests that a fault has delayed or doomed, until their time. */
#include "world/model/request_faults.h"

#include "base/quantity.h"
#include "orca/site/request.h"

typedef struct {
    uint32_t site;
    uint32_t orchestrator;
    int64_t at_ns;
    gboolean fails;
    OrcaRequest request;
} Kept;

struct Detour {
    GQueue kept;      /* by time, and then in the order made */
    GArray *released; /* of OrcaRequest: what the last effect points to */
    OrcaNotice failure;
};

static void free_kept(void *kept)
{
    orca_request_clear(&((Kept *)kept)->request);
    g_free(kept);
}

static void clear_request(void *request)
{
    orca_request_clear(request);
}

Detour *detour_new(void)
{
    Detour *detour = g_new0(Detour, 1);

    detour->released = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
    g_array_set_clear_func(detour->released, clear_request);
    return detour;
}

void detour_free(Detour *detour)
{
    g_queue_clear_full(&detour->kept, free_kept);
    g_array_unref(detour->released);
    g_free(detour);
}

void detour_add(Detour *detour, uint32_t site, uint32_t orchestrator, const OrcaRequest *request,
                int64_t at_ns, gboolean fails)
{
    Kept *kept = g_new(Kept, 1);
    GList *before = detour->kept.tail;

    *kept = (Kept){site, orchestrator, at_ns, fails, orca_request_copy(request)};
    while (before != NULL && ((Kept *)before->data)->at_ns > at_ns)
        before = before->prev;
    g_queue_insert_after(&detour->kept, before, kept);
}

int64_t detour_next_ns(const Detour *detour)
{
    return detour->kept.head != NULL ? ((Kept *)detour->kept.head->data)->at_ns : NEVER_NS;
}

static gboolean goes_with(const Kept *next, const Kept *first)
{
    return next != NULL && !next->fails && next->at_ns == first->at_ns &&
           next->site == first->site && next->orchestrator == first->orchestrator;
}

FaultEffect detour_pop(Detour *detour)
{
    const Kept first = *(Kept *)g_queue_peek_head(&detour->kept);
    FaultEffect effect = {FAULT_EFFECT_REQUESTS, first.site, .orchestrator = first.orchestrator};

    if (first.fails) {
        detour->failure = (OrcaNotice){ORCA_NOTICE_OUTCOME, first.request.action,
                                       ORCA_OUTCOME_FAILED, .text = "a fault made it fail"};
        free_kept(g_queue_pop_head(&detour->kept));
        effect.kind = FAULT_EFFECT_NOTICE;
        effect.notice = &detour->failure;
        return effect;
    }

    g_array_set_size(detour->released, 0);
    while (goes_with(g_queue_peek_head(&detour->kept), &first)) {
        g_autofree Kept *kept = g_queue_pop_head(&detour->kept);

        g_array_append_val(detour->released, kept->request);
    }
    effect.requests = (const OrcaRequest *)detour->released->data;
    effect.request_count = detour->released->len;
    return effect;
}
