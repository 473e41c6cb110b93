/* Chooses one more fault for a run that has survived so far: what, when and on which target. */
#include "base/each.h"
#include "base/quantity.h"
#include "experiment/hunt/hunt.h"

#define MAX_ATTEMPTS 50

/* The shortest fault is this many times shorter than the longest, or a second long. */
#define LENGTH_RANGE 200.0

/* Shares of the choices. */
#define AT_RANDOM 0.15
#define THE_SAME_AGAIN 0.25
#define DURING_RECOVERY 0.7
#define AT_THE_SAME_INSTANT 0.1
#define AT_THE_SUBJECT 0.5 /* the PE, host or site that a transition is about */
#define WITH_REPAIR 0.25
#define AT_ALL_PES 0.5
#define AT_ONE_LINK 0.5
#define AT_ANY_SITE 0.5
#define FOREVER 0.5

/* Among sites, some kinds are tried this many times as often. */
#define MULTI_SITE_WEIGHT 3

static gboolean chance(Hunt *hunt, double share)
{
    return draw_uniform(&hunt->stream) < share;
}

static int64_t part_of(Hunt *hunt, int64_t ns)
{
    return (int64_t)(draw_uniform(&hunt->stream) * (double)ns);
}

static guint one_of(Hunt *hunt, guint count)
{
    return (guint)draw_below(&hunt->stream, count);
}

static gboolean has_partners(const Hunt *hunt)
{
    return hunt->launch->scenario->setup->sites->len > 1;
}

/* These leave a site half broken, and its partners to notice. */
static gboolean concerns_partners(const HuntKind *kind)
{
    return kind->action == NULL &&
           (kind->id == ORCA_FAULT_HOST_DOWN || kind->id == ORCA_FAULT_CONTROLLER_CRASH);
}

static const HuntKind *choose_kind(Hunt *hunt)
{
    const HuntKind *chosen = NULL;
    guint total = 0;

    FOR_EACH (const HuntKind, kind, hunt->bounds.kinds) {
        guint weight =
            kind->weight * (has_partners(hunt) && concerns_partners(kind) ? MULTI_SITE_WEIGHT : 1);

        total += weight;
        if (one_of(hunt, total) < weight)
            chosen = kind;
    }
    return chosen;
}

static int64_t choose_length(Hunt *hunt, const HuntKind *kind)
{
    double longest = (double)hunt->bounds.longest_ns;
    double shortest = fmin(longest / LENGTH_RANGE, NS_PER_S);

    if (kind->length == LENGTH_NONE ||
        (kind->length == LENGTH_SOMETIMES && !chance(hunt, WITH_REPAIR)) ||
        (kind->length == LENGTH_OR_FOREVER && hunt->bounds.lasting && chance(hunt, FOREVER)))
        return 0;

    /* Half are spread over the orders of magnitude, and half are of the order of the longest. */
    double share = draw_uniform(&hunt->stream);
    double ns = chance(hunt, 0.5) ? shortest * pow(longest / shortest, share) : longest * share;
    return MAX((int64_t)ns / HUNT_RESOLUTION_NS, 1) * HUNT_RESOLUTION_NS;
}

/* Each kind is as likely as another, so that one failover is not lost among a hundred rescales. */
static const Span *choose_transition(Hunt *hunt, const Outcome *outcome, int64_t from_ns,
                                     int64_t until_ns)
{
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    g_autoptr(GPtrArray) spans = g_ptr_array_new();
    const Span *chosen = NULL;

    FOR_EACH_VALUE (Span, span, outcome->transitions) {
        if (span->end_ns < from_ns || span->start_ns > until_ns)
            continue;
        g_ptr_array_add(spans, span);
        if (!g_ptr_array_find(kinds, span->kind, NULL))
            g_ptr_array_add(kinds, (char *)span->kind);
    }

    const char *kind = kinds->len > 0 ? kinds->pdata[one_of(hunt, kinds->len)] : NULL;
    guint seen = 0;
    FOR_EACH (const Span, span, spans) {
        if (span->kind == kind && one_of(hunt, ++seen) == 0)
            chosen = span;
    }
    return chosen;
}

static const OrcaSiteSpec *site_named(const Hunt *hunt, const char *name)
{
    const GArray *sites = hunt->launch->scenario->setup->sites;
    guint number = sites->len - 1;

    while (number > 0 && g_strcmp0(g_array_index(sites, OrcaSiteSpec, number).name, name) != 0)
        number--;
    return &g_array_index(sites, OrcaSiteSpec, number);
}

