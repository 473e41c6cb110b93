/* Carries out a tuning: searches on the earlier half of the load, and judges on the later. */
#include "analysis/run.h"
#include "base/folder.h"
#include "base/format.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "base/strv.h"
#include "experiment/provenance.h"
#include "experiment/tune/load.h"
#include "experiment/tune/tuning.h"
#include "scenarios/manifest/patch.h"
#include "traces/trace.h"

#define DAY_NS (86400 * NS_PER_S)
#define MIN_LENGTH_NS (60 * NS_PER_S)

/* The search does not score the start, in which a job only leaves the size that it was given. */
#define LEAD_SHARE 5
#define MAX_LEAD_NS (3600 * NS_PER_S)

#define MIN_SAVING 0.005 /* that is worth a change */

/* The check by the tuple engine may take this share of the budget, at about this speed. */
#define TUPLE_SHARE 0.12
#define TUPLES_PER_S 1.5e6

void tuning_report(const Tuning *tuning, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);
    g_autofree char *line =
        g_strdup_printf("%s, %.0f of %.0f s: %s", tuning->answer.name,
                        (double)(g_get_monotonic_time() - tuning->began_us) / G_USEC_PER_SEC,
                        tuning->question.budget_s, text);

    tuning->question.report(line);
}

void tuning_warn(Tuning *tuning, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    strv_add_once(tuning->answer.warnings, text);
}

gboolean tuning_is_kept(const Tuning *tuning, const TrialOutcome *outcome)
{
    const TrialOutcome *today = &tuning->answer.today.outcome;

    return outcome_is_whole(outcome) &&
           outcome_outside(outcome) + fmax(0, outcome->dropped - today->dropped) <=
               tuning->answer.allowed * (1 + 1e-9);
}

/* The run is cut where its load ends, since idle time would make any setting look safe. */
static gboolean split_load(Tuning *tuning, GError **error)
{
    const Scenario *scenario = tuning->today.launch->scenario;
    TuneAnswer *answer = &tuning->answer;
    int64_t loaded_ns = 0;

    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
            const Trace *trace = vertex->feed != NULL && vertex->feed->trace != NULL
                                     ? g_hash_table_lookup(scenario->traces, vertex->feed->trace)
                                     : NULL;

            loaded_ns = MAX(loaded_ns, trace == NULL             ? 0
                                       : trace_is_endless(trace) ? NEVER_NS
                                                                 : trace_length_ns(trace));
        }
    }
    answer->searched_ns = scenario->setup->warmup_ns;
    answer->to_ns = MIN(scenario->setup->duration_ns, loaded_ns > 0 ? loaded_ns : NEVER_NS);
    if (answer->to_ns >= NEVER_NS || orca_setup_is_endless(scenario->setup))
        return orca_node_error(scenario->root, error,
                               "tune needs to know how long the load lasts; give --duration");
    if (answer->to_ns - answer->searched_ns < MIN_LENGTH_NS)
        return orca_node_error(
            scenario->root, error,
            "there is under a minute of load after the warm-up; give a longer trace");
    answer->from_ns = (answer->searched_ns + answer->to_ns) / 2 / NS_PER_S * NS_PER_S;
    answer->searched_ns = MAX(answer->searched_ns, MIN(answer->from_ns / LEAD_SHARE, MAX_LEAD_NS));

    if (g_ptr_array_find_with_equal_func(scenario->ideal, "rescale", g_str_equal, NULL) &&
        g_ptr_array_find_with_equal_func(scenario->ideal, "pe-start", g_str_equal, NULL))
        tuning_warn(tuning, "a rescale takes no time here, which favours settings that rescale "
                            "often; state `rescale` and `pe-start` in <platform>");
    if (answer->to_ns - answer->from_ns < DAY_NS)
        tuning_warn(tuning, "the advice rests on under two days of load, so it may not hold on "
                            "another day; give it weeks");
    FOR_EACH_CHILD (trace, scenario->root, "trace") {
        if (orca_node_get(trace, "loop") != NULL || orca_node_get(trace, "file") == NULL)
            tuning_warn(tuning,
                        "the trace '%s' is looped or generated, so its later part may only repeat "
                        "what the search saw",
                        orca_node_get(trace, "name"));
    }
    return TRUE;
}

