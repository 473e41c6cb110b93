/* Random federations in the simulator, with all that passes between sites watched.
 *
 * Tuples carry their source and what has sanitized them, and every operator that can get one checks
 * it against the oracle. Messages are read as they leave a federation, by wrapping its step when
 * linking. In a quarter of the runs, home sites plan as if all were allowed, so that only the
 * owners stop them. Nothing is taken from the federation's own log of decisions. Give a number of
 * seeds to run more. */
#include <math.h>
#include <stdio.h>

#include "orca/federation/federation.h"
#include "orca/federation/message/message.h"
#include "orca/federation/planner/planner.h"
#include "plugins/policy.h"
#include "sim/sim.h"
#include "tests/agreements/random_scenario.h"
#include "tests/support/fixture.h"

#define RELABELLED (1 << METHODS)
#define DEPARTED (2 << METHODS)

enum {
    TICKS_PER_S = 10,
    MAX_GAP_TICKS_LENGTH = 3 /* between two tuples of a source that is being read */
};

static guint32 seed_count = 60;

static struct {
    guint32 seed;
    char *xml;
    RandomScenario scenario;
    OrcaAgreements *lax; /* what home sites plan by, if not the real one */
    int last_tick[MAX_SITES * NAMES];
    uint32_t under_quota[LAST_S * TICKS_PER_S + 1]; /* a bit for each source */
    GHashTable *ledger;                             /* "payee entry" to "payer amount" */
    GHashTable *bills;                              /* the same, as sent to the payers */
    double sent_bytes[MAX_SITES];
    double charged[MAX_SITES];
} run;

static struct {
    guint foreign, sanitized, labelled, relayed, records, summaries, full_quotas, charges, refusals;
} seen;

#define REQUIRE(condition, format, ...)                                                            \
    ((condition) ? (void)0 : (void)(fputs(run.xml, stderr), fail(format, __VA_ARGS__)))

