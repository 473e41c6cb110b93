/* The run of an attached world: the control loop serves the policies, the core stands in for their
 * site, and the drivers make the calls that the core asks for.
 *
 * One thread does everything. While it waits for a reply it goes on with the control loop, so a
 * slow target delays no poll and no timer. */
#include "base/format.h"
#include "connect/steering.h"
#include "runtime/orchestrator/processes.h"

#define MAX_WAIT_NS (200 * NS_PER_MS)
#define MAX_START_NS (10 * NS_PER_S)
#define AWAITED_PERIOD_NS (30 * NS_PER_S)
#define DEFAULT_WAIT_NS (900 * NS_PER_S)

int64_t attachment_now_ns(const Attachment *attachment)
{
    int64_t now_ns = attachment->origin_ns != 0 ? clock_real_ns() - attachment->origin_ns : 0;

    return MIN(now_ns, attachment->end_ns);
}

void attachment_fail(Attachment *attachment, const char *format, ...)
{
    g_autofree char *text = FORMATTED(format);

    if (attachment->loop.error == NULL)
        spyhop_run_broke(&attachment->loop.error, "%s: %s", http_url(attachment->http), text);
}

void attachment_report(Attachment *attachment, OrcaAttachedInput input)
{
    input.now_ns = attachment_now_ns(attachment);

    OrcaAttachedCommands commands = orca_attached_step(attachment->core, &input);
    FOR_EACH_IN (const OrcaAttachedCommand, command, commands.items, commands.count) {
        if (command->kind == ORCA_ATTACHED_CALL)
            attachment->call = command->call;
        else if (command->kind == ORCA_ATTACHED_GIVE_UP)
            attachment_fail(attachment, "%s", command->text);
        else if (!attachment->loop.ending)
            loop_notify(&attachment->loop, 0, command->orchestrator, &command->notice,
                        input.now_ns);
    }
}

void attachment_result(Attachment *attachment, OrcaCallResult result, const char *format, ...)
{
    g_free(attachment->result_text);
    attachment->result_text = FORMATTED(format);
    attachment->result = result;
}

gboolean attachment_got(Attachment *attachment, const HttpReply *reply)
{
    if (reply->problem == NULL)
        return TRUE;
    if (attachment->result == ORCA_RESULT_DONE)
        attachment_result(attachment, ORCA_RESULT_UNANSWERED, "%s", reply->problem);
    attachment->failed_requests++;
    attachment->retry_after_ns = MAX(attachment->retry_after_ns, reply->retry_after_ns);
    attachment->is_silent |=
        reply->status == 0 || reply->status == HTTP_TOO_MANY || reply->status == HTTP_UNAUTHORIZED;
    return FALSE;
}

static void warn(Attachment *attachment, const char *kind, const char *text)
{
    g_autofree char *name = g_strjoin("_", attachment->target->name, kind, NULL);

    loop_warn(&attachment->loop, 0, name, "%s", text);
}

void attachment_trouble(Attachment *attachment, const char *subject, const char *problem)
{
    if (problem == NULL) {
        g_hash_table_remove(attachment->troubles, subject);
    } else if (attachment->loop.error == NULL &&
               g_hash_table_add(attachment->troubles, g_strdup(subject))) {
        g_autofree char *text =
            g_strdup_printf("From %.0f s, %s cannot be read: %s.",
                            ns_to_seconds(attachment_now_ns(attachment)), subject, problem);

        warn(attachment, "unread", text);
    }
}

void attachment_outdated(Attachment *attachment, const char *format, ...)
{
    g_autofree char *cause = FORMATTED(format);
    g_autofree char *text = g_strdup_printf("This run ends, and another follows: %s.", cause);

    if (!orca_setup_is_endless(attachment->scenario->setup)) {
        attachment_fail(attachment, "%s; attach to it again, or leave out --duration", cause);
        return;
    }
    attachment->is_outdated = TRUE;
    warn(attachment, "changed", text);
}

/* A job is not observed before its claim is known, so that no rescale is paid for from a budget
 * that has yet to be read. FALSE if it is not known. */
static gboolean observe_job(Attachment *attachment, const OrcaAttachedJob *job,
                            gboolean with_samples)
{
    const TargetDriver *target = attachment->target;
    const RunningJob *running = running_job(attachment, job);

    if (running != NULL && (with_samples || !running->has_claimed) && !claim_renew(attachment, job))
        return FALSE;
    if (with_samples || target->observe == NULL)
        target->observe_job(attachment, job);
    if (with_samples && job->state == ORCA_ATTACHED_JOB_LIVE)
        target->metrics->read(attachment, job);
    return TRUE;
}

