/* The part of a policy's host that the autoscalers call. */
#include "tests/support/scripted.h"

enum {
    JOB = 1,
    FIRST_STAGE = 10,
    FIRST_REPLICA = 100,
    SAMPLE_S = 15,
};

static Scripted *of(Orca *orca)
{
    return (Scripted *)orca;
}

static int64_t now(Orca *orca)
{
    return of(orca)->now_ns;
}

static const OrcaValue *param(Orca *orca, const char *name)
{
    return orca_params_get(of(orca)->policy->params, name);
}

static void *memory(Orca *orca, OrcaId id, size_t size)
{
    if (!g_hash_table_contains(of(orca)->memories, GUINT_TO_POINTER(id)))
        g_hash_table_insert(of(orca)->memories, GUINT_TO_POINTER(id), g_malloc0(size));
    return g_hash_table_lookup(of(orca)->memories, GUINT_TO_POINTER(id));
}

static void subscribe(G_GNUC_UNUSED Orca *orca, G_GNUC_UNUSED const OrcaScope *scope,
                      G_GNUC_UNUSED size_t size)
{
}

static void restart_failures(G_GNUC_UNUSED Orca *orca, G_GNUC_UNUSED bool on)
{
}

static void warn(G_GNUC_UNUSED Orca *orca, G_GNUC_UNUSED const char *kind,
                 G_GNUC_UNUSED const char *text)
{
}

static int64_t set_poll(G_GNUC_UNUSED Orca *orca, int64_t period_ns)
{
    return period_ns > 0 ? period_ns : SAMPLE_S * ORCA_SECOND;
}

static const char *const *applications(G_GNUC_UNUSED Orca *orca)
{
    static const char *const none[] = {NULL};

    return none;
}

/* Each later stage stands for its own one PE. */
static const OrcaId *list(Orca *orca, OrcaKind kind, OrcaId id)
{
    static const OrcaId jobs[] = {JOB, 0};
    static const OrcaId others[][2] = {
        {0}, {FIRST_STAGE + 1}, {FIRST_STAGE + 2}, {FIRST_STAGE + 3}};
    Scripted *scripted = of(orca);

    if (kind == ORCA_JOB || id != FIRST_STAGE)
        return kind == ORCA_JOB ? jobs : others[id - FIRST_STAGE];
    for (uint32_t i = 0; i < SCRIPTED_MAX_REPLICAS; i++)
        scripted->ids[i] = i < scripted->stages[0].parallelism ? FIRST_REPLICA + i : 0;
    return scripted->ids;
}

static OrcaId find(G_GNUC_UNUSED Orca *orca, G_GNUC_UNUSED OrcaKind kind, G_GNUC_UNUSED OrcaId job,
                   const char *name)
{
    return FIRST_STAGE + (OrcaId)(*name - 'a');
}

static const OrcaInfo *info(Orca *orca, OrcaId id)
{
    Scripted *scripted = of(orca);
    OrcaInfo *answer = &scripted->info;

    *answer =
        (OrcaInfo){id, .type = "Job", .pause = ORCA_PAUSE_MOVED, .sampled_ns = scripted->now_ns};
    if (id >= FIRST_REPLICA) {
        const ScriptedReplica *replica = &scripted->replicas[id - FIRST_REPLICA];
        answer->replica = id - FIRST_REPLICA;
        answer->phase = replica->phase;
        answer->changed_ns = scripted->now_ns - (replica->is_new ? 5 : 60) * ORCA_SECOND;
    }
    return answer;
}

static double measure(Orca *orca, OrcaId id, uint32_t replica, const char *metric,
                      OrcaStatistic statistic, G_GNUC_UNUSED int64_t window_ns)
{
    const Scripted *scripted = of(orca);
    const char *partition = strchr(metric, '[');

    if (statistic == ORCA_SPAN)
        return SAMPLE_S;
    if (partition != NULL)
        return (*metric == 'l' ? scripted->partition_lags
                               : scripted->committed_offsets)[strtol(partition + 1, NULL, 10)];
    if (id >= FIRST_REPLICA)
        replica = id - FIRST_REPLICA;
    if (replica == ORCA_ALL_REPLICAS)
        return id == FIRST_STAGE && g_str_equal(metric, "queue_size")
                   ? scripted->stages[0].queue_size
                   : NAN;
    return g_str_equal(metric, "queue_size") ? scripted->replicas[replica].queue_size
                                             : scripted->replicas[replica].cpu;
}

static const OrcaSurvey *survey(Orca *orca, G_GNUC_UNUSED OrcaId job)
{
    return &of(orca)->survey;
}

static void because(Orca *orca, const char *text)
{
    g_strlcpy(of(orca)->reason, text, sizeof of(orca)->reason);
    g_hash_table_remove_all(of(orca)->pending_notes);
}

