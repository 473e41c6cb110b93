/* The envoy's life cycle, and its step: hands each input to the part whose job it is. */
#include "orca/federation/state.h"

/* In the order that they work. Those that use a part come before it, so that it can tell what is
 * no longer asked of it. */
static const EnvoyPart *const parts[] = {
    &vault_part,  &wards_part,  &keepers_part, &guests_part,    &pursuits_part, &fragments_part,
    &tolls_part,  &turns_part,  &search_part,  &directory_part, &branch_part,   &accounts_part,
    &center_part, &stages_part, &roster_part,  &post_part,
};

static const char *const service_names[] = {"planner", "sources", "store", "site"};

OrcaEnvoy *orca_envoy_new(const OrcaSetup *setup, uint32_t site, uint32_t orchestrator,
                          OrcaRecorder *recorder)
{
    OrcaEnvoy *envoy = g_new(OrcaEnvoy, 1);

    *envoy = (OrcaEnvoy){
        .setup = setup,
        .charter = setup->charter,
        .holdings = orca_holdings_read(setup, site, NULL),
        .site = site,
        .orchestrator = orchestrator,
        .recorder = recorder,
        .wake_ns = NEVER_NS,
        .withdrawn = g_ptr_array_new_with_free_func(g_free),
        .decided = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    ORCA_CHECK(envoy->holdings != NULL);
    g_ptr_array_add(envoy->withdrawn, NULL);
    envoy_clear_outbox(envoy);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        parts[i]->open(envoy);
    return envoy;
}

void orca_envoy_free(OrcaEnvoy *envoy)
{
    if (envoy == NULL)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        parts[i]->close(envoy);
    envoy_clear_outbox(envoy);
    g_array_unref(envoy->commands);
    g_array_unref(envoy->garbage);
    g_ptr_array_unref(envoy->withdrawn);
    g_hash_table_unref(envoy->decided);
    orca_holdings_free(envoy->holdings);
    g_free(envoy);
}

void envoy_read(OrcaEnvoy *envoy, const Letter *letter)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        for (const LetterReader *reader = parts[i]->readers; reader != NULL && reader->hear != NULL;
             reader++) {
            if (orca_node_is(letter->node, reader->element))
                reader->hear(envoy, letter);
        }
    }
}

static void hear_site(OrcaEnvoy *envoy, const OrcaCommand *command)
{
    roster_hear(envoy, command);
    if (command->kind != ORCA_COMMAND_NOTIFY)
        return;
    wards_take_notice(envoy, command);
    if (command->orchestrator != envoy->orchestrator)
        return;
    if (command->notice->kind == ORCA_NOTICE_METRICS)
        guests_hear_metrics(envoy, command->notice);
    envoy->started |= command->notice->kind == ORCA_NOTICE_START;
    stages_hear(envoy, command->notice);
}

static void hear_of_service(OrcaEnvoy *envoy, const char *name, gboolean up)
{
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        if (g_strcmp0(name, service_names[service]) == 0)
            envoy->down[service] = !up;
    }
    envoy->terms_version++;
}

static void serve(OrcaEnvoy *envoy, uint32_t orchestrator, const OrcaRequest *request)
{
    if (request->kind == ORCA_REQUEST_HONOUR)
        terms_serve(envoy, orchestrator, request);
    else if (request->kind == ORCA_REQUEST_OFFLOAD)
        wards_serve(envoy, orchestrator, request);
    else
        pursuits_serve(envoy, orchestrator, request);
}

static void finish(OrcaEnvoy *envoy)
{
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i]->finish != NULL)
            parts[i]->finish(envoy);
    }
    envoy_figure(envoy, "cip_refusals", (double)envoy->refusals);
    envoy->started = FALSE;
    g_array_set_size(envoy->commands, 0);
}

static void hear(OrcaEnvoy *envoy, const OrcaEnvoyInput *input)
{
    switch (input->kind) {
    case ORCA_ENVOY_TICK:
        break;
    case ORCA_ENVOY_SITE_COMMAND:
        hear_site(envoy, input->command);
        break;
    case ORCA_ENVOY_REQUEST:
        serve(envoy, input->orchestrator, input->request);
        break;
    case ORCA_ENVOY_LETTER:
        if (envoy->started && !envoy->down[SERVICE_SITE])
            post_receive(envoy, input->site, input->letter);
        break;
    case ORCA_ENVOY_IMPOSTOR:
        terms_log(envoy, input->text, "identify", input->text, FALSE, "identity");
        break;
    case ORCA_ENVOY_TRAFFIC:
        tolls_hear_traffic(envoy, input);
        break;
    case ORCA_ENVOY_SERVICE:
        hear_of_service(envoy, input->text, input->up);
        break;
    case ORCA_ENVOY_FINISH:
        finish(envoy);
        break;
    }
}

static void settle(OrcaEnvoy *envoy)
{
    do {
        envoy->wake_ns = NEVER_NS;
        envoy->unsettled = FALSE;
        if (!envoy->started)
            return;
        terms_follow_clock(envoy);
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
            if (parts[i]->work != NULL)
                parts[i]->work(envoy);
        }
    } while (envoy->unsettled);
}

void orca_envoy_step(OrcaEnvoy *envoy, const OrcaEnvoyInput *input, OrcaEnvoyCommands *commands)
{
    envoy_clear_outbox(envoy);
    envoy->now_ns = MAX(envoy->now_ns, input->now_ns);
    hear(envoy, input);

    /* The site is in the middle of a step of its own, and has more to say. */
    if (input->kind == ORCA_ENVOY_SITE_COMMAND || input->kind == ORCA_ENVOY_TRAFFIC)
        envoy->wake_ns = envoy->now_ns;
    else
        settle(envoy);

    commands->count = envoy->commands->len;
    commands->items = (const OrcaEnvoyCommand *)envoy->commands->data;
}

int64_t orca_envoy_wake_ns(const OrcaEnvoy *envoy)
{
    return envoy->wake_ns;
}

gboolean orca_envoy_serves(const OrcaRequest *request)
{
    return request->kind >= ORCA_REQUEST_INQUIRE && request->kind <= ORCA_REQUEST_OFFLOAD;
}
