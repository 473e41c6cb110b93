/* Relays between a site and a service, and pushes the metrics that a test has scripted. */
#include "tests/support/rig.h"

#include "base/quantity.h"
#include "orca/site/codec.h"
#include "plugins/plugins.h"

static void record(OrcaRecorder *recorder, const OrcaRecord *entry)
{
    Rig *rig = (Rig *)recorder;
    double at_s = ns_to_seconds(entry->time_ns);
    char *line = NULL;

    if (entry->kind == ORCA_RECORD_EVENT || entry->kind == ORCA_RECORD_ACTION)
        line = g_strdup_printf("%.15g %s%s %s", at_s, entry->kind == ORCA_RECORD_ACTION ? "!" : "",
                               entry->name, entry->subject);
    else if (entry->kind == ORCA_RECORD_HOLD)
        line = g_strdup_printf("%.15g ~ %s", at_s, entry->subject);
    if (line == NULL)
        return;
    g_ptr_array_add(rig->records, line);
    g_ptr_array_add(rig->details, g_strdup(entry->detail));
}

static void stand_in_start(Orca *orca)
{
    Rig *rig = (Rig *)orca->policy->data;

    orca_subscribe(orca, (OrcaScope){ORCA_EVENT_USER, .name = "call"});
    if (rig->start != NULL)
        rig->start(orca, rig);
    else
        orca_submit_all(orca);
}

static void stand_in_event(Orca *orca, const OrcaEvent *event)
{
    Rig *rig = (Rig *)orca->policy->data;

    if (event->kind == ORCA_EVENT_USER && g_str_equal(event->name, "call"))
        rig->called(orca, rig);
    else if (rig->event != NULL)
        rig->event(orca, event, rig);
}

static const OrcaOperatorKind *const *find_kinds(const char *path, void *data, GError **error)
{
    static const OrcaOperatorKind *const *kinds;
    g_autofree char *standard = g_test_build_filename(G_TEST_BUILT, "operators/standard.so", NULL);

    (void)path;
    (void)data;
    if (kinds == NULL)
        kinds = plugins_open(standard, error)->operators;
    return kinds;
}

Rig *rig_new(const char *body, const char *policy, ...)
{
    Rig *rig = g_new0(Rig, 1);
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) params = g_ptr_array_new();
    g_autofree char *xml =
        g_strdup_printf("<scenario name='rig' duration='400d'>%s%s</scenario>", body,
                        strstr(body, "<hosts") ? "" : "<hosts name='h' count='4' cores='8'/>");
    va_list arguments;

    va_start(arguments, policy);
    do
        g_ptr_array_add(params, va_arg(arguments, char *));
    while (g_ptr_array_index(params, params->len - 1) != NULL);
    va_end(arguments);

    rig->scenario =
        scenario_load_text(xml, "rig.xml", &(ScenarioOptions){.find_kinds = find_kinds}, &error);
    g_assert_no_error(error);
    if (policy != NULL) {
        g_autofree char *file = g_strconcat("policies/", policy, ".so", NULL);
        g_autofree char *path = g_test_build_filename(G_TEST_BUILT, file, NULL);
        rig->policy = policy_load(path, &error);
        g_assert_no_error(error);
        policy_bind(rig->policy, (const char *const *)params->pdata, NULL, &error);
        g_assert_no_error(error);
    }

    const OrcaSetup *setup = rig->scenario->setup;
    const OrcaSiteSpec *site = &g_array_index(setup->sites, OrcaSiteSpec, 0);
    rig->recorder.record = record;
    rig->seen = g_string_new("");
    rig->records = g_ptr_array_new_with_free_func(g_free);
    rig->details = g_ptr_array_new_with_free_func(g_free);
    rig->flows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    rig->counters = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    rig->period_ns = rig->push_ns = site->platform.push_ns;
    rig->stand_in =
        (OrcaPolicy){.name = "rig", .data = rig, .start = stand_in_start, .event = stand_in_event};
    rig->site = orca_site_new(setup, 0, NULL);
    rig->service = orca_service_new(&(OrcaServiceConfig){
        .setup = setup,
        .spec = &g_array_index(site->orchestrators, OrcaOrchestratorSpec, 0),
        .policy = policy != NULL ? rig->policy->policy : &rig->stand_in,
        .params = policy != NULL ? rig->policy->params : NULL,
        .recorder = &rig->recorder,
    });
    return rig;
}

void rig_free(Rig *rig)
{
    orca_service_free(rig->service);
    orca_site_free(rig->site);
    policy_free(rig->policy);
    scenario_free(rig->scenario);
    g_hash_table_unref(rig->flows);
    g_hash_table_unref(rig->counters);
    g_ptr_array_unref(rig->records);
    g_ptr_array_unref(rig->details);
    g_string_free(rig->seen, TRUE);
    g_clear_error(&rig->error);
    g_free(rig);
}

