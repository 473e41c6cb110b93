/* The Export's half of a bridge. The site's PEs are told of a phantom job, an Import like the real
 * one whose PE is the gateway, so an Export needs to know nothing of sites. */
#include "runtime/controller/gateway_internal.h"

static void order(const Half *half, OrcaCommand command)
{
    command.site = half->gateway->controller->number;
    command.pe = ORCA_NO_INDEX;
    broadcast_add(half->gateway->controller, &command);
}

static void order_connection(const Half *half, OrcaCommandKind kind)
{
    order(half, (OrcaCommand){kind, .job = half->bridge.job, .vertex = half->bridge.vertex,
                              .other_site = half->gateway->controller->number,
                              .other_job = half->phantom, .lossy = TRUE});
}

/* An Export gives up a link, and its credits, when the incarnation at its other end changes. */
static void order_route(Half *half, uint32_t session)
{
    OrcaPeer peer = {GATEWAY_PE, session, ORCA_NO_INDEX,
                     session != 0 ? ORCA_PHASE_RUNNING : ORCA_PHASE_WAITING};

    half->session = session;
    half->linked = FALSE;
    order(half, (OrcaCommand){ORCA_COMMAND_ROUTE, .job = half->phantom, .parallelism = 1,
                              .peers = &peer});
}

static OrcaNode *describe_phantom(const Dispatch *grant)
{
    OrcaNode *application = orca_node_new("application", "a bridge", 0);
    OrcaNode *import = orca_node_new("operator", "a bridge", 0);
    g_autofree char *queue = g_strdup_printf("%u", grant->count);

    orca_node_set(application, "name", "bridge");
    orca_node_set(import, "name", "far");
    orca_node_set(import, "kind", "Import");
    orca_node_set(import, "stream", "bridge");
    orca_node_set(import, "queue", queue);
    if (grant->text && grant->text[0] != '\0')
        orca_node_set(import, "fields", grant->text);
    orca_node_append(application, import);
    return application;
}

static gboolean connect_phantom(Half *half, const Dispatch *grant)
{
    const Gateway *gateway = half->gateway;
    g_autoptr(OrcaNode) application = describe_phantom(grant);
    OrcaSubmission submission = {.application = application};
    g_autoptr(OrcaGraph) graph =
        orca_graph_build(gateway->controller->plan->setup->catalog, &submission, NULL);

    if (!graph || grant->count == 0) {
        courier_refuse(gateway->courier, half->peer, "its Import's fields or queue are malformed");
        return FALSE;
    }
    half->queue = grant->count;
    order(half, (OrcaCommand){ORCA_COMMAND_ADD_JOB, .job = half->phantom, .name = "bridge",
                              .graph = graph, .submission = &submission});
    order_route(half, grant->session);
    order_connection(half, ORCA_COMMAND_CONNECT);
    return TRUE;
}

void outbound_disconnect(Half *half)
{
    if (half->queue == 0)
        return;
    order_connection(half, ORCA_COMMAND_DISCONNECT);
    order(half, (OrcaCommand){ORCA_COMMAND_REMOVE_JOB, .job = half->phantom});
    half->queue = 0;
    half->session = 0;
    half->linked = FALSE;
}

static void pass_on_credits(Half *half)
{
    uint64_t room = half->limit > half->passed ? MIN(half->limit - half->passed, half->queue) : 0;

    if (!half->linked || room <= half->credits)
        return;
    half_tell_pe(
        half, &(OrcaMessage){.kind = ORCA_MESSAGE_CREDIT, .count = (uint32_t)room - half->credits});
    half->credits = (uint32_t)room;
}

void outbound_take_grant(Half *half, const Dispatch *grant)
{
    const Gateway *gateway = half->gateway;

    if (!orca_directory_job(gateway->directory, gateway->controller->number, half->bridge.job) ||
        (half->queue == 0 && !connect_phantom(half, grant)))
        return;
    if (grant->session != half->session)
        order_route(half, grant->session);
    half->limit = grant->first;
    pass_on_credits(half);
}

void outbound_refresh(const Half *half)
{
    if (half->passed > 0)
        half_tell_peer(half, (Dispatch){DISPATCH_TUPLES, .first = half->passed}, 0);
}

static gboolean weigh(const OrcaMessage *message, uint64_t *bytes)
{
    size_t offset = 0;

    for (uint32_t i = 0; i < message->count; i++) {
        const OrcaTuple *tuple = (const OrcaTuple *)((const char *)message->data + offset);
        size_t left = message->size - offset;

        if (left < sizeof *tuple || tuple->length > left || tuple->length % 8 != 0)
            return FALSE;
        *bytes += tuple->bytes;
        offset += tuple->length;
    }
    return offset == message->size;
}

static gboolean pass_on_tuples(Half *half, const OrcaMessage *message)
{
    g_autoptr(GBytes) tuples = g_bytes_new_static(message->data, message->size);
    uint64_t bytes = 0;

    if (message->count > half->credits || !weigh(message, &bytes))
        return FALSE;
    half_tell_peer(half,
                   (Dispatch){DISPATCH_TUPLES, .first = half->passed, .count = message->count,
                              .bytes = tuples},
                   bytes);
    half_count(half, message->count);
    half->credits -= message->count;
    half->unmetered_tuples += message->count;
    half->unmetered_bytes += bytes;
    return TRUE;
}

/* What a PE sent just before it died can come after its successor's first word. */
static gboolean may_open(const Half *half, const OrcaLinkName *name)
{
    const OrcaEnd *present = &half->link.from;

    return half->session != 0 && name->to.incarnation == half->session &&
           name->from.site == half->bridge.from_site && name->from.job == half->bridge.job &&
           name->from.vertex == half->bridge.vertex &&
           !(half->linked && present->pe == name->from.pe &&
             present->incarnation > name->from.incarnation);
}

gboolean outbound_hear_pe(Half *half, const OrcaLinkName *name, const OrcaMessage *message)
{
    if (message->kind == ORCA_MESSAGE_OPEN && may_open(half, name)) {
        half->link = *name;
        half->linked = TRUE;
        half->credits = 0;
        pass_on_credits(half);
    }
    if (!half->linked || memcmp(&half->link, name, sizeof *name) != 0)
        return FALSE;
    if (message->kind == ORCA_MESSAGE_CLOSE) {
        half_tell_pe(half, &(OrcaMessage){.kind = ORCA_MESSAGE_CLOSED});
        half->linked = FALSE;
    }
    return message->kind == ORCA_MESSAGE_TUPLES && pass_on_tuples(half, message);
}
