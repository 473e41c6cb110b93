/* Puts a crash trap between the service and the policy. */
#include "world/orchestrator.h"

#include "base/format.h"
#include "plugins/crash_trap.h"
#include "random/stream.h"

struct Orchestrator {
    OrcaPolicy trapped; /* first, so that a callback finds the rest through `orca->policy` */
    OrcaRecorder recorder;
    OrcaRecorder *results;
    Policy *policy;
    CrashTrap *trap;
    gboolean broken; /* it was cut off in a callback, so its state cannot be trusted */
    DrawStream stream;
    GTimeZone *zone; /* the last that was asked about */
    OrcaService *service;
};

/* A callback with an event, or one without. */
typedef struct {
    Orca *orca;
    const OrcaEvent *event;
    void (*plain)(Orca *orca);
} Call;

static Orchestrator *orchestrator_of(const Orca *orca)
{
    return (Orchestrator *)orca->policy;
}

static void make_call(void *data)
{
    const Call *call = data;

    if (call->plain != NULL)
        call->plain(call->orca);
    else
        orchestrator_of(call->orca)->policy->policy->event(call->orca, call->event);
}

static void trapped_call(Call call)
{
    Orchestrator *orchestrator = orchestrator_of(call.orca);
    const char *crash = crash_trap_call(orchestrator->trap, make_call, &call);

    if (crash == NULL)
        return;
    orchestrator->broken = TRUE;

    g_autofree char *text =
        g_strdup_printf("it %s while handling the %s event; fix %s", crash,
                        orca_event_name(call.event != NULL ? call.event->kind : ORCA_EVENT_START),
                        (const char *)g_ptr_array_index(orchestrator->policy->files, 0));
    orca_service_crash(call.orca, text);
}

static void trapped_start(Orca *orca)
{
    trapped_call((Call){orca, NULL, orchestrator_of(orca)->policy->policy->start});
}

static void trapped_event(Orca *orca, const OrcaEvent *event)
{
    trapped_call((Call){orca, event, NULL});
}

/* The results are complete by now, so a crash here is only printed. */
static void trapped_close(Orca *orca)
{
    Orchestrator *orchestrator = orchestrator_of(orca);
    Call call = {orca, NULL, orchestrator->policy->policy->close};
    const char *crash =
        orchestrator->broken ? NULL : crash_trap_call(orchestrator->trap, make_call, &call);

    if (crash != NULL)
        g_printerr("policy '%s' %s in close()\n", orchestrator->trapped.name, crash);
}

/* Waiting for the database does not count towards the policy's timeout. */
static void record(OrcaRecorder *recorder, const OrcaRecord *entry)
{
    Orchestrator *orchestrator =
        (Orchestrator *)((char *)recorder - offsetof(Orchestrator, recorder));

    if (orchestrator->results == NULL)
        return;
    crash_trap_pause(orchestrator->trap);
    orchestrator->results->record(orchestrator->results, entry);
    crash_trap_resume(orchestrator->trap);
}

static double draw(void *stream)
{
    return draw_uniform(stream);
}

static double zone_offset_s(void *data, const char *name, double date_s)
{
    GTimeZone **zone = data;

    if (*zone == NULL || !g_str_equal(g_time_zone_get_identifier(*zone), name)) {
        g_clear_pointer(zone, g_time_zone_unref);
        *zone = g_time_zone_new_identifier(name);
    }
    if (*zone == NULL)
        return NAN;
    return g_time_zone_get_offset(
        *zone, g_time_zone_find_interval(*zone, G_TIME_TYPE_UNIVERSAL, (gint64)floor(date_s)));
}

Orchestrator *orchestrator_open(const RunPlan *plan, uint32_t site,
                                const OrcaOrchestratorSpec *spec, OrcaRecorder *recorder,
                                GError **error)
{
    g_autoptr(Orchestrator) orchestrator = g_new0(Orchestrator, 1);

    orchestrator->policy = policy_open(spec, error);
    if (orchestrator->policy == NULL)
        return NULL;

    const OrcaPolicy *policy = orchestrator->policy->policy;
    g_autofree char *name = g_strdup_printf("policy '%s'", policy->name);
    orchestrator->trap = crash_trap_new(name, error);
    if (orchestrator->trap == NULL)
        return NULL;

    const char *site_name = g_array_index(plan->setup->sites, OrcaSiteSpec, site).name;
    g_autofree char *entity = g_strjoin("/", or_empty(site_name), spec->name, NULL);
    orchestrator->stream = draw_stream(plan->setup->seed, entity, "policy");
    orchestrator->results = recorder;
    orchestrator->recorder = (OrcaRecorder){record, recorder != NULL && recorder->figures_only};
    orchestrator->trapped = *policy;
    orchestrator->trapped.start = trapped_start;
    orchestrator->trapped.event = policy->event != NULL ? trapped_event : NULL;
    orchestrator->trapped.close = policy->close != NULL ? trapped_close : NULL;
    orchestrator->service = orca_service_new(&(OrcaServiceConfig){
        .setup = plan->setup,
        .site = site,
        .spec = spec,
        .policy = &orchestrator->trapped,
        .params = orchestrator->policy->params,
        .recorder = recorder != NULL ? &orchestrator->recorder : NULL,
        .random = draw,
        .random_data = &orchestrator->stream,
        .zone_offset_s = zone_offset_s,
        .zone_data = &orchestrator->zone,
    });
    return g_steal_pointer(&orchestrator);
}

void orchestrator_free(Orchestrator *orchestrator)
{
    if (orchestrator == NULL)
        return;
    orca_service_free(orchestrator->service);
    policy_free(orchestrator->policy);
    crash_trap_free(orchestrator->trap);
    g_clear_pointer(&orchestrator->zone, g_time_zone_unref);
    g_free(orchestrator);
}

gboolean orchestrator_step(Orchestrator *orchestrator, int64_t now_ns, const OrcaNotice *notice,
                           OrcaRequests *requests, GError **error)
{
    return orca_service_step(orchestrator->service, now_ns, notice, requests, error);
}

gboolean orchestrator_recall(Orchestrator *orchestrator, GBytes *history, GError **error)
{
    OrcaRecorder *results = g_steal_pointer(&orchestrator->results);
    gboolean recalled = orca_history_recall(history, orchestrator->service, error);

    orchestrator->results = results;
    return recalled;
}

OrcaService *orchestrator_service(Orchestrator *orchestrator)
{
    return orchestrator->service;
}
