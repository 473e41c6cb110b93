/* Draws each fault's times, finds its target, and keeps track of the faults in force. */
#include "world/model/faults.h"

#include <json-glib/json-glib.h>
#include <math.h>

#include "base/each.h"
#include "base/error.h"
#include "base/format.h"
#include "orca/model/faults.h"
#include "random/sampler.h"
#include "world/model/request_faults.h"

/* One fault on one target, through all of its repeats. */
typedef struct {
    const OrcaFaultSpec *spec;
    uint32_t serial;
    uint32_t host; /* or ORCA_NO_INDEX */
    DrawStream stream;
    int64_t at_ns; /* of its next beginning or, while in force, of its end */
    gboolean in_force;
    int64_t
        announced_ns; /* if not 0, `at_ns` is when it is announced, and it begins at this time */
    gboolean fatal;   /* a hang that lasts until it is detected, and so is a failure */
    OrcaPeStatus target;
} Fault;

struct FaultSchedule {
    const RunPlan *plan;
    OrcaSite *const *sites;
    GPtrArray *faults;
    GSequence *upcoming;
    GPtrArray *in_force[ORCA_FAULT_KIND_COUNT];
    RequestFaults *delayed;
    GHashTable *name_counts; /* a stream's name to how many faults have it */
};

/* Beginnings go before ends, so a host does not come up between two outages that touch. */
static int compare_faults(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Fault *a = left;
    const Fault *b = right;

    if (a->at_ns != b->at_ns)
        return a->at_ns < b->at_ns ? -1 : 1;
    if (a->in_force != b->in_force)
        return a->in_force ? 1 : -1;
    return a->serial < b->serial ? -1 : 1;
}

static gboolean repeats(const OrcaFaultSpec *spec)
{
    return spec->every.kind != DISTRIBUTION_NONE;
}

static int64_t draw_ns(Fault *fault, const Distribution *distribution)
{
    Sampler sampler = sampler_of(distribution);

    return sampler_draw_ns(&sampler, &fault->stream);
}

static void schedule_at(FaultSchedule *schedule, Fault *fault, int64_t at_ns)
{
    fault->at_ns = at_ns;
    if (at_ns < NEVER_NS)
        g_sequence_insert_sorted(schedule->upcoming, fault, compare_faults, NULL);
}

static void schedule_beginning(FaultSchedule *schedule, Fault *fault, int64_t now_ns, int64_t at_ns)
{
    fault->announced_ns = fault->spec->notice_ns > 0 && at_ns > now_ns ? at_ns : 0;
    schedule_at(schedule, fault, MAX(at_ns - fault->spec->notice_ns, now_ns));
}

static void schedule_repeat(FaultSchedule *schedule, Fault *fault, int64_t from_ns)
{
    if (!repeats(fault->spec))
        return;

    int64_t gap_ns = draw_ns(fault, &fault->spec->every);
    int64_t at_ns = from_ns + MAX(gap_ns, 1);
    if (at_ns < fault->spec->until_ns)
        schedule_beginning(schedule, fault, from_ns, at_ns);
}

static const OrcaSiteSpec *site_of(const FaultSchedule *schedule, const OrcaFaultSpec *spec)
{
    return &g_array_index(schedule->plan->setup->sites, OrcaSiteSpec, spec->site);
}

static const char *host_name(const FaultSchedule *schedule, const Fault *fault)
{
    if (fault->spec->host != NULL || fault->host == ORCA_NO_INDEX)
        return fault->spec->host;
    return g_array_index(site_of(schedule, fault->spec)->hosts, OrcaHostSpec, fault->host).name;
}