static int64_t choose_time(Hunt *hunt, const Span *transition, int64_t for_ns)
{
    const OrcaSiteSpec *site = site_named(hunt, transition->target.site);
    int64_t detection_ns = site->platform.detection_ns;
    int64_t recovery_ns = detection_ns + site->platform.pe_start_ns + site->platform.push_ns;
    int64_t length_ns = transition->end_ns - transition->start_ns;
    const int64_t times_ns[] = {
        transition->start_ns,
        transition->start_ns + part_of(hunt, length_ns),
        transition->start_ns + part_of(hunt, length_ns),
        /* Injected, and not yet detected. */
        transition->start_ns - part_of(hunt, detection_ns),
        /* Detected in the midst of it. */
        transition->start_ns + part_of(hunt, length_ns) - detection_ns,
        /* In force when it comes. */
        transition->start_ns - part_of(hunt, for_ns),
        /* Before anyone has seen what came of it. */
        transition->end_ns + part_of(hunt, recovery_ns),
    };

    return times_ns[one_of(hunt, G_N_ELEMENTS(times_ns))];
}

static gboolean is_spared(const Hunt *hunt, const char *name)
{
    return name != NULL && hunt->bounds.spared != NULL &&
           g_strv_contains((const char *const *)hunt->bounds.spared, name);
}

/* To spare an operator is to spare those that are fused with it. */
static gboolean spares_pe(const Hunt *hunt, const Target *pe)
{
    const GPtrArray *graphs = hunt->launch->scenario->graphs;

    for (guint i = 0; hunt->bounds.spared != NULL && pe->operator_name && i < graphs->len; i++) {
        const OrcaGraph *graph = graphs->pdata[i];
        uint32_t vertex = orca_graph_find(graph, pe->operator_name);
        const OrcaUnit *unit =
            vertex != ORCA_NO_INDEX ? &graph->units[graph->vertices[vertex].unit] : NULL;

        for (uint32_t v = 0; unit != NULL && v < unit->vertex_count; v++) {
            if (is_spared(hunt, graph->vertices[unit->vertices[v]].name))
                return TRUE;
        }
    }
    return is_spared(hunt, pe->job) || is_spared(hunt, pe->host) || is_spared(hunt, pe->site);
}

static gboolean lasts_through(const Span *placement, int64_t at_ns)
{
    return placement->start_ns < at_ns && at_ns <= placement->end_ns;
}

/* Of a host, or of a whole site. */
static gboolean holds_spared_pe(const Hunt *hunt, const Outcome *outcome, const Target *place,
                                int64_t at_ns)
{
    FOR_EACH_VALUE (const Span, placement, outcome->placements) {
        if (lasts_through(placement, at_ns) && placement->target.site == place->site &&
            (place->host == NULL || placement->target.host == place->host) &&
            spares_pe(hunt, &placement->target))
            return TRUE;
    }
    return FALSE;
}

/* A living PE: the subject of the transition or any other. Each operator is as likely as another,
 * however many replicas it has. */
static const Target *choose_pe(Hunt *hunt, const Outcome *outcome, const Target *subject,
                               int64_t at_ns)
{
    uint64_t salt = draw_u64(&hunt->stream);
    const Target *chosen = NULL;
    uint64_t best = 0;
    guint tied = 0;

    FOR_EACH_VALUE (const Span, placement, outcome->placements) {
        const Target *pe = &placement->target;

        if (!lasts_through(placement, at_ns) || spares_pe(hunt, pe))
            continue;

        uint64_t name = (uint64_t)g_str_hash(pe->job) << 32 |
                        (pe->operator_name != NULL ? g_str_hash(pe->operator_name) : 0);
        uint64_t rank = hash_mix(salt + name) >> 1;
        if (subject != NULL && subject->job == pe->job &&
            subject->operator_name == pe->operator_name && subject->replica == pe->replica)
            rank = UINT64_MAX;
        if (rank > best)
            tied = 0;
        if (rank >= best && one_of(hunt, ++tied) == 0)
            chosen = pe;
        best = MAX(best, rank);
    }
    return chosen;
}

static const OrcaSiteSpec *choose_site(Hunt *hunt, const Target *subject)
{
    const GArray *sites = hunt->launch->scenario->setup->sites;

    if (subject != NULL)
        return site_named(hunt, subject->site);
    return &g_array_index(sites, OrcaSiteSpec, one_of(hunt, sites->len));
}

/* An empty host matters too: a PE may be about to start on it, or its site may be a backup. */
static gboolean choose_host(Hunt *hunt, const Outcome *outcome, const Target *subject,
                            HuntFault *fault)
{
    const Target *pe = subject != NULL && subject->host != NULL
                           ? subject
                           : choose_pe(hunt, outcome, NULL, fault->at_ns);

    if (has_partners(hunt) && chance(hunt, AT_ANY_SITE))
        pe = NULL;

    const OrcaSiteSpec *site = choose_site(hunt, pe != NULL || !has_partners(hunt) ? pe : subject);
    const char *host = pe != NULL ? pe->host : NULL;

    if (host == NULL || (subject == NULL && chance(hunt, AT_RANDOM)))
        host = g_array_index(site->hosts, OrcaHostSpec, one_of(hunt, site->hosts->len)).name;
    fault->target = (Target){g_intern_string(site->name), .host = g_intern_string(host)};
    return !is_spared(hunt, host) && !is_spared(hunt, site->name) &&
           !holds_spared_pe(hunt, outcome, &fault->target, fault->at_ns);
}

