/* A world that is just enough to test a site with. */
#include "tests/site/desk.h"

#include "base/quantity.h"

static const OrcaOperatorKind source = {sizeof source, ORCA_ROLE_SOURCE, .name = "Source"};
static const OrcaOperatorKind work = {sizeof work, ORCA_ROLE_TRANSFORM, .name = "Work"};
static const OrcaOperatorKind import = {sizeof import, ORCA_ROLE_TRANSFORM, .name = "Import"};
static const OrcaOperatorKind export = {sizeof export, ORCA_ROLE_TRANSFORM, .name = "Export"};
static const OrcaOperatorKind *const kinds[] = {&source, &work, &import, &export, NULL};

static G_GNUC_PRINTF(2, 3) void note(Desk *desk, const char *format, ...)
{
    va_list arguments;

    g_string_append_printf(desk->timeline, "%g ", ns_to_seconds(desk->now_ns));
    va_start(arguments, format);
    g_string_append_vprintf(desk->timeline, format, arguments);
    va_end(arguments);
    g_string_append_c(desk->timeline, '\n');
}

static void hear(Desk *desk, const OrcaNotice *notice)
{
    static const char *const outcomes[] = {"pending", "done", "refused", "failed", "unsupported"};

    if (notice->kind == ORCA_NOTICE_OUTCOME) {
        g_array_index(desk->outcomes, int, notice->answer.action)++;
        note(desk, "action %u %s", notice->answer.action, outcomes[notice->answer.outcome]);
    } else if (notice->kind == ORCA_NOTICE_PE_FAILED) {
        note(desk, "failed %u.%u epoch %d: %s", notice->failure.unit, notice->failure.replica,
             (int)notice->failure.epoch, notice->text);
    } else if (notice->kind == ORCA_NOTICE_HOST) {
        note(desk, "%s %s", notice->name, notice->host.up ? "up" : "down");
    } else if (notice->kind == ORCA_NOTICE_METRICS && notice->metrics.count > 0) {
        desk->polled = notice->metrics.jobs[0];
    }
}

static void unref_blob(void *blob)
{
    if (blob != NULL)
        g_bytes_unref(blob);
}

static void answer(Desk *desk, const OrcaCommand *command, OrcaInputKind kind)
{
    OrcaInput input = {kind, .pe = command->pe, .incarnation = command->incarnation,
                       .control = command->control,
                       .accepted = g_strcmp0(command->name, "good") == 0};

    g_array_append_val(desk->answers, input);
}

static void carry_out(Desk *desk, const OrcaCommand *command)
{
    if (desk->blobs->len <= command->pe)
        g_ptr_array_set_size(desk->blobs, (int)command->pe + 1);

    if (command->kind == ORCA_COMMAND_NOTIFY) {
        hear(desk, command->notice);
    } else if (command->kind == ORCA_COMMAND_START_PE) {
        answer(desk, command, ORCA_INPUT_PE_READY);
    } else if (command->kind == ORCA_COMMAND_RUN_PE) {
        note(desk, "run %u.%u", command->unit, command->replica);
        unref_blob(desk->blobs->pdata[command->pe]);
        desk->blobs->pdata[command->pe] = command->blob ? g_bytes_ref(command->blob) : NULL;
    } else if (command->kind == ORCA_COMMAND_RETIRE_PE) {
        note(desk, "retire %u.%u", command->unit, command->replica);
        answer(desk, command, ORCA_INPUT_PE_RETIRED);
    } else if (command->kind == ORCA_COMMAND_CONTROL) {
        note(desk, "control %u.%u", command->unit, command->replica);
        answer(desk, command, ORCA_INPUT_CONTROL_DONE);
    } else if (command->kind == ORCA_COMMAND_CONNECT || command->kind == ORCA_COMMAND_DISCONNECT) {
        note(desk, "%s %u to %u%s",
             command->kind == ORCA_COMMAND_CONNECT ? "connect" : "disconnect", command->job,
             command->other_job, command->lossy ? " lossy" : "");
    }
}

static void step_once(Desk *desk, OrcaInput input)
{
    OrcaCommands commands;

    input.now_ns = desk->now_ns;
    if (input.kind == ORCA_INPUT_PE_RETIRED)
        input.blob = desk->blobs->pdata[input.pe];
    orca_site_step(desk->site, &input, &commands);
    for (uint32_t i = 0; i < commands.count; i++)
        carry_out(desk, &commands.items[i]);
}