/* A fault's draws depend on its target, not on the other faults of the scenario. */
static void add_fault(FaultSchedule *schedule, const OrcaFaultSpec *spec, uint32_t host)
{
    Fault *fault = g_new0(Fault, 1);

    *fault = (Fault){.spec = spec, .serial = schedule->faults->len, .host = host};
    g_ptr_array_add(schedule->faults, fault);

    char *name = g_strjoin("/", orca_fault_types[spec->kind].name, site_of(schedule, spec)->name,
                           or_empty(spec->job), or_empty(spec->operator_name),
                           or_empty(host_name(schedule, fault)), NULL);
    guint earlier = GPOINTER_TO_UINT(g_hash_table_lookup(schedule->name_counts, name));
    fault->stream = draw_fork(draw_stream(schedule->plan->setup->seed, name, "fault"), earlier);
    g_hash_table_replace(schedule->name_counts, name, GUINT_TO_POINTER(earlier + 1));

    if (repeats(spec))
        schedule_repeat(schedule, fault, spec->at_ns);
    else
        schedule_beginning(schedule, fault, 0, spec->at_ns);
}

static gboolean hits_each_host(const OrcaFaultSpec *spec)
{
    if (spec->kind == ORCA_FAULT_METRICS_LOST)
        return repeats(spec) && spec->operator_name == NULL && spec->job == NULL;
    return orca_fault_types[spec->kind].target == ORCA_TARGET_HOST;
}

void fault_schedule_add(FaultSchedule *schedule, const OrcaFaultSpec *spec)
{
    const OrcaSite *site = schedule->sites[spec->site];

    if (site == NULL && spec->kind != ORCA_FAULT_PARTITION)
        return;
    if (spec->host != NULL) {
        uint32_t host = orca_site_find_host(site, spec->host);
        ORCA_CHECK(host != ORCA_NO_INDEX);
        add_fault(schedule, spec, host);
    } else if (hits_each_host(spec)) {
        for (uint32_t host = 0; host < site_of(schedule, spec)->hosts->len; host++)
            add_fault(schedule, spec, host);
    } else {
        add_fault(schedule, spec, ORCA_NO_INDEX);
    }
}

FaultSchedule *fault_schedule_new(const RunPlan *plan, OrcaSite *const *sites)
{
    FaultSchedule *schedule = g_new0(FaultSchedule, 1);

    schedule->plan = plan;
    schedule->sites = sites;
    schedule->delayed = request_faults_new();
    schedule->faults = g_ptr_array_new_with_free_func(g_free);
    schedule->upcoming = g_sequence_new(NULL);
    schedule->name_counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (size_t kind = 0; kind < G_N_ELEMENTS(schedule->in_force); kind++)
        schedule->in_force[kind] = g_ptr_array_new();
    FOR_EACH_VALUE (const OrcaFaultSpec, spec, plan->setup->faults)
        fault_schedule_add(schedule, spec);
    return schedule;
}

void fault_schedule_free(FaultSchedule *schedule)
{
    for (size_t kind = 0; kind < G_N_ELEMENTS(schedule->in_force); kind++)
        g_ptr_array_unref(schedule->in_force[kind]);
    g_hash_table_unref(schedule->name_counts);
    request_faults_free(schedule->delayed);
    g_sequence_free(schedule->upcoming);
    g_ptr_array_unref(schedule->faults);
    g_free(schedule);
}

static Fault *first_fault(const FaultSchedule *schedule)
{
    if (g_sequence_is_empty(schedule->upcoming))
        return NULL;
    return g_sequence_get(g_sequence_get_begin_iter(schedule->upcoming));
}

int64_t fault_schedule_next_ns(const FaultSchedule *schedule)
{
    const Fault *fault = first_fault(schedule);

    return MIN(fault != NULL ? fault->at_ns : NEVER_NS, request_faults_next_ns(schedule->delayed));
}

static gboolean applies_to(const Fault *fault, const OrcaPeView *pe)
{
    const OrcaFaultSpec *spec = fault->spec;

    if ((fault->host != ORCA_NO_INDEX && fault->host != pe->status.host) ||
        (spec->replica != ORCA_NO_INDEX && spec->replica != pe->replica) ||
        (spec->job != NULL && !g_str_equal(spec->job, pe->job_name)))
        return FALSE;
    if (spec->operator_name == NULL)
        return TRUE;

    const OrcaUnit *unit = &pe->graph->units[pe->unit];
    for (uint32_t i = 0; i < unit->vertex_count; i++) {
        if (g_str_equal(pe->graph->vertices[unit->vertices[i]].name, spec->operator_name))
            return TRUE;
    }
    return FALSE;
}