static CostKind choose_cost(const Tuning *tuning)
{
    const OrcaSiteSpec *site = tuning_site(tuning);
    const Policy *policy = tuning->today.launch->policies->pdata[0];

    FOR_EACH_VALUE (const OrcaHostSpec, host, site->hosts) {
        if (host->price_per_h > 0)
            return COST_MONEY;
    }
    return g_str_equal(policy->policy->name, "flink-autoscaler") ||
                   (site->platform.pause == ORCA_PAUSE_JOB && site->platform.failure_restarts_job)
               ? COST_SLOTS
               : COST_REPLICAS;
}

static gboolean find_sizes(Tuning *tuning, GError **error)
{
    const Launch *launch = tuning->today.launch;

    if (launch->scenario->graphs->len != 1 || launch->plan.setup->applications->len != 1 ||
        load_until(launch->scenario, tuning->answer.to_ns) == 0)
        return TRUE;

    g_autoptr(Launch) copy =
        launch_prepare_text(launch->scenario->resolved, launch->path, &(LaunchSettings){0}, error);
    if (copy == NULL)
        return FALSE;
    copy->scenario->setup->duration_ns = tuning->answer.to_ns;
    tuning->sizes = sizes_new(copy->scenario, tuning->answer.cost_kind);
    if (tuning->sizes->list->len == 0)
        g_clear_pointer(&tuning->sizes, sizes_free);
    return TRUE;
}

static void note_inputs(Tuning *tuning, const Contender *contender, GChecksum *checksum)
{
    g_autoptr(GArray) files = provenance_files(contender->launch);

    FOR_EACH_VALUE (const ScenarioFile, file, files) {
        g_checksum_update(checksum, (const guchar *)file->hash, -1);
        if (*file->path != '\0')
            strv_add_once(tuning->inputs, file->path);
    }
    for (guint i = 0; contender->manifest != NULL && i < contender->manifest->params->len; i++) {
        const ManifestParam *param = &g_array_index(contender->manifest->params, ManifestParam, i);
        const OrcaValue *value = orca_params_get(
            ((const Policy *)contender->launch->policies->pdata[0])->params, param->name);

        if (value != NULL && !patch_describes_job(param->name) &&
            !g_str_equal(value->text, param->value))
            tuning_warn(tuning,
                        "%s:%ld: %s is %s here, but the scenario or --set makes it %s; --today "
                        "takes a manifest as it stands",
                        contender->manifest->path, param->field->line, param->name, param->value,
                        value->text);
    }
    FOR_EACH (const char, warning, contender->launch->scenario->warnings)
        tuning_warn(tuning, "%s", warning);
}

Tuning *tuning_new(const TuneQuestion *question, GError **error)
{
    g_autoptr(Tuning) tuning = g_new(Tuning, 1);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);

    *tuning = (Tuning){
        .question = *question,
        .answer = {.path = question->path,
                   .allowed = question->allowed,
                   .changes = g_array_new(FALSE, FALSE, sizeof(TuneChange)),
                   .patch = g_array_new(FALSE, FALSE, sizeof(TuneChange)),
                   .warnings = g_ptr_array_new_with_free_func(g_free)},
        .contenders = ARRAY_OF(Contender, contender_clear),
        .inputs = g_ptr_array_new_with_free_func(g_free),
        .settings = g_ptr_array_new_with_free_func(g_free),
    };
    if (!contender_load_today(tuning, error) || !split_load(tuning, error))
        return NULL;
    tuning->answer.name = g_strdup(tuning_setup(tuning)->name);
    tuning->answer.date_ns = tuning_setup(tuning)->date_ns;
    tuning->answer.objective_ns = tuning_setup(tuning)->objective_ns;
    tuning->answer.cost_kind = choose_cost(tuning);
    if (tuning->answer.objective_ns == 0) {
        spyhop_bad_input(error, "--objective: nothing takes no time; give a latency such as 1m");
        return NULL;
    }
    if (!find_sizes(tuning, error) || !contenders_load(tuning, error))
        return NULL;

    note_inputs(tuning, &tuning->today, checksum);
    FOR_EACH_VALUE (const Contender, contender, tuning->contenders)
        note_inputs(tuning, contender, checksum);
    tuning->inputs_hash = g_strdup(g_checksum_get_string(checksum));
    return g_steal_pointer(&tuning);
}

