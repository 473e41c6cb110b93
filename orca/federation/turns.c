/* One scheduler for an organization of sites that trust each other fully.
 *
 * It lets one inquiry be planned at a time, the most important first, and the next only when the
 * last one's jobs are placed. So each plan is made on the true load of all the members. */
#include "orca/federation/state.h"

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
gboolean turns_take(OrcaEnvoy *envoy, const OrcaInquiry *inquiry)
{
    Turns *turns = envoy->turns;
    int64_t lease_ns = envoy->holdings->lease_ns;

    if (turns->scheduler == ORCA_NO_INDEX)
        return TRUE;

    Turn *turn = find_turn(turns->wanted, envoy->site, inquiry->name);
    if (turn == NULL) {
        turn = add_turn(turns->wanted, envoy->site, inquiry->name, inquiry->wish.priority);
        turn->until_ns = envoy->now_ns + lease_ns;
    }
    if (turn->granted || is_due(envoy, turn->until_ns))
        return TRUE;
    if (comes_round(envoy, &turn->ask_ns, lease_ns / RENEWALS_PER_LEASE))
        post_send(envoy, turns->scheduler,
                  letter_put_number(letter_new("wait", "inquiry", inquiry->name, NULL), "priority",
                                    turn->priority));
    return FALSE;
}

void turns_end(OrcaEnvoy *envoy, const OrcaInquiry *inquiry)
{
    Turns *turns = envoy->turns;

    if (g_ptr_array_remove(turns->wanted, find_turn(turns->wanted, envoy->site, inquiry->name)))
        post_send(envoy, turns->scheduler, letter_new("done", "inquiry", inquiry->name, NULL));
}

static void hear_turn(OrcaEnvoy *envoy, const Letter *letter)
{
    Turn *turn = find_turn(envoy->turns->wanted, envoy->site, letter_text(letter->node, "inquiry"));

    if (turn == NULL || letter->from != envoy->turns->scheduler)
        return;
    turn->granted = orca_node_get(letter->node, "granted") != NULL;
    turn->until_ns = envoy->now_ns + envoy->holdings->lease_ns;
}

uint32_t turns_scheduler(const OrcaEnvoy *envoy, uint32_t site)
{
    const OrcaCharter *charter = envoy->charter;

    for (uint32_t i = 0; i < orca_charter_organization_count(charter); i++) {
        uint32_t scheduler = orca_charter_organization(charter, i)->scheduler;

        if (scheduler != ORCA_NO_INDEX && orca_charter_is_member(charter, i, site))
            return scheduler;
    }
    return ORCA_NO_INDEX;
}

static void tell(OrcaEnvoy *envoy, const Turn *turn)
{
    post_send(envoy, turn->site,
              letter_new("turn", "inquiry", turn->inquiry, "granted", turn->granted ? "yes" : NULL,
                         NULL));
}

static void hear_wait(OrcaEnvoy *envoy, const Letter *letter)
{
    GPtrArray *queue = envoy->turns->queue;
    const char *inquiry = letter_text(letter->node, "inquiry");
    Turn *turn = find_turn(queue, letter->from, inquiry);

    if (turns_scheduler(envoy, letter->from) != envoy->site || envoy->down[SERVICE_PLANNER])
        return;
    if (turn == NULL)
        add_turn(queue, letter->from, inquiry, letter_priority(letter->node));
    else
        tell(envoy, turn);
}

static void hear_done(OrcaEnvoy *envoy, const Letter *letter)
{
    GPtrArray *queue = envoy->turns->queue;

    g_ptr_array_remove(queue, find_turn(queue, letter->from, letter_text(letter->node, "inquiry")));
}

static void work(OrcaEnvoy *envoy)
{
    GPtrArray *queue = envoy->turns->queue;
    Turn *next = NULL;

    for (guint i = queue->len; i-- > 0;) {
        Turn *turn = queue->pdata[i];

        if (turn->granted && !is_due(envoy, turn->until_ns))
            return;
        if (turn->granted)
            g_ptr_array_remove_index(queue, i);
        else if (next == NULL || turn->priority >= next->priority)
            next = turn;
    }
    if (next == NULL)
        return;
    next->granted = TRUE;
    next->until_ns = envoy->now_ns + envoy->holdings->lease_ns;
    is_due(envoy, next->until_ns);
    tell(envoy, next);
}

static void free_turn(void *data)
{
    g_free(((Turn *)data)->inquiry);
    g_free(data);
}

static void open_turns(OrcaEnvoy *envoy)
{
    envoy->turns = g_new(Turns, 1);
    *envoy->turns =
        (Turns){turns_scheduler(envoy, envoy->site), g_ptr_array_new_with_free_func(free_turn),
                g_ptr_array_new_with_free_func(free_turn)};
}

static void close_turns(OrcaEnvoy *envoy)
{
    g_ptr_array_unref(envoy->turns->wanted);
    g_ptr_array_unref(envoy->turns->queue);
    g_free(envoy->turns);
}

static const LetterReader readers[] = {
    {"wait", hear_wait}, {"turn", hear_turn}, {"done", hear_done}, {0}};

const EnvoyPart turns_part = {open_turns, close_turns, work, NULL, readers};
