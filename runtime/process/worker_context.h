/* How a worker process, a PE's or an orchestrator's, begins: it greets its parent, and loads the
 * scenario that it is told of. */
#pragma once

#include "plugins/plugins.h"
#include "runtime/wire/message.h"

typedef struct {
    Network *network;
    void *socket; /* to the parent */
    Message *welcome;
    const Bootstrap *bootstrap;
    PluginKinds *kinds;
    Scenario *scenario;
} WorkerContext;

/* Call worker_context_close() even if it fails. */
gboolean worker_context_open(WorkerContext *context, const char *endpoint, const Message *hello,
                             GError **error);
void worker_context_close(WorkerContext *context);