static void step_site(Rig *rig, OrcaInput input)
{
    OrcaCommands commands = {0};

    input.now_ns = rig->now_ns;
    orca_site_step(rig->site, &input, &commands);
    for (uint32_t i = 0; i < commands.count; i++) {
        const OrcaCommand *command = &commands.items[i];
        OrcaInput report = {.pe = command->pe,
                            .incarnation = command->incarnation,
                            .control = command->control,
                            .accepted = TRUE};
        if (command->kind == ORCA_COMMAND_NOTIFY) {
            /* Packing every epoch would take most of a test's time. */
            if (command->notice->kind == ORCA_NOTICE_METRICS && commands.count == 1) {
                rig->polled = command->notice;
                continue;
            }
            g_queue_push_tail(&rig->notices, orca_pack(&orca_notice_shape, command->notice));
            continue;
        }
        if (command->kind == ORCA_COMMAND_START_PE) {
            g_hash_table_remove(rig->counters, GUINT_TO_POINTER(command->pe));
            report.kind = ORCA_INPUT_PE_READY;
        } else if (command->kind == ORCA_COMMAND_RETIRE_PE) {
            report.kind = ORCA_INPUT_PE_RETIRED;
        } else if (command->kind == ORCA_COMMAND_CONTROL) {
            report.kind = ORCA_INPUT_CONTROL_DONE;
        } else {
            continue;
        }
        g_queue_push_tail(&rig->inputs, g_memdup2(&report, sizeof report));
    }
}

/* External requests are left for the test to answer. */
static void step_service(Rig *rig, const OrcaNotice *notice)
{
    g_autoptr(GArray) for_site = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
    OrcaRequests requests = {0};

    if (rig->error != NULL)
        return;
    orca_service_step(rig->service, rig->now_ns, notice, &requests, &rig->error);
    if (!rig->may_fail)
        g_assert_no_error(rig->error);
    for (uint32_t i = 0; i < requests.count; i++) {
        rig->polls += requests.items[i].kind == ORCA_REQUEST_POLL;
        if (orca_request_route(&requests.items[i]) == ORCA_ROUTE_SITE)
            g_array_append_val(for_site, requests.items[i]);
    }
    if (for_site->len > 0)
        step_site(rig, (OrcaInput){ORCA_INPUT_REQUESTS, .request_count = for_site->len,
                                   .requests = (OrcaRequest *)for_site->data});
}

static void settle(Rig *rig)
{
    if (rig->polled != NULL)
        step_service(rig, g_steal_pointer(&rig->polled));
    while (rig->notices.length + rig->inputs.length > 0) {
        if (rig->notices.length > 0) {
            g_autoptr(GBytes) packed = g_queue_pop_head(&rig->notices);
            OrcaNotice *notice = orca_unpack(&orca_notice_shape, packed);
            step_service(rig, notice);
            orca_unpacked_free(notice);
        } else {
            g_autofree OrcaInput *input = g_queue_pop_head(&rig->inputs);
            step_site(rig, *input);
        }
    }
}

void rig_input(Rig *rig, OrcaInput input)
{
    step_site(rig, input);
    settle(rig);
}

void rig_notify(Rig *rig, OrcaNotice notice)
{
    step_service(rig, &notice);
    settle(rig);
}

static void count(const Rig *rig, const RigFlow *flow, const OrcaPeView *view, uint32_t replicas,
                  gboolean source, double *values)
{
    double seconds = ns_to_seconds(rig->period_ns);
    double cold = replicas > 1 ? (1 - flow->hot) / (replicas - 1) : 1;
    double share = flow->hot == 0 ? 1.0 / replicas : view->replica == 0 ? flow->hot : cold;

    values[ORCA_TUPLES_IN] += flow->in * share * seconds;
    values[ORCA_TUPLES_OUT] += flow->out * share * seconds;
    values[ORCA_TUPLES_OFFERED] += (flow->offered > 0 ? flow->offered : flow->in) * share * seconds;
    values[ORCA_BUSY_S] += flow->capacity > 0 ? flow->in * share / flow->capacity * seconds : 0;
    values[ORCA_CPU_S] = values[ORCA_BUSY_S];
    values[ORCA_BLOCKED_S] += flow->blocked * seconds;
    values[ORCA_QUEUE_SIZE] = flow->queue * share;
    values[ORCA_BACKLOG] = source ? flow->backlog * share : NAN;
    values[ORCA_LATENCY_MEAN_S] = values[ORCA_LATENCY_P99_S] = NAN;
    if (!source)
        values[ORCA_TUPLES_OFFERED] = NAN;
}

