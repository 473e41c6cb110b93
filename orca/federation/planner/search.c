/* One pass from the sources to home: carries drafts to each processor, joins them, and runs it. */
#include <math.h>

#include "orca/federation/planner/internal.h"

static gboolean waives(const Planner *planner, Waiver waiver)
{
    return (planner->waived & waiver) != 0;
}

static uint64_t wished_tags(const Planner *planner, const char *const *tags)
{
    const char *const *wished = planner->problem.wish.tags;
    uint64_t bits = 0;

    for (uint32_t i = 0; wished[i] != NULL; i++)
        bits |= (uint64_t)(g_strv_contains(tags, wished[i]) != 0) << i;
    return bits;
}

/* No processor improves on its inputs, so what falls short now always will. */
static gboolean has_quality(const Planner *planner, const Draft *draft)
{
    return waives(planner, WAIVE_QUALITY) ||
           !planner_exceeds(planner->problem.wish.quality, draft->quality);
}

static void take_batch(Draft *draft, const Batch *batch)
{
    draft->fresh = batch;
    draft->readers = batch->readers;
    draft->refused = batch->refused;
    draft->label = batch->home_label;
}

static void draft_listing(Beam *beam, const Maker *maker)
{
    const OrcaListing *listing = maker->listing;
    Draft draft = {
        .maker = maker,
        .owner = maker->site,
        .pure = TRUE,
        .tags = wished_tags(beam->planner, listing->tags),
        .listings = maker->bit,
        .quality = listing->quality,
        .rate_per_s = listing->rate_per_s,
        .tuple_bytes = listing->tuple_bytes,
    };

    take_batch(&draft, planner_batch_of(beam->planner, listing));
    if (has_quality(beam->planner, &draft))
        planner_offer(beam, &draft, NULL, 0);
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
static void pay_owner(Draft *draft, double gb)
{
    double price = 0;
    double money = 0;

    for (uint32_t i = 0; draft->fresh != NULL && i < draft->fresh->count; i++) {
        const OrcaVerdict *verdict = &draft->fresh->forms[i]->verdicts[0];

        price = MAX(price, verdict->price_per_gb);
        money = MAX(money, in_money(verdict, verdict->price_per_gb));
    }
    draft->cost += gb * price;
    draft->money_per_h += gb * money;
}

static double granted_bytes_per_s(const Draft *draft, uint32_t place)
{
    double limit = INFINITY;

    for (uint32_t i = 0; draft->fresh != NULL && i < draft->fresh->count; i++)
        limit = MIN(limit, draft->fresh->forms[i]->verdicts[place].bytes_per_s);
    return limit;
}

static Use pay_lender(Draft *draft, uint32_t site)
{
    Loan loan = planner_loan_for(draft->input);
    double hosts = loan.loads->len;

    draft->cost += hosts * loan.price_per_h;
    draft->money_per_h += hosts * loan.money_per_h;
    draft->lent = FALSE;
    g_array_unref(loan.loads);
    return (Use){USE_LENT, site, 0, hosts, loan.most_hosts};
}

static void send_draft(Beam *beam, Draft *draft, uint32_t from, uint32_t place,
                       const OrcaWanLink *link)
{
    uint32_t to = planner_site_at(beam->planner, place);
    uint32_t home = beam->planner->problem.home;
    double bytes_per_s = draft->rate_per_s * draft->tuple_bytes;
    Use for_home = {USE_SHARE, from, home, bytes_per_s, granted_bytes_per_s(draft, 0)};
    Use for_next = {USE_SHARE, from, to, bytes_per_s, granted_bytes_per_s(draft, place)};
    Use uses[4];
    uint32_t count = 0;

    if (draft->lent)
        uses[count++] = pay_lender(draft, from);
    pay_owner(draft, gb_per_h(bytes_per_s));
    draft->cost += ORCA_SCORE_PER_GB * gb_per_h(bytes_per_s);
    if (link->bytes_per_s > 0) {
        draft->cost += ORCA_SCORE_PER_FULL_LINK * bytes_per_s / link->bytes_per_s;
        uses[count++] = (Use){USE_LINK, from, to, bytes_per_s, link->bytes_per_s};
    }
    if (!isinf(for_next.limit) && to < home)
        uses[count++] = for_next;
    if (!isinf(for_home.limit))
        uses[count++] = for_home;
    if (!isinf(for_next.limit) && to > home)
        uses[count++] = for_next;
    draft->wan_bytes_per_s += bytes_per_s;
    draft->latency_ns += link->latency_ns;
    draft->fresh = NULL;
    draft->pure = FALSE;
    planner_offer(beam, draft, uses, count);
}

static gboolean may_go(const Planner *planner, const Draft *draft, uint32_t place)
{
    return waives(planner, WAIVE_READ) ||
           (draft->refused == NULL && (draft->readers.bits[place / 64] >> (place % 64) & 1) != 0);
}

/* Whether a draft can be the result. */
static gboolean is_wished(const Planner *planner, const Draft *draft)
{
    return may_go(planner, draft, 0) &&
           (waives(planner, WAIVE_TAGS) ||
            draft->tags == wished_tags(planner, planner->problem.wish.tags));
}

/* What `feeders` can bring to the port of `taker`, or home as the result if that is NULL. */
static GPtrArray *gather(Planner *planner, const GPtrArray *feeders, const Maker *taker)
{
    uint32_t place = taker != NULL ? taker->place : 0;
    uint32_t site = planner_site_at(planner, place);
    gboolean imports = place == 0 || planner->problem.wish.model == ORCA_MODEL_PLAN;
    Beam beam = planner_beam(planner, site);

    for (guint i = 0; i < feeders->len; i++) {
        const Maker *feeder = feeders->pdata[i];

        if (feeder->drafts == NULL || (feeder->site != site && !imports))
            continue;

        const OrcaWanLink *link = link_between(planner, feeder->site, site);
        for (guint j = 0; j < feeder->drafts->len; j++) {
            const Draft *input = feeder->drafts->pdata[j];

            if (taker == NULL ? !is_wished(planner, input) : (input->families & taker->bit) != 0)
                continue;
            if (feeder->site != site && !may_go(planner, input, place))
                continue;

            Draft draft = *input;
            draft.maker = NULL;
            draft.input = input;
            draft.earlier = NULL;
            if (feeder->site == site)
                planner_offer(&beam, &draft, NULL, 0);
            else
                send_draft(&beam, &draft, feeder->site, place, link);
        }
    }
    return planner_close(&beam);
}

/* Two ports of one type are for two streams, not for one twice. */
static gboolean repeats_source(const Maker *maker, uint32_t port, const Draft *earlier,
                               const Draft *arrival)
{
    const char *const *takes = maker->processor->takes;

    for (uint32_t before = port; before-- > 0; earlier = earlier->earlier) {
        if ((earlier->input->listings & arrival->listings) != 0 &&
            strcmp(takes[before], takes[port]) == 0)
            return TRUE;
    }
    return FALSE;
}

static void join(Beam *beam, const Draft *a, const Draft *b)
{
    Draft draft = *a;

    draft.earlier = a;
    draft.input = b->input;
    draft.owner = a->owner == b->owner ? a->owner : ORCA_NO_INDEX;
    draft.pure = a->pure && b->pure;
    draft.lent = a->lent || b->lent;
    draft.refused = a->refused != NULL ? a->refused : b->refused;
    if (!draft.pure && draft.refused != NULL && !waives(beam->planner, WAIVE_READ))
        return;
    draft.fresh = planner_join_batches(beam->planner, a->fresh, b->fresh);
    draft.barred = a->barred != NULL ? a->barred : b->barred;
    draft.label = orca_label_join(a->label, b->label);
    for (uint32_t i = 0; i < MOST_PLACES / 64; i++)
        draft.readers.bits[i] &= b->readers.bits[i];
    draft.tags |= b->tags;
    draft.listings |= b->listings;
    draft.families |= b->families;
    draft.strays += b->strays;
    draft.quality = MIN(a->quality, b->quality);
    draft.rate_per_s += b->rate_per_s;
    draft.tuple_bytes =
        draft.rate_per_s > 0
            ? (a->rate_per_s * a->tuple_bytes + b->rate_per_s * b->tuple_bytes) / draft.rate_per_s
            : (a->tuple_bytes + b->tuple_bytes) / 2;
    draft.cost += b->cost;
    draft.money_per_h += b->money_per_h;
    draft.wan_bytes_per_s += b->wan_bytes_per_s;
    draft.latency_ns = MAX(a->latency_ns, b->latency_ns);
    planner_offer(beam, &draft, b->uses, b->use_count);
}

/* The ways to feed all of its ports. */
static GPtrArray *feed(Planner *planner, const Maker *maker)
{
    GPtrArray *fed = gather(planner, maker->feeders[0], maker);

    for (uint32_t port = 1; port < maker->port_count && fed->len > 0; port++) {
        g_autoptr(GPtrArray) earlier = fed;
        g_autoptr(GPtrArray) arrivals = gather(planner, maker->feeders[port], maker);
        Beam beam = planner_beam(planner, maker->site);

        for (guint i = 0; i < earlier->len; i++) {
            for (guint j = 0; j < arrivals->len; j++) {
                if (!repeats_source(maker, port, earlier->pdata[i], arrivals->pdata[j]))
                    join(&beam, earlier->pdata[i], arrivals->pdata[j]);
            }
        }
        fed = planner_close(&beam);
    }
    return fed;
}

static gboolean could_run_at(const Planner *planner, const Maker *maker, uint32_t site)
{
    for (guint i = 0; i < planner->makers->len; i++) {
        const Maker *other = planner->makers->pdata[i];

        if (other->site == site && other->family == maker->family && other->run.allowed)
            return TRUE;
    }
    return FALSE;
}

/* Charges the step for its cores, and lists what it uses, in order. Returns how many that is. */
static uint32_t pay_host(const Planner *planner, Draft *draft, Use *uses)
{
    const OrcaCapacity *capacity = draft->maker->capacity;
    const OrcaVerdict *run = &draft->maker->run;
    gboolean guest = draft->guest;
    gboolean lent = draft->lent;
    gboolean demoted = guest && run->priority < planner->problem.wish.priority;
    uint32_t count = 0;

    draft->cost += draft->cores * ORCA_SCORE_PER_CORE_H * (demoted ? 2 : 1) *
                   (1 + 1 / MAX(capacity->free_cores, 1));
    if (!lent)
        uses[count++] = (Use){USE_CORES, capacity->site, 0, draft->cores,
                              .limit = MAX(capacity->free_cores, 0)};
    if (guest && !isinf(run->cores))
        uses[count++] = (Use){USE_GRANTED, capacity->site, 0, draft->cores, .limit = run->cores};
    if (lent && planner_exceeds(draft->cores, capacity->cores_per_host))
        uses[count++] = (Use){USE_HOST, capacity->site, 0, draft->cores, capacity->cores_per_host};
    if (guest && !lent) {
        draft->cost += draft->cores * run->price_per_core_h;
        draft->money_per_h += draft->cores * in_money(run, run->price_per_core_h);
    }
    return count;
}

static void draft_step(Beam *beam, const Maker *maker, const Draft *inputs)
{
    Planner *planner = beam->planner;
    const OrcaProcessor *processor = maker->processor;
    OrcaModel model = planner->problem.wish.model;
    gboolean sanitizing = inputs->pure && (processor->sanitizes != NULL || processor->relabels);
    gboolean guest = maker->place != 0 && !sanitizing;
    Draft draft = *inputs;
    Use uses[2];

    if (model == ORCA_MODEL_SHIP && maker->place != 0 && (guest || inputs->refused == NULL))
        return;
    if (guest && !maker->run.allowed) {
        if (!waives(planner, WAIVE_RUN))
            return;
        draft.barred = maker;
        draft.strays++;
    }
    if (sanitizing)
        take_batch(&draft, planner_sanitize(planner, inputs->fresh, processor));
    if ((model == ORCA_MODEL_LEND || model == ORCA_MODEL_REMOTE) && maker->place == 0 &&
        draft.owner != maker->site && could_run_at(planner, maker, draft.owner))
        draft.strays++;

    draft.maker = maker;
    draft.guest = guest;
    draft.lent |= guest && model == ORCA_MODEL_LEND;
    draft.tags |= wished_tags(planner, processor->tags);
    draft.families |= maker->bit;
    draft.quality *= processor->quality;
    draft.cores = draft.rate_per_s * processor->cost_s;
    draft.rate_per_s *= processor->selectivity;
    draft.tuple_bytes = processor->tuple_bytes > 0 ? processor->tuple_bytes : draft.tuple_bytes;

    uint32_t use_count = pay_host(planner, &draft, uses);
    if (has_quality(planner, &draft))
        planner_offer(beam, &draft, uses, use_count);
}

static void draft_maker(Planner *planner, Maker *maker)
{
    Beam beam = planner_beam(planner, maker->site);

    if (maker->processor == NULL) {
        draft_listing(&beam, maker);
    } else {
        g_autoptr(GPtrArray) fed = feed(planner, maker);

        for (guint i = 0; i < fed->len; i++)
            draft_step(&beam, maker, fed->pdata[i]);
    }
    g_clear_pointer(&maker->drafts, g_ptr_array_unref);
    maker->drafts = planner_close(&beam);
}

/* A path has each family of a cycle at most once, so as many rounds find every path. */
static void draft_group(Planner *planner, const GPtrArray *group)
{
    uint64_t cyclic = 0;

    for (guint i = 0; i < group->len; i++) {
        const Maker *maker = group->pdata[i];

        cyclic |= maker->processor != NULL ? maker->bit : 0;
    }
    for (int round = 0; round < MAX(1, __builtin_popcountll(cyclic)); round++) {
        for (guint i = 0; i < group->len; i++) {
            Maker *maker = group->pdata[i];

            if (round == 0 || (maker->processor != NULL && maker->bit != 0))
                draft_maker(planner, maker);
        }
    }
}

/* When demands are waived, the fewer that it breaks the better. */
static gboolean is_better(const Draft *a, const Draft *b)
{
    if ((a->refused == NULL) != (b->refused == NULL))
        return a->refused == NULL;
    if (a->tags != b->tags)
        return __builtin_popcountll(a->tags) > __builtin_popcountll(b->tags);
    return a->strays != b->strays ? a->strays < b->strays : planner_score(a) < planner_score(b);
}

const Draft *planner_search(Planner *planner)
{
    const Draft *best = NULL;

    planner->contended = planner->overflowed = FALSE;
    for (guint i = 0; i < planner->makers->len; i++)
        g_clear_pointer(&((Maker *)planner->makers->pdata[i])->drafts, g_ptr_array_unref);
    g_ptr_array_set_size(planner->drafts, 0);
    for (guint i = 0; i < planner->order->len; i++)
        draft_group(planner, planner->order->pdata[i]);

    g_autoptr(GPtrArray) results = gather(planner, planner->finishers, NULL);
    for (guint i = 0; i < results->len; i++) {
        if (best == NULL || is_better(results->pdata[i], best))
            best = results->pdata[i];
    }
    return best;
}
