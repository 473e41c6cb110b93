/* Meets a cluster before the run: finds the job, reads its graph, and checks what is asked. */
#include <math.h>

#include "base/error.h"
#include "connect/flink/keys.h"
#include "connect/flink/state.h"
#include "scenarios/loader/outline.h"

enum {
    ATTEMPTS = 5,
    MOST_LISTED = 10,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    OLDEST_MINOR = 18, /* of Flink 1, which added /jobs/ID/resource-requirements */
};

/* Flink's default for metrics.fetcher.update-interval, and ours for what a scenario leaves out. */
#define USUAL_FETCH_NS (10 * NS_PER_S)
#define USUAL_PUSH_NS (3 * NS_PER_S)
#define USUAL_POLL_NS (15 * NS_PER_S)

static const char *fix_for(const RestReply *reply)
{
    if (reply->status == HTTP_UNAUTHORIZED || reply->status == HTTP_FORBIDDEN)
        return "give a token with --token-file or SPYHOP_FLINK_TOKEN, or a password with "
               "SPYHOP_FLINK_PASSWORD";
    if (reply->status == 0 && !reply->worth_retrying)
        return "name its authority's certificate with --ca, and your own with --cert";
    return "check that this is the address of Flink's web page, and that Flink is up";
}

/* A call with retries, before the run. */
static RestReply *flink_insist(Flink *flink, RestCall call, const char *path, GError **error)
{
    for (guint attempt = 1;; attempt++) {
        g_autoptr(RestReply) reply = rest_call(flink->rest, call, "%s", path);

        if (reply->problem == NULL)
            return g_steal_pointer(&reply);
        if (!reply->worth_retrying || attempt == ATTEMPTS) {
            spyhop_bad_input(error, "%s: %s; %s", rest_url(flink->rest), reply->problem,
                             fix_for(reply));
            return NULL;
        }
        g_usleep((gulong)(rest_back_off_ns(attempt) / NS_PER_US));
    }
}

static gboolean check_version(Flink *flink, GError **error)
{
    g_autoptr(RestReply) reply = flink_insist(flink, (RestCall){0}, "/config", error);
    if (reply == NULL)
        return FALSE;

    const char *version = reply_text(reply->json, "flink-version");
    if (*version == '\0')
        return spyhop_bad_input(error, "%s: what answers there is not Flink; %s",
                                rest_url(flink->rest), fix_for(reply));
    flink->refresh_ms = fmax(0, reply_number(reply->json, "refresh-interval"));
    flink->is_flink_1 = g_str_has_prefix(version, "1.");
    if (flink->is_flink_1 && g_ascii_strtoll(version + 2, NULL, 10) < OLDEST_MINOR)
        return spyhop_bad_input(error, "%s: Flink %s is too old; Spyhop needs 1.%d or later",
                                rest_url(flink->rest), version, OLDEST_MINOR);
    return TRUE;
}

static const char *setting_of(JsonNode *settings, const char *key)
{
    for (guint i = 0; i < reply_length(settings); i++) {
        if (reply_says(reply_item(settings, i), "key", key))
            return reply_text(reply_item(settings, i), "value");
    }
    return "";
}

/* The autoscaler falls back on the names that its keys had in the Kubernetes operator. */
static gboolean autoscaler_says(JsonNode *settings, const char *name, const char *value)
{
    g_autofree char *key = g_strconcat("job.autoscaler.", name, NULL);
    g_autofree char *older = g_strconcat(FLINK_OLDER_PREFIX, key, NULL);
    const char *text = setting_of(settings, key);

    return g_ascii_strcasecmp(*text != '\0' ? text : setting_of(settings, older), value) == 0;
}

static gboolean read_settings(Flink *flink, GError **error)
{
    g_autoptr(RestReply) reply = flink_insist(flink, (RestCall){0}, "/jobmanager/config", error);
    if (reply == NULL)
        return FALSE;

    const char *fetch = setting_of(reply->json, "metrics.fetcher.update-interval");
    if (!flink_parse_duration(fetch, &flink->fetch_ns))
        flink->fetch_ns = USUAL_FETCH_NS;

    if (flink->options.apply && autoscaler_says(reply->json, "enabled", "true") &&
        !autoscaler_says(reply->json, "scaling.enabled", "false"))
        return spyhop_bad_input(error,
                                "%s: Flink's own autoscaler is on, and would undo the policy's "
                                "work; set job.autoscaler.scaling.enabled to false, or leave out "
                                "--apply",
                                rest_url(flink->rest));
    return TRUE;
}

