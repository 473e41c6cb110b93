/* The site's life cycle, and its step: hands each input to the file whose job it is. */
#include "orca/site/state.h"

OrcaSite *orca_site_new(const OrcaSetup *setup, uint32_t number, OrcaRecorder *recorder)
{
    OrcaSite *site = g_new0(OrcaSite, 1);

    site->setup = setup;
    site->spec = &g_array_index(setup->sites, OrcaSiteSpec, number);
    site->number = number;
    site->recorder = recorder;
    site->owned = owned_list_new();
    site->hosts = owned_array(site->owned, host_free);
    site->hosts_by_name = owned_index(site->owned);
    site->hosts_by_load = g_sequence_new(NULL);
    site->unsettled_hosts = owned_array(site->owned, NULL);
    site->orchestrators = g_array_new(FALSE, FALSE, sizeof(Orchestrator));
    site->jobs = owned_array(site->owned, NULL);
    site->jobs_by_name = owned_index(site->owned);
    site->pes = owned_array(site->owned, NULL);
    site->changed_units = g_array_new(FALSE, FALSE, sizeof(UnitRef));
    site->streaming_jobs = owned_array(site->owned, NULL);
    site->connections = streams_new();
    site->controls = owned_array(site->owned, control_free);
    site->drains = drains_new();
    site->evicted_jobs = owned_array(site->owned, (GDestroyNotify)job_free);
    site->alarms = g_sequence_new(NULL);
    site->garbage = owned_list_new();
    site->commands = g_array_new(FALSE, FALSE, sizeof(OrcaCommand));
    hosts_init(site);
    return site;
}

void orca_site_free(OrcaSite *site)
{
    g_array_unref(site->garbage);
    FOR_EACH (Job, job, site->jobs)
        g_clear_pointer(&job, job_free);
    g_queue_clear(&site->unreconciled_jobs);
    g_sequence_free(site->hosts_by_load);
    g_array_unref(site->orchestrators);
    g_array_unref(site->changed_units);
    g_array_unref(site->drains);
    g_array_unref(site->connections);
    g_sequence_free(site->alarms);
    g_array_unref(site->owned);
    g_array_unref(site->commands);
    g_free(site);
}

static void attach(OrcaSite *site, uint32_t number)
{
    Orchestrator added = {.attached = TRUE,
                          .jobs = owned_array(site->owned, NULL),
                          .live = owned_array(site->owned, NULL)};

    ORCA_CHECK(number == site->orchestrators->len);
    g_array_append_val(site->orchestrators, added);
    for (guint i = 0; i < site->hosts->len; i++)
        host_announce(site, g_ptr_array_index(site->hosts, i), number, 0);
    outbox_notify(site, number, (OrcaNotice){.kind = ORCA_NOTICE_START});
}

/* NULL unless it is attached. */
static Orchestrator *find_orchestrator(const OrcaSite *site, uint32_t number)
{
    if (number >= site->orchestrators->len)
        return NULL;

    Orchestrator *orchestrator = &g_array_index(site->orchestrators, Orchestrator, number);
    return orchestrator->attached ? orchestrator : NULL;
}

static void detach(OrcaSite *site, Orchestrator *orchestrator, uint32_t number)
{
    eviction_cancel_all(site, number);
    orchestrator->attached = FALSE;
    while (orchestrator->live->len > 0)
        job_cancel(site, g_ptr_array_index(orchestrator->live, orchestrator->live->len - 1));
}

static void on_orchestrator_input(OrcaSite *site, const OrcaInput *input)
{
    Orchestrator *orchestrator = find_orchestrator(site, input->orchestrator);

    if (orchestrator == NULL)
        return;
    if (input->kind == ORCA_INPUT_DETACH)
        detach(site, orchestrator, input->orchestrator);
    else
        for (uint32_t i = 0; i < input->request_count; i++)
            handle_request(site, input->orchestrator, &input->requests[i]);
}

/* Last in a step, because the answer points into the store, which a rescale can move. */
static void answer_polls(OrcaSite *site, const OrcaInput *input)
{
    if (input->kind != ORCA_INPUT_REQUESTS || find_orchestrator(site, input->orchestrator) == NULL)
        return;
    for (uint32_t i = 0; i < input->request_count; i++) {
        if (input->requests[i].kind == ORCA_REQUEST_POLL)
            metrics_poll(site, input->orchestrator, input->requests[i].before_ns);
    }
}

