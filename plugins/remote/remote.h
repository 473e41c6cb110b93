/* A policy in another process, the peer, in any language: lines of JSON over a socket, in
 * lock-step.
 * docs/python.md has the protocol. */
#pragma once

#include <orca/policy.h>

#include "base/json.h"

typedef struct Remote Remote;

/* Takes `socket`. */
Remote *remote_new(int socket);
void remote_free(Remote *remote);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)

/* Waits for the peer to say what it is, and fills in `table`, which borrows from `remote`. */
gboolean remote_greet(Remote *remote, OrcaPolicy *table, GError **error);

/* What the peer said that it runs on, such as "CPython 3.11.2". */
const char *remote_interpreter(const Remote *remote);

/* The files of its own modules, which a run hashes. */
const GPtrArray *remote_modules(const Remote *remote);

/* Has `add` append a JSON value to each event that is sent. */
void remote_set_extra(Remote *remote, void (*add)(GString *line, void *data), void *data);

/* `on_debug` is called when the peer says that a debugger has stopped it. */
void remote_set_debug_hook(Remote *remote, void (*on_debug)(void));

/* For messages between runs. The array is valid until the next receive; NULL when the peer has gone
 * or is not speaking the protocol. */
JsonArray *remote_receive(Remote *remote, GError **error);
gboolean remote_send(Remote *remote, const char *line);
