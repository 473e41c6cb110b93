/* Chooses one more fault for a run that has survived so far: what, when and on whom. */
#include "base/quantity.h"
#include "experiment/hunt/hunt.h"

#define MOST_ATTEMPTS 50

/* The shortest fault is this many times shorter than the longest, or a second long. */
#define LENGTH_RANGE 200.0

/* Shares of the choices. */
#define UNAIMED 0.15
#define THE_SAME_AGAIN 0.25
#define AT_THE_AFTERMATH 0.7
#define AT_THE_SAME_INSTANT 0.1
#define AT_THE_SUBJECT 0.5
#define WITH_REPAIR 0.25
#define AT_ALL_PES 0.5
#define AT_ONE_LINK 0.5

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

static const Weapon *choose_weapon(Hunt *hunt)
{
    const GPtrArray *weapons = hunt->bounds.weapons;
    const Weapon *chosen = NULL;
    guint total = 0;

    for (guint i = 0; i < weapons->len; i++) {
        const Weapon *weapon = weapons->pdata[i];

        total += weapon->weight;
        if (one_of(hunt, total) < weapon->weight)
            chosen = weapon;
    }
    return chosen;
}

static int64_t choose_length(Hunt *hunt, const Weapon *weapon)
{
    double longest = (double)hunt->bounds.longest_ns;
    double shortest = fmin(longest / LENGTH_RANGE, NS_PER_S);

    if (weapon->length == LENGTH_NONE ||
        (weapon->length == LENGTH_SOMETIMES && !chance(hunt, WITH_REPAIR)))
        return 0;

    /* Half are spread over the orders of magnitude, and half are of the order of the longest. */
    double share = draw_uniform(&hunt->stream);
    double ns = chance(hunt, 0.5) ? shortest * pow(longest / shortest, share) : longest * share;
    return MAX((int64_t)ns / HUNT_GRAIN_NS, 1) * HUNT_GRAIN_NS;
}

