/* The shapes of the core's messages. Journals depend on the names and on their order: add members
 * anywhere, but rename and move none. An array's count is the array's own. */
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
    ORCA_ARRAY_MEMBER(OrcaSample, readings, reading_count, &reading_shape),
    {0},
};
const OrcaShape orca_sample_shape = {sizeof(OrcaSample), sample_members};

static const OrcaMember vertex_samples_members[] = {
    ORCA_MEMBER(OrcaVertexSamples, parallelism, U32),
    ORCA_ARRAY_MEMBER(OrcaVertexSamples, samples, count, &orca_sample_shape),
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
static const OrcaShape peer_shape = {sizeof(OrcaPeer), NULL};

static const OrcaMember submission_members[] = {
    ORCA_MEMBER(OrcaSubmission, application, NODE),   ORCA_MEMBER(OrcaSubmission, params, TEXTS),
    ORCA_MEMBER(OrcaSubmission, fusion, TEXTS),       ORCA_MEMBER(OrcaSubmission, exclusive, U32),
    ORCA_MEMBER(OrcaSubmission, exclusive_size, U32), {0},
};
static const OrcaShape submission_shape = {sizeof(OrcaSubmission), submission_members};

static const OrcaMember request_members[] = {
    ORCA_MEMBER(OrcaRequest, kind, U32),
    ORCA_MEMBER(OrcaRequest, action, U32),
    ORCA_MEMBER(OrcaRequest, job, U32),
    ORCA_MEMBER(OrcaRequest, unit, U32),
    ORCA_MEMBER(OrcaRequest, vertex, U32),
    ORCA_MEMBER(OrcaRequest, replica, U32),
    ORCA_MEMBER(OrcaRequest, parallelism, U32),
    ORCA_MEMBER(OrcaRequest, host, U32),
    ORCA_MEMBER(OrcaRequest, as_of_ns, U64),
    ORCA_MEMBER(OrcaRequest, name, TEXT),
    ORCA_MEMBER(OrcaRequest, text, TEXT),
    ORCA_MEMBER(OrcaRequest, arguments, TEXTS),
    ORCA_MEMBER(OrcaRequest, submission, STRUCT, .shape = &submission_shape),
    ORCA_MEMBER(OrcaRequest, state, BYTES),
    ORCA_MEMBER(OrcaRequest, transaction, U64),
    ORCA_MEMBER(OrcaRequest, priority, U32),
    ORCA_MEMBER(OrcaRequest, on, U32),
    {0},
};
const OrcaShape orca_request_shape = {sizeof(OrcaRequest), request_members};

static const OrcaMember mark_members[] = {
    ORCA_MEMBER(OrcaMark, wake_ns, U64), ORCA_MEMBER(OrcaMark, events, U64),
    ORCA_MEMBER(OrcaMark, epochs, U64),  ORCA_MEMBER(OrcaMark, actions, U32),
    ORCA_MEMBER(OrcaMark, jobs, U32),    {0},
};
const OrcaShape orca_mark_shape = {sizeof(OrcaMark), mark_members};

static const OrcaMember notice_members[] = {
    ORCA_MEMBER(OrcaNotice, kind, U32),
    ORCA_MEMBER(OrcaNotice, action, U32),
    ORCA_MEMBER(OrcaNotice, outcome, U32),
    ORCA_MEMBER(OrcaNotice, job, U32),
    ORCA_MEMBER(OrcaNotice, unit, U32),
    ORCA_MEMBER(OrcaNotice, vertex, U32),
    ORCA_MEMBER(OrcaNotice, replica, U32),
    ORCA_MEMBER(OrcaNotice, host, U32),
    ORCA_MEMBER(OrcaNotice, cores, U32),
    ORCA_MEMBER(OrcaNotice, up, U32),
    ORCA_MEMBER(OrcaNotice, epoch, U64),
    ORCA_MEMBER(OrcaNotice, detected_ns, U64),
    ORCA_MEMBER(OrcaNotice, name, TEXT),
    ORCA_MEMBER(OrcaNotice, text, TEXT),
    ORCA_MEMBER(OrcaNotice, subject, TEXT),
    ORCA_MEMBER(OrcaNotice, tags, TEXTS),
    ORCA_MEMBER(OrcaNotice, application, NODE),
    ORCA_FLAT_MEMBER(OrcaNotice, peers, count, &peer_shape),
    ORCA_ARRAY_MEMBER(OrcaNotice, jobs, count, &job_samples_shape),
    ORCA_MEMBER(OrcaNotice, checkpoint, U32),
    ORCA_MEMBER(OrcaNotice, as_of_ns, U64),
    ORCA_MEMBER(OrcaNotice, bytes, U64),
    ORCA_MEMBER(OrcaNotice, state, BYTES),
    ORCA_MEMBER(OrcaNotice, request, POINTER, .shape = &orca_request_shape),
    ORCA_MEMBER(OrcaNotice, mark, POINTER, .shape = &orca_mark_shape),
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
    ORCA_MEMBER(OrcaCommand, checkpoint, U32),
    ORCA_MEMBER(OrcaCommand, origin_ns, U64),
    ORCA_MEMBER(OrcaCommand, as_of_ns, U64),
    ORCA_MEMBER(OrcaCommand, tuples, U64),
    ORCA_MEMBER(OrcaCommand, name, TEXT),
    ORCA_MEMBER(OrcaCommand, text, TEXT),
    ORCA_MEMBER(OrcaCommand, submission, POINTER, .shape = &submission_shape),
    ORCA_NAMED_MEMBER("parcel", OrcaCommand, blob, BYTES),
    ORCA_FLAT_MEMBER(OrcaCommand, peers, parallelism, &peer_shape),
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
    ORCA_MEMBER(OrcaInput, accepted, U32),
    ORCA_MEMBER(OrcaInput, text, TEXT),
    ORCA_MEMBER(OrcaInput, blob, BYTES),
    ORCA_ARRAY_MEMBER(OrcaInput, requests, request_count, &orca_request_shape),
    {0},
};
const OrcaShape orca_input_shape = {sizeof(OrcaInput), input_members};
