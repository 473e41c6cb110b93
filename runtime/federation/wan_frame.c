/* Encodes and decodes frames. */
#include "runtime/federation/wan_frame.h"

#include "runtime/wire/frame.h"

static const OrcaMember wan_frame_members[] = {
    ORCA_MEMBER(WanFrame, kind, U32),
    ORCA_MEMBER(WanFrame, name, TEXT),
    ORCA_NAMED_MEMBER("accord", WanFrame, config_hash, U64),
    ORCA_MEMBER(WanFrame, arrive_ns, U64),
    ORCA_MEMBER(WanFrame, number, U64),
    ORCA_MEMBER(WanFrame, first, U64),
    ORCA_MEMBER(WanFrame, count, U32),
    ORCA_MEMBER(WanFrame, session, U32),
    ORCA_MEMBER(WanFrame, ready, U32),
    ORCA_MEMBER(WanFrame, echo_ns, U64),
    ORCA_MEMBER(WanFrame, clock_ns, U64),
    ORCA_MEMBER(WanFrame, origin_ns, U64),
    ORCA_MEMBER(WanFrame, run_id, U64),
    ORCA_MEMBER(WanFrame, text, TEXT),
    ORCA_MEMBER(WanFrame, bytes, BYTES),
    {0},
};
static const OrcaShape wan_frame_shape = {sizeof(WanFrame), wan_frame_members};

GBytes *wan_frame_encode(const WanFrame *frame)
{
    return frame_pack(FRAME_WAN, &wan_frame_shape, frame);
}

/* Its times are bounded, so that no sum of them overflows. */
static gboolean is_valid(const void *value)
{
    const WanFrame *frame = value;
    const int64_t times_ns[] = {frame->arrive_ns, frame->echo_ns, frame->clock_ns,
                                frame->origin_ns};

    for (size_t i = 0; i < G_N_ELEMENTS(times_ns); i++)
        if (times_ns[i] < -INT64_MAX / 4 || times_ns[i] > INT64_MAX / 4)
            return FALSE;
    return (guint)frame->kind < WAN_FRAME_KIND_COUNT && frame->name;
}

WanFrame *wan_frame_decode(GBytes *encoded, const char **why)
{
    return frame_unpack(FRAME_WAN, &wan_frame_shape, is_valid, encoded, why);
}
