/* Opens sockets, checks keys, and logs the handshakes that fail. */
#include "runtime/wire/network.h"

#include "base/error.h"
#include "runtime/wire/frame.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
#define MAX_AUTHENTICATORS 256
#define ALWAYS_LOGGED 10
#define MAX_REFUSED_KEYS 100

/* The parts of a request in ZeroMQ's authentication protocol (RFC 27). */
enum {
    ZAP_VERSION,
    ZAP_SEQUENCE,
    ZAP_DOMAIN,
    ZAP_ADDRESS,
    ZAP_IDENTITY,
    ZAP_MECHANISM,
    ZAP_KEY,
    ZAP_PARTS,
};

struct Network {
    void *context;
    GThread *authentication_thread;
    void *zap_socket;                            /* that thread's */
    const Keyring *keyrings[MAX_AUTHENTICATORS]; /* by ZAP domain */
    gint keyring_count;
    gint refusals;
    GAsyncQueue *refused_keys;
};

Network *network_new(void)
{
    Network *network = g_new0(Network, 1);

    network->refused_keys = g_async_queue_new_full(g_free);
    network->context = zmq_ctx_new();
    ORCA_CHECK(network->context);
    zmq_ctx_set(network->context, ZMQ_MAX_SOCKETS, 16384);
    return network;
}

void network_free(Network *network)
{
    if (!network)
        return;
    while (zmq_ctx_term(network->context) != 0 && errno == EINTR)
        continue;
    if (network->authentication_thread)
        g_thread_join(network->authentication_thread);
    g_async_queue_unref(network->refused_keys);
    g_free(network);
}

void network_refuse(Network *network, const char *what, const char *why)
{
    guint count = (guint)g_atomic_int_add(&network->refusals, 1) + 1;

    if (count <= ALWAYS_LOGGED || (count & (count - 1)) == 0)
        g_printerr("spyhop: refused %s: %s (%u so far)\n", what, why, count);
}

guint network_refusals(Network *network)
{
    return (guint)g_atomic_int_get(&network->refusals);
}

char *network_take_refused_key(Network *network)
{
    return g_async_queue_try_pop(network->refused_keys);
}

const char *network_sender_key(const zmq_msg_t *part)
{
    return zmq_msg_gets(part, "User-Id");
}

static void set_number(void *socket, int option, int value)
{
    zmq_setsockopt(socket, option, &value, sizeof value);
}

void network_close(void *socket, int linger_ms)
{
    if (!socket)
        return;
    set_number(socket, ZMQ_LINGER, linger_ms);
    zmq_close(socket);
}

static gboolean admits(Network *network, char parts[ZAP_PARTS][256], int key_bytes,
                       char key[KEY_TEXT_SIZE])
{
    guint64 domain = g_ascii_strtoull(parts[ZAP_DOMAIN], NULL, 10);

    if (strcmp(parts[ZAP_MECHANISM], "CURVE") != 0 || key_bytes != 32 ||
        domain >= (guint64)g_atomic_int_get(&network->keyring_count))
        return FALSE;
    zmq_z85_encode(key, (const uint8_t *)parts[ZAP_KEY], 32);
    return keyring_allows(g_atomic_pointer_get(&network->keyrings[domain]), key);
}

/* FALSE once the context has ended. */
static gboolean answer_request(Network *network)
{
    char parts[ZAP_PARTS][256] = {{0}};
    int sizes[ZAP_PARTS] = {0};
    int more = 1;
    size_t more_size = sizeof more;
    char key[KEY_TEXT_SIZE] = "";
    gboolean admitted;

    for (int i = 0; more; i = MIN(i + 1, ZAP_KEY)) {
        while ((sizes[i] = zmq_recv(network->zap_socket, parts[i], sizeof parts[i] - 1, 0)) < 0)
            if (errno != EINTR)
                return FALSE;
        zmq_getsockopt(network->zap_socket, ZMQ_RCVMORE, &more, &more_size);
    }
    admitted = admits(network, parts, sizes[ZAP_KEY], key);
    if (!admitted) {
        g_autofree char *peer = g_strconcat("a peer at ", parts[ZAP_ADDRESS], NULL);

        network_refuse(network, peer, "its key is not on the list");
        if (g_async_queue_length(network->refused_keys) < MAX_REFUSED_KEYS)
            g_async_queue_push(network->refused_keys, g_strdup(key));
    }
    zmq_send(network->zap_socket, "1.0", 3, ZMQ_SNDMORE);
    zmq_send(network->zap_socket, parts[ZAP_SEQUENCE], strlen(parts[ZAP_SEQUENCE]), ZMQ_SNDMORE);
    zmq_send(network->zap_socket, admitted ? "200" : "400", 3, ZMQ_SNDMORE);
    zmq_send(network->zap_socket, "", 0, ZMQ_SNDMORE);
    zmq_send(network->zap_socket, key, strlen(key), ZMQ_SNDMORE);
    zmq_send(network->zap_socket, "", 0, 0);
    return TRUE;
}

