/* The Import's end of a bridge: turns its credits into grants, and checks the tuples that come. */
#include "orca/model/fields.h"
#include "orca/pe/tuple_format.h"
#include "runtime/controller/gateway_internal.h"

#define BATCH_BYTES ((size_t)4 << 20)

static const OrcaJobEntry *job_of(const BridgeEnd *end)
{
    return orca_directory_job(end->gateway->directory, end->bridge.to_site, end->bridge.job);
}

void inbound_grant(BridgeEnd *end)
{
    const OrcaJobEntry *job = job_of(end);

    if (!job)
        return;

    const OrcaVertex *import = &job->graph->vertices[end->bridge.vertex];
    g_autofree char *fields = orca_schema_format(&import->inputs[0]);
    uint64_t limit = end->passed - end->held_count + end->credits;

    end->limit = MAX(end->limit, limit);
    bridge_end_send_to_peer(end,
                            (WanFrame){WAN_FRAME_GRANT, .first = limit,
                                       .count = MAX(import->queue, 1), .session = end->session,
                                       .text = fields},
                            0);
}

static void close_link(BridgeEnd *end)
{
    if (end->linked)
        bridge_end_send_to_pe(end, &(OrcaMessage){.kind = ORCA_MESSAGE_CLOSE});
    end->linked = FALSE;
    end->credits = 0;
    end->session = 0;
}

static void open_link(BridgeEnd *end, const OrcaPeStatus *peer)
{
    const OrcaBridge *bridge = &end->bridge;

    end->session = ++end->sessions;
    end->link = (OrcaLinkName){
        .from = {bridge->from_site, end->proxy, .pe = GATEWAY_PE},
        .to = {bridge->to_site, bridge->job, bridge->vertex, 0, peer->pe, peer->incarnation},
        .edge = ORCA_NO_INDEX,
        .session = end->session,
    };
    end->linked = TRUE;
    end->sequence = broadcast_sequence(end->gateway->controller->broadcast);
    bridge_end_send_to_pe(end, &(OrcaMessage){.kind = ORCA_MESSAGE_OPEN, .count = 1});
}

void inbound_on_route(BridgeEnd *end)
{
    const OrcaJobEntry *job = job_of(end);
    const OrcaPeStatus *peer =
        job ? &job->routes[job->graph->vertices[end->bridge.vertex].unit].peers[0] : NULL;
    gboolean runs = peer && peer->phase == ORCA_PHASE_RUNNING;

    if (runs && end->linked && end->link.to.pe == peer->pe &&
        end->link.to.incarnation == peer->incarnation)
        return;
    close_link(end);
    if (runs)
        open_link(end, peer);
    inbound_grant(end);
}

void inbound_relink(BridgeEnd *end)
{
    close_link(end);
    inbound_on_route(end);
}

static void pass_on_held(BridgeEnd *end)
{
    size_t done = 0;

    while (end->held_count > 0 && end->credits > 0) {
        OrcaMessage part = {.kind = ORCA_MESSAGE_TUPLES, .data = end->held->data + done};

        for (; part.count < MIN(end->held_count, end->credits) && part.size < BATCH_BYTES;
             part.count++)
            part.size += ((const OrcaTuple *)(end->held->data + done + part.size))->length;
        bridge_end_send_to_pe(end, &part);
        end->held_count -= part.count;
        end->credits -= part.count;
        done += part.size;
    }
    if (done > 0)
        g_byte_array_remove_range(end->held, 0, (guint)done);
}

void inbound_on_pe(BridgeEnd *end, const OrcaLinkName *name, const OrcaMessage *message)
{
    if (message->kind != ORCA_MESSAGE_CREDIT || !end->linked ||
        memcmp(&end->link, name, sizeof *name) != 0)
        return;
    end->credits += message->count;
    pass_on_held(end);
    inbound_grant(end);
}

static gboolean are_valid(const uint8_t *data, size_t size, uint32_t count,
                          const OrcaSchema *schema)
{
    size_t offset = 0;

    for (uint32_t i = 0; i < count; i++) {
        const OrcaTuple *tuple = (const OrcaTuple *)(data + offset);

        if (!orca_tuple_is_valid(tuple, size - offset, schema) || tuple->due_ns < -NEVER_NS ||
            tuple->due_ns > NEVER_NS)
            return FALSE;
        offset += tuple->length;
    }
    return offset == size;
}

/* Why they are refused; or NULL, and they are held. */
static const char *hold(BridgeEnd *end, const OrcaJobEntry *job, const WanFrame *frame)
{
    size_t size = 0;
    const void *given = frame->bytes ? g_bytes_get_data(frame->bytes, &size) : NULL;
    g_autofree uint8_t *aligned = g_memdup2(given, size);

    if (frame->first < end->passed || frame->first > end->limit ||
        frame->count > end->limit - frame->first)
        return "its tuples are beyond their credit";
    if ((frame->count > 0 && size == 0) ||
        !are_valid(aligned, size, frame->count,
                   &job->graph->vertices[end->bridge.vertex].inputs[0]))
        return "its tuples are malformed";
    g_byte_array_append(end->held, aligned, (guint)size);
    end->held_count += frame->count;
    return NULL;
}

void inbound_take_tuples(BridgeEnd *end, const WanFrame *frame)
{
    const OrcaJobEntry *job = job_of(end);
    const char *why = job ? hold(end, job, frame) : NULL;

    if (why)
        transport_refuse(end->gateway->transport, end->peer, why);
    if (why || !job)
        return;

    uint64_t missed = frame->first - end->passed;
    bridge_end_count(end, missed + frame->count);
    end->gateway->books->lost += missed;
    pass_on_held(end);
    if (missed > 0)
        inbound_grant(end);
}

void inbound_close(BridgeEnd *end)
{
    close_link(end);
    bridge_end_send_to_peer(end, (WanFrame){.kind = WAN_FRAME_CLOSE}, 0);
}
