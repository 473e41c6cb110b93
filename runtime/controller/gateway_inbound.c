/* The Import's half of a bridge: turns its credits into grants, and checks the tuples that come. */
#include "orca/model/fields.h"
#include "orca/pe/layout.h"
#include "runtime/controller/gateway_internal.h"

#define BATCH_BYTES ((size_t)4 << 20)

static const OrcaJobEntry *job_of(const Half *half)
{
    return orca_directory_job(half->gateway->directory, half->bridge.to_site, half->bridge.job);
}

void inbound_grant(Half *half)
{
    const OrcaJobEntry *job = job_of(half);

    if (!job)
        return;

    const OrcaVertex *import = &job->graph->vertices[half->bridge.vertex];
    g_autofree char *fields = orca_schema_format(&import->inputs[0]);
    uint64_t limit = half->passed - half->held_count + half->credits;

    half->limit = MAX(half->limit, limit);
    half_tell_peer(half,
                   (Dispatch){DISPATCH_GRANT, .first = limit, .count = MAX(import->queue, 1),
                              .session = half->session, .text = fields},
                   0);
}

static void close_link(Half *half)
{
    if (half->linked)
        half_tell_pe(half, &(OrcaMessage){.kind = ORCA_MESSAGE_CLOSE});
    half->linked = FALSE;
    half->credits = 0;
    half->session = 0;
}

static void open_link(Half *half, const OrcaPeer *peer)
{
    const OrcaBridge *bridge = &half->bridge;

    half->session = ++half->sessions;
    half->link = (OrcaLinkName){
        .from = {bridge->from_site, half->phantom, .pe = GATEWAY_PE},
        .to = {bridge->to_site, bridge->job, bridge->vertex, 0, peer->pe, peer->incarnation},
        .edge = ORCA_NO_INDEX,
        .session = half->session,
    };
    half->linked = TRUE;
    half->sequence = broadcast_sequence(half->gateway->controller->broadcast);
    half_tell_pe(half, &(OrcaMessage){.kind = ORCA_MESSAGE_OPEN, .count = 1});
}

void inbound_follow(Half *half)
{
    const OrcaJobEntry *job = job_of(half);
    const OrcaPeer *peer =
        job ? &job->routes[job->graph->vertices[half->bridge.vertex].unit].peers[0] : NULL;
    gboolean runs = peer && peer->phase == ORCA_PHASE_RUNNING;

    if (runs && half->linked && half->link.to.pe == peer->pe &&
        half->link.to.incarnation == peer->incarnation)
        return;
    close_link(half);
    if (runs)
        open_link(half, peer);
    inbound_grant(half);
}

static void pass_on_held(Half *half)
{
    size_t done = 0;

    while (half->held_count > 0 && half->credits > 0) {
        OrcaMessage part = {.kind = ORCA_MESSAGE_TUPLES, .data = half->held->data + done};

        for (; part.count < MIN(half->held_count, half->credits) && part.size < BATCH_BYTES;
             part.count++)
            part.size += ((const OrcaTuple *)(half->held->data + done + part.size))->length;
        half_tell_pe(half, &part);
        half->held_count -= part.count;
        half->credits -= part.count;
        done += part.size;
    }
    if (done > 0)
        g_byte_array_remove_range(half->held, 0, (guint)done);
}

void inbound_hear_pe(Half *half, const OrcaLinkName *name, const OrcaMessage *message)
{
    if (message->kind != ORCA_MESSAGE_CREDIT || !half->linked ||
        memcmp(&half->link, name, sizeof *name) != 0)
        return;
    half->credits += message->count;
    pass_on_held(half);
    inbound_grant(half);
}

static gboolean are_sound(const uint8_t *data, size_t size, uint32_t count,
                          const OrcaSchema *schema)
{
    size_t offset = 0;

    for (uint32_t i = 0; i < count; i++) {
        const OrcaTuple *tuple = (const OrcaTuple *)(data + offset);

        if (!orca_tuple_is_sound(tuple, size - offset, schema) || tuple->due_ns < -NEVER_NS ||
            tuple->due_ns > NEVER_NS)
            return FALSE;
        offset += tuple->length;
    }
    return offset == size;
}

/* Why they are refused; or NULL, and they are held. */
static const char *hold(Half *half, const OrcaJobEntry *job, const Dispatch *dispatch)
{
    size_t size = 0;
    const void *given = dispatch->bytes ? g_bytes_get_data(dispatch->bytes, &size) : NULL;
    g_autofree uint8_t *aligned = g_memdup2(given, size);

    if (dispatch->first < half->passed || dispatch->first > half->limit ||
        dispatch->count > half->limit - dispatch->first)
        return "its tuples are beyond their credit";
    if ((dispatch->count > 0 && size == 0) ||
        !are_sound(aligned, size, dispatch->count,
                   &job->graph->vertices[half->bridge.vertex].inputs[0]))
        return "its tuples are malformed";
    g_byte_array_append(half->held, aligned, (guint)size);
    half->held_count += dispatch->count;
    return NULL;
}

void inbound_take_tuples(Half *half, const Dispatch *dispatch)
{
    const OrcaJobEntry *job = job_of(half);
    const char *why = job ? hold(half, job, dispatch) : NULL;

    if (why)
        courier_refuse(half->gateway->courier, half->peer, why);
    if (why || !job)
        return;

    uint64_t missed = dispatch->first - half->passed;
    half_count(half, missed + dispatch->count);
    half->gateway->books->lost += missed;
    pass_on_held(half);
    if (missed > 0)
        inbound_grant(half);
}

void inbound_close(Half *half)
{
    close_link(half);
    half->gateway->books->lost += half->held_count;
    half_tell_peer(half, (Dispatch){.kind = DISPATCH_SHUT}, 0);
}
