/* One pass from the sources to home: extends candidates through each processor in turn. */
#include <math.h>

#include "orca/federation/planner/internal.h"

static gboolean waives(const Planner *planner, Waiver waiver)
{
    return (planner->waived & waiver) != 0;
}

static uint64_t goal_tags(const Planner *planner, const char *const *tags)
{
    const char *const *wanted = planner->problem.goal.tags;
    uint64_t bits = 0;

    for (uint32_t i = 0; wanted[i] != NULL; i++)
        bits |= (uint64_t)(g_strv_contains(tags, wanted[i]) != 0) << i;
    return bits;
}

/* No processor improves on its inputs, so what falls short now always will. */
static gboolean has_quality(const Planner *planner, const Candidate *candidate)
{
    return waives(planner, WAIVE_QUALITY) ||
           !planner_exceeds(planner->problem.goal.quality, candidate->quality);
}

static void take_source_set(Candidate *candidate, const SourceSet *source_set)
{
    candidate->unsent = source_set;
    candidate->readers = source_set->readers;
    candidate->refused = source_set->refused;
    candidate->label = source_set->home_label;
}

static void offer_source(Beam *beam, const Producer *producer)
{
    const OrcaSourceRecord *source = producer->source;
    Candidate candidate = {
        .producer = producer,
        .owner = producer->site,
        .at_owner = TRUE,
        .tags = goal_tags(beam->planner, source->tags),
        .sources = producer->bit,
        .quality = source->quality,
        .rate_per_s = source->rate_per_s,
        .tuple_bytes = source->tuple_bytes,
    };

    take_source_set(&candidate, planner_source_set_of(beam->planner, source));
    if (has_quality(beam->planner, &candidate))
        planner_offer(beam, &candidate, NULL, 0);
}

static const OrcaWanLink *link_between(Planner *planner, uint32_t from, uint32_t to)
{
    int64_t key = (int64_t)from * orca_agreements_site_count(planner->problem.agreements) + to;
    OrcaWanLink *link = g_hash_table_lookup(planner->links, &key);

    if (link == NULL) {
        link = g_new(OrcaWanLink, 1);
        *link = orca_agreements_link(planner->problem.agreements, from, to);
        g_hash_table_insert(planner->links, g_memdup2(&key, sizeof key), link);
    }
    return link;
}

/* The home site pays for a stream as it leaves its owner, at the highest of its sources' prices. */
static void pay_owner(Candidate *candidate, double gb)
{
    double price = 0;
    double money = 0;

    for (uint32_t i = 0; candidate->unsent != NULL && i < candidate->unsent->count; i++) {
        const OrcaDecision *decision = &candidate->unsent->variants[i]->decisions[0];

        price = MAX(price, decision->price_per_gb * decision->exchange_rate);
        money = MAX(money, in_money(decision, decision->price_per_gb));
    }
    candidate->cost += gb * price;
    candidate->money_per_h += gb * money;
}

static double granted_bytes_per_s(const Candidate *candidate, uint32_t location)
{
    double limit = INFINITY;

    for (uint32_t i = 0; candidate->unsent != NULL && i < candidate->unsent->count; i++)
        limit = MIN(limit, candidate->unsent->variants[i]->decisions[location].bytes_per_s);
    return limit;
}

static Use pay_lender(Candidate *candidate, uint32_t site)
{
    LentHosts lent_hosts = planner_lent_hosts(candidate->input);
    double hosts = lent_hosts.loads->len;

    candidate->cost += hosts * lent_hosts.price_per_h;
    candidate->money_per_h += hosts * lent_hosts.money_per_h;
    candidate->lent = FALSE;
    g_array_unref(lent_hosts.loads);
    return (Use){USE_LENT, site, 0, hosts, lent_hosts.max_hosts};
}

