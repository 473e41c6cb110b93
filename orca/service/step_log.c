/* Queues an orchestrator's steps, commits them, and decides what becomes of a crash. */
#include "orca/service/step_log.h"

#include "base/error.h"
#include "base/quantity.h"
#include "orca/service/snapshot.h"
#include "orca/site/codec.h"

enum {
    MAX_HISTORY_BYTES = 128 << 20,
    MAX_ENDLESS_HISTORY_BYTES = 15 << 20,
    MAX_SET_ASIDE = 10,
};

typedef struct {
    OrcaStep step;
    GBytes *packed;   /* the notice, or NULL */
    gboolean settled; /* its time is fixed, and no tick comes before it */
    gboolean is_own;  /* it means nothing to a successor */
    gboolean answers_poll;
} QueuedStep;

struct OrcaStepLog {
    GQueue waiting;
    guint polls_answered; /* among those */
    int64_t time_ns;
    int64_t returned_ns;
    OrcaMark mark;
    GByteArray *history; /* NULL once it is too long */
    guint max_history_bytes;
    PolicySnapshot *snapshot;
    gboolean was_taken_over;

    uint32_t attempts;
    uint64_t crashed_callback; /* the callback of the last crash */
    uint32_t crashes;
    uint32_t set_aside;
};

static QueuedStep *queued_new(int64_t at_ns, const OrcaNotice *notice)
{
    QueuedStep *queued = g_new0(QueuedStep, 1);

    queued->step.at_ns = at_ns;
    queued->is_own = notice == NULL || notice->kind == ORCA_NOTICE_METRICS;
    if (notice != NULL) {
        queued->packed = orca_pack(&orca_notice_shape, notice);
        queued->step.notice = orca_unpack(&orca_notice_shape, queued->packed);
    }
    return queued;
}

static void queued_free(void *data)
{
    QueuedStep *queued = data;

    orca_unpacked_free((OrcaNotice *)queued->step.notice);
    g_clear_pointer(&queued->packed, g_bytes_unref);
    g_free(queued);
}

OrcaStepLog *orca_step_log_new(uint32_t attempts)
{
    OrcaStepLog *step_log = g_new0(OrcaStepLog, 1);

    step_log->mark.wake_ns = NEVER_NS;
    step_log->history = g_byte_array_new();
    step_log->max_history_bytes = MAX_HISTORY_BYTES;
    step_log->snapshot = snapshot_new();
    step_log->attempts = attempts > 0 ? attempts : ORCA_DEFAULT_ATTEMPTS;
    return step_log;
}

void orca_step_log_shorten(OrcaStepLog *step_log)
{
    step_log->max_history_bytes = MAX_ENDLESS_HISTORY_BYTES;
}

void orca_step_log_free(OrcaStepLog *step_log)
{
    if (step_log == NULL)
        return;
    g_queue_clear_full(&step_log->waiting, queued_free);
    g_clear_pointer(&step_log->history, g_byte_array_unref);
    snapshot_free(step_log->snapshot);
    g_free(step_log);
}

void orca_step_log_post(OrcaStepLog *step_log, int64_t at_ns, const OrcaNotice *notice)
{
    QueuedStep *queued = queued_new(at_ns, notice);

    /* The answer to a poll comes before the timers of the poll's instant. */
    if (notice->kind == ORCA_NOTICE_METRICS) {
        queued->answers_poll = TRUE;
        queued->step.at_ns = step_log->time_ns;
        step_log->polls_answered++;
    }
    g_queue_push_tail(&step_log->waiting, queued);
}

const OrcaStep *orca_step_log_take(OrcaStepLog *step_log, int64_t now_ns)
{
    QueuedStep *next = g_queue_peek_head(&step_log->waiting);
    int64_t wake_ns = step_log->mark.wake_ns;

    if (next != NULL && next->settled)
        return &next->step;
    if (wake_ns <= now_ns && step_log->polls_answered == 0 &&
        (next == NULL || wake_ns < next->step.at_ns)) {
        next = queued_new(wake_ns, NULL);
        g_queue_push_head(&step_log->waiting, next);
    }
    if (next == NULL)
        return NULL;

    step_log->time_ns = MAX(MAX(step_log->time_ns, step_log->returned_ns), next->step.at_ns);
    next->step.at_ns = step_log->time_ns;
    next->settled = TRUE;
    return &next->step;
}

