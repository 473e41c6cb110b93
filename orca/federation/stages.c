/* Runs the envoy's own jobs: one for all who need the same, restarted when it fails. */
#include "orca/federation/state.h"

struct Stages {
    GPtrArray *all;
    uint32_t handle_count;
};

static void free_stage(void *data)
{
    Stage *stage = data;

    g_free(stage->name);
    g_free(stage->refusal);
    orca_graph_unref(stage->graph);
    g_array_unref(stage->priorities);
    g_free(stage);
}

static Stage *find_stage(const OrcaEnvoy *envoy, const char *name)
{
    for (guint i = 0; i < envoy->stages->all->len; i++) {
        Stage *stage = envoy->stages->all->pdata[i];

        if (g_str_equal(stage->name, name))
            return stage;
    }
    return NULL;
}

Tenant *stage_tenant(const OrcaEnvoy *envoy, const Stage *stage)
{
    return stage->action == 0 && stage->refusal == NULL ? roster_find(envoy, stage->name) : NULL;
}

static Stage *submit_stage(OrcaEnvoy *envoy, OrcaRequest submit, int32_t priority, GError **error)
{
    g_autoptr(OrcaNode) application = orca_node_copy(submit.submission.application);

    submit.submission.application = letter_put_number(application, "priority", priority);

    OrcaGraph *graph = orca_graph_build(envoy->setup->catalog, &submit.submission, error);
    if (graph == NULL)
        return NULL;

    Stage *stage = g_new(Stage, 1);
    submit.kind = ORCA_REQUEST_SUBMIT;
    submit.job = envoy->stages->handle_count++;
    *stage = (Stage){.name = g_strdup(submit.name),
                     .handle = submit.job,
                     .action = envoy_ask_site(envoy, submit),
                     .graph = graph,
                     .priorities = g_array_new(FALSE, FALSE, sizeof(int32_t))};
    g_ptr_array_add(envoy->stages->all, stage);
    return stage;
}

Stage *stages_use(OrcaEnvoy *envoy, OrcaRequest submit, int32_t priority, GError **error)
{
    Stage *stage = find_stage(envoy, submit.name);

    if (stage == NULL)
        stage = submit_stage(envoy, submit, priority, error);
    if (stage != NULL)
        g_array_append_val(stage->priorities, priority);
    return stage;
}

void stages_release(OrcaEnvoy *envoy, Stage *stage, int32_t priority)
{
    guint user = 0;

    while (g_array_index(stage->priorities, int32_t, user) != priority)
        user++;
    g_array_remove_index(stage->priorities, user);
    if (stage->priorities->len > 0)
        return;

    Tenant *tenant = stage_tenant(envoy, stage);
    if (tenant != NULL)
        tenant->leaving = TRUE;
    envoy_ask_site(envoy, (OrcaRequest){ORCA_REQUEST_CANCEL, .job = stage->handle});
    g_ptr_array_remove(envoy->stages->all, stage);
}

void stages_hear(OrcaEnvoy *envoy, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_PE_FAILED)
        envoy_ask_site(envoy, (OrcaRequest){ORCA_REQUEST_RESTART_PE, .job = notice->job,
                                            .unit = notice->unit, .replica = notice->replica});

    for (guint i = 0; notice->kind == ORCA_NOTICE_OUTCOME && i < envoy->stages->all->len; i++) {
        Stage *stage = envoy->stages->all->pdata[i];

        if (stage->action != notice->action)
            continue;
        stage->action = 0;
        if (notice->outcome != ORCA_OUTCOME_DONE)
            stage->refusal = g_strdup(notice->text);
    }
}

/* A job that is shared is as important as the most important of its users. */
static void work(OrcaEnvoy *envoy)
{
    for (guint i = 0; i < envoy->stages->all->len; i++) {
        const Stage *stage = envoy->stages->all->pdata[i];
        Tenant *tenant = stage_tenant(envoy, stage);
        int32_t highest = INT32_MIN;

        for (guint user = 0; user < stage->priorities->len; user++)
            highest = MAX(highest, g_array_index(stage->priorities, int32_t, user));
        if (tenant == NULL || tenant->priority == highest)
            continue;
        tenant->priority = highest;
        envoy_ask_site(envoy,
                       (OrcaRequest){ORCA_REQUEST_RANK, .job = stage->handle, .priority = highest});
    }
}

static void open_stages(OrcaEnvoy *envoy)
{
    envoy->stages = g_new0(Stages, 1);
    envoy->stages->all = g_ptr_array_new_with_free_func(free_stage);
}

static void close_stages(OrcaEnvoy *envoy)
{
    g_ptr_array_unref(envoy->stages->all);
    g_free(envoy->stages);
}

const EnvoyPart stages_part = {.open = open_stages, .close = close_stages, .work = work};
