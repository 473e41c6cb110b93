/* Steps a site's federation, and carries out what it says. */
#include "runtime/controller/federation.h"

#include "io/lineage.h"
#include "runtime/controller/checkpoints.h"
#include "runtime/controller/gateway.h"

#define REFRESH_REAL_NS (250 * NS_PER_MS)

/* A controller that is this late for a refresh has been away. */
#define ABSENCE_REAL_NS (750 * NS_PER_MS)

#define MAX_SKEW_REAL_NS (250 * NS_PER_MS)

/* The statistics grow with the run, so they are written down ever more rarely. */
#define STATS_GROWTH 20

struct FederatedSite {
    Controller *controller;
    Logbook *logbook;
    OrcaFederation *federation;
    Transport *transport;
    Gateway *gateway;
    uint32_t orchestrator;
    gboolean ready;
    gboolean finished;
    int64_t federation_ns; /* of its last step */
    int64_t next_refresh_ns;
    int64_t next_stats_ns;
};

static int64_t scaled_ns(const FederatedSite *federated, int64_t real_ns)
{
    return (int64_t)((double)real_ns * federated->controller->options->speed);
}

static void apply(FederatedSite *federated, const OrcaFederationCommand *command, GArray *requests,
                  GArray *traffic)
{
    switch (command->kind) {
    case ORCA_FEDERATION_ASK_SITE:
        g_array_append_vals(requests, command->request, 1);
        break;
    case ORCA_FEDERATION_NOTIFY:
        loop_notify(&federated->controller->loop, federated->controller->number,
                    command->orchestrator, command->notice, federated->federation_ns);
        break;
    case ORCA_FEDERATION_SEND:
        if (command->bulk)
            transport_send_copy(federated->transport, command->site, command->message,
                                command->text, command->bytes, federated->federation_ns);
        else
            transport_send(federated->transport, command->site,
                           (WanFrame){WAN_FRAME_MESSAGE, .bytes = command->message}, command->bytes,
                           federated->federation_ns);
        break;
    case ORCA_FEDERATION_OPEN:
        gateway_open_bridge(federated->gateway, &command->bridge);
        break;
    case ORCA_FEDERATION_CLOSE:
        gateway_close_bridge(federated->gateway, &command->bridge, traffic);
        break;
    case ORCA_FEDERATION_METER:
        gateway_meter(federated->gateway, traffic);
        break;
    }
}

static void send_leases(Controller *controller)
{
    FOR_EACH_IN_TABLE (Incarnation, incarnation, controller->incarnations)
        incarnation_send_lease(controller, incarnation);
}

/* A job whose lease has ended since the last step stopped then, however late the federation is. */
static void record_ended_leases(const FederatedSite *federated, int64_t now_ns)
{
    const Controller *controller = federated->controller;
    OrcaRecorder *recorder = controller->plan->recorder;
    const char *site = controller->spec->name;

    if (orca_federation_wake_ns(federated->federation) >= now_ns)
        return;
    for (uint32_t pe = 0; pe < orca_site_pe_count(controller->site); pe++) {
        OrcaPeView view;
        int64_t lease_ns = orca_site_view_pe(controller->site, pe, &view)
                               ? federated_lease_ns(federated, view.job_name)
                               : NEVER_NS;

        if (federated->federation_ns < lease_ns && lease_ns < now_ns)
            recorder->record(recorder,
                             &(OrcaRecord){ORCA_RECORD_PRESENCE, lease_ns, site, .name = "absent",
                                           .subject = view.job_name, .peer = site});
    }
}

/* Traffic is reported after all of a step's commands, because the next step frees them. */
static void step(FederatedSite *federated, OrcaFederationInput first, int64_t at_ns)
{
    Controller *controller = federated->controller;
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(OrcaFederationInput));

    if (federated->finished)
        return;
    federated_notice_absence(federated);

    int64_t now_ns = controller_step_ns(controller, federated->federation_ns, at_ns);
    record_ended_leases(federated, now_ns);
    federated->federation_ns = now_ns;
    g_array_append_val(inputs, first);
    for (guint i = 0; i < inputs->len; i++) {
        g_autoptr(GArray) requests = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
        OrcaFederationInput input = g_array_index(inputs, OrcaFederationInput, i);
        OrcaFederationCommands commands = {0};

        input.now_ns = federated->federation_ns;
        orca_federation_step(federated->federation, &input, &commands);

        /* PEs learn of a lease before the message leaves that lets another site count on it. */
        if (input.kind != ORCA_FEDERATION_SITE_COMMAND)
            send_leases(controller);
        for (uint32_t at = 0; at < commands.count && !controller->loop.ending; at++)
            apply(federated, &commands.items[at], requests, inputs);
        if (requests->len > 0)
            controller_queue_input(controller,
                                   &(OrcaInput){ORCA_INPUT_REQUESTS, at_ns, federated->orchestrator,
                                                .request_count = requests->len,
                                                .requests = (const OrcaRequest *)requests->data});
    }
}