static void *authenticate(void *data)
{
    Network *network = data;

    while (answer_request(network))
        continue;
    network_close(network->zap_socket, 0);
    return NULL;
}

/* Without a handler ZeroMQ would admit any key, so the handler is bound before the first port. */
static void require_keys(Network *network, void *socket, const Keyring *keyring)
{
    gint domain = 0;
    char name[16];

    if (!network->authentication_thread) {
        network->zap_socket = zmq_socket(network->context, ZMQ_REP);
        ORCA_CHECK(network->zap_socket && zmq_bind(network->zap_socket, ZAP_ENDPOINT) == 0);
        network->authentication_thread = g_thread_new("zap", authenticate, network);
    }
    while (domain < network->keyring_count && network->keyrings[domain] != keyring)
        domain++;
    if (domain == network->keyring_count) {
        ORCA_CHECK(domain < MAX_AUTHENTICATORS);
        g_atomic_pointer_set(&network->keyrings[domain], keyring);
        g_atomic_int_inc(&network->keyring_count);
    }
    g_snprintf(name, sizeof name, "%d", domain);
    set_number(socket, ZMQ_CURVE_SERVER, 1);
    ORCA_CHECK(zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, keyring->secret_key, KEY_TEXT_SIZE) ==
               0);
    ORCA_CHECK(zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, name, strlen(name)) == 0);
}

static gboolean needs_keys(const char *endpoint, const Keyring *keyring)
{
    return network_is_tcp(endpoint) || (keyring && keyring->even_locally);
}

static void *open_socket(Network *network, int type, const char *endpoint, const Keyring *keyring,
                         GError **error)
{
    int64_t max_bytes = (int64_t)FRAME_MAX_BYTES + 4096;
    void *socket;

    if (network_is_tcp(endpoint) ? !keyring : !g_str_has_prefix(endpoint, "ipc://")) {
        spyhop_bad_input(error,
                         "%s: the network needs a key; make one with "
                         "'spyhop ctl keygen FILE' and give it with --key FILE",
                         endpoint);
        return NULL;
    }
    socket = zmq_socket(network->context, type);
    if (!socket) {
        spyhop_run_broke(error, "cannot open a socket: %s; raise 'ulimit -n'", zmq_strerror(errno));
        return NULL;
    }
    set_number(socket, ZMQ_SNDHWM, 0);
    set_number(socket, ZMQ_RCVHWM, 0);
    set_number(socket, ZMQ_LINGER, 0);
    set_number(socket, ZMQ_BACKLOG, 1024);
    set_number(socket, ZMQ_CONNECT_TIMEOUT, 1000);
    set_number(socket, ZMQ_RECONNECT_IVL, 20);
    set_number(socket, ZMQ_RECONNECT_IVL_MAX, 500);
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &max_bytes, sizeof max_bytes);
    return socket;
}

void *network_listen(Network *network, int type, const char *endpoint, const Keyring *keyring,
                     char **bound, GError **error)
{
    void *socket = open_socket(network, type, endpoint, keyring, error);
    char name[512];
    size_t size = sizeof name;

    if (!socket)
        return NULL;
    if (needs_keys(endpoint, keyring))
        require_keys(network, socket, keyring);
    if (zmq_bind(socket, endpoint) != 0) {
        spyhop_bad_input(error, "cannot listen on %s: %s; choose another address", endpoint,
                         zmq_strerror(errno));
        network_close(socket, 0);
        return NULL;
    }
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, name, &size);
    if (bound)
        *bound = g_strdup(name);
    return socket;
}

