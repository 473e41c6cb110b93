/* Before the run: reads the JobManager's settings, finds the job, and describes it. */
#include "base/each.h"
#include "connect/flink/keys.h"
#include "connect/flink/state.h"
#include "scenarios/loader/outline.h"

enum {
    ATTEMPTS = 5,
    MAX_LISTED = 10,
    OLDEST_MINOR = 18, /* of Flink 1, which added /jobs/ID/resource-requirements */
};

#define DEFAULT_FETCH_NS (10 * NS_PER_S) /* Flink's metrics.fetcher.update-interval */
#define NO_INTERVAL_MS 1e12              /* Flink writes the largest number there is */

/* Below this, waiting for the next unaligned checkpoint takes less than a simulated barrier would
 * spend in full queues. */
#define BRIEF_INTERVAL_MS 10000

static gboolean check_version(Flink *flink, GError **error)
{
    g_autoptr(HttpReply) reply = http_get_with_retries(flink->http, "/config", error);
    if (reply == NULL)
        return FALSE;

    const char *version = json_text(reply->json, "flink-version");
    if (*version == '\0')
        return spyhop_bad_input(error,
                                "%s: what answers there is not Flink; check that this is the "
                                "address of Flink's web page, and that Flink is up",
                                http_url(flink->http));
    flink->manager.refresh_ms = fmax(0, json_number(reply->json, "refresh-interval"));
    flink->manager.is_flink_1 = g_str_has_prefix(version, "1.");
    if (flink->manager.is_flink_1 && g_ascii_strtoll(version + 2, NULL, 10) < OLDEST_MINOR)
        return spyhop_bad_input(error, "%s: Flink %s is too old; Spyhop needs 1.%d or later",
                                http_url(flink->http), version, OLDEST_MINOR);
    return TRUE;
}

static const char *setting_of(JsonNode *settings, const char *key)
{
    return json_text(flink_find(settings, "key", key), "value");
}

/* The autoscaler falls back on the names that its keys had in the Kubernetes operator. */
static gboolean autoscaler_says(JsonNode *settings, const char *name, const char *value)
{
    g_autofree char *key = g_strconcat("job.autoscaler.", name, NULL);
    g_autofree char *older = g_strconcat(FLINK_OLDER_PREFIX, key, NULL);
    const char *text = setting_of(settings, key);

    return g_ascii_strcasecmp(*text != '\0' ? text : setting_of(settings, older), value) == 0;
}

gboolean flink_read_settings(Flink *flink, GError **error)
{
    g_autoptr(HttpReply) reply =
        check_version(flink, error)
            ? http_get_with_retries(flink->http, "/jobmanager/config", error)
            : NULL;
    if (reply == NULL)
        return FALSE;

    const char *fetch = setting_of(reply->json, "metrics.fetcher.update-interval");
    if (!flink_parse_duration(fetch, &flink->attachment->refresh_ns))
        flink->attachment->refresh_ns = DEFAULT_FETCH_NS;
    flink->manager.has_autoscaler = autoscaler_says(reply->json, "enabled", "true") &&
                                    !autoscaler_says(reply->json, "scaling.enabled", "false");
    return TRUE;
}

static gboolean find_job(Flink *flink, RunningJob *wanted, GError **error)
{
    g_autofree char *sought = g_str_has_prefix(wanted->asked, FLINK_DEPLOYMENT)
                                  ? flink_deployment_find(flink, wanted, error)
                                  : g_strdup(wanted->asked);
    g_autoptr(HttpReply) reply =
        sought != NULL ? http_get_with_retries(flink->http, "/jobs/overview", error) : NULL;
    g_autoptr(GString) running = g_string_new(NULL);
    guint listed = 0;
    guint found = 0;

    if (reply == NULL)
        return FALSE;

    JsonNode *jobs = json_member(reply->json, "jobs");
    for (guint i = 0; i < json_length(jobs); i++) {
        JsonNode *job = json_item(jobs, i);

        if (json_number(job, "end-time") > 0)
            continue;
        if (listed++ < MAX_LISTED)
            g_string_append_printf(running, "\n  %s  %s", json_text(job, "jid"),
                                   json_text(job, "name"));
        if ((json_text_is(job, "jid", sought) || json_text_is(job, "name", sought)) &&
            found++ == 0) {
            wanted->id = g_uri_escape_string(json_text(job, "jid"), NULL, FALSE);
            wanted->name = g_strdup(json_text(job, "name"));
            wanted->is_found_by_name = followed(wanted)->deployment == NULL;
        }
    }
    if (found == 1)
        return TRUE;
    return spyhop_bad_input(error, "--job: %s has %s '%s'; %s%s", http_url(flink->http),
                            found == 0 ? "no running job" : "several jobs named", wanted->asked,
                            listed > 0 ? "give one of these ids:" : "start one first",
                            running->str);
}

