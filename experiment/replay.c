/* Steps orchestrators through a journal, and holds their actions against the recorded ones. */
#include "experiment/replay.h"

#include "analysis/recorded_inputs.h"
#include "base/error.h"
#include "base/quantity.h"
#include "orca/site/codec.h"
#include "world/orchestrator.h"

/* One orchestrator. */
typedef struct {
    OrcaRecorder recorder;
    const PlaybackSource *source;
    Playback *playback;
    const char *name;
    Orchestrator *orchestrator;
    GQueue expected;   /* of Decision: those of the run that it has yet to repeat */
    GPtrArray *events; /* in words, by seq from 1 */
    uint64_t action_count;
    gboolean awaits_metrics;
    gboolean replaced; /* by another policy, whose actions are not its own to repeat */
} Player;

/* Takes `replayed`, which may be NULL. */
static void note_difference(Player *player, Decision *replayed, gboolean with_recorded)
{
    player->playback->differs = TRUE;
    player->playback->replayed = replayed;
    player->playback->recorded = with_recorded ? g_queue_pop_head(&player->expected) : NULL;
}

static void judge_action(Player *player, const OrcaRecord *record)
{
    gboolean has_cause = record->cause > 0 && record->cause <= player->events->len;
    Decision *decision =
        decision_new(ns_to_seconds(record->time_ns), player->name, record->name, record->subject,
                     record->detail, has_cause ? player->events->pdata[record->cause - 1] : NULL);
    const Decision *expected = g_queue_peek_head(&player->expected);
    gboolean on_time =
        expected != NULL && fabs(expected->time_s - decision->time_s) <= player->source->slack_s;

    player->action_count++;
    if (!on_time || !g_str_equal(expected->what, decision->what)) {
        note_difference(player, decision, on_time);
        return;
    }
    player->playback->same++;
    decision_free(decision);
    decision_free(g_queue_pop_head(&player->expected));
}

static void take_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Player *player = (Player *)recorder;

    if (player->playback->differs)
        return;
    if (record->kind == ORCA_RECORD_EVENT)
        g_ptr_array_add(player->events, decision_describe_event(record->name, record->subject,
                                                                record->epoch, record->detail));
    else if (record->kind == ORCA_RECORD_ACTION)
        judge_action(player, record);
}

static void notice_omission(Player *player, int64_t now_ns)
{
    const Decision *expected = g_queue_peek_head(&player->expected);
    if (!player->playback->differs && expected != NULL &&
        expected->time_s + player->source->slack_s < ns_to_seconds(now_ns))
        note_difference(player, NULL, TRUE);
}

static gboolean step(Player *player, int64_t now_ns, const OrcaNotice *notice, GError **error)
{
    OrcaRequests requests = {0};

    notice_omission(player, now_ns);
    if (player->playback->differs)
        return TRUE;
    if (!orchestrator_step(player->orchestrator, now_ns, notice, &requests, error))
        return FALSE;
    for (uint32_t i = 0; i < requests.count; i++) {
        if (requests.items[i].kind != ORCA_REQUEST_POLL)
            continue;
        if (player->awaits_metrics)
            player->playback->missed_polls++;
        player->awaits_metrics = TRUE;
    }
    return TRUE;
}

