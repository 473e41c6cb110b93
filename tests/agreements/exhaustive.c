/* Judges a finished plan from scratch, and finds the best by judging every one. */
#include "tests/agreements/exhaustive.h"

#include <math.h>

enum {
    MAX_STEPS = 128,
    MAX_SITES = 20
};

typedef struct {
    double amount;
    double limit;
} Meter;

typedef struct {
    double rate_per_s;
    double bytes_per_s;
    double quality;
    double latency_s;
} Stream;

typedef struct {
    const OrcaProblem *problem;
    const OrcaPlanStep *steps;
    uint32_t count;
    Judgement judgement;
    Stream streams[MAX_STEPS];
    OrcaOrigin origins[MAX_STEPS]; /* of a source's step, as it is by now */
    gboolean departed[MAX_STEPS];
    double cores[MAX_SITES];
    double step_cores[MAX_STEPS];
    gboolean lent[MAX_STEPS];
    double hosts[MAX_SITES];
    Meter granted[MAX_SITES];
    double carried[MAX_SITES][MAX_SITES];
    Meter shares[MAX_SITES][MAX_SITES];
} Checker;

static void require(Checker *checker, gboolean condition, const char *fault)
{
    if (!condition && checker->judgement.fault == NULL)
        checker->judgement.fault = fault;
}

static gboolean within(double amount, double limit)
{
    return amount <= limit * (1 + 1e-9);
}

static void meter(Checker *checker, Meter *total, double amount, double limit)
{
    if (isinf(limit))
        return;
    *total = (Meter){total->amount + amount, total->limit > 0 ? MIN(total->limit, limit) : limit};
    require(checker, within(total->amount, total->limit), "a CIP's limit");
}

static gboolean is_below(const Checker *checker, uint32_t step, uint32_t top)
{
    while (step < top)
        step = checker->steps[step].consumer;
    return step == top;
}

static OrcaDecision may_read(const Checker *checker, uint32_t leaf, uint32_t site)
{
    const OrcaProblem *problem = checker->problem;

    return orca_agreements_decide(problem->agreements,
                                  &(OrcaQuestion){.ask = ORCA_ASK_READ,
                                                  .owner = checker->steps[leaf].site,
                                                  .asker = site,
                                                  .origin = &checker->origins[leaf],
                                                  .for_user = site == problem->home,
                                                  .user = problem->goal.user});
}

static OrcaDecision may_run(const Checker *checker, const char *name, uint32_t site)
{
    return orca_agreements_decide(checker->problem->agreements,
                                  &(OrcaQuestion){.ask = ORCA_ASK_RUN,
                                                  .owner = site,
                                                  .asker = checker->problem->home,
                                                  .model = checker->problem->goal.model,
                                                  .operator_name = name});
}

static double as_money(const OrcaDecision *decision, double price)
{
    return g_str_equal(decision->currency, "barter") ? 0 : price;
}

static gboolean offers(const Checker *checker, uint32_t site, const char *name)
{
    const OrcaCapacity *capacity = &checker->problem->capacities[site];

    for (uint32_t i = 0; i < capacity->processor_count; i++) {
        if (g_str_equal(capacity->processors[i].name, name))
            return may_run(checker, name, site).allowed;
    }
    return FALSE;
}

static void judge_cores(Checker *checker, uint32_t index, double cores, gboolean foreign)
{
    const OrcaPlanStep *step = &checker->steps[index];
    const OrcaProblem *problem = checker->problem;
    OrcaDecision run = may_run(checker, step->processor->name, step->site);
    double free_cores = problem->capacities[step->site].free_cores;

    checker->judgement.score += 0.05 * cores * (1 + 1 / MAX(free_cores, 1)) *
                                (foreign && run.priority < problem->goal.priority ? 2 : 1);
    if (foreign) {
        require(checker, run.allowed && problem->goal.model != ORCA_MODEL_SHIP, "may not run");
        meter(checker, &checker->granted[step->site], cores, run.cores);
    }
    checker->step_cores[index] = cores;
    checker->lent[index] = foreign && problem->goal.model == ORCA_MODEL_LEND;
    for (uint32_t i = 0; i < index; i++)
        checker->lent[index] |= checker->lent[i] && checker->steps[i].consumer == index &&
                                checker->steps[i].site == step->site;
    if (checker->lent[index])
        return;
    checker->cores[step->site] += cores;
    require(checker, within(checker->cores[step->site], free_cores), "too few cores");
    checker->judgement.score += foreign ? cores * run.price_per_core_h : 0;
    checker->judgement.price_per_h += foreign ? cores * as_money(&run, run.price_per_core_h) : 0;
}

