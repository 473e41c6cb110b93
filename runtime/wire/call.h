/* The frame with which a lane reserves a server of a shared service, and gets its answer. */
#pragma once

#include "runtime/wire/frame.h"

typedef struct {
    FrameHeader frame;
    uint64_t service;
    int64_t duration_ns;
    int64_t time_ns; /* when the caller came; in the answer, when it has been served */
} Call;
