/* The PEs of one host: starts them, relays their messages, and reports how they end. */
#include "runtime/agent/agent.h"

#include <glib/gstdio.h>
#include <signal.h>

#include "base/each.h"

/* Loading a long trace, with hundreds of others starting too, can take this long. */
#define START_NS (120 * NS_PER_S)

/* So many PEs start at once, unless some take longer than this to come alive. */
#define MAX_STARTING 8
#define PROMPT_START_NS NS_PER_S

/* For its files to be written and its sockets closed. */
#define EXIT_NS (5 * NS_PER_S)

typedef struct {
    uint64_t key;
    Agent *agent;
    uint32_t pe;
    uint32_t incarnation;
    char *name;
    gboolean unstarted;
    Child *child;
    GBytes *route;  /* NULL until it says hello */
    GQueue waiting; /* frames for it until then */
    gboolean has_commands;
    gboolean beating; /* it has begun to send heartbeats */
    gboolean hung;
    gboolean paused; /* by a fault that is too short to be detected */
    gboolean left;   /* it has sent MESSAGE_LEFT, its last */
    gboolean hit_limit;
    int64_t last_message_ns;
    int64_t deadline_ns; /* for leaving, once it was told to */
} LocalPe;

static uint64_t key_of(const Message *message)
{
    return (uint64_t)message->pe << 32 | message->incarnation;
}

static LocalPe *find_pe(const Agent *agent, const Message *message)
{
    uint64_t key = key_of(message);

    return g_hash_table_lookup(agent->pes, &key);
}

static void free_pe(void *data)
{
    LocalPe *local = data;

    child_end(local->child);
    if (local->unstarted)
        g_queue_remove(&local->agent->unstarted, local);
    g_free(local->name);
    g_clear_pointer(&local->route, g_bytes_unref);
    g_queue_clear_full(&local->waiting, (GDestroyNotify)g_bytes_unref);
    g_free(local);
}

GHashTable *pes_new(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_pe);
}

static void send_to_pe(LocalPe *local, GBytes *frame)
{
    if (local->route)
        message_send_frame(local->agent->downlink, local->route, frame);
    else
        g_queue_push_tail(&local->waiting, g_bytes_ref(frame));
}

static void remove_sockets(const LocalPe *local)
{
    for (guint lane = 0;; lane++) {
        g_autofree char *path = g_strdup_printf("%s/%u.%u.%u", local->agent->folder, local->pe,
                                                local->incarnation, lane);

        if (g_unlink(path) != 0)
            return;
    }
}

static void report_end(LocalPe *local, const char *how)
{
    Agent *agent = local->agent;
    g_autofree char *path = counter_page_path(agent->folder, local->pe, local->incarnation);
    g_autoptr(GBytes) counters = counter_page_read(path);
    Message ended = {
        .kind = MESSAGE_ENDED,
        .pe = local->pe,
        .incarnation = local->incarnation,
        .time_ns =
            clock_to_scenario_ns(local->hung ? local->last_message_ns : clock_real_ns(),
                                 atomic_load(&agent->page->origin_ns), agent->bootstrap.speed),
        .text = local->hung ? "hang" : "crash",
        .name = local->hung ? "stopped answering" : how,
        .bytes = counters,
        .flag = local->hit_limit,
    };

    uplink_send(agent, &ended);
    if (agent->scratch)
        g_unlink(path);
    remove_sockets(local);
    g_hash_table_remove(agent->pes, &local->key);
}

/* The last messages of one that exits by itself can come after its exit status. */
static void on_pe_ended(void *data, int wait_status)
{
    LocalPe *local = data;
    g_autofree char *how = child_describe(wait_status);

    local->child = NULL;
    local->hit_limit = child_hit_limit(wait_status);
    if (wait_status != 0 || local->left)
        report_end(local, how);
    else
        local->deadline_ns = clock_real_ns() + local->agent->bootstrap.liveness_ns;
}

static void add_pe(Agent *agent, const Message *start)
{
    LocalPe *local = g_new(LocalPe, 1);
    Message welcome = {MESSAGE_WELCOME, .bootstrap = &agent->bootstrap, .command_count = 1,
                       .commands = start->commands};

    *local = (LocalPe){key_of(start),
                       agent,
                       start->pe,
                       start->incarnation,
                       g_strdup(start->name),
                       .unstarted = TRUE,
                       .deadline_ns = NEVER_NS};
    g_hash_table_replace(agent->pes, &local->key, local);
    g_queue_push_tail(&local->waiting, message_encode(&welcome));
    g_queue_push_tail(&agent->unstarted, local);
}

static guint count_starting(const Agent *agent)
{
    int64_t since_ns = clock_real_ns() - PROMPT_START_NS;
    guint count = 0;

    FOR_EACH_IN_TABLE (const LocalPe, local, agent->pes)
        count += local->child && !local->beating && local->last_message_ns > since_ns;
    return count;
}

