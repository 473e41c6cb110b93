/* Queues an orchestrator's steps, commits them, and decides what becomes of a crash. */
#include "orca/service/docket.h"

#include "base/error.h"
#include "base/quantity.h"
#include "orca/service/estate.h"
#include "orca/site/codec.h"

enum {
    MOST_HISTORY_BYTES = 128 << 20,
    MOST_SET_ASIDE = 10,
};

typedef struct {
    OrcaStep step;
    GBytes *packed;    /* the notice, or NULL */
    gboolean settled;  /* its time is fixed, and no tick comes before it */
    gboolean personal; /* it means nothing to a successor */
    gboolean answers_poll;
} Posted;

struct OrcaDocket {
    GQueue waiting;
    guint polls_answered; /* among those */
    int64_t time_ns;
    int64_t returned_ns;
    OrcaMark mark;
    GByteArray *history; /* NULL once it is too long */
    Estate *estate;
    gboolean succeeded;

    uint32_t attempts;
    uint64_t suspect; /* the callback of the last crash */
    uint32_t strikes;
    uint32_t set_aside;
};

static Posted *posted_new(int64_t at_ns, const OrcaNotice *notice)
{
    Posted *posted = g_new0(Posted, 1);

    posted->step.at_ns = at_ns;
    posted->personal = notice == NULL || notice->kind == ORCA_NOTICE_METRICS;
    if (notice != NULL) {
        posted->packed = orca_pack(&orca_notice_shape, notice);
        posted->step.notice = orca_unpack(&orca_notice_shape, posted->packed);
    }
    return posted;
}

static void posted_free(void *data)
{
    Posted *posted = data;

    orca_unpacked_free((OrcaNotice *)posted->step.notice);
    g_clear_pointer(&posted->packed, g_bytes_unref);
    g_free(posted);
}

OrcaDocket *orca_docket_new(uint32_t attempts)
{
    OrcaDocket *docket = g_new0(OrcaDocket, 1);

    docket->mark.wake_ns = NEVER_NS;
    docket->history = g_byte_array_new();
    docket->estate = estate_new();
    docket->attempts = attempts > 0 ? attempts : ORCA_DEFAULT_ATTEMPTS;
    return docket;
}

void orca_docket_free(OrcaDocket *docket)
{
    if (docket == NULL)
        return;
    g_queue_clear_full(&docket->waiting, posted_free);
    g_clear_pointer(&docket->history, g_byte_array_unref);
    estate_free(docket->estate);
    g_free(docket);
}

void orca_docket_post(OrcaDocket *docket, int64_t at_ns, const OrcaNotice *notice)
{
    Posted *posted = posted_new(at_ns, notice);

    /* The answer to a poll comes before the timers of the poll's instant. */
    if (notice->kind == ORCA_NOTICE_METRICS) {
        posted->answers_poll = TRUE;
        posted->step.at_ns = docket->time_ns;
        docket->polls_answered++;
    }
    g_queue_push_tail(&docket->waiting, posted);
}

const OrcaStep *orca_docket_take(OrcaDocket *docket, int64_t now_ns)
{
    Posted *next = g_queue_peek_head(&docket->waiting);
    int64_t wake_ns = docket->mark.wake_ns;

    if (next != NULL && next->settled)
        return &next->step;
    if (wake_ns <= now_ns && docket->polls_answered == 0 &&
        (next == NULL || wake_ns < next->step.at_ns)) {
        next = posted_new(wake_ns, NULL);
        g_queue_push_head(&docket->waiting, next);
    }
    if (next == NULL)
        return NULL;

    docket->time_ns = MAX(MAX(docket->time_ns, docket->returned_ns), next->step.at_ns);
    next->step.at_ns = docket->time_ns;
    next->settled = TRUE;
    return &next->step;
}

