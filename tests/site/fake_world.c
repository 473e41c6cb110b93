/* A world that is just enough to test a site with. */
#include "tests/site/fake_world.h"

#include "base/quantity.h"

static const OrcaOperatorKind source = {sizeof source, ORCA_ROLE_SOURCE, .name = "Source"};
static const OrcaOperatorKind work = {sizeof work, ORCA_ROLE_TRANSFORM, .name = "Work"};
static const OrcaOperatorKind import = {sizeof import, ORCA_ROLE_TRANSFORM, .name = "Import"};
static const OrcaOperatorKind export = {sizeof export, ORCA_ROLE_TRANSFORM, .name = "Export"};
static const OrcaOperatorKind *const kinds[] = {&source, &work, &import, &export, NULL};

static G_GNUC_PRINTF(2, 3) void note(FakeWorld *world, const char *format, ...)
{
    va_list arguments;

    g_string_append_printf(world->timeline, "%g ", ns_to_seconds(world->now_ns));
    va_start(arguments, format);
    g_string_append_vprintf(world->timeline, format, arguments);
    va_end(arguments);
    g_string_append_c(world->timeline, '\n');
}

static void hear(FakeWorld *world, const OrcaNotice *notice)
{
    static const char *const outcomes[] = {"pending", "done", "refused", "failed", "unsupported"};

    if (notice->kind == ORCA_NOTICE_OUTCOME) {
        g_array_index(world->outcomes, int, notice->answer.action)++;
        note(world, "action %u %s", notice->answer.action, outcomes[notice->answer.outcome]);
    } else if (notice->kind == ORCA_NOTICE_PE_FAILED) {
        note(world, "failed %u.%u epoch %d: %s", notice->failure.unit, notice->failure.replica,
             (int)notice->failure.epoch, notice->text);
    } else if (notice->kind == ORCA_NOTICE_HOST) {
        note(world, "%s %s", notice->name, notice->host.up ? "up" : "down");
    } else if (notice->kind == ORCA_NOTICE_METRICS && notice->metrics.count > 0) {
        world->polled = notice->metrics.jobs[0];
    }
}

static void unref_blob(void *blob)
{
    if (blob != NULL)
        g_bytes_unref(blob);
}

static void answer(FakeWorld *world, const OrcaCommand *command, OrcaInputKind kind)
{
    OrcaInput input = {kind, .pe = command->pe, .incarnation = command->incarnation,
                       .control = command->control,
                       .accepted = g_strcmp0(command->name, "good") == 0};

    g_array_append_val(world->answers, input);
}

static void carry_out(FakeWorld *world, const OrcaCommand *command)
{
    if (world->blobs->len <= command->pe)
        g_ptr_array_set_size(world->blobs, (int)command->pe + 1);

    if (command->kind == ORCA_COMMAND_NOTIFY) {
        hear(world, command->notice);
    } else if (command->kind == ORCA_COMMAND_START_PE) {
        answer(world, command, ORCA_INPUT_PE_READY);
    } else if (command->kind == ORCA_COMMAND_RUN_PE) {
        note(world, "run %u.%u", command->unit, command->replica);
        unref_blob(world->blobs->pdata[command->pe]);
        world->blobs->pdata[command->pe] = command->blob ? g_bytes_ref(command->blob) : NULL;
    } else if (command->kind == ORCA_COMMAND_RETIRE_PE) {
        note(world, "retire %u.%u", command->unit, command->replica);
        answer(world, command, ORCA_INPUT_PE_RETIRED);
    } else if (command->kind == ORCA_COMMAND_REVOKE) {
        answer(world, command, ORCA_INPUT_REVOKED);
    } else if (command->kind == ORCA_COMMAND_CONTROL) {
        note(world, "control %u.%u", command->unit, command->replica);
        answer(world, command, ORCA_INPUT_CONTROL_DONE);
    } else if (command->kind == ORCA_COMMAND_CONNECT || command->kind == ORCA_COMMAND_DISCONNECT) {
        note(world, "%s %u to %u%s",
             command->kind == ORCA_COMMAND_CONNECT ? "connect" : "disconnect", command->job,
             command->other_job, command->lossy ? " lossy" : "");
    }
}

static void step_once(FakeWorld *world, OrcaInput input)
{
    OrcaCommands commands;

    input.now_ns = world->now_ns;
    if (input.kind == ORCA_INPUT_PE_RETIRED)
        input.blob = world->blobs->pdata[input.pe];
    orca_site_step(world->site, &input, &commands);
    for (uint32_t i = 0; i < commands.count; i++)
        carry_out(world, &commands.items[i]);
}