void desk_step(Desk *desk, OrcaInput input)
{
    step_once(desk, input);
    while (!desk->mute && desk->answers->len > 0) {
        input = g_array_index(desk->answers, OrcaInput, 0);
        g_array_remove_index(desk->answers, 0);
        step_once(desk, input);
    }
}

Desk *desk_new(const char *body)
{
    Desk *desk = g_new0(Desk, 1);
    g_autofree char *xml = g_strdup_printf("<scenario name='t' duration='1d'>%s</scenario>", body);

    desk->scenario = fixture_scenario(xml, kinds);
    desk->site = orca_site_new(desk->scenario->setup, 0, NULL);
    desk->answers = g_array_new(FALSE, FALSE, sizeof(OrcaInput));
    desk->outcomes = g_array_new(FALSE, TRUE, sizeof(int));
    g_array_set_size(desk->outcomes, 1);
    desk->timeline = g_string_new("");
    desk->blobs = g_ptr_array_new_with_free_func(unref_blob);
    desk_step(desk, (OrcaInput){ORCA_INPUT_ATTACH, .orchestrator = 0});
    desk_expect(desk, NULL);
    return desk;
}

void desk_free(Desk *desk)
{
    orca_site_free(desk->site);
    scenario_free(desk->scenario);
    g_array_unref(desk->answers);
    g_array_unref(desk->outcomes);
    g_string_free(desk->timeline, TRUE);
    g_ptr_array_unref(desk->blobs);
    g_free(desk);
}

void desk_wait_until(Desk *desk, int seconds)
{
    while (orca_site_wake_ns(desk->site) <= seconds * NS_PER_S) {
        desk->now_ns = orca_site_wake_ns(desk->site);
        desk_step(desk, (OrcaInput){.kind = ORCA_INPUT_TICK});
    }
    desk->now_ns = seconds * NS_PER_S;
}

static void request_all(Desk *desk, OrcaRequest *requests, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        requests[i].action = desk->outcomes->len;
        g_array_set_size(desk->outcomes, desk->outcomes->len + 1);
    }
    desk_step(desk, (OrcaInput){ORCA_INPUT_REQUESTS, .orchestrator = desk->orchestrator,
                                .requests = requests, .request_count = count});
}

void desk_request(Desk *desk, OrcaRequest request)
{
    request_all(desk, &request, 1);
}

void desk_request_both(Desk *desk, OrcaRequest first, OrcaRequest second)
{
    request_all(desk, (OrcaRequest[]){first, second}, 2);
}

void desk_submit(Desk *desk, uint32_t application, const char *name, OrcaSubmission how)
{
    how.application = g_ptr_array_index(desk->scenario->setup->applications, application);
    desk_request(desk, (OrcaRequest){ORCA_REQUEST_SUBMIT, .job = desk->job_count++, .name = name,
                                     .submit.submission = how});
}

OrcaPeer desk_peer(const Desk *desk, const char *job, const char *name, uint32_t replica)
{
    const OrcaPeer *peers = NULL;

    g_assert_cmpuint(orca_site_find_operator(desk->site, job, name, &peers), >, replica);
    return peers[replica];
}

void desk_crash(Desk *desk, const char *job, const char *name, uint32_t replica)
{
    OrcaPeer peer = desk_peer(desk, job, name, replica);

    desk_step(desk, (OrcaInput){ORCA_INPUT_PE_FAILED, .pe = peer.pe,
                                .incarnation = peer.incarnation, .text = "crash"});
}

void desk_expect_hosts(const Desk *desk, const char *job, const char *name, const char *expected)
{
    const GArray *hosts = g_array_index(desk->scenario->setup->sites, OrcaSiteSpec, 0).hosts;
    g_autoptr(GString) names = g_string_new("");
    const OrcaPeer *peers = NULL;
    uint32_t count = orca_site_find_operator(desk->site, job, name, &peers);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t host = peers[i].host;
        g_string_append_printf(names, "%s%s", i > 0 ? " " : "",
                               host < hosts->len ? g_array_index(hosts, OrcaHostSpec, host).name
                                                 : "-");
    }
    g_assert_cmpstr(names->str, ==, expected);
}

void desk_expect(Desk *desk, const char *expected)
{
    if (expected != NULL)
        g_assert_cmpstr(desk->timeline->str, ==, expected);
    g_string_truncate(desk->timeline, 0);
}

OrcaSiteFigures desk_figures(const Desk *desk)
{
    OrcaSiteFigures figures = {0};

    orca_site_add_figures(desk->site, desk->now_ns, &figures);
    return figures;
}
