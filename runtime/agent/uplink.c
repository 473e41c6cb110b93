/* An agent's connection to its controller. In a run with a grace period it may break, as when the
 * controller crashes: the PEs keep running, and what either side missed is sent again. */
#include "runtime/agent/agent.h"

static gboolean can_rejoin(const Agent *agent)
{
    return agent->welcome && agent->bootstrap.grace_ns > 0;
}

void uplink_close(Agent *agent)
{
    g_clear_handle_id(&agent->uplink_watch, g_source_remove);
    network_close(g_steal_pointer(&agent->uplink), 0);
}

/* On a new socket, so that nothing more comes from an earlier connection or controller. */
void uplink_open(Agent *agent, const Message *first)
{
    uplink_close(agent);
    agent->uplink = network_connect(agent->network, ZMQ_DEALER, agent->uplink_endpoint, agent->keys,
                                    &agent->error);
    if (!agent->uplink)
        return;
    agent->uplink_watch = network_watch(agent->uplink, agent_receive, agent);
    message_send(agent->uplink, NULL, first);
}

void uplink_send_frame(Agent *agent, MessageKind kind, GBytes *frame)
{
    if (can_rejoin(agent) && resend_covers(kind))
        resend_keep(&agent->resend, frame);
    if (agent->uplink && (agent->rejoining_ns == 0 || kind == MESSAGE_BEAT))
        message_send_frame(agent->uplink, NULL, frame);
}

void uplink_send(Agent *agent, const Message *message)
{
    g_autoptr(GBytes) frame = message_encode(message);

    uplink_send_frame(agent, message->kind, frame);
}

static void ask_to_rejoin(Agent *agent)
{
    agent->rejoining_ns = clock_real_ns();
    uplink_open(agent, &(Message){MESSAGE_REJOIN, .name = agent->name, .echo_ns = agent->hello_ns,
                                  .sequence = agent->resend.received});
}

/* It ends a little before the controller gives this host up. The PEs get it a piece at a time, so
 * that they do not outlast an agent that hangs. */
static void extend_lease(Agent *agent, int64_t real_ns)
{
    int64_t from_ns = MIN(real_ns, agent->answered_ns + agent->bootstrap.grace_ns);

    atomic_store(&agent->page->lease_ns, from_ns + agent->bootstrap.liveness_ns / 20 * 19);
}

void uplink_renew_lease(Agent *agent, int64_t asked_ns)
{
    agent->answered_ns = asked_ns;
    extend_lease(agent, can_rejoin(agent) ? clock_real_ns() : asked_ns);
}

void uplink_keep_time(Agent *agent, int64_t real_ns)
{
    int64_t liveness_ns = agent->bootstrap.liveness_ns;

    if (!can_rejoin(agent) || !agent->ready)
        return;
    extend_lease(agent, real_ns);
    if (agent->rejoining_ns != 0 ? real_ns - agent->rejoining_ns > liveness_ns
                                 : real_ns - agent->answered_ns > liveness_ns / 2)
        ask_to_rejoin(agent);
}

static void rejoin(Agent *agent, const Message *answer)
{
    if (!answer->flag) {
        atomic_store(&agent->page->lease_ns, 0);
        return;
    }
    uplink_renew_lease(agent, agent->rejoining_ns);
    agent->rejoining_ns = 0;
    agent->heartbeat_ns = 0;
    resend_confirm(&agent->resend, answer->sequence);
    for (const GList *link = agent->resend.unconfirmed.head; link; link = link->next)
        message_send_frame(agent->uplink, NULL, link->data);
}

gboolean uplink_on_message(Agent *agent, const Message *message)
{
    if (can_rejoin(agent) && message->kind == MESSAGE_BEAT_BACK)
        resend_confirm(&agent->resend, message->sequence);
    agent->resend.received += can_rejoin(agent) && resend_covers(message->kind);

    /* If it has asked already, the question was lost with yet another controller. */
    if (message->kind == MESSAGE_UNKNOWN_PEER && can_rejoin(agent))
        ask_to_rejoin(agent);
    else if (message->kind == MESSAGE_REJOINED && agent->rejoining_ns != 0)
        rejoin(agent, message);
    return message->kind == MESSAGE_UNKNOWN_PEER || message->kind == MESSAGE_REJOINED;
}