void tuning_free(Tuning *tuning)
{
    TuneAnswer *answer = &tuning->answer;
    TuneEntry *entries[] = {&answer->today, &answer->best, &answer->hindsight};

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        g_free(entries[i]->policy);
        g_strfreev(entries[i]->params);
    }
    g_free(answer->name);
    g_free(answer->hindsight_omission);
    g_free(answer->limit);
    g_free(answer->hour.omission);
    g_array_unref(answer->changes);
    g_array_unref(answer->patch);
    g_clear_pointer(&answer->stresses, g_array_unref);
    g_ptr_array_unref(answer->warnings);
    g_ptr_array_unref(tuning->settings);
    g_array_unref(tuning->contenders);
    contender_clear(&tuning->today);
    g_clear_pointer(&tuning->sizes, sizes_free);
    g_ptr_array_unref(tuning->inputs);
    g_free(tuning->inputs_hash);
    g_free(tuning);
}

const char *const *tuning_inputs(const Tuning *tuning)
{
    return strv_of(tuning->inputs);
}

gboolean tuning_has_manifest(const Tuning *tuning)
{
    FOR_EACH_VALUE (const Contender, contender, tuning->contenders) {
        if (contender->manifest != NULL)
            return TRUE;
    }
    return FALSE;
}

static gboolean judge(Tuning *tuning, const Contender *contender, char **changes, TuneEntry *entry,
                      GError **error)
{
    const char *label = entry == &tuning->answer.today ? "today" : "best";
    g_autoptr(GArray) trials = trials_new();

    tuning_report(tuning, "simulating the later load with %s settings",
                  entry == &tuning->answer.today ? "today's" : "the best");
    trials_add(trials, scenario_later(tuning, contender), g_strdupv(changes))->label = label;
    if (!trials_run(tuning, trials, 0, error))
        return FALSE;
    *entry = (TuneEntry){g_strdup(contender->policy), contender_params(contender, changes),
                         *trials_outcome(trials, 0)};
    if (entry->outcome.status != 0) {
        g_set_error(error, SPYHOP_ERROR,
                    entry->outcome.status == SPYHOP_ERROR_INPUT ? SPYHOP_ERROR_INPUT
                                                                : SPYHOP_ERROR_RUN,
                    "the run '%s' broke: %s", label, entry->outcome.failure);
        return FALSE;
    }

    g_autoptr(Query) warnings =
        store_query(tuning->store, "doubts", CELLS(cell_int(entry->outcome.run_id)));
    while (query_next(warnings))
        tuning_warn(tuning, "in the run '%s': %s", label, query_text(warnings, 0));
    return store_check(tuning->store, error);
}

static void list_changes(TuneAnswer *answer, const Setting *best)
{
    const Ranges *ranges = best->contender->ranges;
    const Policy *policy = best->contender->launch->policies->pdata[0];

    for (guint i = 0; i < ranges->axes->len; i++) {
        const Axis *axis = &g_array_index(ranges->axes, Axis, i);
        guint position = best->point->positions[i];
        TuneChange change = {g_intern_string(axis->key),
                             g_intern_string(orca_params_get(policy->params, axis->key)->text),
                             g_intern_string(axis->values[position])};

        if (position != ranges_current(ranges, i) && change.from != change.to)
            g_array_append_val(answer->changes, change);
    }
    answer->manifest = best->contender->manifest;
}

/* The scenario and --set can have overridden the manifest, so this goes by all of the best's
 * params. */
