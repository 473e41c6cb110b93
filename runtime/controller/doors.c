/* The controller's sockets, and who may say what on them. */
#include "runtime/controller/controller.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

/* So that a flood cannot keep the agenda waiting. */
#define MOST_AT_ONCE 256

#define GOODBYE_LINGER_MS 500

static void dispatch(Controller *controller, const Line *line, const Message *message)
{
    gboolean local = line->socket == controller->local_socket;
    Host *host = hosts_find_line(controller, line);

    if (host)
        host_hear(host, message);
    else if (message->kind == MESSAGE_AGENT_HELLO)
        hosts_greet(controller, line, message);
    else if (message->kind == MESSAGE_ASK)
        console_answer(controller, line, message);
    else if (local && (message->kind == MESSAGE_POLICY_HELLO || message->kind == MESSAGE_STEPPED))
        policies_hear(controller, line, message);
}

static void hear_socket(Controller *controller, void *socket)
{
    g_auto(Delivery) delivery = {0};

    for (int i = 0; i < MOST_AT_ONCE && message_receive(controller->network, socket, 0, &delivery);
         i++) {
        Line line = {socket, delivery.route};

        if (delivery.message)
            dispatch(controller, &line, delivery.message);
        else if (delivery.route)
            line_send(&line,
                      &(Message){MESSAGE_REFUSED, .text = "that was no message of this version"});
    }
}

void doors_hear(Controller *controller)
{
    hear_socket(controller, controller->local_socket);
    if (controller->remote_socket)
        hear_socket(controller, controller->remote_socket);
}

static gboolean hear(void *controller)
{
    doors_hear(controller);
    return G_SOURCE_CONTINUE;
}

static char *address_text(const struct sockaddr *address)
{
    const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)(const void *)address;
    char text[INET_ADDRSTRLEN];

    return g_strdup(inet_ntop(AF_INET, &ipv4->sin_addr, text, sizeof text));
}

static char *resolve(const char *name)
{
    struct addrinfo *found = NULL;
    char *address = NULL;

    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) == 0) {
        address = address_text(found->ai_addr);
        freeaddrinfo(found);
    }
    return address;
}

/* That of this machine's name or, where that is loopback, of its first interface that is not. */
static char *public_address(void)
{
    char *address = resolve(g_get_host_name());
    struct ifaddrs *interfaces = NULL;

    if (address && !g_str_has_prefix(address, "127."))
        return address;
    g_clear_pointer(&address, g_free);
    getifaddrs(&interfaces);
    for (const struct ifaddrs *each = interfaces; each && !address; each = each->ifa_next) {
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            address = address_text(each->ifa_addr);
    }
    freeifaddrs(interfaces);
    return address ? address : g_strdup("127.0.0.1");
}

static gboolean open_remote(Controller *controller, GError **error)
{
    const RuntimeOptions *options = controller->options;
    g_autofree char *name = g_strdup(options->listen ? options->listen : "");
    char *colon = strrchr(name, ':');
    const char *port = colon && !g_str_equal(colon + 1, "0") ? colon + 1 : "*";

    if (colon)
        *colon = '\0';
    controller->keys = options->key_file ? keyring_load(options->key_file, error) : keyring_new();
    if (!controller->keys)
        return FALSE;

    gboolean everywhere = g_str_equal(name, "0.0.0.0") || g_str_equal(name, "*");
    controller->address = everywhere || name[0] == '\0' ? public_address() : resolve(name);
    if (!controller->address)
        return spyhop_bad_input(error,
                                "--listen: '%s' is no IPv4 address or host name; give "
                                "ADDRESS:PORT",
                                name);

    g_autofree char *wanted =
        g_strdup_printf("tcp://%s:%s", everywhere ? "*" : controller->address, port);
    g_autofree char *bound = NULL;
    controller->remote_socket =
        network_listen(controller->network, ZMQ_ROUTER, wanted, controller->keys, &bound, error);
    if (!controller->remote_socket)
        return FALSE;
    controller->remote_endpoint = g_strconcat(controller->address, strrchr(bound, ':'), NULL);
    controller->watches[1] = network_watch(controller->remote_socket, hear, controller);
    controller->data_keys = keyring_new();
    controller->briefing.data_keys = keyring_format(controller->data_keys);
    controller->briefing.host_address = controller->address;
    if (options->listen)
        g_printerr("spyhop: listening on %s\n", controller->remote_endpoint);
    return TRUE;
}

gboolean doors_open(Controller *controller, GError **error)
{
    controller->network = network_new();
    controller->scratch = scratch_new("run", error);
    if (!controller->scratch)
        return FALSE;
    controller->local_endpoint = g_strdup_printf("ipc://%s/control", controller->scratch->path);
    controller->local_socket = network_listen(controller->network, ZMQ_ROUTER,
                                              controller->local_endpoint, NULL, NULL, error);
    if (!controller->local_socket)
        return FALSE;
    controller->watches[0] = network_watch(controller->local_socket, hear, controller);
    if ((controller->options->listen || controller->options->on_slurm) &&
        !open_remote(controller, error))
        return FALSE;
    if (controller->plan->setup->services->len == 0)
        return TRUE;
    controller->services = services_open(controller, error);
    if (controller->services)
        controller->briefing.services = services_endpoint(controller->services);
    return controller->services != NULL;
}

void doors_close(Controller *controller)
{
    for (size_t i = 0; i < G_N_ELEMENTS(controller->watches); i++)
        g_clear_handle_id(&controller->watches[i], g_source_remove);
    network_close(controller->local_socket, GOODBYE_LINGER_MS);
    network_close(controller->remote_socket, GOODBYE_LINGER_MS);
    network_free(controller->network);
    g_clear_pointer(&controller->services, services_close);
    keyring_free(controller->keys);
    keyring_free(controller->data_keys);
    scratch_free(controller->scratch);
    g_free((char *)controller->briefing.data_keys);
    g_free(controller->local_endpoint);
    g_free(controller->remote_endpoint);
    g_free(controller->address);
}
