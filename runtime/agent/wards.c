/* The PEs of one host: starts them, relays their messages, and reports how they end. */
#include "runtime/agent/agent.h"

#include <glib/gstdio.h>
#include <signal.h>

/* Loading a long trace, with hundreds of others starting too, can take this long. */
#define START_NS (120 * NS_PER_S)

/* So many PEs start at once, unless some take longer than this to come alive. */
#define MOST_STARTING 8
#define PROMPT_START_NS NS_PER_S

/* For its files to be written and its sockets closed. */
#define LEAVE_NS (5 * NS_PER_S)

typedef struct {
    uint64_t key;
    Agent *agent;
    uint32_t pe;
    uint32_t incarnation;
    char *name;
    gboolean unborn;
    Child *child;
    GBytes *route;  /* NULL until it says hello */
    GQueue waiting; /* frames for it until then */
    gboolean has_orders;
    gboolean awake; /* it has begun to beat */
    gboolean hung;
    gboolean paused; /* by a fault that is too short to be detected */
    gboolean left;
    int64_t heard_ns;
    int64_t deadline_ns; /* for leaving, once it was told to */
} Ward;

static uint64_t key_of(const Message *message)
{
    return (uint64_t)message->pe << 32 | message->incarnation;
}

static Ward *find_ward(const Agent *agent, const Message *message)
{
    uint64_t key = key_of(message);

    return g_hash_table_lookup(agent->pes, &key);
}

static void free_ward(void *data)
{
    Ward *ward = data;

    child_end(ward->child);
    if (ward->unborn)
        g_queue_remove(&ward->agent->unborn, ward);
    g_free(ward->name);
    g_clear_pointer(&ward->route, g_bytes_unref);
    g_queue_clear_full(&ward->waiting, (GDestroyNotify)g_bytes_unref);
    g_free(ward);
}

GHashTable *wards_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_ward);
}

static void tell(Ward *ward, GBytes *frame)
{
    if (ward->route)
        message_send_frame(ward->agent->downlink, ward->route, frame);
    else
        g_queue_push_tail(&ward->waiting, g_bytes_ref(frame));
}

static void remove_sockets(const Ward *ward)
{
    for (guint lane = 0;; lane++) {
        g_autofree char *path =
            g_strdup_printf("%s/%u.%u.%u", ward->agent->folder, ward->pe, ward->incarnation, lane);

        if (g_unlink(path) != 0)
            return;
    }
}

static void report_end(Ward *ward, const char *how)
{
    Agent *agent = ward->agent;
    g_autofree char *path = ledger_path(agent->folder, ward->pe, ward->incarnation);
    g_autoptr(GBytes) ledger = ledger_read(path);
    Message ended = {
        .kind = MESSAGE_ENDED,
        .pe = ward->pe,
        .incarnation = ward->incarnation,
        .time_ns =
            clock_to_scenario_ns(ward->hung ? ward->heard_ns : clock_real_ns(),
                                 atomic_load(&agent->page->origin_ns), agent->briefing.speed),
        .text = ward->hung ? "hang" : "crash",
        .name = ward->hung ? "stopped answering" : how,
        .bytes = ledger,
    };

    uplink_send(agent, &ended);
    if (agent->scratch)
        g_unlink(path);
    remove_sockets(ward);
    g_hash_table_remove(agent->pes, &ward->key);
}

/* The last words of one that exits by itself can come after the news of its end. */
static void ward_ended(void *data, int wait_status)
{
    Ward *ward = data;
    g_autofree char *how = child_describe(wait_status);

    ward->child = NULL;
    if (wait_status != 0 || ward->left)
        report_end(ward, how);
    else
        ward->deadline_ns = clock_real_ns() + ward->agent->briefing.liveness_ns;
}

static void add_ward(Agent *agent, const Message *start)
{
    Ward *ward = g_new(Ward, 1);
    Message welcome = {MESSAGE_WELCOME, .briefing = &agent->briefing, .command_count = 1,
                       .commands = start->commands};

    *ward = (Ward){key_of(start),
                   agent,
                   start->pe,
                   start->incarnation,
                   g_strdup(start->name),
                   .unborn = TRUE,
                   .deadline_ns = NEVER_NS};
    g_hash_table_replace(agent->pes, &ward->key, ward);
    g_queue_push_tail(&ward->waiting, message_encode(&welcome));
    g_queue_push_tail(&agent->unborn, ward);
}

static guint count_starting(const Agent *agent)
{
    int64_t since_ns = clock_real_ns() - PROMPT_START_NS;
    GHashTableIter wards;
    guint count = 0;
    void *each;

    g_hash_table_iter_init(&wards, agent->pes);
    while (g_hash_table_iter_next(&wards, NULL, &each))
        count +=
            ((Ward *)each)->child && !((Ward *)each)->awake && ((Ward *)each)->heard_ns > since_ns;
    return count;
}

