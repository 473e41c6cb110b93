/* Stores made-up runs. */
#include "tests/analysis/recording.h"

Recording *recording_new(void)
{
    Recording *recording = g_new0(Recording, 1);
    recording->trial = trial_new();
    recording->store = store_open(trial_path(recording->trial, "results.db"), STORE_CREATE, NULL);
    g_assert_nonnull(recording->store);
    recording->setup = (OrcaSetup){.name = "made-up", .seed = 1};
    recording->heading = (RunHeading){
        .setup = &recording->setup,
        .world = "tuple",
        .policy = "static",
        .path = "/made-up.xml",
        .resolved = "<scenario/>",
        .speed = NAN,
        .resolution = {.push_ns = 3 * NS_PER_S, .duration_ns = 600 * NS_PER_S},
    };
    return recording;
}

void recording_free(Recording *recording)
{
    g_clear_pointer(&recording->writer, writer_free);
    g_clear_pointer(&recording->store, store_close);
    trial_free(recording->trial);
    g_free(recording);
}

static void begin(Recording *recording, const RunHeading *heading)
{
    g_autoptr(GError) error = NULL;
    recording->writer = writer_begin(recording->store, heading, &error);
    g_assert_no_error(error);
}

void recording_begin(Recording *recording)
{
    begin(recording, &recording->heading);
}

void recording_begin_real(Recording *recording)
{
    RunHeading heading = recording->heading;
    heading.world = "real";
    heading.speed = 1;
    begin(recording, &heading);
}

void recording_end(Recording *recording)
{
    g_assert_true(
        writer_advance(recording->writer, recording->heading.resolution.duration_ns, NULL));
    g_assert_true(writer_drain(recording->writer, NULL));
    g_assert_true(writer_end(recording->writer, "complete", NULL, NULL, NULL));
    g_clear_pointer(&recording->writer, writer_free);
}

void recording_record(Recording *recording, double time_s, OrcaRecord record)
{
    OrcaRecorder *recorder = writer_recorder(recording->writer);
    record.time_ns = llround(time_s * 1e9);
    if (record.site == NULL && record.kind != ORCA_RECORD_FIGURE)
        record.site = "main";
    if (record.orchestrator == NULL)
        record.orchestrator = "boss";
    recorder->record(recorder, &record);
}

void recording_figure(Recording *recording, const char *name, double value)
{
    recording_record(recording, 0, (OrcaRecord){ORCA_RECORD_FIGURE, .name = name, .value = value});
}

OrcaSample recording_blank_sample(double time_s, uint32_t replica)
{
    OrcaSample sample = {.replica = replica, .sampled_ns = llround(time_s * 1e9)};
    for (int i = 0; i < ORCA_BUILTIN_COUNT; i++)
        sample.values[i] = NAN;
    return sample;
}

void recording_sample(Recording *recording, const char *name, const OrcaSample *sample)
{
    recording_record(
        recording, ns_to_seconds(sample->sampled_ns),
        (OrcaRecord){ORCA_RECORD_SAMPLE, .job = "Shop", .subject = name, .sample = sample});
}
