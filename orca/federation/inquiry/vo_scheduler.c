/* One scheduler for a virtual organization (VO) of sites that trust each other fully.
 *
 * It lets one inquiry be planned at a time, the most important first, and the next only when the
 * last one's jobs are placed. So each plan is made on the true load of all the members. */
#include "orca/federation/inquiry/inquiry.h"

static Turn *find_turn(const GPtrArray *turns, uint32_t site, const char *inquiry)
{
    FOR_EACH (Turn, turn, turns) {
        if (turn->site == site && g_str_equal(turn->inquiry, inquiry))
            return turn;
    }
    return NULL;
}

static Turn *add_turn(GPtrArray *turns, uint32_t site, const char *inquiry, int32_t priority)
{
    Turn *turn = g_new(Turn, 1);

    *turn = (Turn){.site = site, .inquiry = g_strdup(inquiry), .priority = priority};
    g_ptr_array_add(turns, turn);
    return turn;
}

/* A site whose scheduler has been silent for a lease plans alone. */
gboolean vo_scheduler_take_turn(OrcaFederation *federation, const OrcaInquiry *inquiry)
{
    VoScheduler *vo_scheduler = federation->vo_scheduler;
    int64_t lease_ns = federation->inventory->lease_ns;

    if (vo_scheduler->scheduler == ORCA_NO_INDEX)
        return TRUE;

    Turn *turn = find_turn(vo_scheduler->wanted, federation->site, inquiry->name);
    if (turn == NULL) {
        turn =
            add_turn(vo_scheduler->wanted, federation->site, inquiry->name, inquiry->goal.priority);
        turn->until_ns = federation->now_ns + lease_ns;
    }
    if (turn->granted || timer_expired(federation, turn->until_ns))
        return TRUE;
    if (timer_repeat(federation, &turn->ask_ns, lease_ns / RENEWALS_PER_LEASE))
        messaging_send(federation, vo_scheduler->scheduler,
                       message_put_number(message_new("wait", "inquiry", inquiry->name, NULL),
                                          "priority", turn->priority));
    return FALSE;
}

void vo_scheduler_end_turn(OrcaFederation *federation, const OrcaInquiry *inquiry)
{
    VoScheduler *vo_scheduler = federation->vo_scheduler;

    if (g_ptr_array_remove(vo_scheduler->wanted,
                           find_turn(vo_scheduler->wanted, federation->site, inquiry->name)))
        messaging_send(federation, vo_scheduler->scheduler,
                       message_new("done", "inquiry", inquiry->name, NULL));
}

static void on_turn(OrcaFederation *federation, const Envelope *message)
{
    Turn *turn = find_turn(federation->vo_scheduler->wanted, federation->site,
                           message_text(message->node, "inquiry"));

    if (turn == NULL || message->from != federation->vo_scheduler->scheduler)
        return;
    turn->granted = orca_node_get(message->node, "granted") != NULL;
    turn->until_ns = federation->now_ns + federation->inventory->lease_ns;
}

static void send_turn(OrcaFederation *federation, const Turn *turn)
{
    messaging_send(federation, turn->site,
                   message_new("turn", "inquiry", turn->inquiry, "granted",
                               turn->granted ? "yes" : NULL, NULL));
}

static void on_wait(OrcaFederation *federation, const Envelope *message)
{
    GPtrArray *queue = federation->vo_scheduler->queue;
    const char *inquiry = message_text(message->node, "inquiry");
    Turn *turn = find_turn(queue, message->from, inquiry);

    if (orca_agreements_scheduler(federation->agreements, message->from) != federation->site ||
        federation->down[SERVICE_PLANNER])
        return;
    if (turn == NULL)
        add_turn(queue, message->from, inquiry, message_priority(message->node));
    else
        send_turn(federation, turn);
}

static void on_done(OrcaFederation *federation, const Envelope *message)
{
    GPtrArray *queue = federation->vo_scheduler->queue;

    g_ptr_array_remove(queue,
                       find_turn(queue, message->from, message_text(message->node, "inquiry")));
}

static void reconcile(OrcaFederation *federation)
{
    GPtrArray *queue = federation->vo_scheduler->queue;
    Turn *next = NULL;

    for (guint i = queue->len; i-- > 0;) {
        Turn *turn = queue->pdata[i];

        if (turn->granted && !timer_expired(federation, turn->until_ns))
            return;
        if (turn->granted)
            g_ptr_array_remove_index(queue, i);
        else if (next == NULL || turn->priority >= next->priority)
            next = turn;
    }
    if (next == NULL)
        return;
    next->granted = TRUE;
    next->until_ns = federation->now_ns + federation->inventory->lease_ns;
    timer_expired(federation, next->until_ns);
    send_turn(federation, next);
}

static void free_turn(void *data)
{
    g_free(((Turn *)data)->inquiry);
    g_free(data);
}

static void open_vo_scheduler(OrcaFederation *federation)
{
    federation->vo_scheduler = FEDERATION_NEW(federation, VoScheduler);
    federation->vo_scheduler->scheduler =
        orca_agreements_scheduler(federation->agreements, federation->site);
    federation->vo_scheduler->wanted = federation_new_list(federation, free_turn);
    federation->vo_scheduler->queue = federation_new_list(federation, free_turn);
}

static const MessageHandler handlers[] = {
    {"wait", on_wait}, {"turn", on_turn}, {"done", on_done}, {0}};

const Component vo_scheduler_component = {open_vo_scheduler, reconcile, .handlers = handlers};