/* Each kind is as likely as another, so that one failover is not lost among a hundred rescales. */
static const Spell *choose_moment(Hunt *hunt, const Outcome *outcome, int64_t from_ns,
                                  int64_t until_ns)
{
    g_autoptr(GPtrArray) kinds = g_ptr_array_new();
    g_autoptr(GPtrArray) spells = g_ptr_array_new();
    const Spell *chosen = NULL;

    for (guint i = 0; i < outcome->moments->len; i++) {
        Spell *spell = &g_array_index(outcome->moments, Spell, i);

        if (spell->end_ns < from_ns || spell->start_ns > until_ns)
            continue;
        g_ptr_array_add(spells, spell);
        if (!g_ptr_array_find(kinds, spell->kind, NULL))
            g_ptr_array_add(kinds, (char *)spell->kind);
    }

    const char *kind = kinds->len > 0 ? kinds->pdata[one_of(hunt, kinds->len)] : NULL;
    for (guint i = 0, seen = 0; i < spells->len; i++) {
        const Spell *spell = spells->pdata[i];

        if (spell->kind == kind && one_of(hunt, ++seen) == 0)
            chosen = spell;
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

static int64_t choose_time(Hunt *hunt, const Spell *moment, int64_t for_ns)
{
    const OrcaSiteSpec *site = site_named(hunt, moment->victim.site);
    int64_t detection_ns = site->platform.detection_ns;
    int64_t round_ns = detection_ns + site->platform.pe_start_ns + site->platform.push_ns;
    int64_t length_ns = moment->end_ns - moment->start_ns;
    const int64_t times_ns[] = {
        moment->start_ns,
        moment->start_ns + part_of(hunt, length_ns),
        moment->start_ns + part_of(hunt, length_ns),
        /* Struck, and not yet noticed. */
        moment->start_ns - part_of(hunt, detection_ns),
        /* Noticed in the midst of it. */
        moment->start_ns + part_of(hunt, length_ns) - detection_ns,
        /* In force when it comes. */
        moment->start_ns - part_of(hunt, for_ns),
        /* Before anyone has seen what came of it. */
        moment->end_ns + part_of(hunt, round_ns),
    };

    return times_ns[one_of(hunt, G_N_ELEMENTS(times_ns))];
}

static gboolean is_spared(const Hunt *hunt, const char *name)
{
    return name != NULL && hunt->bounds.spared != NULL &&
           g_strv_contains((const char *const *)hunt->bounds.spared, name);
}

/* To spare an operator is to spare those that are fused with it. */
static gboolean spares_pe(const Hunt *hunt, const Victim *pe)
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

static gboolean holds_at(const Spell *seat, int64_t at_ns)
{
    return seat->start_ns < at_ns && at_ns <= seat->end_ns;
}

/* Of a host, or of a whole site. */
static gboolean holds_spared_pe(const Hunt *hunt, const Outcome *outcome, const Victim *place,
                                int64_t at_ns)
{
    for (guint i = 0; i < outcome->seats->len; i++) {
        const Spell *seat = &g_array_index(outcome->seats, Spell, i);

        if (holds_at(seat, at_ns) && seat->victim.site == place->site &&
            (place->host == NULL || seat->victim.host == place->host) &&
            spares_pe(hunt, &seat->victim))
            return TRUE;
    }
    return FALSE;
}

/* A living PE: the subject of the moment or any other. Each operator is as likely as another,
 * however many replicas it has. */
static const Victim *choose_pe(Hunt *hunt, const Outcome *outcome, const Victim *subject,
                               int64_t at_ns)
{
    uint64_t salt = draw_u64(&hunt->stream);
    const Victim *chosen = NULL;
    uint64_t best = 0;
    guint tied = 0;

    for (guint i = 0; i < outcome->seats->len; i++) {
        const Spell *seat = &g_array_index(outcome->seats, Spell, i);
        const Victim *pe = &seat->victim;

        if (!holds_at(seat, at_ns) || spares_pe(hunt, pe))
            continue;

        uint64_t name = (uint64_t)g_str_hash(pe->job) << 32 |
                        (pe->operator_name != NULL ? g_str_hash(pe->operator_name) : 0);
        uint64_t rank = draw_mix(salt + name) >> 1;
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

static const OrcaSiteSpec *choose_site(Hunt *hunt, const Victim *subject)
{
    const GArray *sites = hunt->launch->scenario->setup->sites;

    if (subject != NULL)
        return site_named(hunt, subject->site);
    return &g_array_index(sites, OrcaSiteSpec, one_of(hunt, sites->len));
}

/* An empty host matters too: a PE may be about to start on it. */
static gboolean choose_host(Hunt *hunt, const Outcome *outcome, const Victim *subject,
                            Strike *strike)
{
    const Victim *pe = subject != NULL && subject->host != NULL
                           ? subject
                           : choose_pe(hunt, outcome, NULL, strike->at_ns);
    const OrcaSiteSpec *site = choose_site(hunt, pe);
    const char *host = pe != NULL ? pe->host : NULL;

    if (host == NULL || (subject == NULL && chance(hunt, UNAIMED)))
        host = g_array_index(site->hosts, OrcaHostSpec, one_of(hunt, site->hosts->len)).name;
    strike->victim = (Victim){g_intern_string(site->name), .host = g_intern_string(host)};
    return !is_spared(hunt, host) && !is_spared(hunt, site->name) &&
           !holds_spared_pe(hunt, outcome, &strike->victim, strike->at_ns);
}

static gboolean choose_victim(Hunt *hunt, const Outcome *outcome, const Victim *subject,
                              Strike *strike)
{
    static const char *const services[] = {"planner", "sources", "store"};
    Aim aim = strike->weapon->aim;

    if (aim == AIM_HOST)
        return choose_host(hunt, outcome, subject, strike);
    if (aim == AIM_PE || (aim == AIM_PE_OR_ALL && !chance(hunt, AT_ALL_PES))) {
        const Victim *pe = choose_pe(hunt, outcome, subject, strike->at_ns);

        if (pe != NULL)
            strike->victim = (Victim){pe->site, pe->job, pe->operator_name, NULL, pe->replica};
        return pe != NULL;
    }
    strike->victim.site = g_intern_string(choose_site(hunt, subject)->name);
    if (aim == AIM_SERVICE)
        strike->service = services[one_of(hunt, G_N_ELEMENTS(services))];
    if (aim == AIM_SITE_OR_LINK && chance(hunt, AT_ONE_LINK))
        strike->other_site = g_intern_string(choose_site(hunt, NULL)->name);
    if (strike->weapon->kind == ORCA_FAULT_SITE_DOWN &&
        holds_spared_pe(hunt, outcome, &strike->victim, strike->at_ns))
        return FALSE;
    return strike->other_site != strike->victim.site && !is_spared(hunt, strike->victim.site) &&
           !is_spared(hunt, strike->other_site);
}

static gboolean try_to_aim(Hunt *hunt, const GArray *plan, const Outcome *outcome, Strike *strike)
{
    const Bounds *bounds = &hunt->bounds;
    int64_t from_ns = bounds->from_ns;
    int64_t until_ns = bounds->until_ns;
    const Spell *moment = NULL;

    *strike = (Strike){.weapon = choose_weapon(hunt)};
    if (!hunt->blind && plan->len > 0 && chance(hunt, THE_SAME_AGAIN))
        strike->weapon = g_array_index(plan, Strike, plan->len - 1).weapon;
    strike->for_ns = choose_length(hunt, strike->weapon);
    strike->factor = round(10 * pow(bounds->factor, sqrt(draw_uniform(&hunt->stream)))) / 10;
    strike->factor = fmin(strike->factor, bounds->factor);

    /* What follows the last fault is what no earlier trial has been able to aim at. */
    if (!hunt->blind && plan->len > 0 && chance(hunt, AT_THE_AFTERMATH)) {
        const Strike *last = &g_array_index(plan, Strike, plan->len - 1);
        const OrcaPlatform *platform = &site_named(hunt, last->victim.site)->platform;

        from_ns = last->at_ns;
        until_ns = MIN(until_ns, from_ns + last->for_ns + 2 * platform->detection_ns +
                                     platform->pe_start_ns + bounds->longest_ns / 4);
    }
    if (!hunt->blind && !chance(hunt, UNAIMED))
        moment = choose_moment(hunt, outcome, from_ns, until_ns);

    int64_t at_ns = moment != NULL ? choose_time(hunt, moment, strike->for_ns)
                                   : from_ns + part_of(hunt, until_ns - from_ns);
    if (!hunt->blind && plan->len > 0 && chance(hunt, AT_THE_SAME_INSTANT))
        at_ns = g_array_index(plan, Strike, plan->len - 1).at_ns;
    strike->at_ns = at_ns / HUNT_GRAIN_NS * HUNT_GRAIN_NS;
    return strike->at_ns >= bounds->from_ns && strike->at_ns <= bounds->until_ns &&
           choose_victim(hunt, outcome,
                         moment != NULL && chance(hunt, AT_THE_SUBJECT) ? &moment->victim : NULL,
                         strike);
}

gboolean hunt_aim(Hunt *hunt, const GArray *plan, const Outcome *outcome, Strike *strike)
{
    for (guint attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (try_to_aim(hunt, plan, outcome, strike))
            return TRUE;
    }
    return FALSE;
}