void orca_step_log_commit(OrcaStepLog *step_log, const OrcaRequests *requests, const OrcaMark *mark)
{
    QueuedStep *done = g_queue_pop_head(&step_log->waiting);

    ORCA_CHECK(done != NULL && done->settled);
    step_log->polls_answered -= done->answers_poll != FALSE;
    step_log->mark = *mark;
    snapshot_update(step_log->snapshot, done->step.at_ns, done->step.notice, requests, mark);
    if (step_log->history != NULL) {
        orca_history_add(step_log->history, done->step.at_ns, done->packed,
                         orca_history_fingerprint(requests, mark));
        if (step_log->history->len > step_log->max_history_bytes)
            g_clear_pointer(&step_log->history, g_byte_array_unref);
    }
    queued_free(done);
}

gboolean orca_step_log_is_for_replay(const OrcaStepLog *step_log, const OrcaStep *step)
{
    return !step_log->was_taken_over ||
           (step->notice != NULL && step->notice->kind == ORCA_NOTICE_TAKEOVER);
}

gboolean orca_step_log_is_empty(const OrcaStepLog *step_log)
{
    return step_log->waiting.length == 0;
}

int64_t orca_step_log_wake_ns(const OrcaStepLog *step_log)
{
    return step_log->mark.wake_ns;
}

void orca_step_log_return(OrcaStepLog *step_log, int64_t now_ns)
{
    step_log->returned_ns = MAX(step_log->returned_ns, now_ns);
}

/* A step that the step log makes itself. */
static QueuedStep *own_step(int64_t at_ns, const OrcaNotice *notice)
{
    QueuedStep *queued = queued_new(at_ns, notice);

    queued->settled = TRUE;
    queued->is_own = TRUE;
    return queued;
}

OrcaCrashResponse orca_step_log_crash(OrcaStepLog *step_log, uint64_t callback, const char *how)
{
    if (callback == 0)
        return ORCA_CRASH_RESTART;

    step_log->crashes = callback == step_log->crashed_callback ? step_log->crashes + 1 : 1;
    step_log->crashed_callback = callback;
    if (step_log->crashes < step_log->attempts)
        return ORCA_CRASH_RESTART;
    if (callback == ORCA_START_CALLBACK || step_log->set_aside == MAX_SET_ASIDE)
        return ORCA_CRASH_GIVE_UP;

    OrcaNotice notice = {ORCA_NOTICE_SET_ASIDE, .callback = callback, .text = how};
    g_queue_push_head(&step_log->waiting, own_step(step_log->time_ns, &notice));
    step_log->set_aside++;
    return ORCA_CRASH_RESTART;
}

GBytes *orca_step_log_history(const OrcaStepLog *step_log)
{
    return step_log->history != NULL ? g_bytes_new(step_log->history->data, step_log->history->len)
                                     : NULL;
}

typedef struct {
    int64_t at_ns;
    GQueue steps;
} TakeoverSteps;

static void add_takeover_step(void *data, const OrcaNotice *notice)
{
    TakeoverSteps *takeover = data;

    g_queue_push_tail(&takeover->steps, own_step(takeover->at_ns, notice));
}

GBytes *orca_step_log_snapshot(const OrcaStepLog *step_log, int64_t now_ns)
{
    TakeoverSteps takeover = {MAX(step_log->time_ns, now_ns), G_QUEUE_INIT};
    GByteArray *history = g_byte_array_new();

    snapshot_list(step_log->snapshot, add_takeover_step, &takeover);
    for (QueuedStep *queued; (queued = g_queue_pop_head(&takeover.steps)) != NULL;
         queued_free(queued))
        orca_history_add(history, queued->step.at_ns, queued->packed, 0);
    return g_byte_array_free_to_bytes(history);
}

void orca_step_log_take_over(OrcaStepLog *step_log, int64_t now_ns)
{
    TakeoverSteps takeover = {MAX(step_log->time_ns, now_ns), G_QUEUE_INIT};

    snapshot_list(step_log->snapshot, add_takeover_step, &takeover);
    for (QueuedStep *queued; (queued = g_queue_pop_head(&step_log->waiting)) != NULL;) {
        queued->settled = FALSE;
        if (queued->is_own)
            queued_free(queued);
        else
            g_queue_push_tail(&takeover.steps, queued);
    }
    g_clear_pointer(&step_log->history, g_byte_array_unref);
    *step_log = (OrcaStepLog){
        .waiting = takeover.steps,
        .time_ns = takeover.at_ns,
        .mark.wake_ns = NEVER_NS,
        .history = g_byte_array_new(),
        .max_history_bytes = step_log->max_history_bytes,
        .snapshot = step_log->snapshot,
        .was_taken_over = TRUE,
        .attempts = step_log->attempts,
    };
}
