/* An agent: joins a controller, keeps its lease alive, and fences its PEs when it is cut off. */
#include "runtime/agent/agent.h"

#include "base/error.h"

#include <glib-unix.h>
#include <signal.h>

#define GREET_AGAIN_NS (3 * NS_PER_S)
#define BEATS_PER_LIVENESS 5

static void end_session(Agent *agent)
{
    g_hash_table_remove_all(agent->pes);
    uplink_close(agent);
    resend_clear(&agent->resend);
    agent->rejoining_ns = 0;
    g_clear_pointer(&agent->mirror, mirror_free);
    g_clear_pointer(&agent->welcome, orca_unpacked_free);
    agent->ready = FALSE;
}

static void greet(Agent *agent)
{
    const AgentOptions *options = agent->options;
    Message hello = {
        .kind = MESSAGE_AGENT_HELLO,
        .name = agent->name,
        .number = options->cores ? options->cores : g_get_num_processors(),
        .texts = options->tags,
        .text = SPYHOP_VERSION,
        .flag = options->shared_folder != NULL,
    };

    end_session(agent);
    hello.echo_ns = agent->hello_ns = clock_real_ns();
    uplink_open(agent, &hello);
}

static void send_beat(Agent *agent)
{
    agent->heartbeat_ns = clock_real_ns();
    uplink_send(agent, &(Message){MESSAGE_BEAT, .echo_ns = agent->heartbeat_ns,
                                  .sequence = agent->resend.received});
}

static void set_origin(Agent *agent)
{
    atomic_store(&agent->page->origin_ns, agent->controller_origin_ns - agent->offset.offset_ns);
}

static void gather_files(Agent *agent, const Message *chunk)
{
    gboolean complete = TRUE;

    if (agent->mirror &&
        !mirror_advance(agent->mirror, chunk, agent->uplink, &complete, &agent->error))
        return;
    if (!complete)
        return;
    if (agent->mirror) {
        mirror_relocate(agent->mirror, agent->bootstrap.scenario);
        agent->bootstrap.scenario_folder = mirror_scenario_folder(agent->mirror);
    }

    /* Checking large files can take longer than a lease, and no PE runs yet. */
    uplink_renew_lease(agent, clock_real_ns());
    agent->ready = TRUE;
    send_beat(agent);
    uplink_send(agent, &(Message){.kind = MESSAGE_AGENT_READY});
}

static void on_welcome(Agent *agent, Message *welcome)
{
    agent->welcome = welcome;
    agent->bootstrap = *welcome->bootstrap;
    agent->bootstrap.host_folder = agent->folder;
    if (agent->address)
        agent->bootstrap.host_address = agent->address;
    if (agent->options->work_folder)
        agent->bootstrap.work_folder = agent->options->work_folder;
    g_free(agent->name);
    agent->name = g_strdup(agent->bootstrap.host_name);
    if (agent->scratch)
        agent->mirror = mirror_new(welcome->bootstrap, agent->folder);
    uplink_renew_lease(agent, clock_real_ns());
    gather_files(agent, NULL);
}

static void apply(Agent *agent, Delivery *delivery)
{
    const Message *message = delivery->message;

    if (message->kind == MESSAGE_GOODBYE) {
        agent->done = TRUE;
    } else if (message->kind == MESSAGE_REFUSED) {
        g_free(agent->refusal);
        agent->refusal = g_strdup(message->text);
        if (!message->flag)
            spyhop_bad_input(&agent->error, "%s: %s", agent->options->join, message->text);
    } else if (!agent->welcome) {
        if (message->kind == MESSAGE_WELCOME && message->bootstrap)
            on_welcome(agent, g_steal_pointer(&delivery->message));
    } else if (message->kind == MESSAGE_CHUNK && !agent->ready) {
        gather_files(agent, message);
    } else if (message->kind == MESSAGE_BEAT_BACK) {
        clock_offset_update(&agent->offset, message->echo_ns, message->time_ns, clock_real_ns());
        set_origin(agent);
        uplink_renew_lease(agent, message->echo_ns);
    } else if (message->kind == MESSAGE_CLOCK) {
        agent->controller_origin_ns = message->time_ns;
        set_origin(agent);
        atomic_store(&agent->page->slowdown, message->value);
    } else {
        pes_on_controller_message(agent, delivery);
    }
}

gboolean agent_receive(void *data)
{
    Agent *agent = data;
    g_auto(Delivery) delivery = {0};

    while (!agent->error && message_receive(agent->network, agent->uplink, 0, &delivery))
        if (delivery.message && !uplink_on_message(agent, delivery.message))
            apply(agent, &delivery);
    return G_SOURCE_CONTINUE;
}

