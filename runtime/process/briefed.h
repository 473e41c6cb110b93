/* How a PE's or an orchestrator's process begins: it greets its parent, and loads the scenario that
 * it is told of. */
#pragma once

#include "plugins/plugins.h"
#include "runtime/wire/message.h"

typedef struct {
    Network *network;
    void *socket; /* to the parent */
    Message *welcome;
    const Briefing *briefing;
    PluginKinds *kinds;
    Scenario *scenario;
} Briefed;

/* Call briefed_close() even if it fails. */
gboolean briefed_open(Briefed *context, const char *endpoint, const Message *hello, GError **error);
void briefed_close(Briefed *context);