/* Of the oldest job that has the operator, if one is named. */
static GArray *list_targets(const OrcaSite *site, const Fault *fault)
{
    const OrcaFaultSpec *spec = fault->spec;
    GArray *targets = g_array_new(FALSE, FALSE, sizeof(OrcaPeView));
    const OrcaPeStatus *peers = NULL;
    uint32_t count = orca_site_pe_count(site);

    if (spec->operator_name != NULL)
        count = orca_site_find_operator(site, spec->job, spec->operator_name, &peers);
    for (uint32_t i = 0; i < count; i++) {
        OrcaPeView view;
        if (orca_site_view_pe(site, peers != NULL ? peers[i].pe : i, &view) &&
            applies_to(fault, &view))
            g_array_append_val(targets, view);
    }
    return targets;
}

static gboolean find_target(const FaultSchedule *schedule, Fault *fault, OrcaPeView *target)
{
    /* Drawn even if there is no target, so that later faults are the same under every policy. */
    double pick = draw_uniform(&fault->stream);
    g_autoptr(GArray) targets = list_targets(schedule->sites[fault->spec->site], fault);

    if (targets->len == 0)
        return FALSE;
    if (!repeats(fault->spec) && fault->spec->operator_name != NULL)
        pick = 0;
    *target = g_array_index(targets, OrcaPeView, (guint)(pick * targets->len));
    return TRUE;
}

static void record(const FaultSchedule *schedule, const Fault *fault, OrcaRecord row)
{
    row.time_ns = fault->at_ns;
    row.site = site_of(schedule, fault->spec)->name;
    schedule->plan->recorder->record(schedule->plan->recorder, &row);
}

static void record_fault(const FaultSchedule *schedule, const Fault *fault,
                         const OrcaPeView *target, int64_t duration_ns)
{
    const OrcaFaultSpec *spec = fault->spec;
    g_autoptr(JsonObject) members = json_object_new();
    const char *job = target != NULL ? target->job_name : spec->job;
    const char *subject = spec->orchestrator != NULL ? spec->orchestrator : spec->operator_name;

    if (spec->implied || schedule->sites[spec->site] == NULL)
        return;
    if (spec->kind == ORCA_FAULT_SERVICE_DOWN)
        subject = spec->service;
    if (spec->kind == ORCA_FAULT_SITE_DOWN || spec->kind == ORCA_FAULT_PARTITION)
        subject = site_of(schedule, spec)->name;
    if (spec->kind == ORCA_FAULT_PARTITION && spec->other_site != ORCA_NO_INDEX)
        json_object_set_string_member(
            members, "from",
            g_array_index(schedule->plan->setup->sites, OrcaSiteSpec, spec->other_site).name);
    if (subject == NULL && target != NULL)
        subject = target->graph->vertices[target->graph->units[target->unit].vertices[0]].name;
    if (job != NULL)
        json_object_set_string_member(members, "job", job);
    if (target != NULL)
        json_object_set_int_member(members, "replica", target->replica);
    if (spec->kind == ORCA_FAULT_STALL)
        json_object_set_int_member(members, "partition", spec->partition);
    if (orca_fault_types[spec->kind].needs_factor)
        json_object_set_double_member(members, "factor", spec->factor);

    g_autoptr(JsonNode) root = json_node_init_object(json_node_alloc(), members);
    g_autofree char *detail = json_to_string(root, FALSE);
    record(schedule, fault,
           (OrcaRecord){.kind = ORCA_RECORD_FAULT,
                        .name = orca_fault_types[spec->kind].name,
                        .subject = subject != NULL ? subject : or_empty(host_name(schedule, fault)),
                        .value = duration_ns < NEVER_NS ? ns_to_seconds(duration_ns) : NAN,
                        .detail = detail});
}

static void warn_of_miss(const FaultSchedule *schedule, const Fault *fault)
{
    g_autofree char *at = quantity_format_duration(fault->at_ns);
    g_autofree char *text =
        g_strdup_printf("The %s at %s found no such PE running, so it did not happen.",
                        orca_fault_types[fault->spec->kind].element, at);

    record(schedule, fault,
           (OrcaRecord){.kind = ORCA_RECORD_WARNING, .name = "fault_missed", .detail = text});
}