static void look_for_awaited(Attachment *attachment)
{
    if (attachment_now_ns(attachment) < attachment->looked_for_ns + AWAITED_PERIOD_NS)
        return;
    attachment->looked_for_ns = attachment_now_ns(attachment);
    FOR_EACH (const char, asked, attachment->awaited) {
        if (attachment_can_describe(attachment, asked))
            attachment_outdated(attachment, "'%s' is back", asked);
    }
}

/* A job that gets no answer goes last next time, so that it cannot starve the others. */
static void observe_jobs(Attachment *attachment, gboolean with_samples)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new();
    gboolean are_claimed = TRUE;
    uint32_t first = attachment->first_job;

    for (const OrcaAttachedJob *job = NULL; (job = orca_attached_next_job(attachment->core, job));)
        g_ptr_array_add(jobs, (void *)job);
    for (uint32_t i = 0; i < jobs->len && !attachment->is_silent; i++) {
        are_claimed &= observe_job(attachment, jobs->pdata[(first + i) % jobs->len], with_samples);
        if (attachment->is_silent)
            attachment->first_job = (first + i + 1) % jobs->len;
    }
    if (!with_samples && attachment->target->observe != NULL && are_claimed)
        attachment->target->observe(attachment);
    if (with_samples && !attachment->is_silent)
        look_for_awaited(attachment);
}

static void make_call(Attachment *attachment, const OrcaCall *call)
{
    const TargetDriver *target = attachment->target;
    void (*const actions[])(Attachment *, const OrcaCall *) = {
        [ORCA_CALL_SCALE] = target->scale,
        [ORCA_CALL_SUBMIT] = target->submit,
        [ORCA_CALL_CANCEL] = target->cancel,
        [ORCA_CALL_CHECKPOINT] = target->checkpoint,
    };

    attachment->result = ORCA_RESULT_DONE;
    attachment->retry_after_ns = 0;
    attachment->is_silent = FALSE;
    if (call->kind == ORCA_CALL_OBSERVE || call->kind == ORCA_CALL_READ)
        observe_jobs(attachment, call->kind == ORCA_CALL_READ);
    else if (call->kind == ORCA_CALL_PREFETCH && target->metrics->prefetch != NULL)
        target->metrics->prefetch(attachment);
    else if (actions[call->kind] != NULL)
        actions[call->kind](attachment, call);
    else if (call->kind != ORCA_CALL_PREFETCH)
        attachment_result(attachment, ORCA_RESULT_UNSUPPORTED, "%s has no such action",
                          target->title);

    /* One that we abandoned says nothing of the target. */
    if (attachment->loop.error == NULL || attachment->result == ORCA_RESULT_DONE)
        attachment_report(attachment,
                          (OrcaAttachedInput){ORCA_ATTACHED_CALL_ENDED,
                                              .ended = {attachment->result, attachment->result_text,
                                                        attachment->retry_after_ns}});
}

static int64_t clock_ns(void *attachment)
{
    return attachment_now_ns(attachment);
}

static void to_site(void *attachment, G_GNUC_UNUSED uint32_t site, const OrcaInput *input)
{
    ORCA_CHECK(input->kind == ORCA_INPUT_ATTACH || input->kind == ORCA_INPUT_REQUESTS);
    attachment_report(attachment, (OrcaAttachedInput){
                                      input->kind == ORCA_INPUT_ATTACH ? ORCA_ATTACHED_ATTACH
                                                                       : ORCA_ATTACHED_REQUESTS,
                                      .orchestrator = input->orchestrator,
                                      .count = input->request_count, .requests = input->requests});
}

static gboolean tick_if_due(void *data, Due *due)
{
    Attachment *attachment = data;

    if (!is_due(due, orca_attached_wake_ns(attachment->core)))
        return FALSE;
    attachment_report(attachment, (OrcaAttachedInput){.kind = ORCA_ATTACHED_TICK});
    return TRUE;
}

static void inject(void *attachment, const FaultEffect *effect)
{
    ((Attachment *)attachment)->target->inject(attachment, effect);
}

static const LoopWorld world = {clock_ns, to_site, .timeouts = tick_if_due, .inject = inject};

/* FALSE once the run has failed. */
static gboolean note_progress(Attachment *attachment)
{
    ControlLoop *loop = &attachment->loop;

    status_show(attachment);
    return loop->error == NULL &&
           loop->plan->progress(loop->plan, attachment_now_ns(attachment), &loop->error);
}

static gboolean serve_during_call(void *data)
{
    Attachment *attachment = data;

    standalone_policies_wait(attachment->policies, 0);
    loop_catch_up(&attachment->loop);
    return note_progress(attachment);
}

