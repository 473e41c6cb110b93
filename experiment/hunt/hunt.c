/* Sees a hunt through: a run without faults, then the search, then shrinking. */
#include "experiment/hunt/hunt.h"

#include "base/each.h"
#include "base/quantity.h"
#include "base/suggest.h"
#include "experiment/expect.h"
#include "experiment/invariants/invariant.h"
#include "orca/model/attributes.h"

#define DEFAULT_BUDGET_NS (60 * NS_PER_S)
#define DEFAULT_FAULTS 3
#define DEFAULT_FACTOR 4

/* A trial may take so many times as long as the run without faults, and this much more. */
#define TIMEOUT_FACTOR 100
#define TIMEOUT_US ((gint64)30 * G_USEC_PER_SEC)

Hunt *hunt_new(Launch *launch, const World *world, const char *program)
{
    Hunt hunt = {
        .launch = launch,
        .world = world,
        .program = program,
        .bounds = {.max_faults = DEFAULT_FAULTS,
                   .kinds = g_ptr_array_new(),
                   /* A fault at time 0 would fail the first submissions, which every run needs. */
                   .from_ns = MAX(launch->scenario->setup->warmup_ns, HUNT_RESOLUTION_NS),
                   .until_ns = -1,
                   .longest_ns = -1,
                   .factor = DEFAULT_FACTOR},
        .jobs = g_get_num_processors(),
        .max_trials = G_MAXUINT64,
        .budget_ns = DEFAULT_BUDGET_NS,
        .seed = 1,
        .began_us = g_get_monotonic_time(),
    };

    return g_memdup2(&hunt, sizeof hunt);
}

void hunt_free(Hunt *hunt)
{
    pool_free(hunt->pool);
    g_clear_pointer(&hunt->root, orca_node_free);
    launch_free(hunt->launch);
    g_clear_pointer(&hunt->finding, g_array_unref);
    g_ptr_array_unref(hunt->bounds.kinds);
    g_free(hunt->failure.message);
    g_free(hunt->inconclusive_reason);
    g_free(hunt);
}

static gboolean check_among(const char *complaint, char **words, GPtrArray *known, GError **error)
{
    g_ptr_array_add(known, NULL);
    for (; words != NULL && *words != NULL; words++) {
        if (!suggest_check(complaint, *words, (const char *const *)known->pdata, error))
            return FALSE;
    }
    return TRUE;
}

/* A fault that never ends, or a cancel, breaks most expectations all by itself. */
static gboolean tries_everything(const Hunt *hunt)
{
    gboolean only_invariants = TRUE;

    FOR_EACH_VALUE (const ScenarioExpectation, one, hunt->launch->scenario->expectations)
        only_invariants &= one->invariant != NULL;
    return hunt->launch->scenario->setup->sites->len > 1 &&
           (only_invariants || hunt->invariants_only);
}

static gboolean choose_kinds(Hunt *hunt, GError **error)
{
    g_auto(GStrv) wanted = orca_split_words(hunt->kind_names);
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    for (const HuntKind *kind = hunt_kinds; kind->weight > 0; kind++) {
        const char *element = hunt_kind_name(kind);

        if (kind->applies != NULL && !kind->applies(hunt->launch->scenario))
            continue;
        g_ptr_array_add(known, (char *)element);
        if (wanted != NULL ? g_strv_contains((const char *const *)wanted, element)
                           : kind->action == NULL || tries_everything(hunt))
            g_ptr_array_add(hunt->bounds.kinds, (HuntKind *)kind);
    }
    return check_among("--kinds: no kind of fault for this scenario is called", wanted, known,
                       error) &&
           (hunt->bounds.kinds->len > 0 ||
            spyhop_bad_input(error, "--kinds: the list is empty; name one, such as crash"));
}

static gboolean check_skipped(const Hunt *hunt, GError **error)
{
    const Scenario *scenario = hunt->launch->scenario;
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    FOR_EACH_VALUE (const ScenarioExpectation, expectation, scenario->expectations)
        g_ptr_array_add(known, (char *)expect_name(expectation));
    for (const char *const *name = invariant_names(); *name != NULL; name++)
        g_ptr_array_add(known, (char *)*name);
    return check_among("--skip: no expectation or invariant", hunt->skipped, known, error);
}

/* Only a run shows what its jobs are called. */
static gboolean check_spared(const Hunt *hunt, const Outcome *baseline, GError **error)
{
    const Scenario *scenario = hunt->launch->scenario;
    g_autoptr(GPtrArray) known = g_ptr_array_new();

    FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
        for (uint32_t v = 0; v < graph->vertex_count; v++)
            g_ptr_array_add(known, graph->vertices[v].name);
    }
    FOR_EACH_VALUE (const OrcaSiteSpec, site, scenario->setup->sites) {
        g_ptr_array_add(known, site->name);
        FOR_EACH_VALUE (const OrcaHostSpec, host, site->hosts)
            g_ptr_array_add(known, host->name);
    }
    FOR_EACH_VALUE (const Span, span, baseline->placements) {
        if (!g_ptr_array_find(known, span->target.job, NULL))
            g_ptr_array_add(known, (char *)span->target.job);
    }
    return check_among("--spare: no job, operator, host or site", hunt->bounds.spared, known,
                       error);
}