void federated_notice_absence(FederatedSite *federated)
{
    if (!federated || federated->next_refresh_ns == 0)
        return;

    int64_t now_ns = controller_now_ns(federated->controller);
    if (now_ns - federated->next_refresh_ns <= scaled_ns(federated, ABSENCE_REAL_NS))
        return;
    federated->next_refresh_ns = now_ns;
    step(federated,
         (OrcaFederationInput){ORCA_FEDERATION_SERVICE, .up = TRUE, .text = "controller"}, now_ns);
}

void federated_resume(FederatedSite *federated)
{
    if (federated)
        gateway_resume(federated->gateway);
}

int64_t federated_lease_ns(const FederatedSite *federated, const char *job)
{
    return federated ? orca_federation_lease_ns(federated->federation, job) : NEVER_NS;
}

uint64_t federated_run_id(const FederatedSite *federated)
{
    return start_sync_state(transport_start_sync(federated->transport)).run_id;
}

static void note_copy(void *federated, uint32_t site, GBytes *message)
{
    compaction_note_copy(((FederatedSite *)federated)->controller, site, message);
}

static void deliver(void *data, uint32_t site, const WanFrame *frame)
{
    FederatedSite *federated = data;
    g_autoptr(GBytes) empty = g_bytes_new(NULL, 0);

    if (frame->kind != WAN_FRAME_MESSAGE && frame->kind != WAN_FRAME_BULK)
        gateway_receive(federated->gateway, site, frame);
    else
        step(federated,
             (OrcaFederationInput){ORCA_FEDERATION_MESSAGE, .site = site,
                                   .message = frame->bytes ? frame->bytes : empty},
             frame->arrive_ns);
}

static void report_copy(void *data, uint32_t site, const WanCopy *copy)
{
    FederatedSite *federated = data;

    step(federated,
         (OrcaFederationInput){ORCA_FEDERATION_SENT, .site = site, .text = copy->name,
                               .bytes = copy->bytes},
         MIN(copy->times.leaves_ns, controller_now_ns(federated->controller)));
}

static void report_spoofed_sender(void *data, const char *claimed, const char *how)
{
    FederatedSite *federated = data;
    Controller *controller = federated->controller;

    controller_warn(controller, "impostor", FALSE, "Site %s refused someone who came as '%s': %s.",
                    controller->spec->name, claimed, how);
    step(federated, (OrcaFederationInput){ORCA_FEDERATION_SPOOFED_SENDER, .text = claimed},
         controller_now_ns(controller));
}

gboolean federated_check(const OrcaSetup *setup, const RuntimeOptions *options, GError **error)
{
    if (options->from_checkpoint)
        return spyhop_bad_input(error, "--from-checkpoint is for a scenario without sites; a site "
                                       "that was killed comes back with --resume");
    return setup->duration_ns < NEVER_NS ||
           spyhop_bad_input(error, "no site can tell when the others have drained; give the "
                                   "scenario a duration, or use --duration");
}

FederatedSite *federated_open(Controller *controller, const Membership *membership, GError **error)
{
    const RunPlan *plan = controller->plan;
    FederatedSite *federated = g_new(FederatedSite, 1);
    g_autofree char *marker =
        g_build_filename(controller->endpoints.scratch->path, SITE_NAME_FILE, NULL);

    *federated = (FederatedSite){controller, membership->logbook,
                                 .orchestrator = controller->spec->orchestrators->len};
    federated->federation =
        orca_federation_new(plan->setup, membership->site, federated->orchestrator, plan->recorder);
    federated->transport = transport_open(
        plan->setup, membership->site, membership->peers, membership->keys,
        controller->options->speed, controller->wal,
        (TransportHooks){deliver, note_copy, report_copy, report_spoofed_sender, federated}, error);
    federated->gateway =
        federated->transport ? gateway_open(controller, federated->transport, error) : NULL;
    if (!federated->gateway) {
        federated_close(federated);
        return NULL;
    }
    g_file_set_contents(marker, controller->spec->name, -1, NULL);
    return federated;
}

