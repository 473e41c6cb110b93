/* Runs the envoy's own jobs: one for all who need the same, restarted when it fails. */
#include "orca/federation/component/component.h"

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

static Stage *find_stage(const OrcaFederation *federation, const char *name)
{
    for (guint i = 0; i < federation->stages->all->len; i++) {
        Stage *stage = federation->stages->all->pdata[i];

        if (g_str_equal(stage->name, name))
            return stage;
    }
    return NULL;
}

Tenant *stage_tenant(const OrcaFederation *federation, const Stage *stage)
{
    return stage->action == 0 && stage->refusal == NULL ? roster_find(federation, stage->name)
                                                        : NULL;
}

static Stage *submit_stage(OrcaFederation *federation, OrcaRequest submit, int32_t priority,
                           GError **error)
{
    g_autoptr(OrcaNode) application = orca_node_copy(submit.submission.application);

    submit.submission.application = letter_put_number(application, "priority", priority);

    OrcaGraph *graph = orca_graph_build(federation->setup->catalog, &submit.submission, error);
    if (graph == NULL)
        return NULL;

    Stage *stage = g_new(Stage, 1);
    submit.kind = ORCA_REQUEST_SUBMIT;
    submit.job = federation->stages->handle_count++;
    *stage = (Stage){.name = g_strdup(submit.name),
                     .handle = submit.job,
                     .action = federation_ask_site(federation, submit),
                     .graph = graph,
                     .priorities = g_array_new(FALSE, FALSE, sizeof(int32_t))};
    g_ptr_array_add(federation->stages->all, stage);
    return stage;
}

Stage *stages_use(OrcaFederation *federation, OrcaRequest submit, int32_t priority, GError **error)
{
    Stage *stage = find_stage(federation, submit.name);

    if (stage == NULL)
        stage = submit_stage(federation, submit, priority, error);
    if (stage != NULL)
        g_array_append_val(stage->priorities, priority);
    return stage;
}

void stages_release(OrcaFederation *federation, Stage *stage, int32_t priority)
{
    guint user = 0;

    while (g_array_index(stage->priorities, int32_t, user) != priority)
        user++;
    g_array_remove_index(stage->priorities, user);
    if (stage->priorities->len > 0)
        return;

    Tenant *tenant = stage_tenant(federation, stage);
    if (tenant != NULL)
        tenant->leaving = TRUE;
    federation_ask_site(federation, (OrcaRequest){ORCA_REQUEST_CANCEL, .job = stage->handle});
    g_ptr_array_remove(federation->stages->all, stage);
}

void stages_hear(OrcaFederation *federation, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_PE_FAILED)
        federation_ask_site(federation,
                            (OrcaRequest){ORCA_REQUEST_RESTART_PE, .job = notice->job,
                                          .unit = notice->unit, .replica = notice->replica});

    for (guint i = 0; notice->kind == ORCA_NOTICE_OUTCOME && i < federation->stages->all->len;
         i++) {
        Stage *stage = federation->stages->all->pdata[i];

        if (stage->action != notice->action)
            continue;
        stage->action = 0;
        if (notice->outcome != ORCA_OUTCOME_DONE)
            stage->refusal = g_strdup(notice->text);
    }
}

/* A job that is shared is as important as the most important of its users. */
static void work(OrcaFederation *federation)
{
    for (guint i = 0; i < federation->stages->all->len; i++) {
        const Stage *stage = federation->stages->all->pdata[i];
        Tenant *tenant = stage_tenant(federation, stage);
        int32_t highest = INT32_MIN;

        for (guint user = 0; user < stage->priorities->len; user++)
            highest = MAX(highest, g_array_index(stage->priorities, int32_t, user));
        if (tenant == NULL || tenant->priority == highest)
            continue;
        tenant->priority = highest;
        federation_ask_site(federation, (OrcaRequest){ORCA_REQUEST_RANK, .job = stage->handle,
                                                      .priority = highest});
    }
}

static void open_stages(OrcaFederation *federation)
{
    federation->stages = g_new0(Stages, 1);
    federation->stages->all = g_ptr_array_new_with_free_func(free_stage);
}

static void close_stages(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->stages->all);
    g_free(federation->stages);
}

const FederationPart stages_part = {.open = open_stages, .close = close_stages, .work = work};
