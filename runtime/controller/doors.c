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

    if (message->kind == MESSAGE_REJOIN || (!host && message->kind == MESSAGE_BEAT))
        rejoin_hear(controller, line, message);
    else if (host)
        host_hear(host, message);
    else if (message->kind == MESSAGE_AGENT_HELLO)
        hosts_greet(controller, line, message);
    else if (message->kind == MESSAGE_ASK)
        console_answer(controller, line, message);
    else if (local && (message->kind == MESSAGE_POLICY_HELLO || message->kind == MESSAGE_STEPPED))
        policies_hear(controller, line, message);
}

static void *socket_numbered(const Controller *controller, uint32_t number)
{
    return number == 0 ? controller->local_socket : controller->remote_socket;
}

static void note_delivery(Controller *controller, uint32_t number, const Delivery *delivery)
{
    GByteArray *news = g_byte_array_new();
    guint8 route_size = (guint8)g_bytes_get_size(delivery->route);

    g_byte_array_append(news, &route_size, 1);
    g_byte_array_append(news, g_bytes_get_data(delivery->route, NULL), route_size);
    if (delivery->message)
        g_byte_array_append(news, g_bytes_get_data(delivery->frame, NULL),
                            (guint)g_bytes_get_size(delivery->frame));

    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(news);
    recovery_note(controller->recovery, NEWS_FRAME, number, bytes);
}

static void take_delivery(Controller *controller, uint32_t number, const Delivery *delivery)
{
    Line line = {socket_numbered(controller, number), delivery->route,
                 .recovery = controller->recovery};

    if (delivery->message)
        dispatch(controller, &line, delivery->message);
    else
        line_send(&line,
                  &(Message){MESSAGE_REFUSED, .text = "that was no message of this version"});
}

gboolean doors_replay(Controller *controller, uint32_t number, GBytes *news)
{
    size_t size = 0;
    const guint8 *data = g_bytes_get_data(news, &size);
    g_auto(Delivery) delivery = {0};
    const char *why = NULL;

    if (size == 0 || data[0] >= size)
        return FALSE;
    delivery.route = g_bytes_new(data + 1, data[0]);
    delivery.frame = g_bytes_new(data + 1 + data[0], size - 1 - data[0]);
    delivery.message = message_decode(delivery.frame, &why);
    take_delivery(controller, number, &delivery);
    return TRUE;
}

static void hear_socket(Controller *controller, uint32_t number)
{
    void *socket = socket_numbered(controller, number);
    g_auto(Delivery) delivery = {0};

    for (int i = 0; i < MOST_AT_ONCE && message_receive(controller->network, socket, 0, &delivery);
         i++) {
        if (!delivery.route)
            continue;
        if (recovery_takes_notes(controller->recovery))
            note_delivery(controller, number, &delivery);
        take_delivery(controller, number, &delivery);
    }
}

static void hear_sockets(Controller *controller)
{
    hear_socket(controller, 0);
    if (controller->remote_socket)
        hear_socket(controller, 1);
}

void doors_hear(Controller *controller)
{
    recovery_listen(controller->recovery, hear_sockets);
}

static gboolean hear(void *controller)
{
    hear_sockets(controller);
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
    controller->keys = options->key_file ? keyring_load(options->key_file, error)
                                         : resume_keys(controller, "keys", error);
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
    g_autofree char *earlier = resume_recall(controller, "endpoint");
    g_autofree char *bound = NULL;
    controller->remote_socket =
        network_listen(controller->network, ZMQ_ROUTER, earlier ? earlier : wanted,
                       controller->keys, &bound, error);
    if (!controller->remote_socket || !resume_remember(controller, "endpoint", bound, error))
        return FALSE;
    controller->remote_endpoint = g_strconcat(controller->address, strrchr(bound, ':'), NULL);
    controller->watches[1] = network_watch(controller->remote_socket, hear, controller);
    controller->data_keys = resume_keys(controller, "data-keys", error);
    if (!controller->data_keys)
        return FALSE;
    controller->briefing.data_keys = keyring_format(controller->data_keys);
    controller->briefing.host_address = controller->address;
    if (options->listen)
        g_printerr("spyhop: listening on %s\n", controller->remote_endpoint);
    return TRUE;
}

gboolean doors_open(Controller *controller, GError **error)
{
    controller->network = network_new();
    controller->scratch = resume_open_scratch(controller, error);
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
    return controller->services &&
           resume_remember(controller, "services-endpoint", controller->briefing.services, error);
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