void federated_close(FederatedSite *federated)
{
    if (!federated)
        return;
    gateway_close(federated->gateway);
    transport_close(federated->transport);
    orca_federation_free(federated->federation);
    g_free(federated);
}

static void warn_of_absent_sites(FederatedSite *federated)
{
    Controller *controller = federated->controller;
    const OrcaSetup *setup = controller->plan->setup;

    for (uint32_t site = 0; site < setup->sites->len; site++)
        if (site != controller->number &&
            !wal_read_number(controller->wal, transport_reaches(federated->transport, site)))
            controller_warn(controller, "site_absent", FALSE, "Site %s starts without site %s.",
                            controller->spec->name, peers_site_name(setup, site));
}

static GBytes *read_start(const void *data)
{
    const FederatedSite *federated = data;
    StartSync *sync = transport_start_sync(federated->transport);

    start_sync_origin_ns(sync, clock_real_ns());

    StartState state = start_sync_state(sync);
    return g_bytes_new(&state, sizeof state);
}

gboolean federated_sync_start(FederatedSite *federated, int64_t *origin_real_ns)
{
    if (!federated)
        return TRUE;

    Controller *controller = federated->controller;
    int64_t now_ns = controller_real_ns(controller);
    StartSync *sync = transport_start_sync(federated->transport);
    int64_t patience_ns = controller->options->patience_ns;

    *origin_real_ns = now_ns;
    if (!federated->ready)
        start_sync_set_ready(sync, now_ns + (patience_ns > 0 ? patience_ns : NEVER_NS));
    federated->ready = TRUE;
    if (wal_read_number(controller->wal, start_sync_is_rejoin(sync)))
        return spyhop_run_broke(&controller->loop.error,
                                "site %s has already taken part in this run; bring it back with "
                                "`spyhop run --resume` and the --output that it had",
                                controller->spec->name);

    g_autoptr(GBytes) state = wal_read(controller->wal, read_start, federated);
    start_sync_restore(sync, *(const StartState *)g_bytes_get_data(state, NULL));

    int64_t origin_ns = start_sync_state(sync).origin_ns;
    if (origin_ns == 0 || origin_ns > now_ns)
        return FALSE;
    *origin_real_ns = origin_ns;
    if (now_ns - origin_ns > NS_PER_S)
        controller_warn(controller, "site_late", TRUE, "Site %s joins at %.1f s.",
                        controller->spec->name,
                        ns_to_seconds(scaled_ns(federated, now_ns - origin_ns)));
    else
        warn_of_absent_sites(federated);
    return TRUE;
}

void federated_on_command(FederatedSite *federated, const OrcaCommand *command, int64_t now_ns)
{
    if (!federated)
        return;
    if (lineages_need(command)) {
        OrcaCommand logged = *command;

        logged.blob = NULL;
        logbook_write(federated->logbook, &(LogEntry){LOG_COMMAND, now_ns, .command = &logged});
    }
    gateway_on_command(federated->gateway, command);
    step(federated, (OrcaFederationInput){ORCA_FEDERATION_SITE_COMMAND, .command = command},
         now_ns);
}

void federated_count_sinks(FederatedSite *federated, SinkCount count)
{
    if (federated)
        logbook_write(federated->logbook,
                      &(LogEntry){LOG_SINK_COUNT, count.ran_ns, .sink_count = count});
}

void federated_serve(FederatedSite *federated, uint32_t orchestrator, const OrcaRequest *request,
                     int64_t at_ns)
{
    step(federated,
         (OrcaFederationInput){ORCA_FEDERATION_REQUEST, .orchestrator = orchestrator,
                               .request = request},
         at_ns);
}

void federated_inject(FederatedSite *federated, const FaultEffect *effect, int64_t at_ns)
{
    if (!federated)
        return;

    const Controller *controller = federated->controller;
    if (effect->kind == FAULT_EFFECT_SERVICE && effect->site == controller->number)
        step(federated,
             (OrcaFederationInput){ORCA_FEDERATION_SERVICE, .up = effect->up, .text = effect->name},
             at_ns);
    for (uint32_t site = 0;
         effect->kind == FAULT_EFFECT_PARTITION && site < controller->plan->setup->sites->len;
         site++)
        transport_cut(federated->transport, site,
                      fault_schedule_cuts(controller->loop.faults, controller->number, site),
                      at_ns);
}

