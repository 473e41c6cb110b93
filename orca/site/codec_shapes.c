/* The shapes of the core's messages. Results and logbooks hold notices, records and commands, so
 * add members to those anywhere, but rename and move none. An array's count is the array's own. */
#include "orca/site/codec.h"

static const OrcaMember reading_members[] = {
    ORCA_MEMBER(OrcaReading, name, INTERNED),
    ORCA_MEMBER(OrcaReading, port, U32),
    ORCA_MEMBER(OrcaReading, counter, U32),
    ORCA_MEMBER(OrcaReading, value, U64),
    {0},
};
static const OrcaShape reading_shape = {sizeof(OrcaReading), reading_members};

static const OrcaMember sample_members[] = {
    ORCA_MEMBER(OrcaSample, vertex, U32),
    ORCA_MEMBER(OrcaSample, replica, U32),
    ORCA_MEMBER(OrcaSample, sampled_ns, U64),
    ORCA_MEMBER(OrcaSample, started_ns, U64),
    ORCA_MEMBER(OrcaSample, values, RAW),
    ORCA_MEMBER(OrcaSample, in_hand, U64),
    ORCA_ARRAY_MEMBER(OrcaSample, readings, reading_count, &reading_shape),
    {0},
};
const OrcaShape orca_sample_shape = {sizeof(OrcaSample), sample_members};

static const OrcaShape offsets_shape = {sizeof(OrcaOffsets), NULL};

static const OrcaMember vertex_samples_members[] = {
    ORCA_MEMBER(OrcaVertexSamples, parallelism, U32),
    ORCA_ARRAY_MEMBER(OrcaVertexSamples, samples, count, &orca_sample_shape),
    ORCA_FLAT_MEMBER(OrcaVertexSamples, offsets, partitions, &offsets_shape),
    ORCA_MEMBER(OrcaVertexSamples, offsets_ns, U64),
    {0},
};
static const OrcaShape vertex_samples_shape = {sizeof(OrcaVertexSamples), vertex_samples_members};

static const OrcaMember job_samples_members[] = {
    ORCA_MEMBER(OrcaJobSamples, job, U32),
    ORCA_ARRAY_MEMBER(OrcaJobSamples, vertices, vertex_count, &vertex_samples_shape),
    {0},
};
static const OrcaShape job_samples_shape = {sizeof(OrcaJobSamples), job_samples_members};

/* A layout has one for every replica, and is sent at each change to any of them. */
static const OrcaShape pe_status_shape = {sizeof(OrcaPeStatus), NULL};

static const OrcaMember submission_members[] = {
    ORCA_MEMBER(OrcaSubmission, application, NODE),   ORCA_MEMBER(OrcaSubmission, params, TEXTS),
    ORCA_MEMBER(OrcaSubmission, fusion, TEXTS),       ORCA_MEMBER(OrcaSubmission, exclusive, U32),
    ORCA_MEMBER(OrcaSubmission, exclusive_size, U32), {0},
};
static const OrcaShape submission_shape = {sizeof(OrcaSubmission), submission_members};

#define REQUEST_VARIANT(member, wire, ...)                                                         \
    ORCA_MEMBER(OrcaRequest, member, wire, .kinds = __VA_ARGS__),

static const OrcaMember request_members[] = {
    ORCA_MEMBER(OrcaRequest, kind, U32),        ORCA_MEMBER(OrcaRequest, action, U32),
    ORCA_MEMBER(OrcaRequest, job, U32),         ORCA_MEMBER(OrcaRequest, name, TEXT),
    ORCA_MEMBER(OrcaRequest, text, TEXT),       ORCA_MEMBER(OrcaRequest, arguments, TEXTS),
    ORCA_MEMBER(OrcaRequest, transaction, U64), ORCA_REQUEST_VARIANTS(REQUEST_VARIANT){0},
};
const OrcaShape orca_request_shape = {sizeof(OrcaRequest), request_members};

static const OrcaMember mark_members[] = {
    ORCA_MEMBER(OrcaMark, wake_ns, U64), ORCA_MEMBER(OrcaMark, events, U64),
    ORCA_MEMBER(OrcaMark, epochs, U64),  ORCA_MEMBER(OrcaMark, actions, U32),
    ORCA_MEMBER(OrcaMark, jobs, U32),    {0},
};
const OrcaShape orca_mark_shape = {sizeof(OrcaMark), mark_members};

#define OF(kind) (1U << ORCA_NOTICE_##kind)
#define VARIANT(name, member, wire, ...)                                                           \
    ORCA_NAMED_MEMBER(name, OrcaNotice, member, wire, .kinds = __VA_ARGS__)

