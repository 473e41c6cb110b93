/* A process's ZeroMQ context, and the rule for its sockets: "ipc://" ones lie in a folder that is
 * private to the user, and "tcp://" ones are always under CURVE with a list of allowed keys. */
#pragma once

#include "runtime/wire/keys.h"

#include <sys/socket.h>
#include <zmq.h>

typedef struct Network Network;

Network *network_new(void);

/* After every socket is closed. */
void network_free(Network *network);

/* Binds a new socket. A TCP port may be "*"; `bound` gets the endpoint as it came out. `keyring`
 * is needed for TCP alone, and is borrowed for the network's life. No socket has a high-water
 * mark: credits bound what is on its way. */
void *network_listen(Network *network, int type, const char *endpoint, const Keyring *keyring,
                     char **bound, GError **error);

/* The connection is made in the background; what is sent meanwhile waits. */
void *network_connect(Network *network, int type, const char *endpoint, const Keyring *keyring,
                      GError **error);

/* `linger_ms` is how long network_free() may wait for what has not been sent. */
void network_close(void *socket, int linger_ms);

/* Logs why a peer or a frame was turned away: the first ten times, and then ever more rarely.
 * Any thread may call it. */
void network_refuse(Network *network, const char *what, const char *why);
guint network_refusals(Network *network);

/* The public key of a peer that was turned away, once; NULL if there is none. Only the first
 * hundred are kept. Free it with g_free(). */
char *network_take_refused_key(Network *network);

/* The public key, as the handshake proved it, of the peer that sent this to a listening socket
 * under CURVE. Else NULL. */
const char *network_sender_key(const zmq_msg_t *part);

/* Has the default main context call `ready` while the socket has something to read. Remove the
 * source before closing the socket. */
guint network_watch(void *socket, GSourceFunc ready, void *data);

/* "HOST:PORT" is TCP and a path is a local socket; an endpoint stays as it is. */
char *network_endpoint(const char *address);

static inline gboolean network_is_tcp(const char *endpoint)
{
    return g_str_has_prefix(endpoint, "tcp://");
}

/* As "10.0.0.1". Resolving gives NULL for a name without an IPv4 address. */
char *network_address_text(const struct sockaddr *address);
char *network_resolve_host(const char *name);

/* A TCP endpoint with an IPv4 address for its host, as listening needs; any other as it is. */
char *network_resolve(const char *endpoint);

/* This machine's IPv4 address on the way to a TCP endpoint. Nothing is sent. */
char *network_own_address(const char *endpoint, GError **error);