void *network_connect(Network *network, int type, const char *endpoint, const Keyring *keyring,
                      GError **error)
{
    void *socket = open_socket(network, type, endpoint, keyring, error);

    if (!socket)
        return NULL;
    if (needs_keys(endpoint, keyring)) {
        ORCA_CHECK(!zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, keyring->site_key, KEY_TEXT_SIZE));
        zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, keyring->public_key, KEY_TEXT_SIZE);
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, keyring->secret_key, KEY_TEXT_SIZE);
    }
    if (zmq_connect(socket, endpoint) != 0) {
        spyhop_bad_input(error, "cannot connect to %s: %s; give HOST:PORT", endpoint,
                         zmq_strerror(errno));
        network_close(socket, 0);
        return NULL;
    }
    return socket;
}

typedef struct {
    GSource source;
    void *socket;
} Watch;

/* The descriptor only tells of changes, and any call on the socket can swallow one. */
static gboolean watch_check(GSource *source)
{
    int events = 0;
    size_t size = sizeof events;

    zmq_getsockopt(((Watch *)source)->socket, ZMQ_EVENTS, &events, &size);
    return (events & ZMQ_POLLIN) != 0;
}

static gboolean watch_prepare(GSource *source, gint *timeout_ms)
{
    *timeout_ms = -1;
    return watch_check(source);
}

static gboolean watch_dispatch(GSource *source G_GNUC_UNUSED, GSourceFunc ready, void *data)
{
    return ready(data);
}

guint network_watch(void *socket, GSourceFunc ready, void *data)
{
    static GSourceFuncs functions = {
        .prepare = watch_prepare, .check = watch_check, .dispatch = watch_dispatch};
    g_autoptr(GSource) source = g_source_new(&functions, sizeof(Watch));
    int descriptor;
    size_t size = sizeof descriptor;

    ((Watch *)source)->socket = socket;
    zmq_getsockopt(socket, ZMQ_FD, &descriptor, &size);
    g_source_add_unix_fd(source, descriptor, G_IO_IN);
    g_source_set_callback(source, ready, data, NULL);
    return g_source_attach(source, NULL);
}

char *network_endpoint(const char *address)
{
    if (strstr(address, "://"))
        return g_strdup(address);
    return g_strconcat(strchr(address, '/') ? "ipc://" : "tcp://", address, NULL);
}

char *network_address_text(const struct sockaddr *address)
{
    const struct sockaddr_in *ipv4 = (const struct sockaddr_in *)(const void *)address;
    char text[INET_ADDRSTRLEN];

    return g_strdup(inet_ntop(AF_INET, &ipv4->sin_addr, text, sizeof text));
}

char *network_resolve_host(const char *name)
{
    struct addrinfo *found = NULL;

    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return NULL;

    char *address = network_address_text(found->ai_addr);
    freeaddrinfo(found);
    return address;
}

char *network_resolve(const char *endpoint)
{
    const char *port = strrchr(endpoint, ':');

    if (!network_is_tcp(endpoint) || port < endpoint + strlen("tcp://"))
        return g_strdup(endpoint);

    const char *start = endpoint + strlen("tcp://");
    g_autofree char *host = g_strndup(start, (gsize)(port - start));
    g_autofree char *address = network_resolve_host(host);
    return address ? g_strconcat("tcp://", address, port, NULL) : g_strdup(endpoint);
}

char *network_own_address(const char *endpoint, GError **error)
{
    g_autofree char *host = g_strdup(endpoint + strlen("tcp://"));
    char *colon = strrchr(host, ':');
    struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *found = NULL;
    struct sockaddr_in own = {0};
    socklen_t size = sizeof own;
    gboolean routed = FALSE;

    if (colon)
        *colon = '\0';
    if (colon && getaddrinfo(host, colon + 1, &hints, &found) == 0) {
        int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

        routed = connect(probe, found->ai_addr, found->ai_addrlen) == 0 &&
                 getsockname(probe, (struct sockaddr *)&own, &size) == 0;
        close(probe);
        freeaddrinfo(found);
    }
    if (!routed) {
        spyhop_bad_input(error,
                         "%s: no IPv4 route to this address; give the HOST:PORT that "
                         "'spyhop run' printed",
                         endpoint);
        return NULL;
    }
    return network_address_text((struct sockaddr *)&own);
}
