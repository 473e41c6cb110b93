/* Stores made-up runs. */
#include "tests/analysis/ledger.h"

Ledger *ledger_new(void)
{
    Ledger *ledger = g_new0(Ledger, 1);
    ledger->trial = trial_new();
    ledger->store = store_open(trial_path(ledger->trial, "results.db"), STORE_CREATE, NULL);
    g_assert_nonnull(ledger->store);
    ledger->setup = (OrcaSetup){.name = "made-up", .seed = 1};
    ledger->heading = (RunHeading){
        .setup = &ledger->setup,
        .world = "tuple",
        .policy = "static",
        .path = "/made-up.xml",
        .resolved = "<scenario/>",
        .speed = NAN,
        .resolution = {.push_ns = 3 * NS_PER_S, .duration_ns = 600 * NS_PER_S},
    };
    return ledger;
}

void ledger_free(Ledger *ledger)
{
    g_clear_pointer(&ledger->writer, writer_free);
    g_clear_pointer(&ledger->store, store_close);
    trial_free(ledger->trial);
    g_free(ledger);
}

static void begin(Ledger *ledger, const RunHeading *heading)
{
    g_autoptr(GError) error = NULL;
    ledger->writer = writer_begin(ledger->store, heading, &error);
    g_assert_no_error(error);
}

void ledger_begin(Ledger *ledger)
{
    begin(ledger, &ledger->heading);
}

void ledger_begin_real(Ledger *ledger)
{
    RunHeading heading = ledger->heading;
    heading.world = "real";
    heading.speed = 1;
    begin(ledger, &heading);
}

void ledger_end(Ledger *ledger)
{
    g_assert_true(writer_advance(ledger->writer, ledger->heading.resolution.duration_ns, NULL));
    g_assert_true(writer_drain(ledger->writer, NULL));
    g_assert_true(writer_end(ledger->writer, "complete", NULL, NULL, NULL));
    g_clear_pointer(&ledger->writer, writer_free);
}

void ledger_record(Ledger *ledger, double time_s, OrcaRecord record)
{
    OrcaRecorder *recorder = writer_recorder(ledger->writer);
    record.time_ns = llround(time_s * 1e9);
    if (record.site == NULL && record.kind != ORCA_RECORD_FIGURE)
        record.site = "main";
    if (record.orchestrator == NULL)
        record.orchestrator = "boss";
    recorder->record(recorder, &record);
}

void ledger_figure(Ledger *ledger, const char *name, double value)
{
    ledger_record(ledger, 0, (OrcaRecord){ORCA_RECORD_FIGURE, .name = name, .value = value});
}

OrcaSample ledger_blank_sample(double time_s, uint32_t replica)
{
    OrcaSample sample = {.replica = replica, .sampled_ns = llround(time_s * 1e9)};
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        sample.values[i] = NAN;
    return sample;
}

void ledger_sample(Ledger *ledger, const char *name, const OrcaSample *sample)
{
    ledger_record(
        ledger, ns_to_seconds(sample->sampled_ns),
        (OrcaRecord){ORCA_RECORD_SAMPLE, .job = "Shop", .subject = name, .sample = sample});
}
