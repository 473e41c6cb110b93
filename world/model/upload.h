/* A lane's part of a checkpoint on its way over the modelled network, cut into chunks. */
#pragma once

#include "orca/model/setup.h"

#define UPLOAD_MIN_CHUNK_BYTES 16384
#define UPLOAD_MAX_CHUNKS 1024

typedef struct {
    GBytes *part; /* a reference; NULL while there is none */
    uint32_t checkpoint;
    uint64_t left_bytes;
    uint64_t chunk_bytes;
} Upload;

static inline void upload_start(Upload *upload, const OrcaPlatform *platform, uint32_t checkpoint,
                                GBytes *part, uint64_t bytes)
{
    *upload =
        (Upload){g_bytes_ref(part), checkpoint, platform->bandwidth_bytes_per_s > 0 ? bytes : 0,
                 MAX(UPLOAD_MIN_CHUNK_BYTES, bytes / UPLOAD_MAX_CHUNKS)};
}

/* The bytes to put on the link now that the last have left it; 0 when the part has arrived. */
static inline uint64_t upload_next_chunk(Upload *upload)
{
    uint64_t bytes = MIN(upload->left_bytes, upload->chunk_bytes);

    upload->left_bytes -= bytes;
    return bytes;
}

/* How long an operator stands still for a snapshot of this size. */
static inline double snapshot_pause_ns(const OrcaPlatform *platform, uint64_t bytes)
{
    double bytes_per_s = platform->snapshot_bytes_per_s;

    return bytes_per_s > 0 ? (double)bytes / bytes_per_s * 1e9 : 0;
}