static gboolean has_finished(Flink *flink, const RunningJob *job, const char *vertex_id)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s", job->id);

    return json_text_is(flink_find(json_member(reply->json, "vertices"), "id", vertex_id), "status",
                        "FINISHED");
}

/* The JobManager knows no metrics until it has been asked for some, and has fetched them. */
static gboolean read_partitions(Flink *flink, const RunningJob *job, OrcaNode *source,
                                GError **error)
{
    const char *name = orca_node_get(source, "name");
    const char *id = g_hash_table_lookup(followed(job)->vertex_ids, name);
    g_autofree char *path = g_strdup_printf("/jobs/%s/vertices/%s/subtasks/metrics", job->id, id);
    guint partitions = 0;

    for (guint attempt = 1; attempt <= ATTEMPTS; attempt++) {
        g_autoptr(HttpReply) reply = http_get_with_retries(flink->http, path, error);
        if (reply == NULL)
            return FALSE;

        g_autoptr(GPtrArray) chosen = flink_choose_metrics(reply->json, &partitions);
        if (chosen->len > 0 || has_finished(flink, job, id))
            break;
        http_back_off(attempt);
    }

    const char *replicas = orca_node_get(source, "parallelism");
    g_autofree char *count = g_strdup_printf("%u", partitions);
    if (partitions >= (replicas != NULL ? g_ascii_strtoull(replicas, NULL, 10) : 1))
        orca_node_set(source, "partitions", count);
    else if (partitions > 0)
        g_ptr_array_add(flink->attachment->warnings,
                        g_strdup_printf("'%s' has more replicas than its %u partitions, so some "
                                        "of them are idle.",
                                        name, partitions));
    return TRUE;
}

/* Flink answers 404 for a job without checkpoints, which keeps our default: it comes back empty. */
static void read_recovery(Flink *flink, const RunningJob *job, OrcaNode *application)
{
    g_autoptr(HttpReply) reply = http_get(flink->http, "/jobs/%s/checkpoints/config", job->id);
    double interval_ms = json_number(reply->json, "interval");
    gboolean is_brief =
        json_number(reply->json, "unaligned_checkpoints") == 1 && interval_ms < BRIEF_INTERVAL_MS;

    if (!(interval_ms >= 1 && interval_ms < NO_INTERVAL_MS))
        return;

    g_autofree char *interval = quantity_format_duration((int64_t)interval_ms * NS_PER_MS);
    orca_node_set(application, "recovery", "resume");
    orca_node_set(application, "checkpoint", interval);
    orca_node_set(application, "rescale-from",
                  flink->manager.is_flink_1 ? "last-checkpoint"
                  : is_brief                ? "handover"
                                            : "next-checkpoint");
}

static OrcaNode *read_graph(Flink *flink, const RunningJob *job, GError **error)
{
    g_autofree char *path = g_strconcat("/jobs/", job->id, NULL);
    g_autofree char *place = g_strconcat(http_url(flink->http), path, NULL);
    g_autoptr(HttpReply) reply = http_get_with_retries(flink->http, path, error);

    if (reply != NULL && json_text_is(reply->json, "state", "RUNNING"))
        return flink_plan_read(reply->text, place, followed(job)->vertex_ids, error);
    if (reply != NULL)
        spyhop_bad_input(error, "%s: the job is %s; try again when it is RUNNING", place,
                         json_text(reply->json, "state"));
    return NULL;
}

OrcaNode *flink_describe(Attachment *attachment, RunningJob *job, GError **error)
{
    Flink *flink = attachment->target_state;

    job->state = g_new0(Followed, 1);
    followed(job)->vertex_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

    g_autoptr(OrcaNode) application =
        find_job(flink, job, error) ? read_graph(flink, job, error) : NULL;
    if (application == NULL)
        return NULL;
    read_recovery(flink, job, application);
    FOR_EACH (OrcaNode, op, application->children) {
        if (orca_node_is(op, "operator") && g_str_equal(orca_node_get(op, "kind"), "Source") &&
            !read_partitions(flink, job, op, error))
            return NULL;
    }
    return g_steal_pointer(&application);
}