static void judge_site(Checker *checker, uint32_t index, double cores)
{
    static const char *const clean[] = {"clean", NULL};
    const OrcaPlanStep *step = &checker->steps[index];
    OrcaModel model = checker->problem->goal.model;
    uint32_t home = checker->problem->home;
    gboolean local = TRUE;
    gboolean needed = FALSE;
    uint32_t owners = 0;

    for (uint32_t i = 0; i < index; i++) {
        const OrcaPlanStep *below = &checker->steps[i];

        if (!is_below(checker, i, index))
            continue;
        local &= below->site == step->site;
        owners |= below->source != NULL ? 1U << below->site : 0;
        needed |= below->source != NULL && !may_read(checker, i, home).allowed;
        require(checker,
                below->source != NULL || strcmp(below->processor->name, step->processor->name) != 0,
                "a processor twice on a path");
    }

    gboolean sanitizes = local && step->processor->sanitizes != NULL;
    for (uint32_t i = 0; sanitizes && i < index; i++) {
        if (checker->steps[i].source == NULL || !is_below(checker, i, index))
            continue;
        checker->origins[i].sanitized = clean;
        if (step->processor->relabels)
            checker->origins[i].label = step->processor->label;
    }
    require(checker, step->site == home || model == ORCA_MODEL_PLAN || local, "not at the source");
    require(checker, step->site == home || model != ORCA_MODEL_SHIP || needed, "not at home");
    if ((model == ORCA_MODEL_LEND || model == ORCA_MODEL_REMOTE) && step->site == home &&
        __builtin_popcount(owners) == 1 && owners != 1U << home)
        checker->judgement.misplaced +=
            offers(checker, __builtin_ctz(owners), step->processor->name);
    judge_cores(checker, index, cores, step->site != home && !sanitizes);
}

static void judge_processor(Checker *checker, uint32_t index)
{
    const OrcaProcessor *processor = checker->steps[index].processor;
    Stream in = {.quality = INFINITY};
    const OrcaSourceRecord *first = NULL;
    uint32_t ports = 0;

    for (uint32_t i = 0; i < index; i++) {
        const OrcaPlanStep *input = &checker->steps[i];

        if (input->consumer != index)
            continue;
        ports |= 1U << input->port;
        require(checker,
                g_str_equal(processor->takes[input->port],
                            input->source ? input->source->origin.type : input->processor->gives),
                "a wrong type");
        require(checker, first == NULL || first != input->source, "one source on two like ports");
        first = input->source;
        in.rate_per_s += checker->streams[i].rate_per_s;
        in.bytes_per_s += checker->streams[i].bytes_per_s;
        in.quality = MIN(in.quality, checker->streams[i].quality);
        in.latency_s = MAX(in.latency_s, checker->streams[i].latency_s);
    }
    require(checker, ports + 1 == 1U << g_strv_length((char **)processor->takes), "an unfed port");
    judge_site(checker, index, in.rate_per_s * processor->cost_s);

    double bytes_per_s =
        processor->tuple_bytes > 0 ? in.rate_per_s * processor->tuple_bytes : in.bytes_per_s;
    checker->streams[index] =
        (Stream){in.rate_per_s * processor->selectivity, bytes_per_s * processor->selectivity,
                 in.quality * processor->quality, in.latency_s};
}

/* Returns how many hosts are in use after it and the lent steps below it. A plan's own choice of
 * hosts has to be the same. */
