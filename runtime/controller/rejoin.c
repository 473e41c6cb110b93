/* Lines to peers, and how an agent whose line broke gets it back with nothing lost or repeated. */
#include "runtime/controller/controller.h"

/* An agent tries a new connection once in a liveness period. */
#define PERIODS_TO_REJOIN 2

void line_send_frame(const Line *line, MessageKind kind, GBytes *frame)
{
    if (!line->route)
        return;
    if (line->tether && tether_carries(kind))
        tether_keep(line->tether, frame);
    if (g_bytes_get_size(line->route) > 0)
        recovery_send(line->recovery, line->socket, line->route, frame);
}

void line_send(const Line *line, const Message *message)
{
    g_autoptr(GBytes) frame = line->route ? message_encode(message) : NULL;

    line_send_frame(line, message->kind, frame);
}

void line_set(Line *line, const Line *to)
{
    g_clear_pointer(&line->route, g_bytes_unref);
    if (to)
        *line = (Line){to->socket, g_bytes_ref(to->route), .recovery = to->recovery};
}

void rejoin_begin_stay(Host *host, const Message *hello)
{
    tether_clear(&host->tether);
    host->stay = hello->echo_ns;
    if (host->controller->briefing.grace_ns > 0)
        host->line.tether = &host->tether;
}

/* A new process gives its peers the routes that the last one gave to others. So a host gets an
 * empty one, which no peer has, until its agent has said who it is. */
void rejoin_expect(Controller *controller)
{
    for (guint i = 0; i < controller->policies->len; i++)
        line_set(&((PolicyProcess *)g_ptr_array_index(controller->policies, i))->asker, NULL);
    for (guint i = 0; i < controller->hosts->len; i++) {
        Host *host = g_ptr_array_index(controller->hosts, i);

        line_set(&host->line, NULL);
        if (host->ready)
            host->line.route = g_bytes_new(NULL, 0);
        host->heard_real_ns = controller_real_ns(controller) +
                              (PERIODS_TO_REJOIN - 1) * controller->briefing.liveness_ns;
    }
}

gboolean rejoin_is_awaited(const Controller *controller)
{
    if (controller->resumed_real_ns == 0 ||
        controller_real_ns(controller) - controller->resumed_real_ns >
            PERIODS_TO_REJOIN * controller->briefing.liveness_ns)
        return FALSE;
    for (guint i = 0; i < controller->hosts->len; i++) {
        const Host *host = g_ptr_array_index(controller->hosts, i);

        if (host->ready && g_bytes_get_size(host->line.route) == 0)
            return TRUE;
    }
    return FALSE;
}

void rejoin_hear(Controller *controller, const Line *line, const Message *message)
{
    Host *host = message->name ? hosts_find_named(controller, message->name) : NULL;

    if (message->kind == MESSAGE_BEAT) {
        line_send(line, &(Message){.kind = MESSAGE_STRANGER});
        return;
    }
    if (!host || !host->line.route || !host->line.tether || host->line.socket != line->socket ||
        host->stay != message->echo_ns) {
        line_send(line, &(Message){MESSAGE_REJOINED, .flag = FALSE});
        return;
    }
    line_set(&host->line, line);
    host->line.tether = &host->tether;
    host->heard_real_ns = controller_real_ns(controller);
    tether_confirm(&host->tether, message->era);
    line_send(line, &(Message){MESSAGE_REJOINED, .flag = TRUE, .era = host->tether.received});
    for (const GList *link = host->tether.unconfirmed.head; link; link = link->next)
        recovery_send(controller->recovery, line->socket, line->route, link->data);
}
