/* Checks a frame's envelope. */
#include "runtime/wire/frame.h"

#include <string.h>

const char *frame_check(const void *data, size_t size, FrameKind kind)
{
    FrameHeader header;

    if (size < sizeof header)
        return "it is cut off";
    memcpy(&header, data, sizeof header);
    if (header.magic != FRAME_MAGIC)
        return "it is not a Spyhop frame";
    if (header.version != FRAME_VERSION)
        return "it is from another version of Spyhop";
    if (header.body_bytes > FRAME_MAX_BYTES)
        return "it is oversized";
    if (header.body_bytes > size - sizeof header)
        return "it is cut off";
    if (header.body_bytes < size - sizeof header)
        return "it is longer than it says";
    if (header.kind != kind)
        return "it is of the wrong kind for this socket";
    return NULL;
}