static void list_patch(Tuning *tuning)
{
    TuneAnswer *answer = &tuning->answer;

    for (char **param = answer->best.params; answer->manifest != NULL && *param != NULL; param++) {
        g_auto(GStrv) parts = g_strsplit(*param, "=", 2);
        const ManifestParam *stated = manifest_param(answer->manifest, parts[0]);
        TuneChange change = {g_intern_string(parts[0]),
                             g_intern_string(stated != NULL ? stated->value : ""),
                             g_intern_string(parts[1])};
        g_autofree char *nearest = patch_nearest(answer->manifest, parts[0], parts[1]);

        if (change.from == change.to || patch_describes_job(parts[0]))
            continue;
        if (nearest != NULL && (g_str_equal(nearest, parts[1]) ||
                                (g_ascii_isdigit(*nearest) &&
                                 g_ascii_strtod(nearest, NULL) == g_ascii_strtod(parts[1], NULL))))
            g_array_append_val(answer->patch, change);
        else
            tuning_warn(tuning, "the figures assume %s, which %s cannot say, so no patch has it",
                        *param, answer->manifest->path);
    }
}

static void decide(Tuning *tuning)
{
    TuneAnswer *answer = &tuning->answer;
    const TrialOutcome *today = &answer->today.outcome;
    const TrialOutcome *best = &answer->best.outcome;
    gboolean best_keeps = answer->best_keeps = tuning_is_kept(tuning, best);
    double savings[MAX_PARTS];

    for (guint i = 0; i < today->part_count; i++)
        savings[i] = (part_of(today->costs, i) - part_of(best->costs, i)) * today->part_count;
    answer->saving = interval_of(savings, today->part_count, 1);

    if (!tuning_is_kept(tuning, today))
        answer->verdict = best_keeps ? TUNE_MENDS : TUNE_UNMET;
    else if (best_keeps &&
             answer->saving.mean > fmax(answer->saving.margin, MIN_SAVING * outcome_cost(today)))
        answer->verdict = TUNE_SAVES;
    else
        answer->verdict = TUNE_AS_GOOD;
}

static gboolean carry_out(Tuning *tuning, GError **error)
{
    TuneAnswer *answer = &tuning->answer;
    double hour_tuples =
        1.2 * 3600 *
        load_peak(tuning->today.launch->scenario, answer->searched_ns, answer->from_ns).per_s;
    double max_tuples = tuning->question.budget_s * TUPLE_SHARE * TUPLES_PER_S;
    double search_s = tuning->question.budget_s - fmin(hour_tuples, max_tuples) / TUPLES_PER_S;

    if (!judge(tuning, &tuning->today, NULL, &answer->today, error) ||
        !find_hindsight(tuning, error) ||
        !search_settings(tuning, tuning->began_us + llround(search_s * G_USEC_PER_SEC), error))
        return FALSE;

    const Setting *best = choose_setting(tuning, error);
    g_auto(GStrv) changes = best != NULL ? setting_changes(best) : NULL;
    if (best == NULL || !judge(tuning, best->contender, changes, &answer->best, error))
        return FALSE;
    list_changes(answer, best);
    list_patch(tuning);
    decide(tuning);
    find_lower_bound(tuning);
    return answer->verdict == TUNE_UNMET ? find_limit(tuning, best, error)
                                         : check_hardest_hour(tuning, best, max_tuples, error);
}

const TuneAnswer *tuning_run(Tuning *tuning, Store *store, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("spyhop-tune-XXXXXX", error);

    if (folder == NULL)
        return NULL;
    tuning->began_us = g_get_monotonic_time() - llround(tuning->question.spent_s * G_USEC_PER_SEC);
    tuning->store = store;
    tuning->folder = folder;
    launch_catch_signal(SIGINT, 0);
    launch_catch_signal(SIGTERM, 0);
    store_execute(store, "make_trials", NULL);

    gboolean is_answered =
        store_check(store, error) && carry_out(tuning, error) && store_check(store, error);
    folder_remove(folder);
    tuning->folder = NULL;
    return is_answered ? &tuning->answer : NULL;
}
