/* An agent's line to its controller. In a run with a grace period the line may break, as when the
 * controller crashes: the PEs keep running, and what either side missed is sent again. */
#include "runtime/agent/agent.h"

static gboolean is_tethered(const Agent *agent)
{
    return agent->welcome && agent->briefing.grace_ns > 0;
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
    agent->uplink_watch = network_watch(agent->uplink, agent_hear_controller, agent);
    message_send(agent->uplink, NULL, first);
}

void uplink_send_frame(Agent *agent, MessageKind kind, GBytes *frame)
{
    if (is_tethered(agent) && tether_carries(kind))
        tether_keep(&agent->tether, frame);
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
    uplink_open(agent, &(Message){MESSAGE_REJOIN, .name = agent->name, .echo_ns = agent->greeted_ns,
                                  .era = agent->tether.received});
}

/* It ends a little before the controller gives this host up. The PEs get it a piece at a time, so
 * that they do not outlast an agent that hangs. */
static void extend_lease(Agent *agent, int64_t real_ns)
{
    int64_t from_ns = MIN(real_ns, agent->answered_ns + agent->briefing.grace_ns);

    atomic_store(&agent->page->lease_ns, from_ns + agent->briefing.liveness_ns / 20 * 19);
}

void uplink_renew_lease(Agent *agent, int64_t asked_ns)
{
    agent->answered_ns = asked_ns;
    extend_lease(agent, is_tethered(agent) ? clock_real_ns() : asked_ns);
}

void uplink_keep_time(Agent *agent, int64_t real_ns)
{
    int64_t liveness_ns = agent->briefing.liveness_ns;

    if (!is_tethered(agent) || !agent->ready)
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
    agent->beaten_ns = 0;
    tether_confirm(&agent->tether, answer->era);
    for (const GList *link = agent->tether.unconfirmed.head; link; link = link->next)
        message_send_frame(agent->uplink, NULL, link->data);
}

gboolean uplink_hear(Agent *agent, const Message *message)
{
    if (is_tethered(agent) && message->kind == MESSAGE_BEAT_BACK)
        tether_confirm(&agent->tether, message->era);
    agent->tether.received += is_tethered(agent) && tether_carries(message->kind);

    /* If it has asked already, the question was lost with yet another controller. */
    if (message->kind == MESSAGE_STRANGER && is_tethered(agent))
        ask_to_rejoin(agent);
    else if (message->kind == MESSAGE_REJOINED && agent->rejoining_ns != 0)
        rejoin(agent, message);
    return message->kind == MESSAGE_STRANGER || message->kind == MESSAGE_REJOINED;
}