static void inject_at_pe(const FaultSchedule *schedule, Fault *fault, int64_t duration_ns)
{
    OrcaPeView target;

    fault->target.pe = ORCA_NO_INDEX;
    if (!find_target(schedule, fault, &target) ||
        (target.status.phase != ORCA_PHASE_RUNNING && target.status.phase != ORCA_PHASE_STARTING &&
         target.status.phase != ORCA_PHASE_RETIRING)) {
        if (!repeats(fault->spec))
            warn_of_miss(schedule, fault);
        return;
    }
    fault->target = target.status;
    record_fault(schedule, fault, &target, duration_ns);
}

static FaultEffect state_of_host(const FaultSchedule *schedule, uint32_t site, uint32_t host)
{
    FaultEffect effect = {FAULT_EFFECT_HOST, .site = site, .host = host, .up = TRUE, .slowdown = 1};

    for (int kind = 0; kind < ORCA_FAULT_KIND_COUNT; kind++) {
        FOR_EACH (const Fault, fault, schedule->in_force[kind]) {
            if (fault->host != host || fault->spec->site != site)
                continue;
            if (kind == ORCA_FAULT_HOST_DOWN || (kind == ORCA_FAULT_HOST_HANG && fault->fatal))
                effect.up = FALSE;
            else if (kind == ORCA_FAULT_SLOW_HOST)
                effect.slowdown *= fault->spec->factor;
        }
    }
    return effect;
}

/* Without `for`, it is over at once. */
static gboolean is_instant(OrcaFaultKind kind)
{
    return kind == ORCA_FAULT_CRASH || kind == ORCA_FAULT_TORN_CHECKPOINT ||
           kind == ORCA_FAULT_POLICY_CRASH || kind == ORCA_FAULT_CONTROLLER_CRASH;
}

static void begin(FaultSchedule *schedule, Fault *fault)
{
    const OrcaFaultSpec *spec = fault->spec;
    int64_t duration_ns = draw_ns(fault, &spec->duration);

    if (spec->duration.kind == DISTRIBUTION_NONE && !is_instant(spec->kind))
        duration_ns = NEVER_NS;
    fault->fatal = duration_ns >= site_of(schedule, spec)->platform.detection_ns;
    if (orca_fault_types[spec->kind].target == ORCA_TARGET_PE)
        inject_at_pe(schedule, fault, duration_ns);
    else
        record_fault(schedule, fault, NULL, duration_ns);

    /* The PE is given up when it is detected, and that ends its hang. */
    if (spec->kind == ORCA_FAULT_HANG && fault->fatal)
        duration_ns = site_of(schedule, spec)->platform.detection_ns;
    fault->in_force = TRUE;
    g_ptr_array_add(schedule->in_force[spec->kind], fault);
    schedule_at(schedule, fault, fault->at_ns + duration_ns);
}

static FaultEffect crash_target(const Fault *fault, const char *reason)
{
    if (!fault->in_force || fault->target.pe == ORCA_NO_INDEX)
        return (FaultEffect){.kind = FAULT_EFFECT_NONE};
    return (FaultEffect){FAULT_EFFECT_CRASH, fault->spec->site, fault->target, .reason = reason};
}

static FaultEffect outage_of(const Fault *fault, FaultEffectKind kind)
{
    return (FaultEffect){fault->in_force ? kind : FAULT_EFFECT_NONE, fault->spec->site,
                         .name = fault->spec->orchestrator, .until_ns = fault->at_ns};
}

static FaultEffect state_of_service(const FaultSchedule *schedule, const OrcaFaultSpec *spec)
{
    FaultEffect effect = {FAULT_EFFECT_SERVICE, spec->site, .name = spec->service, .up = TRUE};

    FOR_EACH (const Fault, outage, schedule->in_force[spec->kind])
        effect.up &=
            outage->spec->site != spec->site || !g_str_equal(outage->spec->service, spec->service);
    return effect;
}

