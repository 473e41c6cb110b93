/* The Export's end of a bridge. The site's PEs are told of a proxy job, an Import like the real
 * one whose PE is the gateway, so an Export needs to know nothing of sites. */
#include "runtime/controller/gateway_internal.h"

void outbound_open(BridgeEnd *end)
{
    WanShaper wanted = {end->bridge.grantee, end->bridge.bytes_per_s, 0};

    FOR_EACH (WanShaper, shaper, end->gateway->shapers) {
        if (shaper->grantee == wanted.grantee && shaper->bytes_per_s == wanted.bytes_per_s)
            end->shaper = shaper;
    }
    if (end->shaper || wanted.bytes_per_s == 0)
        return;
    end->shaper = g_memdup2(&wanted, sizeof wanted);
    g_ptr_array_add(end->gateway->shapers, end->shaper);
}

static void send_command(const BridgeEnd *end, OrcaCommand command)
{
    command.site = end->gateway->controller->number;
    command.pe = ORCA_NO_INDEX;
    broadcast_add(end->gateway->controller, &command);
}

static void send_connection(const BridgeEnd *end, OrcaCommandKind kind)
{
    send_command(end, (OrcaCommand){kind, .job = end->bridge.job, .vertex = end->bridge.vertex,
                                    .other_site = end->gateway->controller->number,
                                    .other_job = end->proxy, .lossy = !end->bridge.waits});
}

/* An Export gives up a link, and its credits, when the incarnation at its other end changes. */
static void send_route(BridgeEnd *end, uint32_t session)
{
    OrcaPeStatus peer = {GATEWAY_PE, ++end->incarnation, ORCA_NO_INDEX,
                         session != 0 ? ORCA_PHASE_RUNNING : ORCA_PHASE_WAITING};

    end->session = session;
    end->linked = FALSE;
    send_command(end, (OrcaCommand){ORCA_COMMAND_ROUTE, .job = end->proxy, .parallelism = 1,
                                    .peers = &peer});
}

static OrcaNode *describe_proxy(const WanFrame *grant)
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

static gboolean connect_proxy(BridgeEnd *end, const WanFrame *grant)
{
    const Gateway *gateway = end->gateway;
    g_autoptr(OrcaNode) application = describe_proxy(grant);
    OrcaSubmission submission = {.application = application};
    g_autoptr(OrcaGraph) graph =
        orca_graph_build(gateway->controller->plan->setup->catalog, &submission, NULL);

    if (!graph || grant->count == 0) {
        transport_refuse(gateway->transport, end->peer,
                         "its Import's fields or queue are malformed");
        return FALSE;
    }
    end->queue = grant->count;
    send_command(end, (OrcaCommand){ORCA_COMMAND_ADD_JOB, .job = end->proxy, .name = "bridge",
                                    .graph = graph, .submission = &submission});
    send_route(end, grant->session);
    send_connection(end, ORCA_COMMAND_CONNECT);
    return TRUE;
}

void outbound_disconnect(BridgeEnd *end)
{
    if (end->queue == 0)
        return;
    send_connection(end, ORCA_COMMAND_DISCONNECT);
    send_command(end, (OrcaCommand){ORCA_COMMAND_REMOVE_JOB, .job = end->proxy});
    end->queue = 0;
    end->session = 0;
    end->linked = FALSE;
}

static void pass_on_credits(BridgeEnd *end)
{
    uint64_t taken = end->passed + end->held_count;
    uint64_t room = end->limit > taken ? MIN(end->limit - taken, end->queue) : 0;

    if (!end->linked || room <= end->credits)
        return;
    bridge_end_send_to_pe(
        end, &(OrcaMessage){.kind = ORCA_MESSAGE_CREDIT, .count = (uint32_t)room - end->credits});
    end->credits = (uint32_t)room;
}

void outbound_take_grant(BridgeEnd *end, const WanFrame *grant)
{
    const Gateway *gateway = end->gateway;

    if (!orca_directory_job(gateway->directory, gateway->controller->number, end->bridge.job) ||
        (end->queue == 0 && !connect_proxy(end, grant)))
        return;
    if (grant->session != end->session)
        send_route(end, grant->session);
    end->limit = grant->first;
    pass_on_credits(end);
}

void outbound_relink(BridgeEnd *end)
{
    if (end->queue > 0)
        send_route(end, end->session);
}

void outbound_refresh(const BridgeEnd *end)
{
    if (end->passed > 0)
        bridge_end_send_to_peer(end, (WanFrame){WAN_FRAME_TUPLES, .first = end->passed}, 0);
}

