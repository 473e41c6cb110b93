/* A world that is just enough to test the attached core with. */
#include "tests/attached/timeline.h"

#include <math.h>

#include "orca/service/service.h"

#define RESTART_NS (5 * NS_PER_S)

static G_GNUC_PRINTF(2, 3) void note(Timeline *timeline, const char *format, ...)
{
    va_list arguments;

    g_string_append_printf(timeline->lines, "%g ", ns_to_seconds(timeline->now_ns));
    va_start(arguments, format);
    g_string_append_vprintf(timeline->lines, format, arguments);
    va_end(arguments);
    g_string_append_c(timeline->lines, '\n');
}

static void on_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    Timeline *timeline = (Timeline *)recorder;

    if (record->kind == ORCA_RECORD_WARNING)
        note(timeline, "warning %s", record->name);
    else if (record->kind == ORCA_RECORD_HOST)
        note(timeline, "%s is %s", record->subject, record->name);
    else if (record->kind == ORCA_RECORD_FIGURE || record->kind == ORCA_RECORD_MEASURE)
        g_hash_table_insert(timeline->figures, g_strdup(record->name),
                            g_memdup2(&record->value, sizeof record->value));
}

static void on_notice(Timeline *timeline, const OrcaNotice *notice)
{
    if (notice->kind == ORCA_NOTICE_HOST)
        timeline->host_count = MAX(timeline->host_count, notice->host.number + 1);
    if (notice->kind == ORCA_NOTICE_OUTCOME) {
        g_array_index(timeline->outcomes, int, notice->answer.action)++;
        note(timeline, "action %u %s%s%s", notice->answer.action,
             orca_outcome_name(notice->answer.outcome), notice->text != NULL ? ": " : "",
             notice->text != NULL ? notice->text : "");
    } else if (notice->kind == ORCA_NOTICE_PE_FAILED) {
        note(timeline, "pe_failure %s/%u epoch %d: %s", notice->failure.unit == IN ? "in" : "out",
             notice->failure.replica, (int)notice->failure.epoch, notice->text);
    } else if (notice->kind == ORCA_NOTICE_HOST && !notice->host.up) {
        note(timeline, "host_down %s epoch %d", notice->name, (int)notice->host.epoch);
    } else if (notice->kind == ORCA_NOTICE_METRICS && notice->metrics.count > 0) {
        timeline->polled = notice->metrics.jobs[0];
    }
}

void timeline_restart(Timeline *timeline)
{
    timeline->deployment++;
    timeline->deployed_ns = timeline->now_ns;
}

static void report_job(Timeline *timeline)
{
    OrcaObservedReplica replicas[64];
    OrcaObservedVertex vertices[VERTICES];

    for (int i = 0; i < VERTICES; i++) {
        uint32_t reachable = MIN(timeline->wanted[i], timeline->slots);

        if (reachable != timeline->running[i] && timeline->now_ns >= timeline->wanted_ns) {
            timeline->running[i] = reachable;
            timeline_restart(timeline);
        }
        vertices[i] = (OrcaObservedVertex){.count = timeline->running[i], .replicas = replicas};
    }
    for (size_t i = 0; i < G_N_ELEMENTS(replicas); i++)
        replicas[i] = (OrcaObservedReplica){NULL, TRUE, timeline->deployment, timeline->deployed_ns,
                                            .host = "h1"};
    timeline_step(timeline, (OrcaAttachedInput){
                                ORCA_ATTACHED_OBSERVED,
                                .observed = {vertices, .deployed_ns = timeline->deployed_ns}});
}

static void scale(Timeline *timeline, const OrcaCall *call, OrcaCallResult result)
{
    const GArray *spent = call->job->spent_ns;
    uint32_t asked[VERTICES];

    for (int i = 0; i < VERTICES; i++)
        asked[i] = call->parallelism[i] != ORCA_NO_INDEX ? call->parallelism[i] : 0;
    note(timeline, "scale in=%u out=%u", asked[IN], asked[OUT]);
    if (spent->len > 0 && g_array_index(spent, int64_t, spent->len - 1) == timeline->now_ns &&
        timeline->charged_ns != timeline->now_ns) {
        timeline->charged_ns = timeline->now_ns;
        g_array_append_val(timeline->spent_ns, timeline->now_ns);
    }
    for (int i = 0; result == ORCA_RESULT_DONE && i < VERTICES; i++) {
        if (asked[i] > 0)
            timeline->wanted[i] = asked[i];
        timeline->wanted_ns = timeline->now_ns + RESTART_NS;
    }
}

static void make_call(Timeline *timeline, const OrcaCall *call)
{
    static const char *const names[] = {"observe", "prefetch", "read",      "scale",
                                        "submit",  "cancel",   "checkpoint"};
    OrcaCallResult result = timeline->silent    ? ORCA_RESULT_UNANSWERED
                            : call->job != NULL ? timeline->action_result
                                                : ORCA_RESULT_DONE;

    if (call->kind == ORCA_CALL_SCALE && call->job != NULL)
        scale(timeline, call, result);
    else if (call->job != NULL ||
             (timeline->shows_readings && (timeline->silent || call->kind != ORCA_CALL_OBSERVE)))
        note(timeline, "%s%s", names[call->kind], call->operation != NULL ? " again" : "");
    if (call->kind == ORCA_CALL_SCALE && timeline->holds_scale)
        return;
    if ((call->kind == ORCA_CALL_OBSERVE || call->kind == ORCA_CALL_READ) && !timeline->silent &&
        !timeline->manual && orca_attached_next_job(timeline->core, NULL) != NULL)
        report_job(timeline);
    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_CALL_ENDED, .ended = {result, "reply"}});
}