gboolean pes_start_next(Agent *agent)
{
    if (g_queue_is_empty(&agent->unstarted) || count_starting(agent) >= MAX_STARTING)
        return FALSE;

    LocalPe *local = g_queue_pop_head(&agent->unstarted);
    g_autofree char *pe = g_strdup_printf("%u", local->pe);
    g_autofree char *incarnation = g_strdup_printf("%u", local->incarnation);
    const char *argv[] = {child_worker_program(),
                          "pe",
                          "--",
                          agent->downlink_endpoint,
                          pe,
                          incarnation,
                          local->name,
                          NULL};
    g_autoptr(GError) error = NULL;

    local->unstarted = FALSE;
    local->child = child_start(&(ChildSpec){argv, .ended = on_pe_ended, .data = local}, &error);
    local->last_message_ns = clock_real_ns();
    if (error)
        report_end(local, error->message);
    return TRUE;
}

/* A new PE first gets all the commands that are in force; after those it gets the changes. */
static void pass_commands(Agent *agent, const Delivery *delivery)
{
    Message *commands = delivery->message;
    g_autoptr(GBytes) frame = NULL;

    for (uint32_t i = 0; agent->mirror && i < commands->command_count; i++) {
        const OrcaSubmission *submission = commands->commands[i].submission;

        if (submission && submission->application)
            mirror_relocate(agent->mirror, (OrcaNode *)submission->application);
    }
    frame = agent->mirror ? message_encode(commands) : g_bytes_ref(delivery->frame);
    FOR_EACH_IN_TABLE (LocalPe, local, agent->pes) {
        if (local->has_commands != commands->flag)
            send_to_pe(local, frame);
        local->has_commands |= commands->flag;
    }
}

static void set_paused(LocalPe *local, gboolean paused)
{
    if (local->paused == paused)
        return;
    local->paused = paused;
    local->last_message_ns = clock_real_ns();
    child_signal(local->child, paused ? SIGSTOP : SIGCONT);
}

void pes_on_controller_message(Agent *agent, const Delivery *delivery)
{
    const Message *message = delivery->message;
    LocalPe *local = find_pe(agent, message);

    if (message->kind == MESSAGE_COMMANDS) {
        pass_commands(agent, delivery);
    } else if (message->kind == MESSAGE_START && message->command_count == 1) {
        add_pe(agent, message);
    } else if (!local) {
        return;
    } else if (message->kind == MESSAGE_PAUSE) {
        set_paused(local, message->flag);
    } else if (message->kind == MESSAGE_KILL ||
               (message->kind == MESSAGE_HALT && !local->beating)) {
        child_signal(local->child, SIGKILL);
        if (local->unstarted)
            report_end(local, "never started");
    } else {
        if (message->kind == MESSAGE_HALT) {
            local->deadline_ns = clock_real_ns() + agent->bootstrap.liveness_ns + EXIT_NS;
            set_paused(local, FALSE);
        }
        send_to_pe(local, delivery->frame);
    }
}

static void on_pe_message(LocalPe *local, const Delivery *delivery)
{
    MessageKind kind = delivery->message->kind;

    local->last_message_ns = clock_real_ns();
    local->beating |= kind == MESSAGE_ALIVE;
    if (kind == MESSAGE_PE_HELLO && !local->route) {
        local->route = g_bytes_ref(delivery->route);
        for (GBytes *frame; (frame = g_queue_pop_head(&local->waiting)); g_bytes_unref(frame))
            send_to_pe(local, frame);
    } else if (kind != MESSAGE_ALIVE) {
        uplink_send_frame(local->agent, kind, delivery->frame);
    }
    if (kind == MESSAGE_LEFT) {
        local->left = TRUE;
        local->deadline_ns = local->last_message_ns + local->agent->bootstrap.liveness_ns + EXIT_NS;
        if (!local->child)
            report_end(local, "exited");
    }
}

gboolean pes_receive(void *data)
{
    Agent *agent = data;
    g_auto(Delivery) delivery = {0};

    while (message_receive(agent->network, agent->downlink, 0, &delivery)) {
        LocalPe *local = delivery.message ? find_pe(agent, delivery.message) : NULL;

        if (local)
            on_pe_message(local, &delivery);
    }
    return G_SOURCE_CONTINUE;
}

static void send_counters(const LocalPe *local)
{
    g_autofree char *path = counter_page_path(local->agent->folder, local->pe, local->incarnation);
    g_autoptr(GBytes) counters = counter_page_read(path);
    Message message = {MESSAGE_COUNTERS, local->pe, local->incarnation, .bytes = counters};

    if (counters)
        uplink_send(local->agent, &message);
}

void pes_watch(Agent *agent)
{
    int64_t real_ns = clock_real_ns();

    pes_receive(agent);

    g_autoptr(GList) pes = g_hash_table_get_values(agent->pes);
    for (GList *link = pes; link; link = link->next) {
        LocalPe *local = link->data;
        int64_t allowed_ns = local->beating ? agent->bootstrap.liveness_ns : START_NS;

        if (local->unstarted || (local->paused && local->child))
            continue;
        if (!local->child && real_ns > local->deadline_ns) {
            report_end(local, "exited by itself");
        } else if (real_ns > local->deadline_ns ||
                   (!local->left && real_ns - local->last_message_ns > allowed_ns)) {
            local->hung = TRUE;
            child_signal(local->child, SIGKILL);
        } else if (agent->scratch && !local->left && agent->rejoining_ns == 0) {
            send_counters(local);
        }
    }
}