static void note(Orca *orca, const char *name, double value)
{
    g_hash_table_insert(of(orca)->pending_notes, g_strdup(name), g_memdup2(&value, sizeof value));
}

static void hold(Orca *orca, OrcaId id)
{
    GHashTableIter notes;
    void *name = NULL;
    void *value = NULL;

    g_hash_table_iter_init(&notes, of(orca)->pending_notes);
    while (g_hash_table_iter_next(&notes, &name, &value))
        g_hash_table_insert(of(orca)->notes,
                            g_strdup_printf("%c.%s", 'a' + id - FIRST_STAGE, (char *)name),
                            g_memdup2(value, sizeof(double)));
}

static double no_date(G_GNUC_UNUSED Orca *orca, G_GNUC_UNUSED const char *zone)
{
    return NAN;
}

static void hold_for_metrics(Orca *orca, G_GNUC_UNUSED OrcaId id, G_GNUC_UNUSED const char *metric)
{
    because(orca, "metrics are missing");
}

static OrcaOutcome outcome(G_GNUC_UNUSED Orca *orca, G_GNUC_UNUSED OrcaAction action)
{
    return ORCA_OUTCOME_DONE;
}

static OrcaAction rescale(Orca *orca, OrcaId id, double parallelism)
{
    OrcaStage *stage = &of(orca)->stages[id - FIRST_STAGE];
    uint32_t wanted = orca_bounded(stage, parallelism);

    if (wanted == stage->parallelism)
        return 0;
    stage->parallelism = stage->running = wanted;
    hold(orca, id);
    return ++of(orca)->rescales;
}

static const OrcaPolicyHost host = {
    .size = sizeof host,
    .now = now,
    .date = no_date,
    .param = param,
    .memory = memory,
    .subscribe = subscribe,
    .poll = set_poll,
    .applications = applications,
    .list = list,
    .find = find,
    .info = info,
    .measure = measure,
    .survey = survey,
    .because = because,
    .note = note,
    .hold = hold,
    .outcome = outcome,
    .rescale = rescale,
    .restart_failures = restart_failures,
    .warn = warn,
    .hold_for_metrics = hold_for_metrics,
};

Scripted *scripted_new(const char *policy, uint32_t stage_count, const char *params)
{
    static const char *const names[SCRIPTED_MAX_STAGES] = {"a", "b", "c", "d"};
    Scripted *scripted = g_new0(Scripted, 1);
    g_autofree char *path =
        g_strdup_printf("%s/policies/%s.so", g_getenv("G_TEST_BUILDDIR"), policy);
    g_autofree char *stripped = g_strstrip(g_strdup(params));
    g_auto(GStrv) given = g_strsplit(stripped, strchr(params, '\n') != NULL ? "\n" : " ", -1);
    g_autoptr(GError) error = NULL;

    scripted->policy = policy_load(path, &error);
    g_assert_no_error(error);
    policy_bind(scripted->policy, (const char *const *)given, NULL, &error);
    g_assert_no_error(error);

    for (uint32_t i = 0; i < stage_count; i++) {
        scripted->stages[i] = (OrcaStage){FIRST_STAGE + i,
                                          i,
                                          names[i],
                                          1,
                                          1,
                                          720,
                                          .inflows = scripted->inflows[i],
                                          .scalable = true,
                                          .complete = true,
                                          .running = 1};
        scripted->stage_list[i] = &scripted->stages[i];
    }
    scripted->survey =
        (OrcaSurvey){JOB, true, .count = stage_count, .stages = scripted->stage_list};
    scripted->memories = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    scripted->notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    scripted->pending_notes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    const OrcaPolicy *table = scripted->policy->policy;
    scripted->orca = (Orca){&host, g_malloc0(table->state_size), table};
    table->start(&scripted->orca);
    return scripted;
}

void scripted_free(Scripted *scripted)
{
    g_hash_table_unref(scripted->memories);
    g_hash_table_unref(scripted->notes);
    g_hash_table_unref(scripted->pending_notes);
    g_free(scripted->orca.state);
    policy_free(scripted->policy);
    g_free(scripted);
}

void scripted_connect(Scripted *scripted, uint32_t from, uint32_t to)
{
    OrcaStage *stage = &scripted->stages[to];

    scripted->inflows[to][stage->inflow_count++].from = from;
    stage->backlog = stage->backlog_growth_per_s = stage->lag = NAN;
}

void scripted_epoch(Scripted *scripted, double at_s)
{
    scripted->now_ns = scripted->survey.sampled_ns = llround(at_s * 1e9);
    scripted->orca.policy->event(&scripted->orca,
                                 &(OrcaEvent){ORCA_EVENT_EPOCH, .time_ns = scripted->now_ns});
}

double scripted_note(const Scripted *scripted, const char *name)
{
    const double *value = g_hash_table_lookup(scripted->notes, name);

    return value != NULL ? *value : NAN;
}
