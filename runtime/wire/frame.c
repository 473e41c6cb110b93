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

GBytes *frame_pack(FrameKind kind, const OrcaShape *shape, const void *value)
{
    g_autoptr(GBytes) body = orca_pack(shape, value);
    FrameHeader header = frame_header(kind, g_bytes_get_size(body));
    GByteArray *frame = g_byte_array_sized_new((guint)(sizeof header + header.body_bytes));

    g_byte_array_append(frame, (const guint8 *)&header, sizeof header);
    g_byte_array_append(frame, g_bytes_get_data(body, NULL), (guint)header.body_bytes);
    return g_byte_array_free_to_bytes(frame);
}

void *frame_unpack(FrameKind kind, const OrcaShape *shape, gboolean (*is_valid)(const void *value),
                   GBytes *frame, const char **why)
{
    size_t size;
    const void *data = g_bytes_get_data(frame, &size);

    *why = frame_check(data, size, kind);
    if (*why)
        return NULL;

    g_autoptr(GBytes) body =
        g_bytes_new_from_bytes(frame, sizeof(FrameHeader), size - sizeof(FrameHeader));
    void *value = orca_unpack(shape, body);
    if (value && is_valid(value))
        return value;
    orca_unpacked_free(value);
    *why = "its body is malformed";
    return NULL;
}