static FaultEffect state_of_stall(const FaultSchedule *schedule, const OrcaFaultSpec *spec)
{
    OrcaInput input = {ORCA_INPUT_STALL, .name = spec->job, .text = spec->operator_name,
                       .partition = spec->partition};

    FOR_EACH (const Fault, stall, schedule->in_force[ORCA_FAULT_STALL]) {
        const OrcaFaultSpec *other = stall->spec;

        input.stalled |= other->site == spec->site && other->partition == spec->partition &&
                         g_strcmp0(other->job, spec->job) == 0 &&
                         g_str_equal(other->operator_name, spec->operator_name);
    }
    return (FaultEffect){FAULT_EFFECT_INPUT, spec->site, .input = input};
}

gboolean fault_schedule_cuts(const FaultSchedule *schedule, uint32_t site, uint32_t other_site)
{
    FOR_EACH (const Fault, fault, schedule->in_force[ORCA_FAULT_PARTITION]) {
        const OrcaFaultSpec *spec = fault->spec;
        gboolean from_all = spec->other_site == ORCA_NO_INDEX;

        if ((spec->site == site && (from_all || spec->other_site == other_site)) ||
            (spec->site == other_site && (from_all || spec->other_site == site)))
            return TRUE;
    }
    return FALSE;
}

/* Of a fault that has just begun, if it is in force, or else has just ended. */
static FaultEffect effect_of(const FaultSchedule *schedule, const Fault *fault)
{
    uint32_t site = fault->spec->site;
    FaultEffect hangs = {FAULT_EFFECT_HANGS, .site = site};

    switch (fault->spec->kind) {
    case ORCA_FAULT_CRASH:
        return crash_target(fault, "crash");
    case ORCA_FAULT_HANG:
        return fault->fatal ? crash_target(fault, "hang") : hangs;
    case ORCA_FAULT_HOST_HANG:
        return fault->fatal ? state_of_host(schedule, site, fault->host) : hangs;
    case ORCA_FAULT_TORN_CHECKPOINT:
        return (FaultEffect){fault->in_force ? FAULT_EFFECT_INPUT : FAULT_EFFECT_NONE, .site = site,
                             .input = {ORCA_INPUT_TEAR, .text = fault->spec->job}};
    case ORCA_FAULT_STALL:
        return state_of_stall(schedule, fault->spec);
    case ORCA_FAULT_POLICY_CRASH:
        return outage_of(fault, FAULT_EFFECT_POLICY);
    case ORCA_FAULT_CONTROLLER_CRASH:
        return outage_of(fault, FAULT_EFFECT_CONTROLLER);
    case ORCA_FAULT_PARTITION:
        return (FaultEffect){FAULT_EFFECT_PARTITION, .site = site};
    case ORCA_FAULT_SERVICE_DOWN:
    case ORCA_FAULT_SITE_DOWN:
        return state_of_service(schedule, fault->spec);
    case ORCA_FAULT_HOST_DOWN:
    case ORCA_FAULT_SLOW_HOST:
        return state_of_host(schedule, site, fault->host);
    default:
        return (FaultEffect){.kind = FAULT_EFFECT_NONE};
    }
}

static FaultEffect announce(FaultSchedule *schedule, Fault *fault)
{
    OrcaInput input = {ORCA_INPUT_HOST_NOTICE, .host = fault->host, .down_ns = fault->announced_ns};

    fault->announced_ns = 0;
    schedule_at(schedule, fault, input.down_ns);
    return (FaultEffect){FAULT_EFFECT_INPUT, fault->spec->site, .input = input};
}

FaultEffect fault_schedule_pop(FaultSchedule *schedule)
{
    Fault *fault = first_fault(schedule);

    ORCA_CHECK(fault_schedule_next_ns(schedule) < NEVER_NS);
    if (fault == NULL || request_faults_next_ns(schedule->delayed) < fault->at_ns)
        return request_faults_pop(schedule->delayed);

    g_sequence_remove(g_sequence_get_begin_iter(schedule->upcoming));
    if (fault->announced_ns != 0)
        return announce(schedule, fault);
    if (fault->in_force) {
        fault->in_force = FALSE;
        g_ptr_array_remove(schedule->in_force[fault->spec->kind], fault);
        schedule_repeat(schedule, fault, fault->at_ns);
    } else {
        begin(schedule, fault);
    }
    return effect_of(schedule, fault);
}