static void on_pe_input(OrcaSite *site, const OrcaInput *input)
{
    Pe *pe = pe_find(site, input->pe, input->incarnation);

    if (input->kind == ORCA_INPUT_REVOKED) {
        group_on_revoked(site, pe, input);
        return;
    }
    /* What ended before a rebalance has to end again after it. */
    if (pe == NULL || (input->kind == ORCA_INPUT_PE_FINISHED &&
                       input->generation != pe->job->units[pe->unit].group.generation))
        return;
    if (pe->is_standby && input->kind == ORCA_INPUT_PE_FAILED)
        pairs_lose(site, pe);
    else if (pe->is_standby)
        pe->ready |= input->kind == ORCA_INPUT_PE_READY;
    else if (input->kind == ORCA_INPUT_PE_READY)
        change_pe_ready(site, pe);
    else if (input->kind == ORCA_INPUT_SNAPSHOT)
        checkpoint_take_part(site, pe, input);
    else if (input->kind == ORCA_INPUT_PE_RETIRED)
        change_pe_retired(site, pe, input->blob);
    else if (input->kind == ORCA_INPUT_PE_FINISHED)
        pe_set_finished(site, pe, TRUE);
    else if (input->kind == ORCA_INPUT_PE_FAILED)
        failure_reported(site, pe, input);
    else
        control_answered(site, pe, input->control, input->accepted);
}

static void on_host_input(OrcaSite *site, const OrcaInput *input)
{
    Host *host =
        input->host < site->hosts->len ? g_ptr_array_index(site->hosts, input->host) : NULL;

    if (host == NULL)
        return;
    if (input->kind == ORCA_INPUT_HOST_LOST && host->up)
        failure_of_host(site, host);
    else if (input->kind == ORCA_INPUT_HOST_UP && !host->up)
        host_set_up(site, host, TRUE, 0);
    else if (input->kind == ORCA_INPUT_HOST_NOTICE && host->up)
        host_give_notice(site, host, input->down_ns);
}

static void on_input(OrcaSite *site, const OrcaInput *input)
{
    switch (input->kind) {
    case ORCA_INPUT_TICK:
        alarms_fire(site);
        break;
    case ORCA_INPUT_ATTACH:
        attach(site, input->orchestrator);
        break;
    case ORCA_INPUT_DETACH:
    case ORCA_INPUT_REQUESTS:
        on_orchestrator_input(site, input);
        break;
    case ORCA_INPUT_PE_READY:
    case ORCA_INPUT_PE_RETIRED:
    case ORCA_INPUT_PE_FINISHED:
    case ORCA_INPUT_PE_FAILED:
    case ORCA_INPUT_CONTROL_DONE:
    case ORCA_INPUT_SNAPSHOT:
    case ORCA_INPUT_REVOKED:
        on_pe_input(site, input);
        break;
    case ORCA_INPUT_TEAR:
        rollback_tear(site, input->text);
        break;
    case ORCA_INPUT_STALL:
        site_logs_stall(site, input);
        break;
    case ORCA_INPUT_HOST_NOTICE:
    case ORCA_INPUT_HOST_LOST:
    case ORCA_INPUT_HOST_UP:
        on_host_input(site, input);
        break;
    case ORCA_INPUT_HOST_JOINED:
        host_join(site, input->spec);
        break;
    }
}

void orca_site_step(OrcaSite *site, const OrcaInput *input, OrcaCommands *commands)
{
    g_array_set_size(site->garbage, 0);
    g_array_set_size(site->commands, 0);
    site->now_ns = MAX(site->now_ns, input->now_ns);
    meters_accrue(site, site->now_ns);

    on_input(site, input);
    preemption_review(site);
    jobs_reconcile(site);
    /* Changes that have just ended may allow a move off an overloaded host. */
    preemption_review(site);
    jobs_reconcile(site);
    controls_conclude(site);
    drains_conclude(site);
    outbox_announce_units(site);
    answer_polls(site, input);
    if (site->setup->checks_invariants)
        ORCA_CHECK_INVARIANTS(orca_site_violation(site));

    commands->count = site->commands->len;
    commands->items = (const OrcaCommand *)site->commands->data;
}
