/* Steps a site's envoy, and carries out what it says. */
#include "runtime/federation/border.h"

#include "runtime/federation/gateway.h"

#define ROUND_REAL_NS (250 * NS_PER_MS)

/* As the agenda has it for the site. */
#define SLACK_REAL_NS (20 * NS_PER_MS)

#define MOST_SKEW_REAL_NS (250 * NS_PER_MS)

/* A tally grows with the run, so it is written down ever more rarely. */
#define TALLY_GROWTH 20

struct Border {
    Controller *controller;
    Logbook *logbook;
    OrcaEnvoy *envoy;
    Courier *courier;
    Gateway *gateway;
    uint32_t orchestrator;
    gboolean ready;
    gboolean finished;
    int64_t envoy_ns;  /* of its last step */
    int64_t struck_ns; /* while it hears of a fault; else -1 */
    int64_t next_round_ns;
    int64_t next_tally_ns;
};

static int64_t scaled_ns(const Border *border, int64_t real_ns)
{
    return (int64_t)((double)real_ns * border->controller->options->speed);
}

static void carry_out(Border *border, const OrcaEnvoyCommand *command, GArray *requests,
                      GArray *traffic)
{
    Dispatch letter = {command->bulk ? DISPATCH_BULK : DISPATCH_LETTER, .bytes = command->letter};

    switch (command->kind) {
    case ORCA_ENVOY_ASK_SITE:
        g_array_append_vals(requests, command->request, 1);
        break;
    case ORCA_ENVOY_NOTIFY:
        policy_notify(policies_find_attached(border->controller, command->orchestrator),
                      command->notice, border->envoy_ns);
        break;
    case ORCA_ENVOY_SEND:
        courier_send(border->courier, command->site, letter, command->bytes, border->envoy_ns);
        break;
    case ORCA_ENVOY_OPEN:
        gateway_open_bridge(border->gateway, &command->bridge);
        break;
    case ORCA_ENVOY_CLOSE:
        gateway_close_bridge(border->gateway, &command->bridge, traffic);
        break;
    case ORCA_ENVOY_METER:
        gateway_meter(border->gateway, traffic);
        break;
    }
}

/* One that was due at once has been put on the agenda an instant early. */
static void ask_site_at_once(Controller *controller, const OrcaInput *early)
{
    OrcaInput input = *early;

    input.now_ns++;
    agenda_step_site(controller, &input);
}

/* As in simulation, what follows from one fault comes before the next fault of its instant. */
static void ask_site(const Border *border, const GArray *requests)
{
    int64_t at_ns = border->struck_ns >= 0 ? border->struck_ns - 1 : border->envoy_ns;

    agenda_add(border->controller, border->struck_ns >= 0 ? ask_site_at_once : agenda_step_site,
               &(OrcaInput){ORCA_INPUT_REQUESTS, at_ns, border->orchestrator,
                            .request_count = requests->len,
                            .requests = (const OrcaRequest *)requests->data});
}

/* Traffic that it asks for is told after all of the step's commands, which a step would free. */
static void step(Border *border, OrcaEnvoyInput first, int64_t at_ns)
{
    Controller *controller = border->controller;
    int64_t earliest_ns = controller_now_ns(controller) - scaled_ns(border, SLACK_REAL_NS);
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(OrcaEnvoyInput));

    if (border->finished)
        return;
    border->envoy_ns = MAX(border->envoy_ns, MAX(at_ns, earliest_ns));
    g_array_append_val(inputs, first);
    for (guint i = 0; i < inputs->len; i++) {
        g_autoptr(GArray) requests = g_array_new(FALSE, FALSE, sizeof(OrcaRequest));
        OrcaEnvoyInput input = g_array_index(inputs, OrcaEnvoyInput, i);
        OrcaEnvoyCommands commands = {0};

        input.now_ns = border->envoy_ns;
        orca_envoy_step(border->envoy, &input, &commands);
        for (uint32_t at = 0; at < commands.count && !controller->ending; at++)
            carry_out(border, &commands.items[at], requests, inputs);
        if (requests->len > 0)
            ask_site(border, requests);
    }
}

static void deliver(void *data, uint32_t site, const Dispatch *dispatch)
{
    Border *border = data;
    g_autoptr(GBytes) empty = g_bytes_new(NULL, 0);

    if (dispatch->kind != DISPATCH_LETTER && dispatch->kind != DISPATCH_BULK)
        gateway_receive(border->gateway, site, dispatch);
    else
        step(border,
             (OrcaEnvoyInput){ORCA_ENVOY_LETTER, .site = site,
                              .letter = dispatch->bytes ? dispatch->bytes : empty},
             dispatch->arrive_ns);
}

