/* Before an attached run: finds the jobs, and fits the scenario to them. */
#include "connect/driver.h"

/* For what a scenario leaves out. */
#define DEFAULT_READING_NS (3 * NS_PER_S)
#define DEFAULT_POLL_NS (15 * NS_PER_S)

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

/* A graph's bounds must hold its parallelism, so one that is outside them is moved in. The first
 * look at the job corrects that, and policies then bring it in themselves. */
static void apply_limits(const OrcaLimits *limits, OrcaNode *op)
{
    uint32_t most = count_in(op, "max-parallelism", G_MAXUINT32);
    uint32_t least = MAX(count_in(op, "min-parallelism", 0), limits->min_parallelism);

    if (limits->max_parallelism > 0 && limits->max_parallelism < most)
        set_count(op, "max-parallelism", most = limits->max_parallelism);
    least = MIN(least, MIN(most, count_in(op, "partitions", most)));
    if (least != 1 || orca_node_get(op, "min-parallelism") != NULL)
        set_count(op, "min-parallelism", least);
    set_count(op, "parallelism", CLAMP(count_in(op, "parallelism", 1), MAX(least, 1), most));
}

/* What the scenario says of an operator of the same name, as a twin does, still holds. */
static void inherit(const OrcaLimits *limits, OrcaNode *application, const OrcaNode *stated)
{
    static const char *const kept[] = {"cost", "wait", "min-parallelism", "max-parallelism"};

    FOR_EACH (const OrcaNode, child, stated->children) {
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
        if (op != NULL)
            apply_limits(limits, op);
    }
}

/* Of several jobs, each inherits only from the application of its name. */
static void add_application(const Attachment *attachment, const RunningJob *job,
                            const OrcaNode *root, GPtrArray *applications)
{
    OrcaNode *application = orca_node_copy(job->application);

    FOR_EACH_CHILD (stated, root, "application") {
        if (attachment->running->len == 1 ||
            g_strcmp0(orca_node_get(stated, "name"), orca_node_get(application, "name")) == 0)
            inherit(&attachment->options.limits, application, stated);
    }
    g_ptr_array_add(applications, application);
}

static void replace_applications(const Attachment *attachment, OrcaNode *root)
{
    static const char *const simulated[] = {"application", "hosts",    "host",
                                            "faults",      "failures", NULL};
    g_autoptr(GPtrArray) applications = g_ptr_array_new();

    FOR_EACH (const RunningJob, job, attachment->running)
        add_application(attachment, job, root, applications);
    for (guint i = root->children->len; i-- > 0;) {
        OrcaNode *child = root->children->pdata[i];

        if (orca_node_is(child, "orchestrator"))
            orca_node_set(child, "applications", NULL);
        if (g_strv_contains(simulated, child->element))
            g_ptr_array_remove_index(root->children, i);
    }
    FOR_EACH (OrcaNode, application, applications)
        orca_node_append(root, application);
}

static gboolean has_attribute(const OrcaNode *root, const char *element, const char *name)
{
    FOR_EACH_CHILD (child, root, element) {
        if (orca_node_get(child, name) != NULL)
            return TRUE;
    }
    return FALSE;
}

static void add_platform(const char *const *attributes, OrcaNode *root)
{
    OrcaNode *platform = orca_node_new("platform", root->file, root->line);

    for (const char *const *name = attributes; *name != NULL; name += 2) {
        if (!has_attribute(root, "platform", *name))
            orca_node_set(platform, name[0], name[1]);
    }
    orca_node_append(root, platform);
}

static int64_t stated_ns(const OrcaNode *root, const char *element, const char *name, int64_t ns)
{
    FOR_EACH (const OrcaNode, child, root->children) {
        if (orca_node_is(child, element) && orca_node_get(child, name) != NULL)
            quantity_parse_duration(orca_node_get(child, name), &ns, NULL);
    }
    return ns;
}

/* Here `metric-push` is the time between our readings. Asking sooner than the metrics are
 * refreshed would only bring the same values again. A whole
 * number of readings to a poll keeps the newest fresh. */
static void space_out_readings(int64_t refresh_ns, OrcaNode *root)
{
    int64_t shortest_ns = refresh_ns + refresh_ns / 10 + 1;
    int64_t poll_ns = stated_ns(root, "orchestrator", "poll", DEFAULT_POLL_NS);

    if (stated_ns(root, "platform", "metric-push", DEFAULT_READING_NS) >= shortest_ns)
        return;

    int64_t reading_ns = poll_ns >= shortest_ns ? poll_ns / (poll_ns / shortest_ns) : shortest_ns;
    g_autofree char *period = quantity_format_duration(reading_ns / NS_PER_MS * NS_PER_MS);
    OrcaNode *platform = orca_node_new("platform", root->file, root->line);
    orca_node_set(platform, "metric-push", period);
    orca_node_append(root, platform);
}

void attachment_amend(OrcaNode *root, void *data)
{
    const Attachment *attachment = data;
    gboolean has_length =
        orca_node_get(root, "duration") != NULL || orca_node_child(root, "trace", NULL) != NULL;

    if (attachment->running->len > 0)
        replace_applications(attachment, root);
    if (attachment->running->len > 0 && !has_length)
        orca_node_set(root, "duration", ORCA_ENDLESS);
    if (attachment->target->platform != NULL)
        add_platform(attachment->target->platform, root);
    space_out_readings(attachment->refresh_ns, root);
}

