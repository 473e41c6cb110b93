/* `spyhop replay`: feeds a run's recorded inputs to a policy again. */
#include <stdio.h>

#include "analysis/json.h"
#include "base/quantity.h"
#include "cli/compare_view.h"
#include "cli/launch.h"
#include "cli/table.h"
#include "experiment/provenance.h"
#include "experiment/replay.h"

/* In a real run, a tick or a poll's answer comes a little after its time. */
#define REAL_SLACK_S 5.0

static LaunchSettings settings;

static const GOptionEntry options[] = {
    TEXT_OPTION("policy", &settings.policy, "Ask this policy, rather than the run's own",
                "NAME|FILE"),
    LIST_OPTION("param", &settings.params, "Set a param of the policy", "KEY=VALUE"),
    {0},
};

static gboolean is_same_policy(const Run *run, const Launch *launch, const GPtrArray *changes)
{
    for (guint i = 0; i < changes->len; i++) {
        if (g_str_has_prefix(changes->pdata[i], "policy ") ||
            g_str_has_prefix(changes->pdata[i], "param "))
            return FALSE;
    }
    return (settings.policy == NULL && settings.params == NULL) ||
           g_str_equal(launch->scenario->resolved, run->resolved);
}

static void print_text(const Run *run, const char *policy, const Replay *replay,
                       const GPtrArray *changes)
{
    if (!replay->differs) {
        style_print(STYLE_GOOD,
                    "Given the inputs of run %" G_GINT64_FORMAT ", %s takes the same actions "
                    "(%" G_GUINT64_FORMAT ").\n",
                    run->id, policy, replay->same);
    } else {
        style_print(STYLE_WARNING,
                    "Given the inputs of run %" G_GINT64_FORMAT ", %s acts differently "
                    "(same actions until then: %" G_GUINT64_FORMAT "):\n",
                    run->id, policy, replay->same);
        compare_view_decision("recorded", replay->recorded);
        compare_view_decision("replayed", replay->replayed);
    }
    for (guint i = 0; i < changes->len; i++)
        style_print(STYLE_WARNING, "Changed since: %s\n", (const char *)changes->pdata[i]);
}

static void print_json(const Run *run, const char *policy, const Replay *replay)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());
    json_add_number(builder, "run_id", (double)run->id);
    json_add_text(builder, "policy", policy);
    json_add_boolean(builder, "same", !replay->differs);
    json_add_number(builder, "same_actions", (double)replay->same);
    json_add_number(builder, "missed_polls", (double)replay->missed_polls);
    json_add_decision(builder, "recorded", replay->recorded);
    json_add_decision(builder, "replayed", replay->replayed);
    command_print_json(json_builder_end_object(builder));
}

static Status print_result(const Store *store, const Run *run, const Launch *launch,
                           const Replay *replay, const GPtrArray *changes, GError **error)
{
    g_autofree char *policy = provenance_policy_name(launch);

    /* A policy that was shown no metrics has not agreed with anything. */
    if (replay->missed_polls > 0 && !replay->differs)
        return command_refuse(
            error,
            "%s: run %" G_GINT64_FORMAT " has no metrics for %" G_GUINT64_FORMAT
            " of the polls that %s makes; replay a run whose policy polled as often",
            store_path(store), run->id, replay->missed_polls, policy);
    if (replay->missed_polls > 0)
        fprintf(stderr, "Warning: %" G_GUINT64_FORMAT " polls found no recorded metrics.\n",
                replay->missed_polls);

    if (command_wants_json())
        print_json(run, policy, replay);
    else
        print_text(run, policy, replay, changes);
    return replay->differs ? STATUS_UNMET : STATUS_DONE;
}

static Status run_replay(char **arguments, GError **error)
{
    g_autoptr(Store) store = store_open(arguments[0], STORE_EXISTING, error);
    g_autoptr(Run) run = store != NULL ? run_find(store, arguments[1], error) : NULL;
    g_autoptr(Launch) launch =
        run != NULL ? command_prepare_stored(store, run, TRUST_TO_REPLAY, &settings, error) : NULL;
    if (launch == NULL)
        return STATUS_BAD_INPUT;

    g_autoptr(GPtrArray) changes = provenance_changes(store, run->id, launch);
    gboolean verbatim = is_same_policy(run, launch, changes);
    ReplaySource source = {.store = store,
                           .run_id = run->id,
                           .plan = &launch->plan,
                           .end_ns = llround(fmax(run->duration_s, 0) * (double)NS_PER_S),
                           .verbatim = verbatim,
                           .slack_s = verbatim || run_is_simulated(run) ? 0 : REAL_SLACK_S};
    g_auto(Replay) replay = {0};

    return replay_run(&source, &replay, error)
               ? print_result(store, run, launch, &replay, changes, error)
               : STATUS_BROKE;
}

const Command replay_command = {
    .name = "replay",
    .usage = "DB RUN",
    .summary = "Feed a run's recorded inputs to a policy again",
    .details = "Real runs always record their inputs; simulations do with --journal. Nothing is\n"
               "executed or stored. The exit status is 1 if the policy acts differently.\n\n"
               "Example:\n  spyhop replay results.db 3 --policy mine.py\n",
    .min_arguments = 2,
    .max_arguments = 2,
    .options = options,
    .shared_options = {trust_options},
    .offers_json = TRUE,
    .run = run_replay,
};