static G_GNUC_PRINTF(1, 2) void fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_error("seed %u: %s", run.seed, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

/* Of "site3", "s1", "t2" or "q3-0". */
static int number_in(const char *name)
{
    return name[strcspn(name, "0123456789")] - '0';
}

static CipModelCase case_of(int origin, int marks, int asker, double now_s)
{
    const SourceModel *source = &run.scenario.sources[origin / NAMES][origin % NAMES];

    return (CipModelCase){.ask = ORCA_ASK_READ,
                          .owner = origin / NAMES,
                          .asker = asker,
                          .now_s = now_s,
                          .class = source->class,
                          .type = source->type,
                          .source = origin % NAMES,
                          .stored = source->stored,
                          .methods = marks & (RELABELLED - 1),
                          .label = (marks & RELABELLED) != 0 ? (CipModelLabel){0} : source->label,
                          .user = UNSTATED};
}

static void count_against_quota(int origin, int64_t due_ns)
{
    int tick = (int)(due_ns * TICKS_PER_S / ORCA_SECOND);
    int last = run.last_tick[origin];

    for (int at = tick > last && tick - last <= MAX_GAP_TICKS_LENGTH ? last : tick; at <= tick;
         at++)
        run.under_quota[at] |= 1U << origin;
    run.last_tick[origin] = MAX(last, tick);
}

/* It must have been allowed, for one of `users`, as it left or as it arrived. */
static void inspect(OrcaOperator *op, const OrcaTuple *tuple, int site, const int *users, int count)
{
    const OrcaField *fields = orca_fields(op, ORCA_INPUT, 0);
    int origin = (int)orca_get_int(tuple, &fields[0]);
    int marks = (int)orca_get_int(tuple, &fields[1]);
    gboolean allowed = FALSE;
    gboolean free_of_quota = FALSE;
    CipModelCase question;

    for (int i = 0; i < 2 * count; i++) {
        question = case_of(origin, marks, site,
                           (double)(i % 2 == 0 ? tuple->due_ns : orca_operator_now(op)) / 1e9);
        question.user = users[i / 2];

        CipModelAnswer answer = cip_model_decide(&run.scenario.model, &question);
        allowed |= answer.allowed;
        free_of_quota |= answer.allowed && !answer.under_quota;
    }
    REQUIRE(allowed, "a tuple of s%d at site%d, marked %d, reached %s at site%d at %.3f s",
            origin % NAMES, origin / NAMES, marks, orca_operator_info(op)->job, site,
            (double)orca_operator_now(op) / 1e9);
    if (!free_of_quota)
        count_against_quota(origin, tuple->due_ns);
    if (site == origin / NAMES)
        return;
    seen.foreign++;
    seen.sanitized += (marks & ~DEPARTED) != 0;
    seen.labelled += count == 1 && (marks & RELABELLED) == 0 &&
                     run.scenario.sources[origin / NAMES][origin % NAMES].label.secrecy > 0;
}

static void stamp(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    OrcaTuple *draft = orca_draft(op, port, tuple);

    orca_set_int(draft, orca_fields(op, ORCA_OUTPUT, 0),
                 (int)orca_operator_param(op, "origin")->number);
    orca_emit(op, 0, draft);
}

static void witness(OrcaOperator *op, G_GNUC_UNUSED uint32_t port, const OrcaTuple *tuple)
{
    const OrcaField *fields = orca_fields(op, ORCA_OUTPUT, 0);
    int site = (int)orca_operator_param(op, "where")->number;
    int64_t marks = orca_get_int(tuple, &fields[1]);
    int users[INQUIRIES + 1] = {UNSTATED};

    memcpy(users + 1, run.scenario.users[site], sizeof run.scenario.users[site]);
    inspect(op, tuple, site, users, INQUIRIES + 1);
    if (orca_get_int(tuple, &fields[0]) / NAMES != site)
        marks |= DEPARTED | (int64_t)(site + 1) << (METHODS + 2);
    else if ((marks & DEPARTED) == 0)
        marks |= (int)orca_operator_param(op, "ways")->number;

    OrcaTuple *draft = orca_draft(op, 0, tuple);
    orca_set_int(draft, &fields[1], marks);
    orca_emit(op, 0, draft);
}

static void take_delivery(OrcaOperator *op, G_GNUC_UNUSED uint32_t port, const OrcaTuple *tuple)
{
    const char *inquiry = strchr(orca_operator_info(op)->job, 'q');
    int site = number_in(inquiry);
    int64_t carriers = orca_get_int(tuple, orca_fields(op, ORCA_INPUT, 0) + 1) >> (METHODS + 2);

    inspect(op, tuple, site, &run.scenario.users[site][number_in(strchr(inquiry, '-'))], 1);
    seen.relayed += carriers != 0 && carriers != site + 1;
}

static void pass_on(OrcaOperator *op, G_GNUC_UNUSED uint32_t port, const OrcaTuple *tuple)
{
    orca_emit(op, 0, tuple);
}

static const OrcaParam params[] = {
    {"origin", ORCA_PARAM_INTEGER, "0", .help = "its site times NAMES, plus its number"},
    {"where", ORCA_PARAM_INTEGER, "0", .help = "its site"},
    {"ways", ORCA_PARAM_INTEGER, "0", .help = "the marks that it adds to its own site's tuples"},
    {0},
};

#define KIND(...) (&(const OrcaOperatorKind){sizeof(OrcaOperatorKind), __VA_ARGS__})

static const OrcaOperatorKind *const kinds[] = {
    KIND(ORCA_ROLE_SOURCE, "Stamp", .params = params, .fields = "origin:int,marks:int",
         .process = stamp),
    KIND(.name = "Witness", .params = params, .process = witness),
    KIND(ORCA_ROLE_SINK, "Sink", .process = take_delivery),
    KIND(.name = "Import", .process = pass_on),
    KIND(.name = "Export", .process = pass_on),
    NULL,
};

static gboolean may_discover(int origin, int reader, double now_s)
{
    const SourceModel *source = &run.scenario.sources[origin / NAMES][origin % NAMES];
    const Sanitizer *sanitizers = run.scenario.sanitizers[origin / NAMES][source->type];
    int marks = 0;

    for (int method = 0; method < METHODS; method++)
        marks |= (sanitizers[method] != SANITIZER_NONE) << method |
                 (sanitizers[method] == SANITIZER_RELABELS) << METHODS;

    CipModelCase question = case_of(origin, marks, reader, now_s);
    question.discovers = TRUE;
    return source->exists && cip_model_decide(&run.scenario.model, &question).allowed;
}

/* A summary may be out of date, so anything that could be seen until now counts. */
static int visible_in_branch(int top, int type, int reader, double now_s)
{
    int count = 0;

    for (int origin = 0; origin < run.scenario.model.site_count * NAMES; origin++) {
        gboolean visible = FALSE;
        int site = origin / NAMES;

        while (site != UNSTATED && site != top)
            site = run.scenario.parents[site];
        for (int at_s = 0; at_s <= now_s; at_s += 10)
            visible |= may_discover(origin, reader, at_s);
        count += site == top && visible &&
                 run.scenario.sources[origin / NAMES][origin % NAMES].type == type;
    }
    return count;
}

static void note_entry(GHashTable *book, int payee, guint64 entry, const char *payer, double amount)
{
    char *key = g_strdup_printf("%d %" G_GUINT64_FORMAT, payee, entry);
    char *value = g_strdup_printf("%s %a", payer, amount);
    const char *before = g_hash_table_lookup(book, key);

    REQUIRE(before == NULL || g_str_equal(before, value), "entry %s has two amounts", key);
    if (before == NULL && book == run.ledger)
        run.charged[payee] += amount;
    g_hash_table_replace(book, key, value);
}

static void read_message(const OrcaNode *message, int to, double now_s)
{
    int from = number_in(message_text(message, "sender"));
    int author =
        orca_node_get(message, "author") ? number_in(message_text(message, "author")) : from;

    if (orca_node_is(message, "charge") && number_in(message_text(message, "payer")) == to)
        note_entry(run.bills, from, message_count(message, "entry"), message_text(message, "payer"),
                   message_amount(message, "amount"));
    FOR_EACH (OrcaNode, line, message->children) {
        const char *name = message_text(line, "name");

        if (orca_node_is(message, "answer") &&
            (orca_node_is(line, "source") || orca_node_is(line, "data"))) {
            int origin = author * NAMES + number_in(name);

            REQUIRE(may_discover(origin, to, now_s), "the record of %s at site%d went to site%d",
                    name, author, to);
            seen.records += to != author;
        }
        if (orca_node_is(message, "summary") && orca_node_is(line, "type") && *name == 't') {
            g_auto(GStrv) bins = message_words(line, "qualities");
            double count = g_ascii_strtod(bins[SOURCE_BIN], NULL);

            /* Whoever searches learns what is in it, from where they are referred. */
            for (int reader = 0; reader < run.scenario.model.site_count; reader++)
                REQUIRE(count <= visible_in_branch(from, number_in(name), reader, now_s),
                        "site%d could learn of %g sources of %s under site%d", reader, count, name,
                        from);
            seen.summaries += count > 0;
        }
    }
}

void __real_orca_federation_step(OrcaFederation *federation, const OrcaFederationInput *input,
                                 OrcaFederationCommands *commands);

void __wrap_orca_federation_step(OrcaFederation *federation, const OrcaFederationInput *input,
                                 OrcaFederationCommands *commands)
{
    if (input->kind == ORCA_FEDERATION_TRAFFIC)
        run.sent_bytes[input->bridge.from_site] += (double)input->bytes;
    __real_orca_federation_step(federation, input, commands);
    for (const OrcaFederationCommand *command = commands->items;
         command != NULL && command < commands->items + commands->count; command++) {
        if (command->kind != ORCA_FEDERATION_SEND)
            continue;

        g_autoptr(GBytes) payload = NULL;
        g_autoptr(OrcaNode) message = message_unpack(command->message, &payload);
        read_message(message, (int)command->site, (double)input->now_ns / 1e9);
    }
}

OrcaPlan *__real_orca_plan(const OrcaProblem *problem, GError **error);

OrcaPlan *__wrap_orca_plan(const OrcaProblem *problem, GError **error)
{
    if (run.lax == NULL || problem->source_count == 0)
        return __real_orca_plan(problem, error);

    g_autofree OrcaSourceRecord *sources =
        g_memdup2(problem->sources, problem->source_count * sizeof *sources);
    OrcaProblem reckless = *problem;

    for (uint32_t i = 0; i < problem->source_count; i++)
        sources[i].origin.label = (OrcaLabel){0};
    reckless.agreements = run.lax;
    reckless.sources = sources;
    reckless.goal.user = NULL;

    OrcaPlan *plan = __real_orca_plan(&reckless, error);
    for (uint32_t i = 0; plan != NULL && i < plan->count; i++) {
        if (plan->steps[i].source != NULL)
            plan->steps[i].source = problem->sources + (plan->steps[i].source - sources);
    }
    return plan;
}

static OrcaAgreements *lax_agreements(void)
{
    g_autoptr(GString) xml =
        g_string_new("<cip name='all' grantor='*' grantee='*' default='allow'/>");

    for (int site = 0; site < MAX_SITES; site++)
        g_string_append_printf(xml, "<site name='site%d'/>", site);
    return cip_model_parse(xml->str, NULL);
}

static void record(G_GNUC_UNUSED OrcaRecorder *recorder, const OrcaRecord *entry)
{
    if (entry->kind == ORCA_RECORD_CHARGE)
        note_entry(run.ledger, number_in(entry->host), entry->seq, entry->peer, entry->value);
    if (entry->kind == ORCA_RECORD_WARNING)
        REQUIRE(!g_str_equal(entry->name, "unbuildable"), "%s", entry->detail);
    seen.refusals += entry->kind == ORCA_RECORD_DECISION && entry->outcome != ORCA_OUTCOME_DONE;
}

/* What payers were billed is what payees are credited, and is what left their sites. */
static void check_ledger(void)
{
    GHashTableIter bills;
    char *key, *value;

    for (g_hash_table_iter_init(&bills, run.bills);
         g_hash_table_iter_next(&bills, (void **)&key, (void **)&value);)
        REQUIRE(g_strcmp0(g_hash_table_lookup(run.ledger, key), value) == 0,
                "the ledger lacks the bill %s: %s", key, value);
    for (int site = 0; run.scenario.uniform && site < MAX_SITES; site++) {
        double due = run.sent_bytes[site] / 1e9 * UNIFORM_PRICE;

        REQUIRE(fabs(run.charged[site] - due) <= 1e-9 * due, "site%d charged %g for %g", site,
                run.charged[site], due);
    }
    seen.charges += g_hash_table_size(run.ledger);
}

static void check_quota(void)
{
    int most = 0;

    for (guint tick = 0; tick < G_N_ELEMENTS(run.under_quota); tick++) {
        most = MAX(most, __builtin_popcount(run.under_quota[tick]));
        REQUIRE(most <= MAX(run.scenario.quota_places, 0), "%d sources in %d places at %.1f s",
                most, run.scenario.quota_places, (double)tick / TICKS_PER_S);
    }
    seen.full_quotas += most > 0 && most == run.scenario.quota_places;
}

static gboolean go_on(G_GNUC_UNUSED const RunPlan *plan, G_GNUC_UNUSED int64_t now_ns,
                      G_GNUC_UNUSED GError **error)
{
    return TRUE;
}

static void simulate(guint32 seed)
{
    g_autoptr(GError) error = NULL;
    ScenarioOptions options = fixture_options(kinds);

    memset(&run, 0, sizeof run);
    run.seed = seed;
    run.xml = random_scenario_draw(&run.scenario, seed);
    run.lax = seed % 4 == 1 ? lax_agreements() : NULL;
    run.ledger = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    run.bills = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < G_N_ELEMENTS(run.last_tick); i++)
        run.last_tick[i] = -LAST_S;

    g_autoptr(Scenario) scenario = scenario_load_text(run.xml, "random.xml", &options, &error);
    if (scenario != NULL)
        sim_run(&(RunPlan){scenario->setup, scenario->traces, g_get_tmp_dir(),
                           &(OrcaRecorder){.record = record}, .progress = go_on},
                "tuple", &error);
    REQUIRE(error == NULL, "%s", error->message);
    check_quota();
    check_ledger();
    g_hash_table_unref(run.ledger);
    g_hash_table_unref(run.bills);
    orca_agreements_free(run.lax);
    g_free(run.xml);
}

