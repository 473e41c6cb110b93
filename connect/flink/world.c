/* The run: serves the policies, and looks at the cluster when it is time to. */
#include <math.h>

#include "base/error.h"
#include "connect/flink/state.h"

#define GLANCE_NS NS_PER_S
#define EAGER_GLANCE_NS (250 * NS_PER_MS) /* while something is changing */
#define LONGEST_LEAD_NS (2 * NS_PER_S)    /* of a reading of metrics, before its push time */
#define SLOW_READINGS 3
#define LONGEST_NAP_NS (200 * NS_PER_MS)

int64_t flink_now_ns(const Flink *flink)
{
    return MIN(clock_real_ns() - flink->origin_ns, flink->plan->setup->duration_ns);
}

void flink_record(const Flink *flink, OrcaRecord record)
{
    record.site = flink->site->name;
    if (record.time_ns == 0)
        record.time_ns = flink_now_ns(flink);
    flink->plan->recorder->record(flink->plan->recorder, &record);
}

void flink_warn(const Flink *flink, const char *kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    flink_record(flink, (OrcaRecord){.kind = ORCA_RECORD_WARNING, .name = kind, .detail = text});
}

void flink_fail(Flink *flink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    if (flink->failure == NULL)
        spyhop_run_broke(&flink->failure, "%s: %s", rest_url(flink->rest), text);
}

void flink_notify(Flink *flink, guint owner, const OrcaNotice *notice)
{
    OrcaRequests requests;

    if (flink->failure != NULL || flink->leaving ||
        !orchestrator_step(flink->orchestrators->pdata[owner], flink_now_ns(flink), notice,
                           &requests, &flink->failure))
        return;
    for (uint32_t i = 0; i < requests.count; i++)
        flink_orders_take(flink, owner, &requests.items[i]);
}

void flink_notify_all(Flink *flink, const OrcaNotice *notice)
{
    for (guint owner = 0; owner < flink->orchestrators->len; owner++)
        flink_notify(flink, owner, notice);
}

static void send_user_events(Flink *flink)
{
    const GArray *events = flink->plan->setup->user_events;

    for (; flink->user_events < events->len; flink->user_events++) {
        const OrcaUserEventSpec *event =
            &g_array_index(events, OrcaUserEventSpec, flink->user_events);

        if (event->at_ns > flink_now_ns(flink))
            return;
        for (guint owner = 0; owner < flink->orchestrators->len; owner++) {
            const char *name =
                g_array_index(flink->site->orchestrators, OrcaOrchestratorSpec, owner).name;

            if (event->orchestrator == NULL || g_strcmp0(event->orchestrator, name) == 0)
                flink_notify(
                    flink, owner,
                    &(OrcaNotice){ORCA_NOTICE_USER, .name = event->name, .text = event->value});
        }
    }
}

static void give_answers(Flink *flink)
{
    while (!g_queue_is_empty(&flink->answers)) {
        g_autofree Answer *answer = g_queue_pop_head(&flink->answers);

        if (answer->result == NULL) {
            flink_samples_answer_poll(flink, answer->owner);
        } else {
            flink_notify(flink, answer->owner, &answer->result->notice);
            external_result_free(answer->result);
        }
    }
}

static int64_t wake_ns_of(const Flink *flink, guint owner)
{
    return orca_service_wake_ns(orchestrator_service(flink->orchestrators->pdata[owner]));
}

static gboolean is_running(const Flink *flink)
{
    return flink->failure == NULL && flink_now_ns(flink) < flink->plan->setup->duration_ns;
}

/* Everything that needs no call to the cluster. */
static gboolean serve(void *data)
{
    Flink *flink = data;

    while (g_main_context_iteration(NULL, FALSE))
        continue;
    give_answers(flink);
    if (is_running(flink))
        send_user_events(flink);
    for (guint owner = 0; owner < flink->orchestrators->len; owner++) {
        while (is_running(flink) && wake_ns_of(flink, owner) <= flink_now_ns(flink)) {
            flink_notify(flink, owner, NULL);
            give_answers(flink);
        }
    }
    while (flink->cluster != NULL && is_running(flink) &&
           flink_cluster_next_fault_ns(flink->cluster) <= flink_now_ns(flink))
        flink_cluster_strike(flink->cluster);
    if (flink->failure == NULL)
        flink->plan->progress(flink->plan, flink_now_ns(flink), &flink->failure);
    return flink->failure == NULL;
}