static gboolean catch_up(Player *player, int64_t until_ns, GError **error)
{
    const OrcaService *service = orchestrator_service(player->orchestrator);

    while (!player->playback->differs && orca_service_wake_ns(service) < until_ns) {
        if (!step(player, orca_service_wake_ns(service), NULL, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean play(Player *player, const RecordedInput *entry, GError **error)
{
    const OrcaNotice *notice = entry->notice;
    gboolean verbatim = player->source->verbatim;

    if (player->replaced)
        return TRUE;
    if (!verbatim && !catch_up(player, entry->now_ns, error))
        return FALSE;
    if (notice != NULL && notice->kind == ORCA_NOTICE_TAKEOVER) {
        notice_omission(player, entry->now_ns);
        player->replaced = TRUE;
        return TRUE;
    }
    if (notice != NULL && notice->kind == ORCA_NOTICE_OUTCOME &&
        notice->action > player->action_count && !player->playback->differs)
        note_difference(player, NULL, TRUE);
    if (notice != NULL && notice->kind == ORCA_NOTICE_METRICS) {
        if (!verbatim && !player->awaits_metrics)
            return TRUE;
        player->awaits_metrics = FALSE;
    }
    return step(player, entry->now_ns, notice, error);
}

static void player_free(gpointer data)
{
    Player *player = data;
    g_clear_pointer(&player->orchestrator, orchestrator_free);
    g_queue_clear_full(&player->expected, (GDestroyNotify)decision_free);
    g_ptr_array_unref(player->events);
    g_free(player);
}

static gboolean open_players(const PlaybackSource *source, Playback *playback, GPtrArray *players,
                             GError **error)
{
    const GArray *sites = source->plan->setup->sites;

    for (uint32_t site = 0; site < sites->len; site++) {
        const GArray *specs = g_array_index(sites, OrcaSiteSpec, site).orchestrators;
        for (guint i = 0; i < specs->len; i++) {
            const OrcaOrchestratorSpec *spec = &g_array_index(specs, OrcaOrchestratorSpec, i);
            Player *player = g_new(Player, 1);
            *player = (Player){.recorder = {take_record},
                               .source = source,
                               .playback = playback,
                               .name = spec->name != NULL ? spec->name : "",
                               .events = g_ptr_array_new_with_free_func(g_free)};
            g_ptr_array_add(players, player);
            player->orchestrator =
                orchestrator_open(source->plan, site, spec, &player->recorder, error);
            if (player->orchestrator == NULL)
                return FALSE;
        }
    }
    return TRUE;
}

/* NULL for an orchestrator that was added while the run went on. */
static Player *find_player(const GPtrArray *players, const char *name)
{
    for (guint i = 0; i < players->len; i++) {
        if (g_str_equal(((Player *)players->pdata[i])->name, name))
            return players->pdata[i];
    }
    return NULL;
}

static void deal_decisions(const PlaybackSource *source, const GPtrArray *players)
{
    g_autoptr(GPtrArray) decisions = decisions_load(source->store, source->run_id);

    for (guint i = 0; i < decisions->len; i++) {
        Decision *decision = decisions->pdata[i];
        Player *player = find_player(players, decision->orchestrator);
        if (player != NULL)
            g_queue_push_tail(&player->expected, decision);
        else
            decision_free(decision);
    }
    g_ptr_array_set_free_func(decisions, NULL);
}

/* Another policy's timers go on to the end of the run, past the last that was recorded. */
static gboolean finish(const PlaybackSource *source, const GPtrArray *players, GError **error)
{
    for (guint i = 0; i < players->len; i++) {
        if (((const Player *)players->pdata[i])->replaced)
            continue;
        if (!source->verbatim && !catch_up(players->pdata[i], source->end_ns, error))
            return FALSE;
        notice_omission(players->pdata[i], NEVER_NS);
    }
    return TRUE;
}

gboolean playback_run(const PlaybackSource *source, Playback *playback, GError **error)
{
    g_autoptr(GPtrArray) players = g_ptr_array_new_with_free_func(player_free);
    if (!open_players(source, playback, players, error))
        return FALSE;
    deal_decisions(source, players);

    g_autoptr(InputReader) reader = input_reader_new(source->store, source->run_id);
    GError *failure = NULL;
    RecordedInput entry;
    while (!playback->differs && failure == NULL && input_reader_next(reader, &entry, &failure)) {
        Player *player = find_player(players, entry.orchestrator);
        playback->steps++;
        if (player != NULL)
            play(player, &entry, &failure);
        g_clear_pointer(&entry.notice, orca_unpacked_free);
    }

    if (failure != NULL) {
        g_propagate_error(error, failure);
        return FALSE;
    }
    if (playback->steps == 0)
        return spyhop_bad_input(error,
                                "%s: run %" G_GINT64_FORMAT " has no journal; simulate it with "
                                "--journal",
                                store_path(source->store), source->run_id);
    return finish(source, players, error);
}

void playback_clear(Playback *playback)
{
    g_clear_pointer(&playback->recorded, decision_free);
    g_clear_pointer(&playback->replayed, decision_free);
}