void fake_world_step(FakeWorld *world, OrcaInput input)
{
    step_once(world, input);
    while (!world->mute && world->answers->len > 0) {
        input = g_array_index(world->answers, OrcaInput, 0);
        g_array_remove_index(world->answers, 0);
        step_once(world, input);
    }
}

FakeWorld *fake_world_new(const char *body)
{
    FakeWorld *world = g_new0(FakeWorld, 1);
    g_autofree char *xml = g_strdup_printf("<scenario name='t' duration='1d'>%s</scenario>", body);

    world->scenario = fixture_scenario(xml, kinds);
    world->site = orca_site_new(world->scenario->setup, 0, NULL);
    world->answers = g_array_new(FALSE, FALSE, sizeof(OrcaInput));
    world->outcomes = g_array_new(FALSE, TRUE, sizeof(int));
    g_array_set_size(world->outcomes, 1);
    world->timeline = g_string_new("");
    world->blobs = g_ptr_array_new_with_free_func(unref_blob);
    fake_world_step(world, (OrcaInput){ORCA_INPUT_ATTACH, .orchestrator = 0});
    fake_world_expect(world, NULL);
    return world;
}

void fake_world_free(FakeWorld *world)
{
    orca_site_free(world->site);
    scenario_free(world->scenario);
    g_array_unref(world->answers);
    g_array_unref(world->outcomes);
    g_string_free(world->timeline, TRUE);
    g_ptr_array_unref(world->blobs);
    g_free(world);
}

void fake_world_wait_until(FakeWorld *world, int seconds)
{
    while (orca_site_wake_ns(world->site) <= seconds * NS_PER_S) {
        world->now_ns = orca_site_wake_ns(world->site);
        fake_world_step(world, (OrcaInput){.kind = ORCA_INPUT_TICK});
    }
    world->now_ns = seconds * NS_PER_S;
}

static void request_all(FakeWorld *world, OrcaRequest *requests, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        requests[i].action = world->outcomes->len;
        g_array_set_size(world->outcomes, world->outcomes->len + 1);
    }
    fake_world_step(world, (OrcaInput){ORCA_INPUT_REQUESTS, .orchestrator = world->orchestrator,
                                       .requests = requests, .request_count = count});
}

void fake_world_request(FakeWorld *world, OrcaRequest request)
{
    request_all(world, &request, 1);
}

void fake_world_request_both(FakeWorld *world, OrcaRequest first, OrcaRequest second)
{
    request_all(world, (OrcaRequest[]){first, second}, 2);
}

void fake_world_submit(FakeWorld *world, uint32_t application, const char *name, OrcaSubmission how)
{
    how.application = g_ptr_array_index(world->scenario->setup->applications, application);
    fake_world_request(world, (OrcaRequest){ORCA_REQUEST_SUBMIT, .job = world->job_count++,
                                            .name = name, .submit.submission = how});
}

OrcaPeStatus fake_world_peer(const FakeWorld *world, const char *job, const char *name,
                             uint32_t replica)
{
    const OrcaPeStatus *peers = NULL;

    g_assert_cmpuint(orca_site_find_operator(world->site, job, name, &peers), >, replica);
    return peers[replica];
}

void fake_world_crash(FakeWorld *world, const char *job, const char *name, uint32_t replica)
{
    OrcaPeStatus peer = fake_world_peer(world, job, name, replica);

    fake_world_step(world, (OrcaInput){ORCA_INPUT_PE_FAILED, .pe = peer.pe,
                                       .incarnation = peer.incarnation, .text = "crash"});
}

void fake_world_expect_hosts(const FakeWorld *world, const char *job, const char *name,
                             const char *expected)
{
    const GArray *hosts = g_array_index(world->scenario->setup->sites, OrcaSiteSpec, 0).hosts;
    g_autoptr(GString) names = g_string_new("");
    const OrcaPeStatus *peers = NULL;
    uint32_t count = orca_site_find_operator(world->site, job, name, &peers);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t host = peers[i].host;
        g_string_append_printf(names, "%s%s", i > 0 ? " " : "",
                               host < hosts->len ? g_array_index(hosts, OrcaHostSpec, host).name
                                                 : "-");
    }
    g_assert_cmpstr(names->str, ==, expected);
}

void fake_world_expect(FakeWorld *world, const char *expected)
{
    if (expected != NULL)
        g_assert_cmpstr(world->timeline->str, ==, expected);
    g_string_truncate(world->timeline, 0);
}

OrcaSiteFigures fake_world_figures(const FakeWorld *world)
{
    OrcaSiteFigures figures = {0};

    orca_site_add_figures(world->site, world->now_ns, &figures);
    return figures;
}