static void nap(const Flink *flink, int64_t until_ns)
{
    const GArray *events = flink->plan->setup->user_events;

    until_ns = MIN(until_ns, flink->plan->setup->duration_ns);
    until_ns = MIN(until_ns, flink_now_ns(flink) + LONGEST_NAP_NS);
    for (guint owner = 0; owner < flink->orchestrators->len; owner++)
        until_ns = MIN(until_ns, wake_ns_of(flink, owner));
    if (flink->user_events < events->len)
        until_ns =
            MIN(until_ns, g_array_index(events, OrcaUserEventSpec, flink->user_events).at_ns);
    if (flink->cluster != NULL)
        until_ns = MIN(until_ns, flink_cluster_next_fault_ns(flink->cluster));
    if (g_queue_is_empty((GQueue *)&flink->answers))
        clock_iterate_until(flink->origin_ns + until_ns);
}

gboolean flink_heard(Flink *flink, const RestReply *reply)
{
    int64_t now_ns = flink_now_ns(flink);

    if (reply->problem == NULL || flink->failure != NULL)
        return reply->problem == NULL;
    if (flink->failures++ == 0) {
        flink->silent_ns = now_ns;
        flink_warn(flink, "flink_unreachable",
                   "At %.0f s, %s. Spyhop tries again; meanwhile the policy has no metrics.",
                   ns_to_seconds(now_ns), reply->problem);
    }
    flink->retry_ns = now_ns + rest_back_off_ns(flink->failures);
    if (now_ns - flink->silent_ns > flink->options.patience_ns)
        flink_fail(flink, "no good answer for %.0f s (%s); see to Flink, or allow more with --wait",
                   ns_to_seconds(now_ns - flink->silent_ns), reply->problem);
    return FALSE;
}

/* As in the other worlds, a run without a duration ends when its jobs have drained. An attached
 * job that has ended leaves nothing to watch. */
static gboolean is_drained(const Flink *flink)
{
    gboolean any = FALSE;

    for (guint i = 0; i < flink->jobs->len; i++) {
        const Job *job = flink->jobs->pdata[i];

        if (!job->ended)
            return FALSE;
        any |= job->id != NULL;
    }
    return any && (flink->plan->setup->duration_ns == NEVER_NS || flink->job_id != NULL);
}

static gboolean is_changing(const Flink *flink)
{
    for (guint i = 0; i < flink->jobs->len; i++) {
        const Job *job = flink->jobs->pdata[i];

        if (job_is_live(job) && job->unsettled)
            return TRUE;
    }
    return flink->orders->len > 0;
}

/* A sample that is two periods old is missing, and the policy would do nothing without a word. */
static void check_pace(Flink *flink, int64_t reading_ns)
{
    gboolean is_slow = flink->failures == 0 && reading_ns > flink->site->platform.push_ns;

    flink->slow_readings += is_slow != FALSE;
    if (is_slow && flink->slow_readings == SLOW_READINGS)
        flink_warn(flink, "flink_slow",
                   "Reading the metrics took longer than metric-push (%.1f s), so the policy may "
                   "have found them missing. Raise it with --set platform.metric-push=D.",
                   ns_to_seconds(reading_ns));
}

/* Metrics are read a little before each multiple of the push period, so that a poll at that time
 * finds them fresh. The JobManager is asked first, and given half of that lead to fetch them.
 * They are also read as soon as a job runs again, when its backlog is at its peak. */
static void watch(Flink *flink)
{
    int64_t push_ns = flink->site->platform.push_ns;
    int64_t lead_ns = MIN(push_ns / 2, LONGEST_LEAD_NS);
    int64_t ask_ns = 0;
    int64_t read_ns = NEVER_NS;
    int64_t glanced_ns = -GLANCE_NS;

    while (serve(flink) && is_running(flink) && !is_drained(flink)) {
        int64_t now_ns = flink_now_ns(flink);
        int64_t glance_ns = glanced_ns + (is_changing(flink) ? EAGER_GLANCE_NS : GLANCE_NS);
        int64_t due_ns = MAX(flink->retry_ns, MIN(glance_ns, MIN(ask_ns, read_ns)));
        guint failures = flink->failures;

        if (now_ns >= flink->retry_ns)
            flink_orders_send(flink);
        flink_orders_review(flink);
        if (now_ns < due_ns || flink->failures > failures) {
            nap(flink, due_ns);
        } else if (now_ns >= read_ns) {
            flink_jobs_read(flink);
            check_pace(flink, flink_now_ns(flink) - now_ns);
            if (flink->failures == failures)
                flink->failures = 0;
            read_ns = NEVER_NS;
            ask_ns = (flink_now_ns(flink) + lead_ns) / push_ns * push_ns + push_ns - lead_ns;
        } else if (now_ns >= ask_ns) {
            flink_jobs_ask(flink);
            ask_ns = NEVER_NS;
            read_ns = flink_now_ns(flink) + lead_ns / 2;
        } else {
            flink_jobs_glance(flink);
            glanced_ns = flink_now_ns(flink);
            if (flink->resumed && read_ns == NEVER_NS)
                ask_ns = glanced_ns;
            flink->resumed = FALSE;
        }

        /* Only a whole reading ends an outage, so one is tried as soon as the back-off allows. */
        if (flink->failures > 0 && read_ns == NEVER_NS)
            ask_ns = 0;
    }
}