static gboolean find_job(Flink *flink, GError **error)
{
    g_autoptr(RestReply) reply = flink_insist(flink, (RestCall){0}, "/jobs/overview", error);
    g_autoptr(GString) running = g_string_new(NULL);
    guint listed = 0;
    guint found = 0;

    if (reply == NULL)
        return FALSE;

    JsonNode *jobs = json_member(reply->json, "jobs");
    for (guint i = 0; i < reply_length(jobs); i++) {
        JsonNode *job = reply_item(jobs, i);

        if (reply_number(job, "end-time") > 0)
            continue;
        if (listed++ < MOST_LISTED)
            g_string_append_printf(running, "\n  %s  %s", reply_text(job, "jid"),
                                   reply_text(job, "name"));
        if ((reply_says(job, "jid", flink->options.job) ||
             reply_says(job, "name", flink->options.job)) &&
            found++ == 0)
            flink->job_id = g_uri_escape_string(reply_text(job, "jid"), NULL, FALSE);
    }
    if (found == 1)
        return TRUE;
    return spyhop_bad_input(
        error, "--job: %s has %s '%s'; %s%s", rest_url(flink->rest),
        found == 0 ? "no running job" : "several jobs named", flink->options.job,
        listed > 0 ? "give one of these ids:" : "start one first", running->str);
}

static uint32_t count_in(const OrcaNode *node, const char *attribute, uint32_t otherwise)
{
    const char *text = orca_node_get(node, attribute);

    return text != NULL ? (uint32_t)g_ascii_strtoull(text, NULL, 10) : otherwise;
}

static void set_count(OrcaNode *node, const char *attribute, uint32_t count)
{
    g_autofree char *text = g_strdup_printf("%u", count);

    orca_node_set(node, attribute, text);
}

/* The JobManager knows no metrics until it has been asked for some, and has fetched them. */
static gboolean read_partitions(Flink *flink, OrcaNode *source, GError **error)
{
    const char *name = orca_node_get(source, "name");
    const char *id = g_hash_table_lookup(flink->ids, name);
    g_autofree char *path =
        g_strdup_printf("/jobs/%s/vertices/%s/subtasks/metrics", flink->job_id, id);
    guint partitions = 0;

    for (guint attempt = 1; attempt <= ATTEMPTS; attempt++) {
        g_autoptr(RestReply) reply = flink_insist(flink, (RestCall){0}, path, error);
        if (reply == NULL)
            return FALSE;

        g_autoptr(GPtrArray) chosen = flink_samples_choose(reply->json, &partitions);
        if (chosen->len > 0)
            break;
        g_usleep((gulong)(rest_back_off_ns(attempt) / NS_PER_US));
    }

    if (partitions >= count_in(source, "parallelism", 1))
        set_count(source, "partitions", partitions);
    else if (partitions > 0)
        g_ptr_array_add(flink->remarks,
                        g_strdup_printf("'%s' has more replicas than its %u partitions, so some "
                                        "of them are idle.",
                                        name, partitions));
    return TRUE;
}

/* A graph's bounds must hold its present parallelism. rescale.c holds to the options themselves. */
static void bound(const FlinkOptions *options, OrcaNode *op)
{
    uint32_t now = count_in(op, "parallelism", 1);
    uint32_t most = count_in(op, "max-parallelism", G_MAXUINT32);

    if (options->max_parallelism > 0)
        set_count(op, "max-parallelism", MAX(now, MIN(most, options->max_parallelism)));
    if (options->min_parallelism > 1)
        set_count(op, "min-parallelism", MIN(now, options->min_parallelism));
}

static gboolean read_graph(Flink *flink, GError **error)
{
    g_autofree char *path = g_strconcat("/jobs/", flink->job_id, NULL);
    g_autofree char *place = g_strconcat(rest_url(flink->rest), path, NULL);
    g_autoptr(RestReply) reply = flink_insist(flink, (RestCall){0}, path, error);

    if (reply == NULL)
        return FALSE;
    if (!reply_says(reply->json, "state", "RUNNING"))
        return spyhop_bad_input(error, "%s: the job is %s; try again when it is RUNNING", place,
                                reply_text(reply->json, "state"));

    flink->ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    flink->application = flink_plan_read_live(reply->text, place, flink->ids, error);
    if (flink->application == NULL)
        return FALSE;
    flink_checkpoint_describe(flink, flink->application);
    for (guint i = 0; i < flink->application->children->len; i++) {
        OrcaNode *op = flink->application->children->pdata[i];

        if (!orca_node_is(op, "operator"))
            continue;
        bound(&flink->options, op);
        if (g_str_equal(orca_node_get(op, "kind"), "Source") && !read_partitions(flink, op, error))
            return FALSE;
    }
    return TRUE;
}

