/* One scheduler for an organization of sites that trust each other fully.
 *
 * It lets one inquiry be planned at a time, the most important first, and the next only when the
 * last one's jobs are placed. So each plan is made on the true load of all the members. */
#include "orca/federation/component/component.h"

typedef struct {
    uint32_t site;
    char *inquiry;
    int32_t priority;
    int64_t until_ns; /* at the scheduler, of the turn; at the asker, of its patience */
    int64_t ask_ns;
    gboolean granted;
} Turn;

struct Turns {
    uint32_t scheduler; /* of this site; or ORCA_NO_INDEX */
    GPtrArray *wanted;  /* by this site */
    GPtrArray *queue;   /* at the scheduler */
};

static Turn *find_turn(const GPtrArray *turns, uint32_t site, const char *inquiry)
{
    for (guint i = 0; i < turns->len; i++) {
        Turn *turn = turns->pdata[i];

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
gboolean turns_take(OrcaFederation *federation, const OrcaInquiry *inquiry)
{
    Turns *turns = federation->turns;
    int64_t lease_ns = federation->inventory->lease_ns;

    if (turns->scheduler == ORCA_NO_INDEX)
        return TRUE;

    Turn *turn = find_turn(turns->wanted, federation->site, inquiry->name);
    if (turn == NULL) {
        turn = add_turn(turns->wanted, federation->site, inquiry->name, inquiry->wish.priority);
        turn->until_ns = federation->now_ns + lease_ns;
    }
    if (turn->granted || is_due(federation, turn->until_ns))
        return TRUE;
    if (comes_round(federation, &turn->ask_ns, lease_ns / RENEWALS_PER_LEASE))
        post_send(federation, turns->scheduler,
                  letter_put_number(letter_new("wait", "inquiry", inquiry->name, NULL), "priority",
                                    turn->priority));
    return FALSE;
}

void turns_end(OrcaFederation *federation, const OrcaInquiry *inquiry)
{
    Turns *turns = federation->turns;

    if (g_ptr_array_remove(turns->wanted,
                           find_turn(turns->wanted, federation->site, inquiry->name)))
        post_send(federation, turns->scheduler, letter_new("done", "inquiry", inquiry->name, NULL));
}

static void hear_turn(OrcaFederation *federation, const Letter *letter)
{
    Turn *turn = find_turn(federation->turns->wanted, federation->site,
                           letter_text(letter->node, "inquiry"));

    if (turn == NULL || letter->from != federation->turns->scheduler)
        return;
    turn->granted = orca_node_get(letter->node, "granted") != NULL;
    turn->until_ns = federation->now_ns + federation->inventory->lease_ns;
}

uint32_t turns_scheduler(const OrcaFederation *federation, uint32_t site)
{
    const OrcaAgreements *agreements = federation->agreements;

    for (uint32_t i = 0; i < orca_agreements_organization_count(agreements); i++) {
        uint32_t scheduler = orca_agreements_organization(agreements, i)->scheduler;

        if (scheduler != ORCA_NO_INDEX && orca_agreements_is_member(agreements, i, site))
            return scheduler;
    }
    return ORCA_NO_INDEX;
}

static void tell(OrcaFederation *federation, const Turn *turn)
{
    post_send(federation, turn->site,
              letter_new("turn", "inquiry", turn->inquiry, "granted", turn->granted ? "yes" : NULL,
                         NULL));
}

static void hear_wait(OrcaFederation *federation, const Letter *letter)
{
    GPtrArray *queue = federation->turns->queue;
    const char *inquiry = letter_text(letter->node, "inquiry");
    Turn *turn = find_turn(queue, letter->from, inquiry);

    if (turns_scheduler(federation, letter->from) != federation->site ||
        federation->down[SERVICE_PLANNER])
        return;
    if (turn == NULL)
        add_turn(queue, letter->from, inquiry, letter_priority(letter->node));
    else
        tell(federation, turn);
}

static void hear_done(OrcaFederation *federation, const Letter *letter)
{
    GPtrArray *queue = federation->turns->queue;

    g_ptr_array_remove(queue, find_turn(queue, letter->from, letter_text(letter->node, "inquiry")));
}

static void work(OrcaFederation *federation)
{
    GPtrArray *queue = federation->turns->queue;
    Turn *next = NULL;

    for (guint i = queue->len; i-- > 0;) {
        Turn *turn = queue->pdata[i];

        if (turn->granted && !is_due(federation, turn->until_ns))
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
    is_due(federation, next->until_ns);
    tell(federation, next);
}

static void free_turn(void *data)
{
    g_free(((Turn *)data)->inquiry);
    g_free(data);
}

static void open_turns(OrcaFederation *federation)
{
    federation->turns = g_new(Turns, 1);
    *federation->turns = (Turns){turns_scheduler(federation, federation->site),
                                 g_ptr_array_new_with_free_func(free_turn),
                                 g_ptr_array_new_with_free_func(free_turn)};
}

static void close_turns(OrcaFederation *federation)
{
    g_ptr_array_unref(federation->turns->wanted);
    g_ptr_array_unref(federation->turns->queue);
    g_free(federation->turns);
}

static const LetterReader readers[] = {
    {"wait", hear_wait}, {"turn", hear_turn}, {"done", hear_done}, {0}};

const FederationPart turns_part = {open_turns, close_turns, work, NULL, readers};
