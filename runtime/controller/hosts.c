/* Hosts as the controller knows them: who serves each, and when the site is told that one has gone
 * or is back. */
#include "runtime/controller/pes.h"

#include <fcntl.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)1 << 20)

/* An agent that is checking and fetching files may not beat for this long. */
#define SETUP_REAL_NS (120 * NS_PER_S)

Host *host_new(Controller *controller, const OrcaHostSpec *spec)
{
    Host *host = g_new(Host, 1);

    *host = (Host){controller, ORCA_NO_INDEX, *spec, .slowdown = 1};
    host->spec.name = g_strdup(spec->name);
    host->spec.tags = spec->tags ? g_strdupv(spec->tags) : g_new0(char *, 1);
    g_ptr_array_add(controller->hosts.all, host);
    return host;
}

void host_process_free(void *data)
{
    Host *host = data;

    child_end(host->agent);
    connection_set(&host->connection, NULL);
    resend_clear(&host->resend);
    g_free(host->spec.name);
    g_strfreev(host->spec.tags);
    g_free(host->folder);
    g_free(host);
}

Host *hosts_find(const Controller *controller, uint32_t number)
{
    FOR_EACH (Host, host, controller->hosts.all)
        if (host->number == number)
            return host;
    return NULL;
}

Host *hosts_find_named(const Controller *controller, const char *name)
{
    FOR_EACH (Host, host, controller->hosts.all)
        if (g_str_equal(host->spec.name, name))
            return host;
    return NULL;
}

Host *hosts_find_connection(const Controller *controller, const Connection *connection)
{
    FOR_EACH (Host, host, controller->hosts.all) {
        if (connection_is(&host->connection, connection))
            return host;
    }
    return NULL;
}

gboolean host_is_usable(const Host *host)
{
    return host->ready && !host->down && !host->undetected;
}

void host_send_clock(const Host *host)
{
    connection_send(&host->connection,
                    &(Message){MESSAGE_CLOCK, .time_ns = host->controller->clock.origin_real_ns,
                               .value = host->slowdown});
}

static void report_if_back(Host *host, int64_t at_ns)
{
    if (!host->lost || !host_is_usable(host))
        return;
    host->lost = FALSE;
    controller_step_site(host->controller,
                         &(OrcaInput){ORCA_INPUT_HOST_UP, at_ns, .host = host->number});
}

/* By now its lease has run out, so whatever it ran is dead and has written its last. */
static void detect_loss(ControlLoop *loop, const Task *task)
{
    Controller *controller = loop->data;
    const OrcaInput *input = &task->input;
    Host *host = hosts_find(controller, input->host);

    if (!host->ready)
        incarnations_abandon(controller, host);
    host->undetected = FALSE;
    host->lost = TRUE;
    controller_step_site(controller, input);
    report_if_back(host, input->now_ns);
}

void host_fail(Host *host, int64_t failed_ns)
{
    Controller *controller = host->controller;
    int64_t detected_ns = failed_ns + controller->spec->platform.detection_ns;

    if (!controller->loop.started || host->lost || host->undetected ||
        host->number == ORCA_NO_INDEX)
        return;
    host->undetected = TRUE;
    incarnations_give_up(controller, host, failed_ns);
    loop_add_task(&controller->loop, detect_loss, controller->number,
                  &(OrcaInput){ORCA_INPUT_HOST_LOST, detected_ns, .host = host->number});
}

void host_hang_up(Host *host)
{
    connection_set(&host->connection, NULL);
    host->ready = FALSE;
}

/* An agent on another machine cannot be started again, so there only the PEs are killed. */
void host_inject(Host *host, const FaultEffect *effect, int64_t at_ns)
{
    Controller *controller = host->controller;

    if (!effect->up && !host->down) {
        host_fail(host, at_ns);
        host->killed_by_fault = host->agent != NULL;
        child_signal(host->agent, SIGKILL);
        if (host->local)
            host_hang_up(host);
    }
    host->down = !effect->up;
    host->slowdown = effect->slowdown;
    host_send_clock(host);
    if (host->local && !host->agent && !host->down && !controller->loop.error)
        launch_local_agent(host, &controller->loop.error);
    report_if_back(host, at_ns);
}

static Host *first_unserved(const Controller *controller)
{
    for (guint i = 0; i < controller->spec->hosts->len; i++) {
        Host *host = g_ptr_array_index(controller->hosts.all, i);

        if (!host->local && !host->connection.route)
            return host;
    }
    return NULL;
}

static Host *add_joined_host(Controller *controller, const Message *hello)
{
    g_autofree char *name = g_strdup(hello->name);

    for (guint i = 1; !name || hosts_find_named(controller, name); i++) {
        g_free(name);
        name = g_strdup_printf("joined%u", i);
    }
    return host_new(controller, &(OrcaHostSpec){name, MAX(hello->number, 1), .speed = 1,
                                                .tags = (char **)hello->texts});
}