gboolean wards_start_next(Agent *agent)
{
    if (g_queue_is_empty(&agent->unborn) || count_starting(agent) >= MOST_STARTING)
        return FALSE;

    Ward *ward = g_queue_pop_head(&agent->unborn);
    g_autofree char *pe = g_strdup_printf("%u", ward->pe);
    g_autofree char *incarnation = g_strdup_printf("%u", ward->incarnation);
    const char *argv[] = {child_worker_program(),
                          "pe",
                          "--",
                          agent->downlink_endpoint,
                          pe,
                          incarnation,
                          ward->name,
                          NULL};
    g_autoptr(GError) error = NULL;

    ward->unborn = FALSE;
    ward->child = child_start(&(ChildSpec){argv, .ended = ward_ended, .data = ward}, &error);
    ward->heard_ns = clock_real_ns();
    if (error)
        report_end(ward, error->message);
    return TRUE;
}

/* A new PE's first orders are all that stand; after those it gets the changes. */
static void pass_orders(Agent *agent, const Delivery *delivery)
{
    Message *orders = delivery->message;
    g_autoptr(GBytes) frame = NULL;
    GHashTableIter wards;
    void *each;

    for (uint32_t i = 0; agent->mirror && i < orders->command_count; i++) {
        const OrcaSubmission *submission = orders->commands[i].submission;

        if (submission && submission->application)
            mirror_relocate(agent->mirror, (OrcaNode *)submission->application);
    }
    frame = agent->mirror ? message_encode(orders) : g_bytes_ref(delivery->frame);
    g_hash_table_iter_init(&wards, agent->pes);
    while (g_hash_table_iter_next(&wards, NULL, &each)) {
        Ward *ward = each;

        if (ward->has_orders != orders->flag)
            tell(ward, frame);
        ward->has_orders |= orders->flag;
    }
}

static void set_paused(Ward *ward, gboolean paused)
{
    if (ward->paused == paused)
        return;
    ward->paused = paused;
    ward->heard_ns = clock_real_ns();
    child_signal(ward->child, paused ? SIGSTOP : SIGCONT);
}

void wards_obey(Agent *agent, const Delivery *delivery)
{
    const Message *message = delivery->message;
    Ward *ward = find_ward(agent, message);

    if (message->kind == MESSAGE_ORDERS) {
        pass_orders(agent, delivery);
    } else if (message->kind == MESSAGE_START && message->command_count == 1) {
        add_ward(agent, message);
    } else if (!ward) {
        return;
    } else if (message->kind == MESSAGE_PAUSE) {
        set_paused(ward, message->flag);
    } else if (message->kind == MESSAGE_KILL || (message->kind == MESSAGE_FREEZE && !ward->awake)) {
        child_signal(ward->child, SIGKILL);
        if (ward->unborn)
            report_end(ward, "never started");
    } else {
        if (message->kind == MESSAGE_FREEZE) {
            ward->deadline_ns = clock_real_ns() + agent->briefing.liveness_ns + LEAVE_NS;
            set_paused(ward, FALSE);
        }
        tell(ward, delivery->frame);
    }
}

static void hear_ward(Ward *ward, const Delivery *delivery)
{
    MessageKind kind = delivery->message->kind;

    ward->heard_ns = clock_real_ns();
    ward->awake |= kind == MESSAGE_ALIVE;
    if (kind == MESSAGE_PE_HELLO && !ward->route) {
        ward->route = g_bytes_ref(delivery->route);
        for (GBytes *frame; (frame = g_queue_pop_head(&ward->waiting)); g_bytes_unref(frame))
            tell(ward, frame);
    } else if (kind != MESSAGE_ALIVE) {
        uplink_send_frame(ward->agent, kind, delivery->frame);
    }
    if (kind == MESSAGE_LEFT) {
        ward->left = TRUE;
        ward->deadline_ns = ward->heard_ns + ward->agent->briefing.liveness_ns + LEAVE_NS;
        if (!ward->child)
            report_end(ward, "exited");
    }
}

gboolean wards_hear(void *data)
{
    Agent *agent = data;
    g_auto(Delivery) delivery = {0};

    while (message_receive(agent->network, agent->downlink, 0, &delivery)) {
        Ward *ward = delivery.message ? find_ward(agent, delivery.message) : NULL;

        if (ward)
            hear_ward(ward, &delivery);
    }
    return G_SOURCE_CONTINUE;
}

static void send_ledger(const Ward *ward)
{
    g_autofree char *path = ledger_path(ward->agent->folder, ward->pe, ward->incarnation);
    g_autoptr(GBytes) ledger = ledger_read(path);
    Message message = {MESSAGE_LEDGER, ward->pe, ward->incarnation, .bytes = ledger};

    if (ledger)
        uplink_send(ward->agent, &message);
}

void wards_inspect(Agent *agent)
{
    int64_t real_ns = clock_real_ns();

    wards_hear(agent);

    g_autoptr(GList) wards = g_hash_table_get_values(agent->pes);
    for (GList *link = wards; link; link = link->next) {
        Ward *ward = link->data;
        int64_t allowed_ns = ward->awake ? agent->briefing.liveness_ns : START_NS;

        if (ward->unborn || (ward->paused && ward->child))
            continue;
        if (!ward->child && real_ns > ward->deadline_ns) {
            report_end(ward, "exited by itself");
        } else if (real_ns > ward->deadline_ns ||
                   (!ward->left && real_ns - ward->heard_ns > allowed_ns)) {
            ward->hung = TRUE;
            child_signal(ward->child, SIGKILL);
        } else if (agent->scratch && !ward->left && agent->rejoining_ns == 0) {
            send_ledger(ward);
        }
    }
}