static void fence(Agent *agent)
{
    g_printerr("spyhop: %s is cut off from its controller, and has ended its %u PEs\n", agent->name,
               g_hash_table_size(agent->pes));
    end_session(agent);
    agent->give_up_ns = clock_real_ns() + agent->options->grace_ns;
    agent->hello_ns = 0;
    g_free(agent->refusal);
    agent->refusal = g_strdup("the controller no longer answers; --grace waits longer for it");
}

/* Gives the time at which it is next needed. */
static int64_t keep_time(Agent *agent)
{
    int64_t real_ns = clock_real_ns();

    if (agent->welcome && real_ns >= atomic_load(&agent->page->lease_ns))
        fence(agent);
    if (agent->welcome) {
        int64_t period_ns = agent->bootstrap.liveness_ns / BEATS_PER_LIVENESS;

        uplink_keep_time(agent, real_ns);
        if (real_ns >= agent->heartbeat_ns + period_ns) {
            send_beat(agent);
            pes_watch(agent);
        }
        return MIN(agent->heartbeat_ns + period_ns, atomic_load(&agent->page->lease_ns));
    }

    /* The folder of the controller that started it goes when no successor has come. */
    if (clock_real_ns() >= agent->give_up_ns || !g_file_test(agent->folder, G_FILE_TEST_IS_DIR))
        spyhop_run_broke(&agent->error, "%s: %s", agent->options->join, agent->refusal);
    else if (agent->hello_ns == 0 || real_ns >= agent->hello_ns + GREET_AGAIN_NS)
        greet(agent);
    return MIN(agent->hello_ns + GREET_AGAIN_NS, agent->give_up_ns);
}

static gboolean stop(void *agent)
{
    ((Agent *)agent)->done = TRUE;
    return G_SOURCE_CONTINUE;
}

static gboolean find_place(Agent *agent, GError **error)
{
    const AgentOptions *options = agent->options;

    if (options->key_file && !(agent->keys = keyring_load(options->key_file, error)))
        return FALSE;
    if (options->address)
        agent->address = g_strdup(options->address);
    else if (network_is_tcp(agent->uplink_endpoint) &&
             !(agent->address = network_own_address(agent->uplink_endpoint, error)))
        return FALSE;
    if (!options->shared_folder && !(agent->scratch = scratch_new("agent", error)))
        return FALSE;
    agent->folder = agent->scratch ? agent->scratch->path : options->shared_folder;
    agent->page = host_page_open(agent->folder, error);
    if (!agent->page)
        return FALSE;
    agent->downlink_endpoint = g_strdup_printf("ipc://%s/agent", agent->folder);
    agent->downlink =
        network_listen(agent->network, ZMQ_ROUTER, agent->downlink_endpoint, NULL, NULL, error);
    return agent->downlink != NULL;
}

static void serve(Agent *agent)
{
    guint sources[] = {
        network_watch(agent->downlink, pes_receive, agent),
        g_unix_signal_add(SIGTERM, stop, agent),
        g_unix_signal_add(SIGINT, stop, agent),
    };

    while (!agent->done && !agent->error) {
        int64_t next_ns = keep_time(agent);

        if (!agent->error)
            clock_iterate_until(pes_start_next(agent) ? 0 : next_ns);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        g_source_remove(sources[i]);
}

gboolean runtime_serve_host(const AgentOptions *options, GError **error)
{
    Agent agent = {
        .options = options,
        .network = network_new(),
        .name = g_strdup(options->name),
        .uplink_endpoint = network_endpoint(options->join),
        .give_up_ns = clock_real_ns() + options->patience_ns,
        .refusal = g_strdup("no answer; check the address, and that the run allows this key"),
        .pes = pes_new(),
    };

    child_raise_limits();
    child_watch_open_files();
    if (find_place(&agent, &agent.error))
        serve(&agent);
    end_session(&agent);
    g_hash_table_unref(agent.pes);
    network_close(agent.downlink, 0);
    network_free(agent.network);
    page_close(agent.page, sizeof(HostPage));
    scratch_free(agent.scratch);
    keyring_free(agent.keys);
    g_free(agent.downlink_endpoint);
    g_free(agent.uplink_endpoint);
    g_free(agent.address);
    g_free(agent.name);
    g_free(agent.refusal);
    if (agent.error)
        g_propagate_error(error, agent.error);
    return agent.error == NULL;
}