static void test_cips_are_enforced(void)
{
    for (guint32 seed = 0; seed < seed_count; seed++)
        simulate(seed);
    g_test_message(
        "tuples at other sites %u, sanitized %u, labelled %u, by a third site %u; records %u, "
        "summaries %u, full quotas %u, charges %u, refusals %u",
        seen.foreign, seen.sanitized, seen.labelled, seen.relayed, seen.records, seen.summaries,
        seen.full_quotas, seen.charges, seen.refusals);

    /* A federation in which nothing moved would pass too. */
    g_assert_cmpuint(MIN(MIN(seen.sanitized, seen.labelled), seen.relayed), >, 100);
    g_assert_cmpuint(MIN(MIN(seen.records, seen.refusals), seen.charges), >, 100);
    g_assert_cmpuint(MIN(seen.summaries, seen.full_quotas), >, 5);
}

int main(int argc, char **argv)
{
    static const OrcaPolicy idle = {.size = sizeof idle, .name = "static"};

    g_test_init(&argc, &argv, NULL);
    if (argc > 1)
        seed_count = (guint32)g_ascii_strtoull(argv[1], NULL, 10);
    policy_offer(&idle);
    g_test_add_func("/enforcement/random-federations", test_cips_are_enforced);
    return g_test_run();
}