static gboolean choose_target(Hunt *hunt, const Outcome *outcome, const Target *subject,
                              HuntFault *fault)
{
    static const char *const services[] = {"planner", "sources", "store"};
    TargetType type = fault->kind->target_type;

    if (type == TARGET_HOST)
        return choose_host(hunt, outcome, subject, fault);
    if (fault->kind->action != NULL) {
        const Target *pe = choose_pe(hunt, outcome, subject, fault->at_ns);

        fault->target = pe != NULL ? *pe : fault->target;
        return (pe != NULL || type == TARGET_CIP || type == TARGET_EVENT) &&
               hunt_choose_action(hunt, fault) && !is_spared(hunt, fault->target.job) &&
               !is_spared(hunt, fault->target.site) &&
               !is_spared(hunt, fault->target.operator_name);
    }
    if (type == TARGET_PE || (type == TARGET_PE_OR_ALL && !chance(hunt, AT_ALL_PES))) {
        const Target *pe = choose_pe(hunt, outcome, subject, fault->at_ns);

        if (pe != NULL)
            fault->target = (Target){pe->site, pe->job, pe->operator_name, NULL, pe->replica};
        return pe != NULL;
    }
    fault->target.site = g_intern_string(choose_site(hunt, subject)->name);
    if (type == TARGET_SERVICE)
        fault->service = services[one_of(hunt, G_N_ELEMENTS(services))];
    if (type == TARGET_SITE_OR_LINK && chance(hunt, AT_ONE_LINK))
        fault->other_site = g_intern_string(choose_site(hunt, NULL)->name);
    if (fault->kind->id == ORCA_FAULT_SITE_DOWN &&
        holds_spared_pe(hunt, outcome, &fault->target, fault->at_ns))
        return FALSE;
    return fault->other_site != fault->target.site && !is_spared(hunt, fault->target.site) &&
           !is_spared(hunt, fault->other_site);
}

static gboolean try_to_aim(Hunt *hunt, const GArray *schedule, const Outcome *outcome,
                           HuntFault *fault)
{
    const Bounds *bounds = &hunt->bounds;
    int64_t from_ns = bounds->from_ns;
    int64_t until_ns = bounds->until_ns;
    const Span *transition = NULL;

    *fault = (HuntFault){.kind = choose_kind(hunt)};
    if (!hunt->blind && schedule->len > 0 && chance(hunt, THE_SAME_AGAIN))
        fault->kind = g_array_index(schedule, HuntFault, schedule->len - 1).kind;
    fault->for_ns = choose_length(hunt, fault->kind);
    fault->factor = round(10 * pow(bounds->factor, sqrt(draw_uniform(&hunt->stream)))) / 10;
    fault->factor = fmin(fault->factor, bounds->factor);

    /* What follows the last fault is what no earlier trial has been able to aim at. */
    if (!hunt->blind && schedule->len > 0 && chance(hunt, DURING_RECOVERY)) {
        const HuntFault *last = &g_array_index(schedule, HuntFault, schedule->len - 1);
        const OrcaPlatform *platform = &site_named(hunt, last->target.site)->platform;

        from_ns = last->at_ns;
        until_ns = MIN(until_ns, from_ns + last->for_ns + 2 * platform->detection_ns +
                                     platform->pe_start_ns + bounds->longest_ns / 4);
    }
    if (!hunt->blind && !chance(hunt, AT_RANDOM))
        transition = choose_transition(hunt, outcome, from_ns, until_ns);

    int64_t at_ns = transition != NULL ? choose_time(hunt, transition, fault->for_ns)
                                       : from_ns + part_of(hunt, until_ns - from_ns);
    if (!hunt->blind && schedule->len > 0 && chance(hunt, AT_THE_SAME_INSTANT))
        at_ns = g_array_index(schedule, HuntFault, schedule->len - 1).at_ns;
    fault->at_ns = at_ns / HUNT_RESOLUTION_NS * HUNT_RESOLUTION_NS;
    return fault->at_ns >= bounds->from_ns && fault->at_ns <= bounds->until_ns &&
           choose_target(hunt, outcome,
                         transition != NULL && chance(hunt, AT_THE_SUBJECT) ? &transition->target
                                                                            : NULL,
                         fault);
}

gboolean hunt_aim(Hunt *hunt, const GArray *schedule, const Outcome *outcome, HuntFault *fault)
{
    for (guint attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        if (try_to_aim(hunt, schedule, outcome, fault))
            return TRUE;
    }
    return FALSE;
}