static const OrcaMember notice_members[] = {
    ORCA_MEMBER(OrcaNotice, kind, U32),
    VARIANT("action", answer.action, U32, OF(OUTCOME)),
    VARIANT("outcome", answer.outcome, U32, OF(OUTCOME)),
    VARIANT("outcome", checkpoint.outcome, U32, OF(CHECKPOINT)),
    VARIANT("outcome", inherited.outcome, U32, OF(INHERIT_JOB)),
    ORCA_MEMBER(OrcaNotice, job, U32),
    VARIANT("unit", layout.unit, U32, OF(LAYOUT)),
    VARIANT("unit", failure.unit, U32, OF(PE_FAILED)),
    VARIANT("vertex", stream.vertex, U32, OF(STREAM)),
    VARIANT("replica", failure.replica, U32, OF(PE_FAILED)),
    VARIANT("host", host.number, U32, OF(HOST)),
    VARIANT("host", failure.host, U32, OF(PE_FAILED)),
    VARIANT("cores", host.cores, U32, OF(HOST)),
    VARIANT("up", host.up, U32, OF(HOST)),
    VARIANT("up", stream.connected, U32, OF(STREAM)),
    VARIANT("up", runs_again, U32, OF(SUSPENSION)),
    VARIANT("epoch", host.epoch, U64, OF(HOST)),
    VARIANT("epoch", failure.epoch, U64, OF(PE_FAILED)),
    VARIANT("epoch", callback, U64, OF(SET_ASIDE)),
    VARIANT("detected_ns", host.detected_ns, U64, OF(HOST)),
    VARIANT("detected_ns", failure.detected_ns, U64, OF(PE_FAILED)),
    VARIANT("detected_ns", inherited.asked_ns, U64, OF(INHERIT_JOB)),
    VARIANT("down_ns", down_ns, U64, OF(HOST_NOTICE)),
    VARIANT("date_ns", date_ns, U64, OF(DATE)),
    ORCA_MEMBER(OrcaNotice, name, TEXT),
    ORCA_MEMBER(OrcaNotice, text, TEXT),
    ORCA_MEMBER(OrcaNotice, subject, TEXT),
    VARIANT("tags", host.tags, TEXTS, OF(HOST)),
    VARIANT("tags", takeover.ended_jobs, TEXTS, OF(TAKEOVER)),
    VARIANT("application", answer.application, NODE, OF(OUTCOME)),
    VARIANT("application", inherited_application, NODE, OF(INHERIT_APPLICATION)),
    VARIANT("peers", layout.peers, FLAT, OF(LAYOUT), .shape = &pe_status_shape,
            .count_offset = offsetof(OrcaNotice, layout.count)),
    VARIANT("jobs", metrics.jobs, ARRAY, OF(METRICS), .shape = &job_samples_shape,
            .count_offset = offsetof(OrcaNotice, metrics.count)),
    VARIANT("checkpoint", checkpoint.number, U32, OF(CHECKPOINT) | OF(RESTORED)),
    VARIANT("as_of_ns", checkpoint.began_ns, U64, OF(CHECKPOINT) | OF(RESTORED)),
    VARIANT("bytes", checkpoint.bytes, U64, OF(CHECKPOINT) | OF(RESTORED)),
    VARIANT("state", checkpoint.state, BYTES, OF(CHECKPOINT)),
    VARIANT("request", inherited.request, POINTER, OF(INHERIT_JOB) | OF(INHERIT_ACTION),
            .shape = &orca_request_shape),
    VARIANT("mark", takeover.mark, POINTER, OF(TAKEOVER), .shape = &orca_mark_shape),
    {0},
};
const OrcaShape orca_notice_shape = {sizeof(OrcaNotice), notice_members};

static const OrcaMember record_members[] = {
    ORCA_MEMBER(OrcaRecord, kind, U32),
    ORCA_MEMBER(OrcaRecord, time_ns, U64),
    ORCA_MEMBER(OrcaRecord, site, TEXT),
    ORCA_MEMBER(OrcaRecord, orchestrator, TEXT),
    ORCA_MEMBER(OrcaRecord, seq, U64),
    ORCA_MEMBER(OrcaRecord, cause, U64),
    ORCA_MEMBER(OrcaRecord, name, TEXT),
    ORCA_MEMBER(OrcaRecord, subject, TEXT),
    ORCA_MEMBER(OrcaRecord, job, TEXT),
    ORCA_MEMBER(OrcaRecord, host, TEXT),
    ORCA_MEMBER(OrcaRecord, peer, TEXT),
    ORCA_MEMBER(OrcaRecord, replica, U32),
    ORCA_MEMBER(OrcaRecord, epoch, U64),
    ORCA_MEMBER(OrcaRecord, outcome, U32),
    ORCA_MEMBER(OrcaRecord, detail, TEXT),
    ORCA_MEMBER(OrcaRecord, value, U64),
    ORCA_MEMBER(OrcaRecord, sample, POINTER, .shape = &orca_sample_shape),
    {0},
};
const OrcaShape orca_record_shape = {sizeof(OrcaRecord), record_members};