static gboolean sum_bytes(const OrcaMessage *message, uint64_t *bytes)
{
    size_t offset = 0;

    for (uint32_t i = 0; i < message->count; i++) {
        const OrcaTuple *tuple = (const OrcaTuple *)((const char *)message->data + offset);
        size_t left = message->size - offset;

        if (left < sizeof *tuple || tuple->length < sizeof *tuple || tuple->length > left ||
            tuple->length % 8 != 0)
            return FALSE;
        *bytes += tuple->bytes;
        offset += tuple->length;
    }
    return offset == message->size;
}

static void send_tuples(BridgeEnd *end, const void *data, size_t size, WanTraffic traffic)
{
    g_autoptr(GBytes) tuples = g_bytes_new_static(data, size);
    int64_t leaves_ns =
        bridge_end_send_to_peer(end,
                                (WanFrame){WAN_FRAME_TUPLES, .first = end->passed,
                                           .count = (uint32_t)traffic.tuples, .bytes = tuples},
                                traffic.bytes);

    bridge_end_count(end, traffic.tuples);
    wan_meter_add(&end->meter, traffic, leaves_ns, controller_now_ns(end->gateway->controller));
}

static gboolean pass_on_tuples(BridgeEnd *end, const OrcaMessage *message)
{
    uint64_t bytes = 0;

    if (message->count > end->credits || !sum_bytes(message, &bytes))
        return FALSE;
    end->credits -= message->count;
    if (!end->shaper) {
        send_tuples(end, message->data, message->size, (WanTraffic){message->count, bytes});
        return TRUE;
    }
    if (end->held_count == 0)
        end->shaped_ns = controller_now_ns(end->gateway->controller);
    g_byte_array_append(end->held, message->data, (guint)message->size);
    end->held_count += message->count;
    return TRUE;
}

/* Bridges that share a shaper take turns. */
static BridgeEnd *next_shaped(const Gateway *gateway, int64_t *at_ns)
{
    BridgeEnd *next = NULL;

    *at_ns = NEVER_NS;
    FOR_EACH (BridgeEnd, end, gateway->ends) {
        if (!end->shaper || end->held_count == 0)
            continue;

        int64_t due_ns = MAX(end->shaper->free_ns, end->shaped_ns);
        if (!next || due_ns < *at_ns || (due_ns == *at_ns && end->shaped_ns < next->shaped_ns)) {
            next = end;
            *at_ns = due_ns;
        }
    }
    return next;
}

int64_t gateway_next_ns(const Gateway *gateway)
{
    int64_t at_ns;

    next_shaped(gateway, &at_ns);
    return at_ns;
}

void gateway_pass_shaped(Gateway *gateway, int64_t at_ns)
{
    int64_t due_ns;
    BridgeEnd *end = next_shaped(gateway, &due_ns);
    const OrcaTuple *tuple = (const OrcaTuple *)end->held->data;

    end->shaped_ns = controller_step_ns(gateway->controller, due_ns, at_ns);
    wan_shaper_pass(end->shaper, tuple->bytes, end->shaped_ns);
    send_tuples(end, tuple, tuple->length, (WanTraffic){1, tuple->bytes});
    g_byte_array_remove_range(end->held, 0, tuple->length);
    end->held_count--;
}

/* What a PE sent just before it died can come after its successor's first message. */
static gboolean may_open(const BridgeEnd *end, const OrcaLinkName *name)
{
    const OrcaEnd *present = &end->link.from;

    return end->session != 0 && name->to.incarnation == end->incarnation &&
           name->from.site == end->bridge.from_site && name->from.job == end->bridge.job &&
           name->from.vertex == end->bridge.vertex &&
           !(end->linked && present->pe == name->from.pe &&
             present->incarnation > name->from.incarnation);
}

gboolean outbound_on_pe(BridgeEnd *end, const OrcaLinkName *name, const OrcaMessage *message)
{
    if (message->kind == ORCA_MESSAGE_OPEN && may_open(end, name)) {
        end->link = *name;
        end->linked = TRUE;
        end->credits = 0;
        pass_on_credits(end);
    }
    if (!end->linked || memcmp(&end->link, name, sizeof *name) != 0)
        return FALSE;
    if (message->kind == ORCA_MESSAGE_CLOSE) {
        bridge_end_send_to_pe(end, &(OrcaMessage){.kind = ORCA_MESSAGE_CLOSED});
        end->linked = FALSE;
    }
    return message->kind == ORCA_MESSAGE_TUPLES && pass_on_tuples(end, message);
}