/* When the last fault of a kind that is in force at a site will end; 0 if none is. With `peer`,
 * only the hangs that hold it count. */
static int64_t end_of_all(const FaultSchedule *schedule, OrcaFaultKind kind, uint32_t site,
                          const OrcaPeStatus *peer)
{
    int64_t end_ns = 0;

    FOR_EACH (const Fault, fault, schedule->in_force[kind]) {
        gboolean holds = TRUE;

        if (peer != NULL && kind == ORCA_FAULT_HANG)
            holds = fault->target.pe == peer->pe && fault->target.incarnation == peer->incarnation;
        else if (peer != NULL)
            holds = fault->host == peer->host;
        if (fault->spec->site == site && holds && (peer == NULL || !fault->fatal))
            end_ns = MAX(end_ns, MAX(fault->at_ns, 1));
    }
    return end_ns;
}

gboolean fault_schedule_hangs(const FaultSchedule *schedule, uint32_t site, const OrcaPeView *pe)
{
    return end_of_all(schedule, ORCA_FAULT_HANG, site, &pe->status) > 0 ||
           end_of_all(schedule, ORCA_FAULT_HOST_HANG, site, &pe->status) > 0;
}

/* A failure takes time to be known, so that a policy which tries again at once cannot stop the
 * clock. */
uint32_t fault_schedule_intercept(FaultSchedule *schedule, uint32_t site, uint32_t orchestrator,
                                  int64_t now_ns, const OrcaRequest *requests, uint32_t count,
                                  OrcaRequest *passed)
{
    const OrcaSiteSpec *spec = &g_array_index(schedule->plan->setup->sites, OrcaSiteSpec, site);
    int64_t late_until_ns = end_of_all(schedule, ORCA_FAULT_ACTIONS_LATE, site, NULL);
    gboolean fails = end_of_all(schedule, ORCA_FAULT_ACTIONS_FAIL, site, NULL) > 0;
    int64_t at_ns =
        fails ? now_ns + MAX(spec->platform.detection_ns, NS_PER_S / 1000) : late_until_ns;
    uint32_t passed_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (at_ns == 0 || requests[i].action == 0 || requests[i].kind == ORCA_REQUEST_POLL)
            passed[passed_count++] = requests[i];
        else
            request_faults_add(schedule->delayed, site, orchestrator, &requests[i], at_ns, fails);
    }
    return passed_count;
}

gboolean fault_schedule_may_hide(const FaultSchedule *schedule)
{
    return schedule->in_force[ORCA_FAULT_METRICS_LOST]->len > 0 ||
           schedule->in_force[ORCA_FAULT_HANG]->len > 0 ||
           schedule->in_force[ORCA_FAULT_HOST_HANG]->len > 0;
}

gboolean fault_schedule_hides(const FaultSchedule *schedule, uint32_t site, const OrcaPeView *pe)
{
    FOR_EACH (const Fault, fault, schedule->in_force[ORCA_FAULT_METRICS_LOST]) {
        if (fault->spec->site == site && applies_to(fault, pe))
            return TRUE;
    }
    return fault_schedule_hangs(schedule, site, pe);
}

int64_t fault_schedule_repaired_ns(const FaultSchedule *schedule, uint32_t site, uint32_t pe)
{
    int64_t repaired_ns = 0;
    OrcaPeView view;

    if (schedule->in_force[ORCA_FAULT_HOST_HANG]->len > 0 &&
        orca_site_view_pe(schedule->sites[site], pe, &view))
        repaired_ns = end_of_all(schedule, ORCA_FAULT_HOST_HANG, site, &view.status);
    FOR_EACH (const Fault, fault, schedule->in_force[ORCA_FAULT_CRASH]) {
        if (fault->spec->site == site && fault->target.pe == pe)
            repaired_ns = MAX(repaired_ns, fault->at_ns);
    }
    return repaired_ns;
}