static void expose(void *data, const char *claimed, const char *how)
{
    Border *border = data;
    Controller *controller = border->controller;

    controller_warn(controller, "impostor", FALSE, "Site %s refused someone who came as '%s': %s.",
                    controller->spec->name, claimed, how);
    step(border, (OrcaEnvoyInput){ORCA_ENVOY_IMPOSTOR, .text = claimed},
         controller_now_ns(controller));
}

gboolean border_check(const OrcaSetup *setup, int64_t grace_ns, GError **error)
{
    if (grace_ns > 0)
        return spyhop_bad_input(error, "--grace: the controller of one site of several cannot be "
                                       "resumed; leave it out");
    return setup->duration_ns < NEVER_NS ||
           spyhop_bad_input(error, "no site can tell when the others have drained; give the "
                                   "scenario a duration, or use --duration");
}

Border *border_open(Controller *controller, const Membership *membership, GError **error)
{
    const RunPlan *plan = controller->plan;
    Border *border = g_new(Border, 1);
    g_autofree char *sign = g_build_filename(controller->scratch->path, SITE_SIGN, NULL);

    *border = (Border){controller, membership->logbook,
                       .orchestrator = controller->spec->orchestrators->len, .struck_ns = -1};
    border->envoy =
        orca_envoy_new(plan->setup, membership->site, border->orchestrator, plan->recorder);
    border->courier =
        courier_open(plan->setup, membership->site, membership->peers, membership->keys,
                     controller->options->speed, (CourierHooks){deliver, expose, border}, error);
    border->gateway = border->courier ? gateway_open(controller, border->courier, error) : NULL;
    if (!border->gateway) {
        border_close(border);
        return NULL;
    }
    g_file_set_contents(sign, controller->spec->name, -1, NULL);
    return border;
}

void border_close(Border *border)
{
    if (!border)
        return;
    gateway_close(border->gateway);
    courier_close(border->courier);
    orca_envoy_free(border->envoy);
    g_free(border);
}

void border_attach(Border *border)
{
    if (!border)
        return;
    ORCA_CHECK(border->controller->attached_count == border->orchestrator);
    border->controller->attached_count++;
    agenda_step_site(border->controller,
                     &(OrcaInput){ORCA_INPUT_ATTACH, .orchestrator = border->orchestrator});
}

static void name_absentees(Border *border)
{
    Controller *controller = border->controller;
    const OrcaSetup *setup = controller->plan->setup;

    for (uint32_t site = 0; site < setup->sites->len; site++)
        if (site != controller->number && !courier_reaches(border->courier, site))
            controller_warn(controller, "site_absent", FALSE, "Site %s starts without site %s.",
                            controller->spec->name, peers_site_name(setup, site));
}

gboolean border_muster(Border *border, int64_t *origin_real_ns)
{
    if (!border)
        return TRUE;

    int64_t now_ns = clock_real_ns();
    Controller *controller = border->controller;
    Muster *muster = courier_muster(border->courier);
    int64_t patience_ns = controller->options->patience_ns;

    *origin_real_ns = now_ns;
    if (!border->ready)
        muster_be_ready(muster, now_ns + (patience_ns > 0 ? patience_ns : NEVER_NS));
    border->ready = TRUE;
    if (muster_is_second_life(muster))
        return spyhop_run_broke(&controller->error,
                                "site %s has already taken part in this run, and cannot join it "
                                "again; wait for the next",
                                controller->spec->name);

    int64_t origin_ns = muster_origin_ns(muster, now_ns);
    if (origin_ns == 0 || origin_ns > now_ns)
        return FALSE;
    *origin_real_ns = origin_ns;
    if (now_ns - origin_ns > NS_PER_S)
        controller_warn(controller, "site_late", TRUE, "Site %s joins at %.1f s.",
                        controller->spec->name,
                        ns_to_seconds(scaled_ns(border, now_ns - origin_ns)));
    else
        name_absentees(border);
    return TRUE;
}

gboolean border_is_envoy(const Border *border, uint32_t orchestrator)
{
    return border && orchestrator == border->orchestrator;
}

void border_follow(Border *border, const OrcaCommand *command, int64_t now_ns)
{
    if (!border)
        return;
    if (command->kind == ORCA_COMMAND_ADD_JOB || command->kind == ORCA_COMMAND_REMOVE_JOB ||
        command->kind == ORCA_COMMAND_ROUTE)
        logbook_write(border->logbook, &(LogEntry){LOG_COMMAND, now_ns, .command = command});
    gateway_follow(border->gateway, command);
    step(border, (OrcaEnvoyInput){ORCA_ENVOY_SITE_COMMAND, .command = command}, now_ns);
}

gboolean border_serves(const Border *border, const OrcaRequest *request)
{
    return border && orca_envoy_serves(request);
}