static const OrcaShape shard_shape = {sizeof(OrcaShard), NULL};

static const OrcaMember command_members[] = {
    ORCA_MEMBER(OrcaCommand, kind, U32),
    ORCA_MEMBER(OrcaCommand, site, U32),
    ORCA_MEMBER(OrcaCommand, orchestrator, U32),
    ORCA_MEMBER(OrcaCommand, job, U32),
    ORCA_MEMBER(OrcaCommand, unit, U32),
    ORCA_MEMBER(OrcaCommand, vertex, U32),
    ORCA_MEMBER(OrcaCommand, replica, U32),
    ORCA_MEMBER(OrcaCommand, parallelism, U32),
    ORCA_MEMBER(OrcaCommand, pe, U32),
    ORCA_MEMBER(OrcaCommand, incarnation, U32),
    ORCA_MEMBER(OrcaCommand, host, U32),
    ORCA_MEMBER(OrcaCommand, control, U32),
    ORCA_MEMBER(OrcaCommand, other_site, U32),
    ORCA_MEMBER(OrcaCommand, other_job, U32),
    ORCA_MEMBER(OrcaCommand, other_vertex, U32),
    ORCA_MEMBER(OrcaCommand, lossy, U32),
    ORCA_MEMBER(OrcaCommand, twinned, U32),
    ORCA_MEMBER(OrcaCommand, pauses, U32),
    ORCA_MEMBER(OrcaCommand, generation, U32),
    ORCA_FLAT_MEMBER(OrcaCommand, shards, shard_count, &shard_shape),
    ORCA_MEMBER(OrcaCommand, home, U32),
    ORCA_MEMBER(OrcaCommand, muted, U32),
    ORCA_MEMBER(OrcaCommand, evicted, U32),
    ORCA_MEMBER(OrcaCommand, checkpoint, U32),
    ORCA_MEMBER(OrcaCommand, origin_ns, U64),
    ORCA_MEMBER(OrcaCommand, as_of_ns, U64),
    ORCA_MEMBER(OrcaCommand, tuples, U64),
    ORCA_MEMBER(OrcaCommand, name, TEXT),
    ORCA_MEMBER(OrcaCommand, text, TEXT),
    ORCA_MEMBER(OrcaCommand, submission, POINTER, .shape = &submission_shape),
    ORCA_NAMED_MEMBER("parcel", OrcaCommand, blob, BYTES),
    ORCA_FLAT_MEMBER(OrcaCommand, peers, parallelism, &pe_status_shape),
    ORCA_MEMBER(OrcaCommand, notice, POINTER, .shape = &orca_notice_shape),
    {0},
};
const OrcaShape orca_command_shape = {sizeof(OrcaCommand), command_members};

static const OrcaMember input_members[] = {
    ORCA_MEMBER(OrcaInput, kind, U32),
    ORCA_MEMBER(OrcaInput, now_ns, U64),
    ORCA_MEMBER(OrcaInput, orchestrator, U32),
    ORCA_MEMBER(OrcaInput, pe, U32),
    ORCA_MEMBER(OrcaInput, incarnation, U32),
    ORCA_MEMBER(OrcaInput, host, U32),
    ORCA_MEMBER(OrcaInput, control, U32),
    ORCA_MEMBER(OrcaInput, lane, U32),
    ORCA_MEMBER(OrcaInput, checkpoint, U32),
    ORCA_MEMBER(OrcaInput, generation, U32),
    ORCA_MEMBER(OrcaInput, partition, U32),
    ORCA_MEMBER(OrcaInput, down_ns, U64),
    ORCA_MEMBER(OrcaInput, stalled, U32),
    ORCA_MEMBER(OrcaInput, name, TEXT),
    ORCA_MEMBER(OrcaInput, accepted, U32),
    ORCA_MEMBER(OrcaInput, injected, U32),
    ORCA_MEMBER(OrcaInput, text, TEXT),
    ORCA_MEMBER(OrcaInput, blob, BYTES),
    ORCA_ARRAY_MEMBER(OrcaInput, requests, request_count, &orca_request_shape),
    {0},
};
const OrcaShape orca_input_shape = {sizeof(OrcaInput), input_members};