static void send_candidate(Beam *beam, Candidate *candidate, uint32_t from, uint32_t location,
                           const OrcaWanLink *link)
{
    uint32_t to = planner_site_at(beam->planner, location);
    uint32_t home = beam->planner->problem.home;
    double bytes_per_s = candidate->rate_per_s * candidate->tuple_bytes;
    Use for_home = {USE_SHARE, from, home, bytes_per_s, granted_bytes_per_s(candidate, 0)};
    Use for_next = {USE_SHARE, from, to, bytes_per_s, granted_bytes_per_s(candidate, location)};
    Use uses[4];
    uint32_t count = 0;

    if (candidate->lent)
        uses[count++] = pay_lender(candidate, from);
    pay_owner(candidate, gb_per_h(bytes_per_s));
    candidate->cost += ORCA_SCORE_PER_GB * gb_per_h(bytes_per_s);
    if (link->bytes_per_s > 0) {
        candidate->cost += ORCA_SCORE_PER_FULL_LINK * bytes_per_s / link->bytes_per_s;
        uses[count++] = (Use){USE_LINK, from, to, bytes_per_s, link->bytes_per_s};
    }
    if (!isinf(for_next.limit) && to < home)
        uses[count++] = for_next;
    if (!isinf(for_home.limit))
        uses[count++] = for_home;
    if (!isinf(for_next.limit) && to > home)
        uses[count++] = for_next;
    candidate->wan_bytes_per_s += bytes_per_s;
    candidate->latency_ns += link->latency_ns;
    candidate->unsent = NULL;
    candidate->at_owner = FALSE;
    planner_offer(beam, candidate, uses, count);
}

static gboolean may_send_to(const Planner *planner, const Candidate *candidate, uint32_t location)
{
    return waives(planner, WAIVE_READ) ||
           (candidate->refused == NULL &&
            (candidate->readers.bits[location / 64] >> (location % 64) & 1) != 0);
}

/* Whether a candidate can be the result. */
static gboolean meets_goal(const Planner *planner, const Candidate *candidate)
{
    return may_send_to(planner, candidate, 0) &&
           (waives(planner, WAIVE_TAGS) ||
            candidate->tags == goal_tags(planner, planner->problem.goal.tags));
}

/* What `feeders` can bring to the port of `consumer`, or home as the result if that is NULL. */
static GPtrArray *gather(Planner *planner, const GPtrArray *feeders, const Producer *consumer)
{
    uint32_t location = consumer != NULL ? consumer->location : 0;
    uint32_t site = planner_site_at(planner, location);
    gboolean takes_remote_input = location == 0 || planner->problem.goal.model == ORCA_MODEL_PLAN;
    Beam beam = planner_beam(planner, site);

    FOR_EACH (const Producer, feeder, feeders) {
        if (feeder->candidates == NULL || (feeder->site != site && !takes_remote_input))
            continue;

        const OrcaWanLink *link = link_between(planner, feeder->site, site);
        FOR_EACH (const Candidate, input, feeder->candidates) {
            if (consumer == NULL ? !meets_goal(planner, input)
                                 : (input->families & consumer->bit) != 0)
                continue;
            if (feeder->site != site && !may_send_to(planner, input, location))
                continue;

            Candidate candidate = *input;
            candidate.producer = NULL;
            candidate.input = input;
            candidate.earlier = NULL;
            if (feeder->site == site)
                planner_offer(&beam, &candidate, NULL, 0);
            else
                send_candidate(&beam, &candidate, feeder->site, location, link);
        }
    }
    return planner_close(&beam);
}

/* Two ports of one type are for two streams, not for one twice. */
static gboolean repeats_source(const Producer *producer, uint32_t port, const Candidate *earlier,
                               const Candidate *arrival)
{
    const char *const *takes = producer->processor->takes;

    for (uint32_t before = port; before-- > 0; earlier = earlier->earlier) {
        if ((earlier->input->sources & arrival->sources) != 0 &&
            strcmp(takes[before], takes[port]) == 0)
            return TRUE;
    }
    return FALSE;
}