static uint32_t pack(Checker *checker, uint32_t index, double *loads, uint32_t hosts)
{
    const OrcaPlanStep *step = &checker->steps[index];
    double room = checker->problem->capacities[step->site].cores_per_host;
    uint32_t host = 0;

    while (host < hosts && !within(loads[host] + checker->step_cores[index], room))
        host++;
    loads[host] += checker->step_cores[index];
    require(checker, within(loads[host], room), "too large for a host");
    require(checker, step->cores == 0 || step->host == host, "another host");
    hosts = MAX(hosts, host + 1);
    for (uint32_t port = 0; step->processor->takes[port] != NULL; port++) {
        for (uint32_t i = 0; i < index; i++) {
            if (checker->lent[i] && checker->steps[i].consumer == index &&
                checker->steps[i].port == port)
                hosts = pack(checker, i, loads, hosts);
        }
    }
    return hosts;
}

/* In the random problems, a site has one term for all that it runs. */
static void judge_lent_hosts(Checker *checker, uint32_t index)
{
    uint32_t site = checker->steps[index].site;
    OrcaDecision run = may_run(checker, NULL, site);
    double hosts = pack(checker, index, (double[MAX_STEPS]){0}, 0);

    checker->hosts[site] += hosts;
    require(checker,
            checker->hosts[site] <= MIN(checker->problem->capacities[site].free_hosts, run.hosts),
            "too few hosts");
    checker->judgement.score += hosts * run.price_per_host_h;
    checker->judgement.price_per_h += hosts * as_money(&run, run.price_per_host_h);
}

static void judge_hop(Checker *checker, uint32_t index, uint32_t to)
{
    uint32_t from = checker->steps[index].site;
    OrcaWanLink link = orca_agreements_link(checker->problem->agreements, from, to);
    double bytes_per_s = checker->streams[index].bytes_per_s;
    double price = 0, money = 0, limit = INFINITY, home_limit = INFINITY;
    uint32_t home = checker->problem->home;

    for (uint32_t i = 0; i <= index; i++) {
        if (checker->steps[i].source == NULL || !is_below(checker, i, index))
            continue;

        OrcaDecision decision = may_read(checker, i, to);
        require(checker, decision.allowed, "may not read");
        if (checker->departed[i] || from == to)
            continue;
        checker->departed[i] = TRUE;
        limit = MIN(limit, decision.bytes_per_s);
        decision = may_read(checker, i, home);
        price = MAX(price, decision.price_per_gb);
        money = MAX(money, as_money(&decision, decision.price_per_gb));
        home_limit = MIN(home_limit, decision.bytes_per_s);
    }
    if (from == to)
        return;
    if (checker->lent[index])
        judge_lent_hosts(checker, index);
    meter(checker, &checker->shares[from][to], bytes_per_s, limit);
    if (to != home)
        meter(checker, &checker->shares[from][home], bytes_per_s, home_limit);
    checker->carried[from][to] += bytes_per_s;
    require(checker, link.bytes_per_s == 0 || within(checker->carried[from][to], link.bytes_per_s),
            "a full link");
    checker->streams[index].latency_s += (double)link.latency_ns / 1e9;
    checker->judgement.wan_bytes_per_s += bytes_per_s;
    checker->judgement.price_per_h += money * bytes_per_s * 3.6e-6;
    checker->judgement.score += (price + 0.05) * bytes_per_s * 3.6e-6 +
                                (link.bytes_per_s > 0 ? 0.1 * bytes_per_s / link.bytes_per_s : 0);
}

static void judge_result(Checker *checker)
{
    const OrcaGoal *goal = &checker->problem->goal;

    for (const char *const *tag = goal->tags; *tag != NULL; tag++) {
        gboolean found = FALSE;

        for (const OrcaPlanStep *step = checker->steps; step < checker->steps + checker->count;
             step++)
            found |=
                g_strv_contains(step->source ? step->source->tags : step->processor->tags, *tag);
        require(checker, found, "a missing tag");
    }
    checker->judgement.score += checker->streams[checker->count - 1].latency_s;
    require(checker, checker->streams[checker->count - 1].quality >= goal->quality, "low quality");
    require(checker, within(checker->judgement.price_per_h, goal->budget_per_h), "over budget");
}

