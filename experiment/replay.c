/* Feeds recorded inputs to orchestrators, and compares their actions with the recorded ones. */
#include "experiment/replay.h"

#include "analysis/recorded_inputs.h"
#include "analysis/run.h"
#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "base/quantity.h"
#include "orca/site/codec.h"
#include "world/orchestrator.h"

/* One orchestrator. */
typedef struct {
    OrcaRecorder recorder;
    const ReplaySource *source;
    Replay *replay;
    const char *name;
    Orchestrator *orchestrator;
    GQueue expected;   /* of Decision: those of the run that it has yet to repeat */
    GPtrArray *events; /* in words, by seq from 1 */
    uint64_t action_count;
    gboolean awaits_metrics;
    gboolean replaced; /* by a swap; it need not repeat what its successor did */
} Replayer;

/* Takes `replayed`, which may be NULL. */
static void note_difference(Replayer *replayer, Decision *replayed, gboolean with_recorded)
{
    replayer->replay->differs = TRUE;
    replayer->replay->replayed = replayed;
    replayer->replay->recorded = with_recorded ? g_queue_pop_head(&replayer->expected) : NULL;
}

static void compare_action(Replayer *replayer, const OrcaRecord *record)
{
    gboolean has_cause = record->cause > 0 && record->cause <= replayer->events->len;
    Decision *decision =
        decision_new(ns_to_seconds(record->time_ns), replayer->name, record->name, record->subject,
                     record->detail, has_cause ? replayer->events->pdata[record->cause - 1] : NULL);
    const Decision *expected = g_queue_peek_head(&replayer->expected);
    gboolean on_time =
        expected != NULL && fabs(expected->time_s - decision->time_s) <= replayer->source->slack_s;

    replayer->action_count++;
    if (!on_time || !g_str_equal(expected->what, decision->what)) {
        note_difference(replayer, decision, on_time);
        return;
    }
    replayer->replay->same++;
    decision_free(decision);
    decision_free(g_queue_pop_head(&replayer->expected));
}

static void take_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Replayer *replayer = (Replayer *)recorder;

    if (replayer->replay->differs)
        return;
    if (record->kind == ORCA_RECORD_EVENT)
        g_ptr_array_add(replayer->events, decision_describe_event(record->name, record->subject,
                                                                  record->epoch, record->detail));
    else if (record->kind == ORCA_RECORD_ACTION)
        compare_action(replayer, record);
}

static void check_omission(Replayer *replayer, int64_t now_ns)
{
    const Decision *expected = g_queue_peek_head(&replayer->expected);
    if (!replayer->replay->differs && expected != NULL &&
        expected->time_s + replayer->source->slack_s < ns_to_seconds(now_ns))
        note_difference(replayer, NULL, TRUE);
}

static gboolean step(Replayer *replayer, int64_t now_ns, const OrcaNotice *notice, GError **error)
{
    OrcaRequests requests = {0};

    check_omission(replayer, now_ns);
    if (replayer->replay->differs)
        return TRUE;
    if (!orchestrator_step(replayer->orchestrator, now_ns, notice, &requests, error))
        return FALSE;
    for (uint32_t i = 0; i < requests.count; i++) {
        if (requests.items[i].kind != ORCA_REQUEST_POLL)
            continue;
        if (replayer->awaits_metrics)
            replayer->replay->missed_polls++;
        replayer->awaits_metrics = TRUE;
    }
    return TRUE;
}