static void join(Beam *beam, const Candidate *a, const Candidate *b)
{
    Candidate candidate = *a;

    candidate.earlier = a;
    candidate.input = b->input;
    candidate.owner = a->owner == b->owner ? a->owner : ORCA_NO_INDEX;
    candidate.at_owner = a->at_owner && b->at_owner;
    candidate.lent = a->lent || b->lent;
    candidate.refused = a->refused != NULL ? a->refused : b->refused;
    if (!candidate.at_owner && candidate.refused != NULL && !waives(beam->planner, WAIVE_READ))
        return;
    candidate.unsent = planner_join_source_sets(beam->planner, a->unsent, b->unsent);
    candidate.forbidden = a->forbidden != NULL ? a->forbidden : b->forbidden;
    candidate.label = orca_label_join(a->label, b->label);
    for (uint32_t i = 0; i < MAX_LOCATIONS / 64; i++)
        candidate.readers.bits[i] &= b->readers.bits[i];
    candidate.tags |= b->tags;
    candidate.sources |= b->sources;
    candidate.families |= b->families;
    candidate.misplaced += b->misplaced;
    candidate.quality = MIN(a->quality, b->quality);
    candidate.rate_per_s += b->rate_per_s;
    candidate.tuple_bytes =
        candidate.rate_per_s > 0
            ? (a->rate_per_s * a->tuple_bytes + b->rate_per_s * b->tuple_bytes) /
                  candidate.rate_per_s
            : (a->tuple_bytes + b->tuple_bytes) / 2;
    candidate.cost += b->cost;
    candidate.money_per_h += b->money_per_h;
    candidate.wan_bytes_per_s += b->wan_bytes_per_s;
    candidate.latency_ns = MAX(a->latency_ns, b->latency_ns);
    planner_offer(beam, &candidate, b->uses, b->use_count);
}

/* The ways to feed all of its ports. */
static GPtrArray *feed_ports(Planner *planner, const Producer *producer)
{
    GPtrArray *fed = gather(planner, producer->feeders[0], producer);

    for (uint32_t port = 1; port < producer->port_count && fed->len > 0; port++) {
        g_autoptr(GPtrArray) earlier = fed;
        g_autoptr(GPtrArray) arrivals = gather(planner, producer->feeders[port], producer);
        Beam beam = planner_beam(planner, producer->site);

        for (guint i = 0; i < earlier->len; i++) {
            for (guint j = 0; j < arrivals->len; j++) {
                if (!repeats_source(producer, port, earlier->pdata[i], arrivals->pdata[j]))
                    join(&beam, earlier->pdata[i], arrivals->pdata[j]);
            }
        }
        fed = planner_close(&beam);
    }
    return fed;
}

static gboolean could_run_at(const Planner *planner, const Producer *producer, uint32_t site)
{
    FOR_EACH (const Producer, other, planner->producers) {
        if (other->site == site && other->family == producer->family && other->run.allowed)
            return TRUE;
    }
    return FALSE;
}

/* Charges the step for its cores, and lists what it uses, in order. Returns how many that is. */
static uint32_t pay_host(const Planner *planner, Candidate *candidate, Use *uses)
{
    const OrcaCapacity *capacity = candidate->producer->capacity;
    const OrcaDecision *run = &candidate->producer->run;
    gboolean foreign = candidate->foreign;
    gboolean lent = candidate->lent;
    gboolean demoted = foreign && run->priority < planner->problem.goal.priority;
    uint32_t count = 0;

    candidate->cost += candidate->cores * ORCA_SCORE_PER_CORE_H * (demoted ? 2 : 1) *
                       (1 + 1 / MAX(capacity->free_cores, 1));
    if (!lent)
        uses[count++] = (Use){USE_CORES, capacity->site, 0, candidate->cores,
                              .limit = MAX(capacity->free_cores, 0)};
    if (foreign && !isinf(run->cores))
        uses[count++] =
            (Use){USE_GRANTED, capacity->site, 0, candidate->cores, .limit = run->cores};
    if (lent && planner_exceeds(candidate->cores, capacity->cores_per_host))
        uses[count++] =
            (Use){USE_HOST, capacity->site, 0, candidate->cores, capacity->cores_per_host};
    if (foreign && !lent) {
        candidate->cost += candidate->cores * run->price_per_core_h * run->exchange_rate;
        candidate->money_per_h += candidate->cores * in_money(run, run->price_per_core_h);
    }
    return count;
}