Judgement judge_plan(const OrcaProblem *problem, const OrcaPlanStep *steps, uint32_t count)
{
    Checker checker = {.problem = problem, .steps = steps, .count = count};

    g_assert_true(count > 0 && count <= MAX_STEPS && problem->capacity_count <= MAX_SITES);
    for (uint32_t i = 0; i < count && checker.judgement.fault == NULL; i++) {
        const OrcaSourceRecord *source = steps[i].source;
        uint32_t to = i + 1 < count ? steps[steps[i].consumer].site : problem->home;

        if (source != NULL) {
            checker.origins[i] = source->origin;
            checker.streams[i] = (Stream){
                source->rate_per_s, source->rate_per_s * source->tuple_bytes, source->quality, 0};
        } else {
            judge_processor(&checker, i);
        }
        if (to != steps[i].site || i + 1 == count)
            judge_hop(&checker, i, to);
    }
    judge_result(&checker);
    return checker.judgement;
}

/* Steps are filled in from the end of the array, so that consumers come last. */
typedef struct {
    const OrcaProblem *problem;
    OrcaPlanStep steps[MAX_STEPS];
    Judgement best;
} Enumeration;

typedef struct Gap {
    const char *type;
    uint32_t consumer;
    uint32_t port;
    const struct Gap *next;
} Gap;

static void judge_tree(Enumeration *all, uint32_t first)
{
    OrcaPlanStep steps[MAX_STEPS];
    uint32_t count = MAX_STEPS - first;

    for (uint32_t i = 0; i < count; i++) {
        steps[i] = all->steps[first + i];
        steps[i].consumer = i + 1 < count ? steps[i].consumer - first : ORCA_NO_INDEX;
    }

    Judgement found = judge_plan(all->problem, steps, count);
    if (found.fault == NULL &&
        (all->best.fault != NULL || found.misplaced < all->best.misplaced ||
         (found.misplaced == all->best.misplaced && found.score < all->best.score)))
        all->best = found;
}

static gboolean is_downstream(const Enumeration *all, uint32_t step, const char *name)
{
    while (step != ORCA_NO_INDEX && !g_str_equal(all->steps[step].processor->name, name))
        step = all->steps[step].consumer;
    return step != ORCA_NO_INDEX;
}

static void fill(Enumeration *all, uint32_t first, const Gap *gap)
{
    const OrcaProblem *problem = all->problem;

    if (gap == NULL) {
        judge_tree(all, first);
        return;
    }

    uint32_t at = first - 1;
    for (uint32_t i = 0; i < problem->source_count; i++) {
        const OrcaSourceRecord *source = &problem->sources[i];

        all->steps[at] =
            (OrcaPlanStep){source->origin.site, source, NULL, gap->consumer, .port = gap->port};
        if (g_str_equal(source->origin.type, gap->type))
            fill(all, at, gap->next);
    }
    for (uint32_t site = 0; site < problem->capacity_count; site++) {
        for (uint32_t i = 0; i < problem->capacities[site].processor_count; i++) {
            const OrcaProcessor *processor = &problem->capacities[site].processors[i];
            Gap second = {processor->takes[1], at, 1, gap->next};
            Gap both = {processor->takes[0], at, 0, second.type != NULL ? &second : gap->next};

            all->steps[at] =
                (OrcaPlanStep){site, NULL, processor, gap->consumer, .port = gap->port};
            if (g_str_equal(processor->gives, gap->type) &&
                !is_downstream(all, gap->consumer, processor->name))
                fill(all, at, &both);
        }
    }
}

Judgement exhaustive_best(const OrcaProblem *problem)
{
    Enumeration all = {.problem = problem, .best.fault = "no plan"};

    fill(&all, MAX_STEPS, &(Gap){problem->goal.type, ORCA_NO_INDEX, 0, NULL});
    return all.best;
}