static void clear_manager(void *manager)
{
    g_free(((Manager *)manager)->name);
}

static gboolean prepare(Flink *flink, GError **error)
{
    const RunPlan *plan = flink->plan;

    for (guint i = 0; i < flink->site->orchestrators->len; i++) {
        const OrcaOrchestratorSpec *spec =
            &g_array_index(flink->site->orchestrators, OrcaOrchestratorSpec, i);
        Orchestrator *orchestrator = orchestrator_open(plan, 0, spec, plan->recorder, error);

        if (orchestrator == NULL)
            return FALSE;
        g_ptr_array_add(flink->orchestrators, orchestrator);
    }
    if (flink->options.url == NULL && (flink->cluster = flink_cluster_start(flink, error)) == NULL)
        return FALSE;
    for (guint i = 0; flink->job_id == NULL && i < plan->setup->applications->len; i++) {
        const char *jar = orca_node_get(plan->setup->applications->pdata[i], "jar");

        if (!flink_submit_upload(flink, jar != NULL ? jar : flink->jar_path, error))
            return FALSE;
    }
    return TRUE;
}

static void start(Flink *flink)
{
    flink->origin_ns = clock_real_ns();
    flink->epoch_ns = clock_read_ns(CLOCK_REALTIME);
    for (guint i = 0; i < flink->remarks->len; i++)
        flink_warn(flink, "flink_job", "%s", (const char *)flink->remarks->pdata[i]);
    if (flink->job_id != NULL && !flink->options.apply)
        flink_warn(flink, "flink_watching",
                   "The job was only watched. What the policy asked for is stored as refused; "
                   "--apply carries it out.");
    if (flink->options.apply)
        g_printerr("Warning: the policy will rescale job %s. Flink's own autoscaler must be off, "
                   "or the two will undo each other's work.\n",
                   flink->job_id);

    flink_managers_read(flink);
    flink_notify_all(flink, &(OrcaNotice){.kind = ORCA_NOTICE_START});
    rest_set_meanwhile(flink->rest, serve, flink);
}

static void finish(Flink *flink)
{
    int64_t end_ns = flink_now_ns(flink);

    flink->leaving = TRUE;
    rest_set_meanwhile(flink->rest, NULL, NULL);
    flink_figures_advance(flink);
    for (guint i = 0; i < flink->jobs->len; i++) {
        if (job_is_live(flink->jobs->pdata[i]))
            flink_figures_close_job(flink, flink->jobs->pdata[i], end_ns);
    }
    if (flink->job_id != NULL && flink->jobs->len == 0)
        flink_warn(flink, "flink_job",
                   "The policy never submitted the job's application, so nothing was watched.");
    flink_figures_record(flink, end_ns);
    if (flink->failure == NULL)
        flink->plan->progress(flink->plan, end_ns, &flink->failure);
}

gboolean flink_run(const RunPlan *plan, void *data, GError **error)
{
    Flink *flink = data;

    flink->plan = plan;
    flink->site = &g_array_index(plan->setup->sites, OrcaSiteSpec, 0);
    flink->origin_ns = clock_real_ns();
    flink->jars = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    flink->orchestrators = g_ptr_array_new_with_free_func((GDestroyNotify)orchestrator_free);
    flink->managers = g_array_new(FALSE, FALSE, sizeof(Manager));
    g_array_set_clear_func(flink->managers, clear_manager);
    flink->jobs = g_ptr_array_new_with_free_func((GDestroyNotify)flink_job_free);
    flink->orders = g_ptr_array_new_with_free_func(g_free);
    flink->started = g_ptr_array_new_with_free_func(g_free);
    flink->commands = g_ptr_array_new();
    flink->rescaled_ns = g_array_new(FALSE, FALSE, sizeof(int64_t));
    flink_figures_init(&flink->figures);

    if (prepare(flink, &flink->failure)) {
        start(flink);
        watch(flink);
        finish(flink);
    }

    flink->leaving = TRUE;
    flink_orders_abandon(flink);
    give_answers(flink);
    if (flink->options.url != NULL)
        flink_submit_clean_up(flink);
    g_clear_pointer(&flink->cluster, flink_cluster_stop);
    g_hash_table_unref(flink->jars);
    g_ptr_array_unref(flink->orchestrators);
    g_array_unref(flink->managers);
    g_ptr_array_unref(flink->jobs);
    g_ptr_array_unref(flink->orders);
    g_ptr_array_unref(flink->started);
    g_ptr_array_unref(flink->commands);
    g_array_unref(flink->rescaled_ns);
    g_array_unref(flink->figures.latencies);
    if (flink->failure == NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&flink->failure));
    return FALSE;
}
