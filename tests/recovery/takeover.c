/* A job starts from another's checkpoint, in a world that knows nothing else of that job. */
#include "base/quantity.h"
#include "orca/model/checkpoint.h"
#include "sim/engine.h"
#include "tests/support/fixture.h"

#define KEYS 50
#define TUPLES 1000

/* Each key's count and sum of serials, as its last operator emitted them when it finished. */
static uint64_t finished[KEYS][2];

static void pass(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    orca_emit(op, port, tuple);
}

static void count(OrcaOperator *op, G_GNUC_UNUSED uint32_t port, const OrcaTuple *tuple)
{
    uint64_t(*sums)[2] = op->state;

    sums[tuple->key][0]++;
    sums[tuple->key][1] += tuple->serial;
}

static void save(OrcaOperator *op)
{
    uint64_t(*sums)[2] = op->state;

    for (uint64_t key = 0; key < KEYS; key++)
        if (sums[key][0] > 0)
            orca_save(op, key, sums[key], sizeof sums[key]);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    memcpy((uint64_t(*)[2])op->state + *key, data, size);
}

/* A key that two replicas have would be a fault of the dealing. */
static void finish(OrcaOperator *op)
{
    uint64_t(*sums)[2] = op->state;

    for (uint64_t key = 0; key < KEYS; key++) {
        if (sums[key][0] == 0)
            continue;
        g_assert_cmpuint(finished[key][0], ==, 0);
        memcpy(finished[key], sums[key], sizeof sums[key]);
    }
}

static const OrcaOperatorKind source = {sizeof source, ORCA_ROLE_SOURCE, "Source", .process = pass};
static const OrcaOperatorKind counter = {sizeof counter,
                                         ORCA_ROLE_SINK,
                                         "Count",
                                         .flags = ORCA_KEYED,
                                         .state_size = sizeof finished,
                                         .process = count,
                                         .finish = finish,
                                         .save = save,
                                         .restore = restore};
static const OrcaOperatorKind *const kinds[] = {&source, &counter, NULL};

typedef struct {
    OrcaRecorder recorder;
    Scenario *scenario;
    RunPlan plan;
    OrcaSite *site;
    const SimEngineKind *kind;
    SimEngine *engine;
    int64_t now_ns;
    GQueue inputs;
    char *refusal;
    GBytes *checkpoint;
    double offered;
    double replayed;
} World;

static void record(OrcaRecorder *recorder, const OrcaRecord *line)
{
    if (line->kind == ORCA_RECORD_FIGURE && g_str_equal(line->name, "tuples_offered"))
        ((World *)recorder)->offered = line->value;
    if (line->kind == ORCA_RECORD_FIGURE && g_str_equal(line->name, "tuples_replayed"))
        ((World *)recorder)->replayed = line->value;
}

static void hear(void *data, G_GNUC_UNUSED uint32_t site, const OrcaInput *input,
                 G_GNUC_UNUSED const OrcaSample *samples, G_GNUC_UNUSED uint32_t sample_count)
{
    g_queue_push_tail(&((World *)data)->inputs, g_memdup2(input, sizeof *input));
    if (input->blob != NULL)
        g_bytes_ref(input->blob);
}

static void step(World *world, OrcaInput input)
{
    OrcaCommands commands;

    input.now_ns = world->now_ns;
    orca_site_step(world->site, &input, &commands);
    for (uint32_t i = 0; i < commands.count; i++) {
        const OrcaNotice *notice = commands.items[i].notice;

        if (notice == NULL) {
            world->kind->execute(world->engine, &commands.items[i]);
        } else if (notice->kind == ORCA_NOTICE_OUTCOME &&
                   notice->answer.outcome == ORCA_OUTCOME_REFUSED) {
            world->refusal = g_strdup(notice->text);
        } else if (notice->kind == ORCA_NOTICE_CHECKPOINT && notice->checkpoint.state != NULL) {
            g_clear_pointer(&world->checkpoint, g_bytes_unref);
            world->checkpoint = g_bytes_ref(notice->checkpoint.state);
        }
    }
}

static void run_until(World *world, int seconds)
{
    while (world->now_ns < seconds * NS_PER_S || world->inputs.length > 0) {
        g_autofree OrcaInput *input = g_queue_pop_head(&world->inputs);
        int64_t wake_ns = orca_site_wake_ns(world->site);

        if (input != NULL) {
            step(world, *input);
            g_clear_pointer(&input->blob, g_bytes_unref);
        } else if (wake_ns <= world->now_ns) {
            step(world, (OrcaInput){.kind = ORCA_INPUT_TICK});
        } else {
            world->now_ns = world->kind->advance(world->engine, MIN(wake_ns, seconds * NS_PER_S));
        }
    }
}

