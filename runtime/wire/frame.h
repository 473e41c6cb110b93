/* The envelope of everything that the processes of a run send each other. */
#pragma once

#include "orca/site/codec.h"

#define FRAME_MAGIC UINT32_C(0x50485953) /* "SYHP"; it also tells the byte order */
#define FRAME_VERSION 1
#define FRAME_MAX_BYTES (UINT32_C(256) << 20)

typedef enum {
    FRAME_MESSAGE = 1, /* runtime/wire/message.h */
    FRAME_BATCH,       /* runtime/wire/batch.h */
    FRAME_CALL,        /* to and from a shared service */
    FRAME_WAN,         /* runtime/federation/wan_frame.h */
    FRAME_LOG,         /* runtime/federation/logbook.h */
} FrameKind;

typedef struct {
    uint32_t magic;
    uint16_t version;
    uint16_t kind;
    uint64_t body_bytes;
} FrameHeader;

_Static_assert(sizeof(FrameHeader) == 16, "wire format");

static inline FrameHeader frame_header(FrameKind kind, size_t body_bytes)
{
    return (FrameHeader){FRAME_MAGIC, FRAME_VERSION, (uint16_t)kind, body_bytes};
}

/* NULL if the bytes are one whole frame of this kind; else why not, as a constant phrase. */
const char *frame_check(const void *data, size_t size, FrameKind kind);

/* A whole frame that holds a struct of this shape. */
GBytes *frame_pack(FrameKind kind, const OrcaShape *shape, const void *value);

/* NULL, with a constant phrase in `why`, for anything else. Free it with orca_unpacked_free(). */
void *frame_unpack(FrameKind kind, const OrcaShape *shape, gboolean (*is_valid)(const void *value),
                   GBytes *frame, const char **why);
