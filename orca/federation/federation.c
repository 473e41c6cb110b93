/* The federation's life cycle, and its step: routes each input to a component. */
#include "orca/federation/federation.h"
#include "orca/federation/backup/hosted_job.h"
#include "orca/federation/component/delegation.h"
#include "orca/federation/discovery/discovery.h"
#include "orca/federation/inquiry/inquiry.h"

/* In the order that they reconcile. A component comes after those that use it, so that it can tell
 * what is no longer asked of it. */
static const Component *const components[] = {
    &storage_component,        &segments_component,
    &protected_jobs_component, &witness_component,
    &selection_component,      &hosted_jobs_component,
    &inquiries_component,      &fragments_component,
    &metering_component,       &vo_scheduler_component,
    &search_component,         &directory_component,
    &hierarchy_component,      &accounts_component,
    &center_component,         &managed_jobs_component,
    &local_jobs_component,     &messaging_component,
    &delegation_component,     NULL,
};

/* Components that keep undoing each other's work would otherwise hang the run. */
#define MAX_PASSES 100000

static const char *const service_names[] = {"planner", "sources", "store", "site"};

OrcaFederation *orca_federation_new(const OrcaSetup *setup, uint32_t site, uint32_t orchestrator,
                                    OrcaRecorder *recorder)
{
    OrcaFederation *federation = g_new(OrcaFederation, 1);

    *federation = (OrcaFederation){
        .components = components,
        .setup = setup,
        .agreements = setup->agreements,
        .inventory = orca_inventory_read(setup, site, NULL),
        .site = site,
        .site_count = orca_agreements_site_count(setup->agreements),
        .orchestrator = orchestrator,
        .recorder = recorder,
        .wake_ns = NEVER_NS,
        .commands = g_array_new(FALSE, FALSE, sizeof(OrcaFederationCommand)),
        .garbage = owned_list_new(),
        .owned = owned_list_new(),
    };
    ORCA_CHECK(federation->inventory != NULL);
    federation->decided = federation_new_map(federation, g_free);
    federation->withdrawn = federation_new_list(federation, g_free);
    g_ptr_array_add(federation->withdrawn, NULL);
    federation->data_copies = federation_new_list(federation, data_copy_free);
    for (size_t i = 0; components[i] != NULL; i++)
        components[i]->open(federation);
    return federation;
}

void orca_federation_free(OrcaFederation *federation)
{
    if (federation == NULL)
        return;
    for (size_t i = 0; components[i] != NULL; i++) {
        if (components[i]->close != NULL)
            components[i]->close(federation);
    }
    g_array_unref(federation->commands);
    g_array_unref(federation->garbage);
    g_array_unref(federation->owned);
    orca_inventory_free(federation->inventory);
    g_free(federation);
}

static void on_site_command(OrcaFederation *federation, const OrcaCommand *command)
{
    local_jobs_on_command(federation, command);
    segments_on_command(federation, command);
    if (command->kind != ORCA_COMMAND_NOTIFY)
        return;
    protected_jobs_on_notice(federation, command);
    if (command->orchestrator != federation->orchestrator)
        return;
    reporting_on_notice(federation, command->notice);
    federation->started |= command->notice->kind == ORCA_NOTICE_START;
    managed_jobs_on_notice(federation, command->notice);
}

static void on_service(OrcaFederation *federation, const char *name, gboolean up)
{
    for (Service service = 0; service < SERVICE_COUNT; service++) {
        if (g_strcmp0(name, service_names[service]) == 0)
            federation->down[service] = !up;
    }
    if (up && (g_strcmp0(name, "site") == 0 || g_strcmp0(name, "controller") == 0))
        federation->resumed_ns = federation->now_ns;
    federation->terms_version++;
}

static void serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request)
{
    if (request->kind == ORCA_REQUEST_HONOUR)
        access_serve(federation, orchestrator, request);
    else if (request->kind == ORCA_REQUEST_OFFLOAD)
        protected_jobs_serve(federation, orchestrator, request);
    else
        inquiries_serve(federation, orchestrator, request);
}

static void finish(OrcaFederation *federation)
{
    for (size_t i = 0; components[i] != NULL; i++) {
        if (components[i]->finish != NULL)
            components[i]->finish(federation);
    }
    federation_figure(federation, "cip_refusals", (double)federation->refusals);
    federation->started = FALSE;
    g_array_set_size(federation->commands, 0);
}

static void handle(OrcaFederation *federation, const OrcaFederationInput *input)
{
    switch (input->kind) {
    case ORCA_FEDERATION_TICK:
        break;
    case ORCA_FEDERATION_SITE_COMMAND:
        on_site_command(federation, input->command);
        break;
    case ORCA_FEDERATION_REQUEST:
        serve(federation, input->orchestrator, input->request);
        break;
    case ORCA_FEDERATION_MESSAGE:
        if (federation->started && !federation->down[SERVICE_SITE])
            messaging_receive(federation, input->site, input->message);
        break;
    case ORCA_FEDERATION_SPOOFED_SENDER:
        access_log(federation, input->text, "identify", input->text, FALSE, "identity");
        break;
    case ORCA_FEDERATION_TRAFFIC:
        metering_on_traffic(federation, input);
        break;
    case ORCA_FEDERATION_SENT:
        messaging_on_sent(federation, input);
        break;
    case ORCA_FEDERATION_SERVICE:
        on_service(federation, input->text, input->up);
        break;
    case ORCA_FEDERATION_FINISH:
        finish(federation);
        break;
    }
}

static void settle(OrcaFederation *federation)
{
    uint32_t passes = 0;

    do {
        ORCA_CHECK(++passes <= MAX_PASSES);
        federation->wake_ns = NEVER_NS;
        federation->unsettled = FALSE;
        if (!federation->started)
            return;
        access_follow_clock(federation);
        for (size_t i = 0; components[i] != NULL; i++) {
            if (components[i]->reconcile != NULL)
                components[i]->reconcile(federation);
        }
    } while (federation->unsettled);
}

void orca_federation_step(OrcaFederation *federation, const OrcaFederationInput *input,
                          OrcaFederationCommands *commands)
{
    g_array_set_size(federation->garbage, 0);
    g_array_set_size(federation->commands, 0);
    federation->now_ns = MAX(federation->now_ns, input->now_ns);
    handle(federation, input);

    /* The site is in the middle of a step of its own, and more commands follow. */
    if (input->kind == ORCA_FEDERATION_SITE_COMMAND || input->kind == ORCA_FEDERATION_TRAFFIC ||
        input->kind == ORCA_FEDERATION_SENT)
        federation->wake_ns = federation->now_ns;
    else
        settle(federation);

    if (federation->setup->checks_invariants)
        ORCA_CHECK_INVARIANTS(orca_federation_violation(federation));
    commands->count = federation->commands->len;
    commands->items = (const OrcaFederationCommand *)federation->commands->data;
}

int64_t orca_federation_wake_ns(const OrcaFederation *federation)
{
    return federation->wake_ns;
}

int64_t orca_federation_lease_ns(const OrcaFederation *federation, const char *name)
{
    const ProtectedJob *job = protected_jobs_find(federation, name);

    return job != NULL && is_leased(job) ? job->lease_until_ns : NEVER_NS;
}

int64_t orca_federation_next_poll_ns(const OrcaFederation *federation)
{
    return federation->managed_jobs->poll_ns;
}