/* What the scenario says of an operator of the same name, as a twin does, still holds. */
static void inherit(Flink *flink, OrcaNode *application, const OrcaNode *stated)
{
    static const char *const kept[] = {"cost", "wait", "min-parallelism", "max-parallelism"};

    for (guint i = 0; i < stated->children->len; i++) {
        const OrcaNode *child = stated->children->pdata[i];
        const char *name = orca_node_get(child, "name");
        OrcaNode *op = orca_node_is(child, "operator") && name != NULL
                           ? orca_node_child(application, "operator", name)
                           : NULL;

        if (orca_node_is(child, "set"))
            orca_node_append(application, orca_node_copy(child));
        for (size_t k = 0; op != NULL && k < G_N_ELEMENTS(kept); k++) {
            if (orca_node_get(child, kept[k]) != NULL)
                orca_node_set_from(op, kept[k], orca_node_get(child, kept[k]), child->file,
                                   child->line);
        }
        if (op != NULL && flink->options.max_parallelism > 0)
            bound(&(FlinkOptions){.max_parallelism = flink->options.max_parallelism}, op);
    }
}

static void replace_applications(Flink *flink, OrcaNode *root)
{
    static const char *const simulated[] = {"application", "hosts",    "host",
                                            "faults",      "failures", NULL};
    OrcaNode *application = orca_node_copy(flink->application);

    for (guint i = root->children->len; i-- > 0;) {
        OrcaNode *child = root->children->pdata[i];

        if (orca_node_is(child, "application"))
            inherit(flink, application, child);
        if (orca_node_is(child, "orchestrator"))
            orca_node_set(child, "applications", NULL);
        if (g_strv_contains(simulated, child->element))
            g_ptr_array_remove_index(root->children, i);
    }
    orca_node_append(root, application);
}

static int64_t stated_ns(const OrcaNode *root, const char *element, const char *name, int64_t ns)
{
    for (guint i = 0; i < root->children->len; i++) {
        const OrcaNode *child = root->children->pdata[i];

        if (orca_node_is(child, element) && orca_node_get(child, name) != NULL)
            quantity_parse_duration(orca_node_get(child, name), &ns, NULL);
    }
    return ns;
}

/* Asking sooner than the JobManager fetches would only bring the same figures again. A whole
 * number of readings to a poll keeps the newest fresh. */
static void slow_pushes(const Flink *flink, OrcaNode *root)
{
    int64_t shortest_ns = flink->fetch_ns + flink->fetch_ns / 10 + 1;
    int64_t poll_ns = stated_ns(root, "orchestrator", "poll", USUAL_POLL_NS);

    if (stated_ns(root, "platform", "metric-push", USUAL_PUSH_NS) >= shortest_ns)
        return;

    int64_t push_ns = poll_ns >= shortest_ns ? poll_ns / (poll_ns / shortest_ns) : shortest_ns;
    g_autofree char *push = quantity_format_duration(push_ns / NS_PER_MS * NS_PER_MS);
    OrcaNode *platform = orca_node_new("platform", root->file, root->line);
    orca_node_set(platform, "metric-push", push);
    orca_node_append(root, platform);
}

static void amend(OrcaNode *root, void *data)
{
    Flink *flink = data;

    if (flink->application != NULL)
        replace_applications(flink, root);
    if (flink->options.url != NULL)
        slow_pushes(flink, root);
}

const ScenarioAmendment *flink_amendment(Flink *flink)
{
    flink->amendment = (ScenarioAmendment){amend, flink};
    return &flink->amendment;
}

Flink *flink_open(const FlinkOptions *options, GError **error)
{
    g_autoptr(Flink) flink = g_new0(Flink, 1);

    flink->options = *options;
    flink->remarks = g_ptr_array_new_with_free_func(g_free);
    if (options->url == NULL)
        return g_steal_pointer(&flink);

    flink->rest = rest_new(options->url, options, error);
    if (flink->rest == NULL || !check_version(flink, error) || !read_settings(flink, error) ||
        (options->job != NULL && !(find_job(flink, error) && read_graph(flink, error))))
        return NULL;
    return g_steal_pointer(&flink);
}

void flink_free(Flink *flink)
{
    g_clear_pointer(&flink->rest, rest_free);
    g_clear_pointer(&flink->application, orca_node_free);
    g_clear_pointer(&flink->ids, g_hash_table_unref);
    g_ptr_array_unref(flink->remarks);
    g_free(flink->job_id);
    g_free(flink->home);
    g_free(flink->jar_path);
    g_free(flink);
}