static gboolean check_name(const Attachment *attachment, const RunningJob *job, GError **error)
{
    const char *name = orca_node_get(job->application, "name");

    FOR_EACH (const RunningJob, other, attachment->running) {
        if (other != job && g_str_equal(orca_node_get(other->application, "name"), name))
            return spyhop_bad_input(error,
                                    "--job: '%s' and '%s' are both called %s; give each job once, "
                                    "and jobs of one name to separate runs",
                                    other->asked, job->asked, name);
    }
    return TRUE;
}

static void clear_job(const Attachment *attachment, RunningJob *job)
{
    g_clear_pointer(&job->state, attachment->target->free_job);
    g_clear_pointer(&job->application, orca_node_free);
    g_free(job->id);
    g_free(job->name);
}

gboolean attachment_can_describe(Attachment *attachment, const char *asked)
{
    RunningJob job = {asked, .lock = -1};
    gboolean can = (job.application = attachment->target->describe(attachment, &job, NULL)) != NULL;

    clear_job(attachment, &job);
    return can;
}

static gboolean describe(Attachment *attachment, const char *asked, GError **error)
{
    const TargetDriver *target = attachment->target;
    const OrcaLimits *limits = &attachment->options.limits;
    RunningJob *job = g_new(RunningJob, 1);

    *job = (RunningJob){asked, .lock = -1};
    g_ptr_array_add(attachment->running, job);
    job->application = target->describe(attachment, job, error);
    if (job->application == NULL || !check_name(attachment, job, error))
        return FALSE;
    FOR_EACH_CHILD (op, job->application, "operator")
        apply_limits(limits, op);

    g_autofree char *rival =
        limits->apply && !attachment->options.follows_another && target->find_rival != NULL
            ? target->find_rival(attachment, job)
            : NULL;
    return rival == NULL || spyhop_bad_input(error, "%s: %s, or leave out --apply",
                                             http_url(attachment->http), rival);
}

/* After a run that is outdated, a job that is gone is no reason to leave the others. */
static gboolean describe_or_await(Attachment *attachment, const char *asked, GError **error)
{
    GPtrArray *running = attachment->running;
    g_autoptr(GError) cause = NULL;

    if (describe(attachment, asked, &cause) || !attachment->options.follows_another)
        return error_pass_on(error, g_steal_pointer(&cause));
    clear_job(attachment, running->pdata[running->len - 1]);
    g_ptr_array_remove_index(running, running->len - 1);
    g_ptr_array_add(attachment->awaited, (char *)asked);
    g_ptr_array_add(attachment->warnings, g_strdup_printf("'%s' is left out until it is back: %s.",
                                                          asked, cause->message));
    return TRUE;
}

Attachment *attachment_open(const TargetDriver *target, const AttachOptions *options,
                            GError **error)
{
    g_autoptr(Attachment) attachment = g_new0(Attachment, 1);

    attachment->options = *options;
    attachment->running = g_ptr_array_new_with_free_func(g_free);
    attachment->awaited = g_ptr_array_new();
    attachment->warnings = g_ptr_array_new_with_free_func(g_free);
    attachment->troubles = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    attachment->target = target;
    if (!target->open(attachment, error))
        return NULL;
    for (const char *const *job = options->jobs; job != NULL && *job != NULL; job++) {
        if (!describe_or_await(attachment, *job, error))
            return NULL;
    }
    if (attachment->awaited->len > 0 && attachment->running->len == 0) {
        spyhop_bad_input(error, "%s", (char *)attachment->warnings->pdata[0]);
        return NULL;
    }
    return g_steal_pointer(&attachment);
}

void attachment_free(Attachment *attachment)
{
    FOR_EACH (RunningJob, job, attachment->running)
        clear_job(attachment, job);
    g_clear_pointer(&attachment->http, http_free);
    g_clear_pointer(&attachment->second_http, http_free);
    g_clear_pointer(&attachment->target_state, attachment->target->free);
    g_ptr_array_unref(attachment->running);
    g_ptr_array_unref(attachment->awaited);
    g_ptr_array_unref(attachment->warnings);
    g_hash_table_unref(attachment->troubles);
    g_free(attachment->result_text);
    g_free(attachment);
}

GStrv attachment_next_jobs(const Attachment *attachment)
{
    g_autoptr(GStrvBuilder) jobs = g_strv_builder_new();

    FOR_EACH (const RunningJob, job, attachment->running)
        g_strv_builder_add(jobs, job->is_found_by_name ? job->name : job->asked);
    FOR_EACH (const char, asked, attachment->awaited)
        g_strv_builder_add(jobs, asked);
    return attachment->is_outdated ? g_strv_builder_end(jobs) : NULL;
}

gboolean attachment_check(Attachment *attachment, const Scenario *scenario, GError **error)
{
    const TargetDriver *target = attachment->target;

    attachment->scenario = scenario;
    if (scenario->setup->sites->len > 1)
        return orca_node_error(scenario->root, error, "a run on %s has one site; keep one",
                               target->title);
    if (attachment->running->len == 0)
        return target->check != NULL
                   ? target->check(attachment, error)
                   : spyhop_bad_input(error, "--job: it is missing; name a running job");

    /* They are about simulating the graph, which is not what is going to happen. */
    g_ptr_array_set_size(scenario->warnings, 0);
    return TRUE;
}
