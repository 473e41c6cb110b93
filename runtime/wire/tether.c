/* Keeps frames until they are confirmed. */
#include "runtime/wire/tether.h"

gboolean tether_carries(MessageKind kind)
{
    switch (kind) {
    case MESSAGE_AGENT_HELLO:
    case MESSAGE_WELCOME:
    case MESSAGE_REFUSED:
    case MESSAGE_FETCH:
    case MESSAGE_CHUNK:
    case MESSAGE_BEAT:
    case MESSAGE_BEAT_BACK:
    case MESSAGE_STRANGER:
    case MESSAGE_REJOIN:
    case MESSAGE_REJOINED:
        return FALSE;
    default:
        return TRUE;
    }
}

void tether_keep(Tether *tether, GBytes *frame)
{
    g_queue_push_tail(&tether->unconfirmed, g_bytes_ref(frame));
}

void tether_confirm(Tether *tether, uint64_t count)
{
    for (; tether->confirmed < count && tether->unconfirmed.length > 0; tether->confirmed++)
        g_bytes_unref(g_queue_pop_head(&tether->unconfirmed));
}

void tether_clear(Tether *tether)
{
    g_queue_clear_full(&tether->unconfirmed, (GDestroyNotify)g_bytes_unref);
    *tether = (Tether){0};
}
