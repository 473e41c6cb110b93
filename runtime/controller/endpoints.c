/* The controller's sockets, and who may say what on them. */
#include "runtime/controller/resume.h"

#include <ifaddrs.h>
#include <net/if.h>

static void on_message(void *data, const Connection *from, const Message *message)
{
    Controller *controller = data;
    Host *host = hosts_find_connection(controller, from);

    if (message->kind == MESSAGE_REJOIN || (!host && message->kind == MESSAGE_BEAT))
        rejoin_on_message(controller, from, message);
    else if (host)
        host_on_message(host, message);
    else if (message->kind == MESSAGE_AGENT_HELLO)
        hosts_greet(controller, from, message);
    else if (message->kind == MESSAGE_ASK)
        console_answer(controller, from, message);
}

/* Policies run on this machine, so nothing from another can speak for one. */
static void on_local_message(void *data, const Connection *from, const Message *message)
{
    if (message->kind == MESSAGE_POLICY_HELLO || message->kind == MESSAGE_STEPPED)
        policy_processes_on_message(&((Controller *)data)->policies, from, message);
    else
        on_message(data, from, message);
}

/* That of this machine's name or, where that is loopback, of its first interface that is not. */
static char *public_address(void)
{
    char *address = network_resolve_host(g_get_host_name());
    struct ifaddrs *interfaces = NULL;

    if (address && !g_str_has_prefix(address, "127."))
        return address;
    g_clear_pointer(&address, g_free);
    getifaddrs(&interfaces);
    for (const struct ifaddrs *each = interfaces; each && !address; each = each->ifa_next) {
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            address = network_address_text(each->ifa_addr);
    }
    freeifaddrs(interfaces);
    return address ? address : g_strdup("127.0.0.1");
}

static gboolean open_remote(Controller *controller, GError **error)
{
    Endpoints *endpoints = &controller->endpoints;
    const RuntimeOptions *options = controller->options;
    g_autofree char *name = g_strdup(options->listen ? options->listen : "");
    char *colon = strrchr(name, ':');
    const char *port = colon && !g_str_equal(colon + 1, "0") ? colon + 1 : "*";

    if (colon)
        *colon = '\0';
    endpoints->keys = options->key_file ? keyring_load(options->key_file, error)
                                        : resume_keys(controller, "keys", error);
    if (!endpoints->keys)
        return FALSE;

    gboolean everywhere = g_str_equal(name, "0.0.0.0") || g_str_equal(name, "*");
    endpoints->address =
        everywhere || name[0] == '\0' ? public_address() : network_resolve_host(name);
    if (!endpoints->address)
        return spyhop_bad_input(error,
                                "--listen: '%s' is no IPv4 address or host name; give "
                                "ADDRESS:PORT",
                                name);

    g_autofree char *wanted =
        g_strdup_printf("tcp://%s:%s", everywhere ? "*" : endpoints->address, port);
    g_autofree char *earlier = resume_load(controller, "endpoint");
    g_autofree char *bound = NULL;
    void *socket = network_listen(endpoints->network, ZMQ_ROUTER, earlier ? earlier : wanted,
                                  endpoints->keys, &bound, error);
    if (!socket)
        return FALSE;
    wal_listen(controller->wal, endpoints->network, socket, on_message, controller);
    if (!resume_save(controller, "endpoint", bound, error))
        return FALSE;
    endpoints->remote = g_strconcat(endpoints->address, strrchr(bound, ':'), NULL);
    endpoints->data_keys = resume_keys(controller, "data-keys", error);
    if (!endpoints->data_keys)
        return FALSE;
    controller->bootstrap.data_keys = keyring_format(endpoints->data_keys);
    controller->bootstrap.host_address = endpoints->address;
    if (options->listen)
        g_printerr("spyhop: listening on %s\n", endpoints->remote);
    return TRUE;
}

gboolean endpoints_open(Controller *controller, GError **error)
{
    Endpoints *endpoints = &controller->endpoints;

    endpoints->network = network_new();
    endpoints->scratch = resume_open_scratch(controller, error);
    if (!endpoints->scratch)
        return FALSE;
    endpoints->local = g_strdup_printf("ipc://%s/control", endpoints->scratch->path);

    void *socket =
        network_listen(endpoints->network, ZMQ_ROUTER, endpoints->local, NULL, NULL, error);
    if (!socket)
        return FALSE;
    wal_listen(controller->wal, endpoints->network, socket, on_local_message, controller);
    if ((controller->options->listen || controller->options->on_slurm) &&
        !open_remote(controller, error))
        return FALSE;
    if (controller->plan->setup->services->len == 0)
        return TRUE;
    endpoints->services = services_open(controller, error);
    return endpoints->services &&
           resume_save(controller, "services-endpoint", controller->bootstrap.services, error);
}

void endpoints_close(Controller *controller)
{
    Endpoints *endpoints = &controller->endpoints;

    wal_close_listeners(controller->wal);
    network_free(endpoints->network);
    g_clear_pointer(&endpoints->services, services_close);
    keyring_free(endpoints->keys);
    keyring_free(endpoints->data_keys);
    scratch_free(endpoints->scratch);
    g_free((char *)controller->bootstrap.data_keys);
    g_free(endpoints->local);
    g_free(endpoints->remote);
    g_free(endpoints->address);
}