static gboolean catch_up(Replayer *replayer, int64_t until_ns, GError **error)
{
    const OrcaService *service = orchestrator_service(replayer->orchestrator);

    while (!replayer->replay->differs && orca_service_wake_ns(service) < until_ns) {
        if (!step(replayer, orca_service_wake_ns(service), NULL, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean feed(Replayer *replayer, const RecordedInput *entry, GError **error)
{
    const OrcaNotice *notice = entry->notice;
    gboolean verbatim = replayer->source->verbatim;

    if (replayer->replaced)
        return TRUE;
    if (!verbatim && !catch_up(replayer, entry->now_ns, error))
        return FALSE;
    if (notice != NULL && notice->kind == ORCA_NOTICE_TAKEOVER) {
        check_omission(replayer, entry->now_ns);
        replayer->replaced = TRUE;
        return TRUE;
    }
    if (notice != NULL && notice->kind == ORCA_NOTICE_OUTCOME &&
        notice->answer.action > replayer->action_count && !replayer->replay->differs)
        note_difference(replayer, NULL, TRUE);
    if (notice != NULL && notice->kind == ORCA_NOTICE_METRICS) {
        if (!verbatim && !replayer->awaits_metrics)
            return TRUE;
        replayer->awaits_metrics = FALSE;
    }
    return step(replayer, entry->now_ns, notice, error);
}

static void replayer_free(gpointer data)
{
    Replayer *replayer = data;
    g_clear_pointer(&replayer->orchestrator, orchestrator_free);
    g_queue_clear_full(&replayer->expected, (GDestroyNotify)decision_free);
    g_ptr_array_unref(replayer->events);
    g_free(replayer);
}

static gboolean open_replayers(const ReplaySource *source, Replay *replay, GPtrArray *replayers,
                               GError **error)
{
    const GArray *sites = source->plan->setup->sites;

    for (uint32_t site = 0; site < sites->len; site++) {
        const GArray *specs = g_array_index(sites, OrcaSiteSpec, site).orchestrators;
        FOR_EACH_VALUE (const OrcaOrchestratorSpec, spec, specs) {
            Replayer *replayer = g_new(Replayer, 1);
            *replayer = (Replayer){.recorder = {.record = take_record},
                                   .source = source,
                                   .replay = replay,
                                   .name = or_empty(spec->name),
                                   .events = g_ptr_array_new_with_free_func(g_free)};
            g_ptr_array_add(replayers, replayer);
            replayer->orchestrator =
                orchestrator_open(source->plan, site, spec, &replayer->recorder, error);
            if (replayer->orchestrator == NULL)
                return FALSE;
        }
    }
    return TRUE;
}

/* NULL for an orchestrator that was added while the run went on. */
static Replayer *find_replayer(const GPtrArray *replayers, const char *name)
{
    FOR_EACH (Replayer, replayer, replayers) {
        if (g_str_equal(replayer->name, name))
            return replayer;
    }
    return NULL;
}

static void assign_decisions(const ReplaySource *source, const GPtrArray *replayers)
{
    g_autoptr(GPtrArray) decisions = decisions_load(source->store, source->run_id);

    FOR_EACH (Decision, decision, decisions) {
        Replayer *replayer = find_replayer(replayers, decision->orchestrator);
        if (replayer != NULL)
            g_queue_push_tail(&replayer->expected, decision);
        else
            decision_free(decision);
    }
    g_ptr_array_set_free_func(decisions, NULL);
}

/* Another policy's timers go on to the end of the run, past the last that was recorded. */
static gboolean finish(const ReplaySource *source, const GPtrArray *replayers, GError **error)
{
    FOR_EACH (Replayer, replayer, replayers) {
        if (replayer->replaced)
            continue;
        if (!source->verbatim && !catch_up(replayer, source->end_ns, error))
            return FALSE;
        check_omission(replayer, NEVER_NS);
    }
    return TRUE;
}

gboolean replay_run(const ReplaySource *source, Replay *replay, GError **error)
{
    g_autoptr(GPtrArray) replayers = g_ptr_array_new_with_free_func(replayer_free);
    if (!open_replayers(source, replay, replayers, error))
        return FALSE;
    assign_decisions(source, replayers);

    g_autoptr(InputReader) reader = input_reader_new(source->store, source->run_id);
    GError *failure = NULL;
    RecordedInput entry;
    while (!replay->differs && failure == NULL && input_reader_next(reader, &entry, &failure)) {
        Replayer *replayer = find_replayer(replayers, entry.orchestrator);
        replay->steps++;
        if (replayer != NULL)
            feed(replayer, &entry, &failure);
        g_clear_pointer(&entry.notice, orca_unpacked_free);
    }

    if (!error_pass_on(error, failure))
        return FALSE;
    if (replay->steps == 0)
        return run_refuse(
            source->store, source->run_id, error,
            "has no journal; simulate it with --journal, or give a real run a --duration");
    return finish(source, replayers, error);
}

void replay_clear(Replay *replay)
{
    g_clear_pointer(&replay->recorded, decision_free);
    g_clear_pointer(&replay->replayed, decision_free);
}