void orca_docket_commit(OrcaDocket *docket, const OrcaRequests *requests, const OrcaMark *mark)
{
    Posted *done = g_queue_pop_head(&docket->waiting);

    ORCA_CHECK(done != NULL && done->settled);
    docket->polls_answered -= done->answers_poll != FALSE;
    docket->mark = *mark;
    estate_note(docket->estate, done->step.at_ns, done->step.notice, requests, mark);
    if (docket->history != NULL) {
        orca_history_add(docket->history, done->step.at_ns, done->packed,
                         orca_history_print(requests, mark));
        if (docket->history->len > MOST_HISTORY_BYTES)
            g_clear_pointer(&docket->history, g_byte_array_unref);
    }
    posted_free(done);
}

gboolean orca_docket_journals(const OrcaDocket *docket, const OrcaStep *step)
{
    return !docket->succeeded ||
           (step->notice != NULL && step->notice->kind == ORCA_NOTICE_SUCCESSION);
}

gboolean orca_docket_is_empty(const OrcaDocket *docket)
{
    return docket->waiting.length == 0;
}

int64_t orca_docket_wake_ns(const OrcaDocket *docket)
{
    return docket->mark.wake_ns;
}

int64_t orca_docket_time_ns(const OrcaDocket *docket)
{
    return docket->time_ns;
}

void orca_docket_return(OrcaDocket *docket, int64_t now_ns)
{
    docket->returned_ns = MAX(docket->returned_ns, now_ns);
}

static Posted *own_step(int64_t at_ns, const OrcaNotice *notice)
{
    Posted *posted = posted_new(at_ns, notice);

    posted->settled = TRUE;
    posted->personal = TRUE;
    return posted;
}

OrcaVerdict orca_docket_crash(OrcaDocket *docket, uint64_t callback, const char *how)
{
    if (callback == 0)
        return ORCA_VERDICT_RESTART;

    docket->strikes = callback == docket->suspect ? docket->strikes + 1 : 1;
    docket->suspect = callback;
    if (docket->strikes < docket->attempts)
        return ORCA_VERDICT_RESTART;
    if (callback == ORCA_START_CALLBACK || docket->set_aside == MOST_SET_ASIDE)
        return ORCA_VERDICT_HOPELESS;

    OrcaNotice notice = {ORCA_NOTICE_SET_ASIDE, .epoch = callback, .text = how};
    g_queue_push_head(&docket->waiting, own_step(docket->time_ns, &notice));
    docket->set_aside++;
    return ORCA_VERDICT_RESTART;
}

GBytes *orca_docket_history(const OrcaDocket *docket)
{
    return docket->history != NULL ? g_bytes_new(docket->history->data, docket->history->len)
                                   : NULL;
}

typedef struct {
    int64_t at_ns;
    GQueue steps;
} Bequest;

static void bequeath(void *data, const OrcaNotice *notice)
{
    Bequest *bequest = data;

    g_queue_push_tail(&bequest->steps, own_step(bequest->at_ns, notice));
}

GBytes *orca_docket_bequest(const OrcaDocket *docket, int64_t now_ns)
{
    Bequest bequest = {MAX(docket->time_ns, now_ns), G_QUEUE_INIT};
    GByteArray *history = g_byte_array_new();

    estate_list(docket->estate, bequeath, &bequest);
    for (Posted *posted; (posted = g_queue_pop_head(&bequest.steps)) != NULL; posted_free(posted))
        orca_history_add(history, posted->step.at_ns, posted->packed, 0);
    return g_byte_array_free_to_bytes(history);
}

void orca_docket_succeed(OrcaDocket *docket, int64_t now_ns)
{
    Bequest bequest = {MAX(docket->time_ns, now_ns), G_QUEUE_INIT};

    estate_list(docket->estate, bequeath, &bequest);
    for (Posted *posted; (posted = g_queue_pop_head(&docket->waiting)) != NULL;) {
        posted->settled = FALSE;
        if (posted->personal)
            posted_free(posted);
        else
            g_queue_push_tail(&bequest.steps, posted);
    }
    g_clear_pointer(&docket->history, g_byte_array_unref);
    *docket = (OrcaDocket){
        .waiting = bequest.steps,
        .time_ns = bequest.at_ns,
        .mark.wake_ns = NEVER_NS,
        .history = g_byte_array_new(),
        .estate = docket->estate,
        .succeeded = TRUE,
        .attempts = docket->attempts,
    };
}