void federated_write_snapshot(FederatedSite *federated, int64_t now_ns, gboolean closed)
{
    Controller *controller = federated->controller;
    gboolean with_stats = closed || now_ns >= federated->next_stats_ns;
    g_autoptr(GBytes) stats = with_stats ? orca_stats_pack(books_stats(controller->books)) : NULL;
    g_autoptr(GBytes) backlogs = with_stats ? books_backlogs(controller->books) : NULL;
    g_autoptr(GBytes) bridge_counts = gateway_bridge_counts(federated->gateway);
    g_autoptr(GBytes) incarnations =
        start_sync_incarnations(transport_start_sync(federated->transport));
    LogEntry snapshot = {LOG_SNAPSHOT,
                         now_ns,
                         .closed = closed,
                         .books = closed ? books_stats(controller->books)->books
                                         : books_as_if_killed(controller),
                         .stats = stats,
                         .backlogs = backlogs,
                         .bridge_counts = bridge_counts,
                         .incarnations = incarnations};

    if (with_stats)
        federated->next_stats_ns = now_ns + now_ns / STATS_GROWTH;
    orca_site_add_figures(controller->site, closed ? now_ns : controller->clock.site_ns,
                          &snapshot.figures);
    logbook_write(federated->logbook, &snapshot);
}

static void check_clocks(FederatedSite *federated)
{
    Controller *controller = federated->controller;
    const OrcaSetup *setup = controller->plan->setup;

    for (uint32_t site = 0; site < setup->sites->len; site++) {
        int64_t skew_ns = start_sync_skew_ns(transport_start_sync(federated->transport), site);

        skew_ns = wal_read_number(controller->wal, ABS(skew_ns));
        if (skew_ns > MAX_SKEW_REAL_NS)
            controller_warn(controller, "clocks_apart", TRUE,
                            "The clocks of sites %s and %s are %.1f s apart, so latencies and "
                            "leases between them are wrong.",
                            controller->spec->name, peers_site_name(setup, site),
                            ns_to_seconds(scaled_ns(federated, skew_ns)));
    }
}

int64_t federated_next_ns(const Controller *controller)
{
    const FederatedSite *federated = controller->federated;

    if (!federated)
        return NEVER_NS;

    int64_t arrival_ns = transport_next_ns(federated->transport);
    int64_t wake_ns = orca_federation_wake_ns(federated->federation);
    int64_t shaped_ns = gateway_next_ns(federated->gateway);
    return MIN(MIN(arrival_ns, wake_ns), MIN(shaped_ns, federated->next_refresh_ns));
}

void federated_work(Controller *controller, int64_t at_ns)
{
    FederatedSite *federated = controller->federated;
    int64_t now_ns = controller_now_ns(controller);

    federated_notice_absence(federated);
    if (transport_next_ns(federated->transport) <= at_ns) {
        transport_deliver(federated->transport, now_ns);
    } else if (gateway_next_ns(federated->gateway) <= at_ns) {
        gateway_pass_shaped(federated->gateway, at_ns);
    } else if (federated->next_refresh_ns > at_ns) {
        step(federated, (OrcaFederationInput){.kind = ORCA_FEDERATION_TICK}, at_ns);
    } else {
        federated->next_refresh_ns = now_ns + scaled_ns(federated, REFRESH_REAL_NS);
        gateway_refresh(federated->gateway);
        check_clocks(federated);
        if (controller->options->site_name)
            incarnations_note_counters(controller);
        if (!wal_is_replaying(controller->wal))
            federated_write_snapshot(federated, now_ns, FALSE);
    }
}

void federated_finish(FederatedSite *federated)
{
    if (!federated)
        return;

    Controller *controller = federated->controller;
    g_autoptr(GArray) traffic = g_array_new(FALSE, FALSE, sizeof(OrcaFederationInput));
    guint refusals = transport_refusals(federated->transport);

    transport_finish(federated->transport, controller->clock.end_ns);
    gateway_meter(federated->gateway, traffic);
    for (guint i = 0; i < traffic->len; i++)
        step(federated, g_array_index(traffic, OrcaFederationInput, i), controller->clock.end_ns);
    step(federated, (OrcaFederationInput){.kind = ORCA_FEDERATION_FINISH},
         controller->clock.end_ns);
    federated->finished = TRUE;
    gateway_close_books(federated->gateway);
    if (refusals > 0)
        controller_warn(controller, "refused", FALSE,
                        "Site %s refused %u frames or peers at its border.", controller->spec->name,
                        refusals);
}