void border_serve(Border *border, uint32_t orchestrator, const OrcaRequest *request, int64_t at_ns)
{
    step(border,
         (OrcaEnvoyInput){ORCA_ENVOY_REQUEST, .orchestrator = orchestrator, .request = request},
         at_ns);
}

void border_strike(Border *border, const FaultEffect *effect, int64_t at_ns)
{
    if (!border)
        return;

    const Controller *controller = border->controller;
    border->struck_ns = at_ns;
    if (effect->kind == FAULT_EFFECT_SERVICE && effect->site == controller->number)
        step(border, (OrcaEnvoyInput){ORCA_ENVOY_SERVICE, .up = effect->up, .text = effect->name},
             at_ns);
    border->struck_ns = -1;
    for (uint32_t site = 0;
         effect->kind == FAULT_EFFECT_PARTITION && site < controller->plan->setup->sites->len;
         site++)
        courier_cut(border->courier, site,
                    fault_schedule_cuts(controller->faults, controller->number, site), at_ns);
}

static void write_account(Border *border, int64_t now_ns, gboolean closed)
{
    Controller *controller = border->controller;
    gboolean with_tally = closed || now_ns >= border->next_tally_ns;
    g_autoptr(GBytes) tally = with_tally ? orca_tally_pack(books_tally(controller->books)) : NULL;
    g_autoptr(GBytes) backlogs = with_tally ? books_backlogs(controller->books) : NULL;
    g_autoptr(GBytes) passages = gateway_passages(border->gateway);
    g_autoptr(GBytes) lives = muster_lives(courier_muster(border->courier));
    LogEntry account = {LOG_ACCOUNT,
                        now_ns,
                        .closed = closed,
                        .books = closed ? books_tally(controller->books)->books
                                        : books_as_if_killed(controller),
                        .tally = tally,
                        .backlogs = backlogs,
                        .passages = passages,
                        .lives = lives};

    if (with_tally)
        border->next_tally_ns = now_ns + now_ns / TALLY_GROWTH;
    orca_site_add_figures(controller->site, closed ? now_ns : controller->site_ns,
                          &account.figures);
    logbook_write(border->logbook, &account);
}

static void check_clocks(Border *border)
{
    Controller *controller = border->controller;
    const OrcaSetup *setup = controller->plan->setup;

    for (uint32_t site = 0; site < setup->sites->len; site++) {
        int64_t skew_ns = ABS(muster_skew_ns(courier_muster(border->courier), site));

        if (skew_ns > MOST_SKEW_REAL_NS)
            controller_warn(controller, "clocks_apart", TRUE,
                            "The clocks of sites %s and %s are %.1f s apart, so latencies and "
                            "leases between them are wrong.",
                            controller->spec->name, peers_site_name(setup, site),
                            ns_to_seconds(scaled_ns(border, skew_ns)));
    }
}

int64_t border_next_ns(const Controller *controller)
{
    const Border *border = controller->border;

    if (!border)
        return NEVER_NS;

    int64_t arrival_ns = courier_next_ns(border->courier);
    int64_t wake_ns = orca_envoy_wake_ns(border->envoy);
    return MIN(MIN(arrival_ns, wake_ns), border->next_round_ns);
}

void border_work(Controller *controller, int64_t at_ns)
{
    Border *border = controller->border;
    int64_t now_ns = controller_now_ns(controller);

    if (courier_next_ns(border->courier) <= at_ns) {
        courier_deliver(border->courier, now_ns);
    } else if (border->next_round_ns > at_ns) {
        step(border, (OrcaEnvoyInput){.kind = ORCA_ENVOY_TICK}, at_ns);
    } else {
        border->next_round_ns = now_ns + scaled_ns(border, ROUND_REAL_NS);
        gateway_refresh(border->gateway);
        check_clocks(border);
        write_account(border, now_ns, FALSE);
    }
}

void border_finish(Border *border)
{
    if (!border)
        return;

    Controller *controller = border->controller;
    g_autoptr(GArray) traffic = g_array_new(FALSE, FALSE, sizeof(OrcaEnvoyInput));
    guint refusals = courier_refusals(border->courier);

    gateway_meter(border->gateway, traffic);
    for (guint i = 0; i < traffic->len; i++)
        step(border, g_array_index(traffic, OrcaEnvoyInput, i), controller->end_ns);
    step(border, (OrcaEnvoyInput){.kind = ORCA_ENVOY_FINISH}, controller->end_ns);
    border->finished = TRUE;
    gateway_close_books(border->gateway);
    if (refusals > 0)
        controller_warn(controller, "refused", FALSE,
                        "Site %s refused %u frames or peers at its border.", controller->spec->name,
                        refusals);
}

void border_account(Border *border)
{
    if (border)
        write_account(border, border->controller->end_ns, TRUE);
}