void timeline_step(Timeline *timeline, OrcaAttachedInput input)
{
    const OrcaCall *call = NULL;

    input.now_ns = timeline->now_ns;

    OrcaAttachedCommands commands = orca_attached_step(timeline->core, &input);
    for (uint32_t i = 0; i < commands.count; i++) {
        if (commands.items[i].kind == ORCA_ATTACHED_NOTIFY)
            on_notice(timeline, &commands.items[i].notice);
        else if (commands.items[i].kind == ORCA_ATTACHED_GIVE_UP)
            note(timeline, "gives up: %s", commands.items[i].text);
        else
            call = commands.items[i].call;
    }
    if (call != NULL)
        make_call(timeline, call);
}

void timeline_run_until(Timeline *timeline, double seconds)
{
    int64_t end_ns = (int64_t)(seconds * NS_PER_S);

    while (orca_attached_wake_ns(timeline->core) <= end_ns) {
        timeline->now_ns = MAX(timeline->now_ns, orca_attached_wake_ns(timeline->core));
        timeline_step(timeline, (OrcaAttachedInput){.kind = ORCA_ATTACHED_TICK});
    }
    timeline->now_ns = end_ns;
}

void timeline_request(Timeline *timeline, OrcaRequest request)
{
    if (request.kind != ORCA_REQUEST_POLL) {
        request.action = timeline->outcomes->len;
        g_array_set_size(timeline->outcomes, request.action + 1);
    }
    timeline_step(timeline,
                  (OrcaAttachedInput){ORCA_ATTACHED_REQUESTS, .count = 1, .requests = &request});
}

/* A copy, as comes from a policy's process. */
void timeline_submit(Timeline *timeline)
{
    g_autoptr(OrcaNode) application =
        orca_node_copy(timeline->scenario->setup->applications->pdata[0]);

    timeline_request(timeline, (OrcaRequest){ORCA_REQUEST_SUBMIT, .name = "A",
                                             .submit.submission.application = application});
}

void timeline_rescale(Timeline *timeline, uint32_t vertex, uint32_t parallelism)
{
    timeline_request(timeline,
                     (OrcaRequest){ORCA_REQUEST_RESCALE, .rescale = {vertex, parallelism}});
}

static Timeline *start(OrcaAttachedConfig config)
{
    Timeline *timeline = g_new(Timeline, 1);

    *timeline = (Timeline){
        .recorder.record = on_record,
        .scenario = fixture_scenario(
            "<scenario duration='1d'><platform metric-push='10s'/><application name='A'>"
            "<operator name='in' kind='Source' rate='1/s'/>"
            "<operator name='out' kind='Sink' input='in' "
            "parallelism='2'/></application></scenario>",
            NULL),
        .lines = g_string_new(NULL),
        .outcomes = g_array_new(FALSE, TRUE, sizeof(int)),
        .spent_ns = g_array_new(FALSE, FALSE, sizeof(int64_t)),
        .figures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .running = {1, 2},
        .wanted = {1, 2},
        .slots = 64,
        .deployment = 1,
        .deployed_ns = config.jobs != NULL ? -3600 * NS_PER_S : 0,
    };
    g_array_set_size(timeline->outcomes, 1);
    config.setup = timeline->scenario->setup;
    config.recorder = &timeline->recorder;
    config.name = "model";
    config.title = "Model";
    config.wait_ns = 100 * NS_PER_S;
    config.max_silence_ns = config.wait_ns;
    timeline->core = orca_attached_new(&config);
    timeline_step(timeline, (OrcaAttachedInput){.kind = ORCA_ATTACHED_ATTACH});
    return timeline;
}

Timeline *timeline_new(OrcaAttachedConfig config)
{
    static const char *const jobs[] = {"j1", NULL};

    config.jobs = jobs;

    Timeline *timeline = start(config);
    timeline_submit(timeline);
    timeline_expect(timeline, "0 action 1 done: Model's job j1\n");
    return timeline;
}

Timeline *timeline_new_own_job(void)
{
    return start((OrcaAttachedConfig){.slots = 16});
}

void timeline_free(Timeline *timeline)
{
    orca_attached_free(timeline->core);
    scenario_free(timeline->scenario);
    g_string_free(timeline->lines, TRUE);
    g_array_unref(timeline->outcomes);
    g_array_unref(timeline->spent_ns);
    g_hash_table_unref(timeline->figures);
    g_free(timeline);
}

void timeline_expect(Timeline *timeline, const char *expected)
{
    g_assert_cmpstr(timeline->lines->str, ==, expected);
    g_string_truncate(timeline->lines, 0);
}

double timeline_figure(const Timeline *timeline, const char *name)
{
    const double *value = g_hash_table_lookup(timeline->figures, name);

    return value != NULL ? *value : NAN;
}