static World *world_new(const SimEngineKind *kind, const char *in, const char *counts)
{
    World *world = g_new0(World, 1);
    g_autofree char *xml = g_strdup_printf(
        "<scenario name='t' duration='1h'><hosts name='h' count='2'/>"
        "<application name='A' recovery='resume'><operator name='in' kind='Source' rate='20/s' "
        "count='%d' keys='uniform(%d)' %s/><operator kind='Count' input='in' %s/>"
        "</application></scenario>",
        TUPLES, KEYS, in, counts);

    memset(finished, 0, sizeof finished);
    world->recorder.record = record;
    world->scenario = fixture_scenario(xml, kinds);
    world->plan = (RunPlan){world->scenario->setup, world->scenario->traces, NULL,
                            .recorder = &world->recorder};
    world->site = orca_site_new(world->plan.setup, 0, NULL);
    world->kind = kind;
    world->engine = kind->create(&world->plan, hear, world, NULL);
    step(world, (OrcaInput){.kind = ORCA_INPUT_ATTACH});
    return world;
}

static void world_free(World *world)
{
    world->kind->free(world->engine);
    orca_site_free(world->site);
    scenario_free(world->scenario);
    g_clear_pointer(&world->checkpoint, g_bytes_unref);
    g_free(world->refusal);
    g_free(world);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(World, world_free)

static void submit(World *world, const char *name, GBytes *state, int counted_until_s)
{
    OrcaRequest request = {ORCA_REQUEST_SUBMIT,
                           1,
                           .name = name,
                           .submit.state = state,
                           .submit.as_of_ns = counted_until_s * NS_PER_S,
                           .submit.submission.application =
                               world->plan.setup->applications->pdata[0]};

    step(world, (OrcaInput){ORCA_INPUT_REQUESTS, .requests = &request, .request_count = 1});
}

/* It is submitted at 3 s, takes checkpoints at 13 s and 23 s, and is lost at 28 s. */
static World *first_site(const SimEngineKind *kind)
{
    World *world = world_new(kind, "partitions='4'", "name='count' parallelism='2'");

    run_until(world, 3);
    submit(world, "A", NULL, 0);
    run_until(world, 28);
    g_assert_true(kind->finish(world->engine, 0, NULL));
    return world;
}

static void test_takeover(const void *data)
{
    const SimEngineKind *kind = data;
    g_autoptr(World) lost = first_site(kind);
    g_autoptr(World) undisturbed = first_site(kind);
    uint64_t wanted[KEYS][2];

    run_until(undisturbed, 100);
    memcpy(wanted, finished, sizeof wanted);

    g_autoptr(World) backup =
        world_new(kind, "partitions='4' parallelism='3'", "name='count' parallelism='5'");
    run_until(backup, 40);
    submit(backup, "another-name", lost->checkpoint, 28);
    run_until(backup, 100);
    g_assert_true(orca_site_drained(backup->site));
    g_assert_true(kind->finish(backup->engine, 0, NULL));
    g_assert_cmpmem(finished, sizeof finished, wanted, sizeof wanted);
    g_assert_cmpfloat_with_epsilon(lost->offered + backup->offered, TUPLES, 1.1);

    /* Five seconds of Poisson arrivals, within three deviations. */
    g_assert_cmpfloat_with_epsilon(backup->replayed, 100, 30);

    uint64_t serials = 0;
    for (int key = 0; key < KEYS; key++)
        serials += finished[key][1];
    g_assert_cmpuint(serials, ==, kind == &sim_tuple_engine ? TUPLES * (TUPLES - 1) / 2 : 0);
}

static void test_misfits(void)
{
    static const char *const cases[][3] = {
        {"partitions='2'", "name='count'", "*'in' had 4 partitions*"},
        {"partitions='4'", "name='count' key-groups='7'", "*'count' had 128 key-groups*"},
        {"partitions='4'", "name='other'", "*state of an operator 'count'*"},
    };
    g_autoptr(World) lost = first_site(&sim_tuple_engine);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(World) backup = world_new(&sim_tuple_engine, cases[i][0], cases[i][1]);

        submit(backup, "A", lost->checkpoint, 0);
        g_assert_true(g_pattern_match_simple(cases[i][2], backup->refusal));
        g_assert_cmpuint(orca_site_pe_count(backup->site), ==, 0);
    }
}

static void test_any_damage_is_found(void)
{
    g_autoptr(World) lost = first_site(&sim_tuple_engine);
    g_autoptr(OrcaCheckpoint) whole = orca_checkpoint_open(lost->checkpoint, NULL);
    size_t size = g_bytes_get_size(lost->checkpoint);

    g_assert_cmpuint(whole->number, ==, 2);
    g_assert_cmpint(whole->taken_ns, ==, 23 * NS_PER_S);
    g_assert_nonnull(lost->checkpoint);
    for (size_t at = 0; at < size; at += 7) {
        guint8 *copy = g_memdup2(g_bytes_get_data(lost->checkpoint, NULL), size);
        g_autoptr(GBytes) flipped = g_bytes_new_take(copy, size);
        g_autoptr(GBytes) cut = g_bytes_new_from_bytes(lost->checkpoint, 0, at);

        copy[at] ^= 1;
        g_assert_null(orca_checkpoint_open(flipped, NULL));
        g_assert_null(orca_checkpoint_open(cut, NULL));
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/takeover/tuple", &sim_tuple_engine, test_takeover);
    g_test_add_data_func("/takeover/flow", &sim_flow_engine, test_takeover);
    g_test_add_func("/takeover/misfits", test_misfits);
    g_test_add_func("/takeover/damage", test_any_damage_is_found);
    return g_test_run();
}
