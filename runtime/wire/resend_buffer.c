/* Keeps frames until they are confirmed. */
#include "runtime/wire/resend_buffer.h"

gboolean resend_covers(MessageKind kind)
{
    switch (kind) {
    case MESSAGE_AGENT_HELLO:
    case MESSAGE_WELCOME:
    case MESSAGE_REFUSED:
    case MESSAGE_FETCH:
    case MESSAGE_CHUNK:
    case MESSAGE_BEAT:
    case MESSAGE_BEAT_BACK:
    case MESSAGE_UNKNOWN_PEER:
    case MESSAGE_REJOIN:
    case MESSAGE_REJOINED:
        return FALSE;
    default:
        return TRUE;
    }
}

void resend_keep(ResendBuffer *resend, GBytes *frame)
{
    g_queue_push_tail(&resend->unconfirmed, g_bytes_ref(frame));
}

void resend_confirm(ResendBuffer *resend, uint64_t count)
{
    for (; resend->confirmed < count && resend->unconfirmed.length > 0; resend->confirmed++)
        g_bytes_unref(g_queue_pop_head(&resend->unconfirmed));
}

void resend_clear(ResendBuffer *resend)
{
    g_queue_clear_full(&resend->unconfirmed, (GDestroyNotify)g_bytes_unref);
    *resend = (ResendBuffer){0};
}