static void push_flows(Rig *rig)
{
    OrcaPeView view;

    for (uint32_t pe = 0; pe < orca_site_pe_count(rig->site); pe++) {
        if (!orca_site_view_pe(rig->site, pe, &view) || view.status.phase != ORCA_PHASE_RUNNING)
            continue;
        const OrcaUnit *unit = &view.graph->units[view.unit];
        OrcaSample *samples = g_hash_table_lookup(rig->counters, GUINT_TO_POINTER(pe));
        if (samples == NULL) {
            samples = g_new0(OrcaSample, unit->vertex_count);
            g_hash_table_insert(rig->counters, GUINT_TO_POINTER(pe), samples);
        }
        for (uint32_t i = 0; i < unit->vertex_count; i++) {
            const OrcaVertex *vertex = &view.graph->vertices[unit->vertices[i]];
            const RigFlow *flow = g_hash_table_lookup(rig->flows, vertex->name);
            if (flow == NULL)
                continue;
            samples[i].vertex = unit->vertices[i];
            samples[i].replica = view.replica;
            samples[i].sampled_ns = rig->now_ns;
            count(rig, flow, &view, rig_parallelism(rig, vertex->name), vertex->feed != NULL,
                  samples[i].values);
            if (!flow->silent)
                orca_site_push(rig->site, pe, view.status.incarnation, &samples[i], 1, FALSE);
        }
    }
}

void rig_run(Rig *rig, double until_s)
{
    int64_t until_ns = llround(until_s * 1e9);

    if (!rig->attached) {
        rig->attached = TRUE;
        rig_input(rig, (OrcaInput){.kind = ORCA_INPUT_ATTACH});
    }
    while (rig->error == NULL) {
        int64_t site_ns = orca_site_wake_ns(rig->site);
        int64_t next_ns = MIN(rig->push_ns, MIN(site_ns, orca_service_wake_ns(rig->service)));
        if (next_ns > until_ns)
            break;
        rig->now_ns = MAX(rig->now_ns, next_ns);
        if (next_ns == rig->push_ns) {
            push_flows(rig);
            rig->push_ns += rig->period_ns;
        } else if (next_ns == site_ns) {
            step_site(rig, (OrcaInput){.kind = ORCA_INPUT_TICK});
        } else {
            step_service(rig, NULL);
        }
        settle(rig);
    }
    rig->now_ns = until_ns;
}

void rig_call(Rig *rig, void (*function)(Orca *orca, Rig *rig))
{
    rig->called = function;
    rig_notify(rig, (OrcaNotice){ORCA_NOTICE_USER, .name = "call", .text = ""});
}

RigFlow *rig_flow(Rig *rig, const char *name)
{
    if (!g_hash_table_contains(rig->flows, name))
        g_hash_table_insert(rig->flows, g_strdup(name), g_new0(RigFlow, 1));
    return g_hash_table_lookup(rig->flows, name);
}

uint32_t rig_parallelism(Rig *rig, const char *name)
{
    const OrcaPeStatus *peers = NULL;

    return orca_site_find_operator(rig->site, NULL, name, &peers);
}

static OrcaPeStatus peer_of(Rig *rig, const char *name, uint32_t replica)
{
    const OrcaPeStatus *peers = NULL;

    g_assert_cmpuint(orca_site_find_operator(rig->site, NULL, name, &peers), >, replica);
    return peers[replica];
}

void rig_push(Rig *rig, const char *name, uint32_t replica, const char *metric, double value)
{
    OrcaPeStatus peer = peer_of(rig, name, replica);
    OrcaReading own = {g_intern_string(metric), -1, TRUE, value};
    OrcaSample sample = {.replica = replica, .sampled_ns = rig->now_ns, .readings = &own};
    OrcaPeView view;

    g_assert_true(orca_site_view_pe(rig->site, peer.pe, &view));
    sample.vertex = orca_graph_find(view.graph, name);
    sample.reading_count = !g_strv_contains(orca_builtin_names, metric);
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        sample.values[i] = g_str_equal(orca_builtin_names[i], metric) ? value : NAN;
    orca_site_push(rig->site, peer.pe, peer.incarnation, &sample, 1, FALSE);
}

void rig_crash(Rig *rig, const char *name, uint32_t replica)
{
    OrcaPeStatus peer = peer_of(rig, name, replica);

    rig_input(rig, (OrcaInput){ORCA_INPUT_PE_FAILED, .pe = peer.pe, .incarnation = peer.incarnation,
                               .text = "crashed"});
}

char *rig_timeline(const Rig *rig, const char *kinds)
{
    g_auto(GStrv) wanted = g_strsplit(kinds, " ", -1);
    GString *timeline = g_string_new("");

    for (guint i = 0; i < rig->records->len; i++) {
        g_auto(GStrv) words = g_strsplit(g_ptr_array_index(rig->records, i), " ", 3);
        if (g_strv_contains((const char *const *)wanted, words[1]))
            g_string_append_printf(timeline, "%s\n", (char *)g_ptr_array_index(rig->records, i));
    }
    return g_string_free(timeline, FALSE);
}

const char *rig_detail(const Rig *rig, const char *part)
{
    for (guint i = rig->records->len; i-- > 0;) {
        if (strstr(g_ptr_array_index(rig->records, i), part) != NULL)
            return g_ptr_array_index(rig->details, i);
    }
    return "";
}