static void offer_step(Beam *beam, const Producer *producer, const Candidate *inputs)
{
    Planner *planner = beam->planner;
    const OrcaProcessor *processor = producer->processor;
    OrcaModel model = planner->problem.goal.model;
    gboolean sanitizing = inputs->at_owner && (processor->sanitizes != NULL || processor->relabels);
    gboolean foreign = producer->location != 0 && !sanitizing;
    Candidate candidate = *inputs;
    Use uses[2];

    if (model == ORCA_MODEL_SHIP && producer->location != 0 && (foreign || inputs->refused == NULL))
        return;
    if (foreign && !producer->run.allowed) {
        if (!waives(planner, WAIVE_RUN))
            return;
        candidate.forbidden = producer;
        candidate.misplaced++;
    }
    if (sanitizing)
        take_source_set(&candidate, planner_sanitize(planner, inputs->unsent, processor));
    if ((model == ORCA_MODEL_LEND || model == ORCA_MODEL_REMOTE) && producer->location == 0 &&
        candidate.owner != producer->site && could_run_at(planner, producer, candidate.owner))
        candidate.misplaced++;

    candidate.producer = producer;
    candidate.foreign = foreign;
    candidate.lent |= foreign && model == ORCA_MODEL_LEND;
    candidate.tags |= goal_tags(planner, processor->tags);
    candidate.families |= producer->bit;
    candidate.quality *= processor->quality;
    candidate.cores = candidate.rate_per_s * processor->cost_s;
    candidate.rate_per_s *= processor->selectivity;
    candidate.tuple_bytes =
        processor->tuple_bytes > 0 ? processor->tuple_bytes : candidate.tuple_bytes;

    uint32_t use_count = pay_host(planner, &candidate, uses);
    if (has_quality(planner, &candidate))
        planner_offer(beam, &candidate, uses, use_count);
}

static void expand_producer(Planner *planner, Producer *producer)
{
    Beam beam = planner_beam(planner, producer->site);

    if (producer->processor == NULL) {
        offer_source(&beam, producer);
    } else {
        g_autoptr(GPtrArray) fed = feed_ports(planner, producer);

        for (guint i = 0; i < fed->len; i++)
            offer_step(&beam, producer, fed->pdata[i]);
    }
    g_clear_pointer(&producer->candidates, g_ptr_array_unref);
    producer->candidates = planner_close(&beam);
}

/* A path has each family of a cycle at most once, so as many rounds find every path. */
static void expand_group(Planner *planner, const GPtrArray *group)
{
    uint64_t cyclic = 0;

    FOR_EACH (const Producer, producer, group)
        cyclic |= producer->processor != NULL ? producer->bit : 0;
    for (int round = 0; round < MAX(1, __builtin_popcountll(cyclic)); round++) {
        FOR_EACH (Producer, producer, group) {
            if (round == 0 || (producer->processor != NULL && producer->bit != 0))
                expand_producer(planner, producer);
        }
    }
}

/* When demands are waived, the fewer that it breaks the better. */
static gboolean is_better(const Candidate *a, const Candidate *b)
{
    if ((a->refused == NULL) != (b->refused == NULL))
        return a->refused == NULL;
    if (a->tags != b->tags)
        return __builtin_popcountll(a->tags) > __builtin_popcountll(b->tags);
    return a->misplaced != b->misplaced ? a->misplaced < b->misplaced
                                        : planner_score(a) < planner_score(b);
}

const Candidate *planner_search(Planner *planner)
{
    const Candidate *best = NULL;

    planner->contended = planner->overflowed = FALSE;
    FOR_EACH (Producer, producer, planner->producers)
        g_clear_pointer(&producer->candidates, g_ptr_array_unref);
    g_ptr_array_set_size(planner->candidates, 0);
    for (guint i = 0; i < planner->order->len; i++)
        expand_group(planner, planner->order->pdata[i]);

    g_autoptr(GPtrArray) results = gather(planner, planner->final_producers, NULL);
    for (guint i = 0; i < results->len; i++) {
        if (best == NULL || is_better(results->pdata[i], best))
            best = results->pdata[i];
    }
    return best;
}