/* The policies start at time 0, so that the first reading finds their jobs. */
static void begin(Attachment *attachment, const char *const *jobs)
{
    ControlLoop *loop = &attachment->loop;
    const TargetDriver *target = attachment->target;
    const AttachOptions *options = &attachment->options;
    int64_t wait_ns = options->wait_ns > 0 ? options->wait_ns : DEFAULT_WAIT_NS;
    gboolean never_gives_up = options->wait_ns == 0 && orca_setup_is_endless(loop->plan->setup);

    attachment->core = orca_attached_new(
        &(OrcaAttachedConfig){loop->plan->setup, loop->plan->recorder, target->name, target->title,
                              *jobs != NULL ? jobs : NULL, options->limits, wait_ns,
                              never_gives_up ? NEVER_NS : wait_ns, attachment->slots});
    for (guint i = 0; i < attachment->warnings->len; i++)
        warn(attachment, "job", attachment->warnings->pdata[i]);
    if (*jobs != NULL && !options->limits.apply) {
        loop->commands_refused = ORCA_ONLY_WATCHING;
        warn(attachment, "watching",
             "The job was only watched. What the policy asked for is stored as refused; "
             "--apply carries it out.");
    }

    if (target->observe != NULL)
        target->observe(attachment);
    loop_set_date(loop, clock_read_ns(CLOCK_REALTIME));
    loop_attach_policies(loop, 0);
    loop->started = TRUE;

    int64_t deadline_ns = clock_real_ns() + MAX_START_NS;
    while (!loop_finish_notices(loop) && clock_real_ns() < deadline_ns && note_progress(attachment))
        standalone_policies_wait(attachment->policies, clock_real_ns() + MAX_WAIT_NS);
    attachment->origin_ns = clock_real_ns();
    attachment->unix_origin_ns = clock_read_ns(CLOCK_REALTIME);
    loop_set_date(loop, attachment->unix_origin_ns);
}

/* Whoever started an endless run can start another, in which the policy has a new chance. */
static gboolean is_over(const Attachment *attachment)
{
    const ControlLoop *loop = &attachment->loop;

    return attachment->is_outdated || attachment_now_ns(attachment) >= attachment->end_ns ||
           (loop->policy_error != NULL && orca_setup_is_endless(loop->plan->setup));
}

static void serve_during_calls(Attachment *attachment, gboolean (*meanwhile)(void *data))
{
    http_set_meanwhile(attachment->http, meanwhile, attachment);
    if (attachment->second_http != NULL)
        http_set_meanwhile(attachment->second_http, meanwhile, attachment);
}

static void serve(Attachment *attachment)
{
    ControlLoop *loop = &attachment->loop;

    serve_during_calls(attachment, serve_during_call);
    while (note_progress(attachment) && !is_over(attachment)) {
        int64_t next_ns = loop_catch_up(loop);

        if (orca_attached_drained(attachment->core) && loop_policies_are_idle(loop))
            break;
        if (attachment->call != NULL && loop->error == NULL) {
            make_call(attachment, g_steal_pointer(&attachment->call));
            next_ns = 0;
        }
        next_ns = MIN(next_ns, attachment_now_ns(attachment) + MAX_WAIT_NS);
        standalone_policies_wait(attachment->policies, attachment->origin_ns + next_ns);
    }
    serve_during_calls(attachment, NULL);
    attachment->end_ns = attachment_now_ns(attachment);
}

gboolean attachment_run(const RunPlan *plan, void *data, GError **error)
{
    Attachment *attachment = data;
    const TargetDriver *target = attachment->target;
    ControlLoop *loop = &attachment->loop;
    DecisionLog log = decision_log_begin(plan->recorder);
    RunPlan logged = *plan;
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();

    FOR_EACH (const RunningJob, job, attachment->running)
        g_strv_builder_add(ids, job->id);

    g_auto(GStrv) jobs = g_strv_builder_end(ids);
    logged.recorder = *jobs != NULL ? &log.recorder : plan->recorder;
    attachment->log = &log;
    loop_init(loop, &logged, &world, attachment);
    attachment->end_ns = plan->setup->duration_ns;
    attachment->policies = standalone_policies_open(loop, attachment->scenario);

    gboolean has_policies = loop->error == NULL;
    if (has_policies && (target->start == NULL || target->start(attachment, &loop->error))) {
        begin(attachment, (const char *const *)jobs);
        serve(attachment);
        claim_release_all(attachment);
    }
    standalone_policies_close(attachment->policies);
    if (has_policies && target->stop != NULL)
        target->stop(attachment);
    if (attachment->core != NULL) {
        attachment_report(attachment, (OrcaAttachedInput){.kind = ORCA_ATTACHED_END});
        note_progress(attachment);
        g_clear_pointer(&attachment->core, orca_attached_free);
    }
    attachment->log = NULL;
    return loop_close(loop, error);
}