typedef struct {
    const Hunt *hunt;
    Outcome *outcome;
} Baseline;

static char *plain_scenario(void *data, G_GNUC_UNUSED guint index)
{
    return scenario_format(((Baseline *)data)->hunt->root);
}

static gboolean on_baseline(void *data, G_GNUC_UNUSED guint index, Outcome *outcome)
{
    ((Baseline *)data)->outcome = outcome;
    return TRUE;
}

static Outcome *run_baseline(Hunt *hunt, GError **error)
{
    Baseline baseline = {hunt, NULL};
    TrialBatch batch = {1, plain_scenario, on_baseline, &baseline, hunt->deadline_us, G_MAXINT64};
    gint64 began_us = g_get_monotonic_time();
    gboolean ok = pool_run(hunt->pool, &batch, error);
    g_autoptr(Outcome) outcome = baseline.outcome;

    hunt->timeout_us = TIMEOUT_US + TIMEOUT_FACTOR * (g_get_monotonic_time() - began_us);
    if (ok && outcome == NULL)
        spyhop_run_broke(error,
                         "%s: not one run came to its end; raise --budget, shorten "
                         "--duration, or use --engine flow",
                         hunt->launch->path);
    else if (ok && outcome->inconclusive_reason != NULL)
        spyhop_bad_input(error, "%s", outcome->inconclusive_reason);
    else if (ok)
        return g_steal_pointer(&outcome);
    return NULL;
}

/* An invariant that the scenario breaks by itself is taken to be broken on purpose. */
static void judge_baseline(Hunt *hunt, const Outcome *baseline)
{
    const Failure *own = NULL;

    for (guint i = baseline->failures->len; i-- > 0;) {
        const Failure *failure = &g_array_index(baseline->failures, Failure, i);

        if (failure->expectation < hunt->own_count || failure->expectation == FAILURE_BROKE) {
            own = failure;
        } else {
            if (hunt->on_left_out != NULL)
                hunt->on_left_out(failure->message);
            hunt_drop_expectation(hunt, failure->expectation);
        }
    }
    if (own == NULL)
        return;
    hunt->finding = schedule_new();
    hunt->failure = (Failure){own->expectation, g_strdup(own->message)};
    hunt->found_us = g_get_monotonic_time();
    hunt->minimal = TRUE;
}

static gboolean default_bounds(Bounds *bounds, int64_t duration_ns, GError **error)
{
    if (bounds->until_ns < 0)
        bounds->until_ns = bounds->from_ns + (duration_ns - bounds->from_ns) / 3 * 2;
    if (bounds->longest_ns < 0)
        bounds->longest_ns = MAX(duration_ns / 10, HUNT_RESOLUTION_NS);
    bounds->until_ns = MIN(bounds->until_ns, duration_ns - 1);
    return bounds->from_ns <= bounds->until_ns ||
           spyhop_bad_input(error, "--from: it is after --until, or after the run's end; lower it");
}

static gboolean search_and_shrink(Hunt *hunt, GError **error)
{
    g_autoptr(Outcome) baseline = run_baseline(hunt, error);
    gint64 budget_us = hunt->deadline_us - hunt->began_us;

    if (baseline == NULL)
        return FALSE;
    judge_baseline(hunt, baseline);
    if (hunt->finding != NULL)
        return TRUE;
    if (!default_bounds(&hunt->bounds, baseline->duration_ns, error) ||
        !check_spared(hunt, baseline, error))
        return FALSE;

    if (hunt->progress != NULL)
        hunt->progress(0, (double)budget_us);
    if (!hunt_search(hunt, g_steal_pointer(&baseline), error))
        return FALSE;
    hunt->deadline_us = MAX(hunt->deadline_us, g_get_monotonic_time() + budget_us / 2);
    return hunt->finding == NULL || hunt_shrink(hunt, error);
}

gboolean hunt_run(Hunt *hunt, GError **error)
{
    if (!choose_kinds(hunt, error) || !check_skipped(hunt, error))
        return FALSE;

    hunt->bounds.lasting |= hunt->bounds.longest_ns < 0 && tries_everything(hunt);
    hunt->deadline_us = hunt->began_us + hunt->budget_ns / 1000;
    hunt->stream =
        draw_fork(draw_stream(hunt->launch->scenario->setup->seed, "", "hunt"), hunt->seed);
    hunt_choose_expectations(hunt);
    hunt->pool = pool_new(hunt, error);
    return hunt->pool != NULL && search_and_shrink(hunt, error);
}
