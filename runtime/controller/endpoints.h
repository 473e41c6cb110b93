/* Where a controller listens: a private folder, and a port if any peer is on another machine. */
#pragma once

#include "runtime/process/scratch.h"
#include "runtime/wal/wal.h"

typedef struct Controller Controller;
typedef struct Services Services;

typedef struct {
    Scratch *scratch;
    Network *network;
    char *local;
    char *remote; /* NULL on one machine, as are the next three */
    char *address;
    Keyring *keys;
    Keyring *data_keys;
    Services *services; /* or NULL */
} Endpoints;

/* endpoints.c */
gboolean endpoints_open(Controller *controller, GError **error);
void endpoints_close(Controller *controller);

/* services.c. Opening puts the endpoint in the controller's bootstrap. */
Services *services_open(Controller *controller, GError **error);
void services_close(Services *services);