static void refuse_agent(Controller *controller, const Connection *connection, const char *why,
                         gboolean for_now)
{
    if (!for_now)
        network_refuse(controller->endpoints.network, "an agent", why);
    connection_send(connection, &(Message){MESSAGE_REFUSED, .text = why, .flag = for_now});
}

void hosts_greet(Controller *controller, const Connection *connection, const Message *hello)
{
    Host *host =
        hello->name ? hosts_find_named(controller, hello->name) : first_unserved(controller);
    Bootstrap bootstrap = controller->bootstrap;

    if (controller->loop.ending) {
        connection_send(connection, &(Message){.kind = MESSAGE_GOODBYE});
    } else if (g_strcmp0(hello->text, SPYHOP_VERSION) != 0) {
        refuse_agent(controller, connection,
                     "the controller is version " SPYHOP_VERSION
                     " and the agent is not; install the same one on both",
                     FALSE);
    } else if (host && host->local != hello->flag) {
        refuse_agent(controller, connection,
                     "the run starts a host of this name itself; choose another "
                     "--name, or list it in the run's --await",
                     FALSE);
    } else if (host && host->connection.route) {
        refuse_agent(controller, connection,
                     "another agent serves this host; choose another --name", TRUE);
    } else {
        host = host ? host : add_joined_host(controller, hello);
        incarnations_abandon(controller, host);
        connection_set(&host->connection, connection);
        rejoin_begin_session(host, hello);
        host->last_message_real_ns = controller_real_ns(controller);
        host->real_cores = hello->number;
        bootstrap.host_name = host->spec.name;
        bootstrap.host_speed = host->spec.speed;
        connection_send(connection, &(Message){MESSAGE_WELCOME, .bootstrap = &bootstrap});
    }
}

/* Only files of the bootstrap can be asked for. One that cannot be read fails its hash. */
static void send_chunk(const Host *host, const Message *fetch)
{
    const Bootstrap *bootstrap = &host->controller->bootstrap;
    char *data = g_malloc(CHUNK_BYTES);
    ssize_t size = 0;

    if (fetch->number < bootstrap->file_count) {
        int file = open(bootstrap->files[fetch->number].path, O_RDONLY | O_CLOEXEC);

        if (file >= 0) {
            size = pread(file, data, CHUNK_BYTES, (off_t)fetch->offset);
            close(file);
        }
    }

    g_autoptr(GBytes) chunk = g_bytes_new_take(data, (size_t)MAX(size, 0));
    connection_send(&host->connection,
                    &(Message){MESSAGE_CHUNK, .bytes = chunk, .flag = size < (ssize_t)CHUNK_BYTES});
}

static void admit(Host *host)
{
    Controller *controller = host->controller;
    int64_t now_ns = controller_now_ns(controller);

    host->ready = TRUE;
    host_send_clock(host);
    if (host->number == ORCA_NO_INDEX) {
        controller_step_site(controller,
                             &(OrcaInput){ORCA_INPUT_HOST_JOINED, now_ns, .spec = &host->spec});
        host->number = orca_site_find_host(controller->site, host->spec.name);
    }
    report_if_back(host, now_ns);
}

void host_on_message(Host *host, const Message *message)
{
    Controller *controller = host->controller;

    host->last_message_real_ns = controller_real_ns(controller);
    host->inherited = FALSE;
    host->resend.received += resend_covers(message->kind) != FALSE;
    if (message->kind == MESSAGE_BEAT) {
        resend_confirm(&host->resend, message->sequence);
        connection_send(&host->connection,
                        &(Message){MESSAGE_BEAT_BACK, .echo_ns = message->echo_ns,
                                   .time_ns = host->last_message_real_ns,
                                   .sequence = host->resend.received});
    } else if (message->kind == MESSAGE_FETCH) {
        send_chunk(host, message);
    } else if (message->kind == MESSAGE_AGENT_READY) {
        admit(host);
    } else {
        Incarnation *incarnation = incarnations_find(controller, message->pe, message->incarnation);

        if (incarnation && incarnation->host == host)
            incarnation_on_message(controller, incarnation, message);
    }
}

/* An agent on another machine cannot tell a broken network from a dead controller, so its PEs may
 * run on for the whole grace period. */
static gboolean is_silent(const Host *host)
{
    const Bootstrap *bootstrap = &host->controller->bootstrap;
    int64_t allowed_ns = bootstrap->liveness_ns + (host->local ? 0 : bootstrap->grace_ns);

    if (!host->ready)
        allowed_ns = SETUP_REAL_NS;
    return host->connection.route &&
           controller_real_ns(host->controller) - host->last_message_real_ns > allowed_ns;
}

void hosts_watch(Controller *controller)
{
    FOR_EACH (Host, host, controller->hosts.all) {
        /* It may be this process that has been slow. */
        if (is_silent(host))
            wal_receive(controller->wal);
        if (!is_silent(host))
            continue;
        host_hang_up(host);
        if (controller->loop.started)
            controller_warn(controller, "host_silent", FALSE, "Host %s stopped answering.",
                            host->spec.name);
        host_fail(host, controller_now_ns(controller) - controller->spec->platform.detection_ns);
        incarnations_abandon(controller, host);
    }
}
