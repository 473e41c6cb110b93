/* Flink as a target: refuses what it cannot run, gets ready what a run needs, and cleans up. */
#include "base/each.h"
#include "connect/flink/state.h"

static gboolean check_fault(const Flink *flink, const OrcaFaultSpec *fault, GError **error)
{
    gboolean is_crash = fault->kind == ORCA_FAULT_CRASH && fault->operator_name != NULL &&
                        fault->every.kind == DISTRIBUTION_NONE &&
                        fault->duration.kind == DISTRIBUTION_NONE;

    if ((is_crash && flink->artifacts.jar_path != NULL) ||
        (fault->kind == ORCA_FAULT_HOST_DOWN && fault->notice_ns == 0 &&
         flink->attachment->options.http.url == NULL))
        return TRUE;
    return orca_node_error(fault->node, error,
                           "Spyhop cannot bring this fault about on Flink; remove it. It can crash "
                           "an operator of the scenario at a set time, and take down a host of a "
                           "private Flink without notice");
}

static gboolean check_jar(const OrcaNode *application, GError **error)
{
    const char *jar = orca_node_get(application, "jar");
    const char *arguments = orca_node_get(application, "arguments");

    if (!g_file_test(jar, G_FILE_TEST_IS_REGULAR) || !g_str_has_suffix(jar, ".jar"))
        return orca_node_blame(application, "jar", error, "'%s' is no jar; correct the path", jar);
    if (arguments != NULL && !g_shell_parse_argv(arguments, NULL, NULL, NULL))
        return orca_node_blame(application, "arguments", error,
                               "`arguments` is empty or has an open quote; correct it");
    return TRUE;
}

static gboolean check_applications(const Scenario *scenario, gboolean *needs_job, GError **error)
{
    FOR_EACH (const OrcaNode, application, scenario->setup->applications) {
        if (orca_node_get(application, "jar") != NULL) {
            if (!check_jar(application, error))
                return FALSE;
            continue;
        }
        *needs_job = TRUE;
        FOR_EACH (const OrcaGraph, graph, scenario->graphs) {
            if (g_str_equal(graph->application, orca_node_get(application, "name")) &&
                !flink_check_graph(graph, error))
                return FALSE;
        }
    }
    return TRUE;
}

static gboolean check(Attachment *attachment, GError **error)
{
    Flink *flink = attachment->target_state;
    const OrcaSetup *setup = attachment->scenario->setup;
    gboolean is_private = attachment->options.http.url == NULL;
    gboolean needs_job = FALSE;

    if (orca_platform_rebalances(&site_of(flink)->platform))
        return orca_node_error(
            attachment->scenario->root, error,
            "Flink restarts a job to rescale it; state <platform pause=\"job\">");
    if (!check_applications(attachment->scenario, &needs_job, error) ||
        (is_private && !flink_cluster_check(site_of(flink), error)))
        return FALSE;
    if ((needs_job || is_private) && (flink->artifacts.home = flink_find_home(error)) == NULL)
        return FALSE;
    if (needs_job &&
        (flink->artifacts.jar_path = flink_build_job(flink->artifacts.home, error)) == NULL)
        return FALSE;
    for (guint i = 0; i < setup->faults->len; i++) {
        if (!check_fault(flink, &g_array_index(setup->faults, OrcaFaultSpec, i), error))
            return FALSE;
    }
    return TRUE;
}

JsonNode *flink_find(JsonNode *list, const char *name, const char *text)
{
    for (guint i = 0; text != NULL && i < json_length(list); i++) {
        if (json_text_is(json_item(list, i), name, text))
            return json_item(list, i);
    }
    return NULL;
}

Job *flink_job(Flink *flink, const OrcaAttachedJob *core)
{
    if (core->index >= flink->jobs->len)
        g_ptr_array_set_size(flink->jobs, (gint)core->index + 1);
    if (flink->jobs->pdata[core->index] != NULL)
        return flink->jobs->pdata[core->index];

    /* The failures of a job from before we attached to it are history. */
    Job *job = flink->jobs->pdata[core->index] = g_new(Job, 1);
    RunningJob *running = running_job(flink->attachment, core);
    *job = (Job){core,
                 running,
                 core->graph,
                 core->graph->vertex_count,
                 g_new0(Vertex, core->graph->vertex_count),
                 .id = running != NULL ? g_strdup(running->id) : NULL,
                 .unsettled = TRUE,
                 .failures_ms = running != NULL ? NAN : 0};
    for (uint32_t i = 0; i < job->vertex_count; i++)
        job->vertices[i].subtasks = g_array_new(FALSE, TRUE, sizeof(Subtask));
    return job;
}

static void free_job(void *data)
{
    Job *job = data;

    if (job == NULL)
        return;
    for (Vertex *vertex = job->vertices; vertex < job->vertices + job->vertex_count; vertex++) {
        g_free(vertex->id);
        g_free(vertex->label);
        g_clear_pointer(&vertex->details, json_node_unref);
        g_array_unref(vertex->subtasks);
        g_clear_pointer(&vertex->metrics, g_ptr_array_unref);
    }
    g_clear_pointer(&job->arrivals, g_ptr_array_unref);
    g_free(job->vertices);
    g_free(job->overview);
    g_free(job->id);
    g_free(job);
}

