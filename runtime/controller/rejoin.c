/* How an agent whose connection broke gets it back with nothing lost or repeated. */
#include "runtime/controller/controller.h"

/* An agent tries a new connection once in a liveness period. */
#define PERIODS_TO_REJOIN 2

void rejoin_begin_session(Host *host, const Message *hello)
{
    resend_clear(&host->resend);
    host->session = hello->echo_ns;
    if (host->controller->bootstrap.grace_ns > 0)
        host->connection.resend = &host->resend;
}

/* A new process gives its peers the routes that the last one gave to others. So a host gets an
 * empty one, which no peer has, until its agent has said who it is. */
void rejoin_expect(Controller *controller)
{
    controller->hosts.resumed_real_ns = controller_real_ns(controller);
    FOR_EACH (Supervisor, supervisor, controller->loop.supervisors)
        policy_process_report_to(supervisor, NULL);
    FOR_EACH (Host, host, controller->hosts.all) {
        connection_set(&host->connection, NULL);
        host->inherited = host->agent && controller->federated;
        if (host->ready)
            host->connection.route = g_bytes_new(NULL, 0);
        host->last_message_real_ns = controller_real_ns(controller) +
                                     (PERIODS_TO_REJOIN - 1) * controller->bootstrap.liveness_ns;

        /* When a whole site goes, its controller may live just long enough to see an agent end. */
        if (controller->federated && host->local && !host->agent && !host->down &&
            !controller->loop.ending && !controller->loop.error)
            launch_local_agent(host, &controller->loop.error);
    }
}

gboolean rejoin_is_awaited(const Controller *controller)
{
    if (controller->hosts.resumed_real_ns == 0 ||
        controller_real_ns(controller) - controller->hosts.resumed_real_ns >
            PERIODS_TO_REJOIN * controller->bootstrap.liveness_ns)
        return FALSE;
    FOR_EACH (const Host, host, controller->hosts.all) {
        if (host->ready && g_bytes_get_size(host->connection.route) == 0)
            return TRUE;
    }
    return FALSE;
}

void rejoin_on_message(Controller *controller, const Connection *connection, const Message *message)
{
    Host *host = message->name ? hosts_find_named(controller, message->name) : NULL;

    if (message->kind == MESSAGE_BEAT) {
        connection_send(connection, &(Message){.kind = MESSAGE_UNKNOWN_PEER});
        return;
    }
    if (!host || !host->connection.route || !host->connection.resend ||
        host->connection.listener != connection->listener || host->session != message->echo_ns) {
        connection_send(connection, &(Message){MESSAGE_REJOINED, .flag = FALSE});
        return;
    }
    connection_set(&host->connection, connection);
    host->connection.resend = &host->resend;
    host->last_message_real_ns = controller_real_ns(controller);
    resend_confirm(&host->resend, message->sequence);
    connection_send(connection,
                    &(Message){MESSAGE_REJOINED, .flag = TRUE, .sequence = host->resend.received});
    for (const GList *link = host->resend.unconfirmed.head; link; link = link->next)
        connection_send_frame(connection, MESSAGE_REJOINED, link->data);
}
