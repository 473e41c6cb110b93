/* Encodes and decodes dispatches. */
#include "runtime/federation/wan_frame.h"

#include "runtime/wire/frame.h"

static const OrcaMember dispatch_members[] = {
    ORCA_MEMBER(Dispatch, kind, U32),
    ORCA_MEMBER(Dispatch, name, TEXT),
    ORCA_MEMBER(Dispatch, accord, U64),
    ORCA_MEMBER(Dispatch, arrive_ns, U64),
    ORCA_MEMBER(Dispatch, number, U64),
    ORCA_MEMBER(Dispatch, first, U64),
    ORCA_MEMBER(Dispatch, count, U32),
    ORCA_MEMBER(Dispatch, session, U32),
    ORCA_MEMBER(Dispatch, ready, U32),
    ORCA_MEMBER(Dispatch, echo_ns, U64),
    ORCA_MEMBER(Dispatch, clock_ns, U64),
    ORCA_MEMBER(Dispatch, origin_ns, U64),
    ORCA_MEMBER(Dispatch, text, TEXT),
    ORCA_MEMBER(Dispatch, bytes, BYTES),
    {0},
};
static const OrcaShape dispatch_shape = {sizeof(Dispatch), dispatch_members};

GBytes *dispatch_encode(const Dispatch *dispatch)
{
    return frame_pack(FRAME_DISPATCH, &dispatch_shape, dispatch);
}

/* So that no sum of them overflows. */
static gboolean are_times(const Dispatch *dispatch)
{
    const int64_t times_ns[] = {dispatch->arrive_ns, dispatch->echo_ns, dispatch->clock_ns,
                                dispatch->origin_ns};

    for (size_t i = 0; i < G_N_ELEMENTS(times_ns); i++)
        if (times_ns[i] < -INT64_MAX / 4 || times_ns[i] > INT64_MAX / 4)
            return FALSE;
    return TRUE;
}

Dispatch *dispatch_decode(GBytes *frame, const char **why)
{
    Dispatch *dispatch = frame_unpack(FRAME_DISPATCH, &dispatch_shape, frame, why);

    if (!dispatch ||
        ((guint)dispatch->kind < DISPATCH_KIND_COUNT && dispatch->name && are_times(dispatch)))
        return dispatch;
    orca_unpacked_free(dispatch);
    *why = "its body is malformed";
    return NULL;
}