/* Flink's errors are Java stack traces, in which the last cause says most. */
static const char *cause_of(JsonNode *json)
{
    static const char *const leads[] = {"Caused by: ", "server side:\n"};
    JsonNode *errors = json_member(json, "errors");
    const char *cause = json_as_text(json_item(errors, json_length(errors) - 1));

    for (size_t i = 0; cause != NULL && i < G_N_ELEMENTS(leads); i++) {
        const char *found = g_strrstr(cause, leads[i]);

        cause = found != NULL ? found + strlen(leads[i]) : cause;
    }
    return cause;
}

static const HttpApi api = {
    "Flink",          "--url", "SPYHOP_FLINK", "Flink's web page", "http://localhost:8081",
    .cause = cause_of};

static gboolean check_options(const AttachOptions *options, GError **error)
{
    const HttpOptions *http = &options->http;
    gboolean has_deployment = FALSE;

    if (http->url == NULL && (options->jobs != NULL || http->token_file != NULL ||
                              http->ca_file != NULL || http->cert_file != NULL))
        return spyhop_bad_input(error, "--job and credentials need a cluster; name it with --url");
    if (options->limits.min_parallelism == 0)
        return spyhop_bad_input(error, "--min-parallelism: Flink cannot scale to zero; raise it");
    for (const char *const *job = options->jobs; job != NULL && *job != NULL; job++)
        has_deployment |= g_str_has_prefix(*job, FLINK_DEPLOYMENT);
    if (!has_deployment && (options->kubeconfig || options->context || options->namespace))
        return spyhop_bad_input(
            error, "--kubeconfig, --context and --namespace are for a job like " FLINK_DEPLOYMENT
                   "NAME; name one, or leave them out");
    if (options->prometheus != NULL || options->queries != NULL)
        return spyhop_bad_input(error,
                                "--prometheus and --query are for --on kubernetes; leave them out");
    return TRUE;
}

static gboolean open_flink(Attachment *attachment, GError **error)
{
    if (!check_options(&attachment->options, error) ||
        (attachment->http = http_new(&api, &attachment->options.http, error)) == NULL)
        return FALSE;

    Flink *flink = attachment->target_state = g_new(Flink, 1);

    *flink =
        (Flink){attachment, attachment->http,
                .artifacts.jars = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                .jobs = g_ptr_array_new_with_free_func(free_job)};
    return attachment->options.http.url == NULL || flink_read_settings(flink, error);
}

static void free_flink(void *data)
{
    Flink *flink = data;

    g_hash_table_unref(flink->artifacts.jars);
    g_free(flink->artifacts.home);
    g_free(flink->artifacts.jar_path);
    g_clear_pointer(&flink->kubeconfig, kubeconfig_free);
    g_ptr_array_unref(flink->jobs);
    g_free(flink);
}

static void free_followed(void *data)
{
    Followed *own = data;

    g_hash_table_unref(own->vertex_ids);
    g_free(own->deployment);
    g_clear_pointer(&own->lease, lease_free);
    g_free(own);
}

static Claim claim(Attachment *attachment, RunningJob *job, const char *budget)
{
    return followed(job)->lease != NULL ? lease_claim(followed(job)->lease, attachment, budget)
                                        : lock_file_claim(attachment, job, budget);
}

static void release(Attachment *attachment, RunningJob *job)
{
    if (followed(job)->lease != NULL)
        lease_release(followed(job)->lease, attachment);
    lock_file_release(attachment, job);
}

static char *find_rival(Attachment *attachment, RunningJob *job)
{
    if (followed(job)->deployment != NULL)
        return flink_deployment_find_rival(attachment->target_state, job);
    if (!((const Flink *)attachment->target_state)->manager.has_autoscaler)
        return NULL;
    return g_strdup("Flink's own autoscaler is on, and would undo the policy's work; set "
                    "job.autoscaler.scaling.enabled to false");
}

static gboolean start(Attachment *attachment, GError **error)
{
    Flink *flink = attachment->target_state;
    const GPtrArray *applications = attachment->scenario->setup->applications;

    for (guint i = 0; attachment->options.limits.apply && i < attachment->running->len; i++)
        g_printerr("Warning: the policy will rescale job %s. Flink's own autoscaler must be off, "
                   "or the two will undo each other's work.\n",
                   ((const RunningJob *)attachment->running->pdata[i])->id);
    if (attachment->options.http.url == NULL && !flink_cluster_start(flink, error))
        return FALSE;
    for (guint i = 0; attachment->running->len == 0 && i < applications->len; i++) {
        const char *jar = orca_node_get(applications->pdata[i], "jar");

        if (!flink_upload(flink, jar != NULL ? jar : flink->artifacts.jar_path, error))
            return FALSE;
    }
    return TRUE;
}

static void stop(Attachment *attachment)
{
    Flink *flink = attachment->target_state;

    FOR_EACH (Job, job, flink->jobs) {
        if (job != NULL && job->core->state == ORCA_ATTACHED_JOB_LIVE)
            flink_report_totals(flink, job);
    }
    if (flink->cluster != NULL)
        g_clear_pointer(&flink->cluster, flink_cluster_stop);
    else if (attachment->running->len == 0)
        flink_clean_up(flink);
}

const TargetDriver flink_target = {
    .name = "flink",
    .title = "Flink",
    .metrics = &flink_metrics,
    .open = open_flink,
    .find_rival = find_rival,
    .describe = flink_describe,
    .check = check,
    .free = free_flink,
    .free_job = free_followed,
    .claim = claim,
    .release = release,
    .start = start,
    .stop = stop,
    .observe = flink_observe,
    .observe_job = flink_observe_job,
    .scale = flink_scale,
    .submit = flink_submit,
    .cancel = flink_cancel,
    .checkpoint = flink_checkpoint,
    .inject = flink_cluster_inject,
};
