/* Encodes, sends and receives control messages. */
#include "runtime/wire/message.h"

#include "runtime/wire/frame.h"

static const OrcaMember file_members[] = {
    ORCA_MEMBER(ScenarioFile, path, TEXT),
    ORCA_MEMBER(ScenarioFile, hash, TEXT),
    {0},
};
static const OrcaShape file_shape = {sizeof(ScenarioFile), file_members};

static const OrcaMember bootstrap_members[] = {
    ORCA_MEMBER(Bootstrap, scenario, NODE),
    ORCA_MEMBER(Bootstrap, scenario_folder, TEXT),
    ORCA_ARRAY_MEMBER(Bootstrap, files, file_count, &file_shape),
    ORCA_MEMBER(Bootstrap, work_folder, TEXT),
    ORCA_MEMBER(Bootstrap, speed, U64),
    ORCA_MEMBER(Bootstrap, liveness_ns, U64),
    ORCA_MEMBER(Bootstrap, grace_ns, U64),
    ORCA_MEMBER(Bootstrap, data_keys, TEXT),
    ORCA_MEMBER(Bootstrap, services, TEXT),
    ORCA_MEMBER(Bootstrap, site, U32),
    ORCA_MEMBER(Bootstrap, gateway, TEXT),
    ORCA_MEMBER(Bootstrap, host_name, TEXT),
    ORCA_MEMBER(Bootstrap, host_speed, U64),
    ORCA_MEMBER(Bootstrap, host_folder, TEXT),
    ORCA_MEMBER(Bootstrap, host_address, TEXT),
    {0},
};
static const OrcaShape bootstrap_shape = {sizeof(Bootstrap), bootstrap_members};

static const OrcaMember policy_members[] = {
    ORCA_MEMBER(PolicySpec, name, TEXT),
    ORCA_MEMBER(PolicySpec, policy, TEXT),
    ORCA_MEMBER(PolicySpec, params, TEXTS),
    ORCA_MEMBER(PolicySpec, poll_ns, U64),
    ORCA_MEMBER(PolicySpec, applications, NODE),
    ORCA_MEMBER(PolicySpec, element, NODE),
    {0},
};
static const OrcaShape policy_shape = {sizeof(PolicySpec), policy_members};

static const OrcaMember address_members[] = {
    ORCA_MEMBER(Address, pe, U32),
    ORCA_MEMBER(Address, incarnation, U32),
    ORCA_MEMBER(Address, host, U32),
    ORCA_MEMBER(Address, endpoints, TEXTS),
    {0},
};
static const OrcaShape address_shape = {sizeof(Address), address_members};

static const OrcaMember final_state_members[] = {
    ORCA_MEMBER(FinalState, retired, U32),
    ORCA_MEMBER(FinalState, pending, U64),
    ORCA_MEMBER(FinalState, blob, BYTES),
    ORCA_MEMBER(FinalState, balances, BYTES),
    {0},
};
static const OrcaShape final_state_shape = {sizeof(FinalState), final_state_members};

static const OrcaMember message_members[] = {
    ORCA_MEMBER(Message, kind, U32),
    ORCA_MEMBER(Message, pe, U32),
    ORCA_MEMBER(Message, incarnation, U32),
    ORCA_MEMBER(Message, number, U32),
    ORCA_MEMBER(Message, flag, U32),
    ORCA_MEMBER(Message, checkpoint, U32),
    ORCA_MEMBER(Message, sequence, U64),
    ORCA_MEMBER(Message, offset, U64),
    ORCA_MEMBER(Message, first_second, U64),
    ORCA_MEMBER(Message, callback, U64),
    ORCA_MEMBER(Message, time_ns, U64),
    ORCA_MEMBER(Message, echo_ns, U64),
    ORCA_MEMBER(Message, value, U64),
    ORCA_MEMBER(Message, name, TEXT),
    ORCA_MEMBER(Message, text, TEXT),
    ORCA_MEMBER(Message, texts, TEXTS),
    ORCA_MEMBER(Message, bytes, BYTES),
    ORCA_MEMBER(Message, positions, BYTES),
    ORCA_MEMBER(Message, backlogs, BYTES),
    ORCA_MEMBER(Message, pace, RAW),
    ORCA_MEMBER(Message, bootstrap, POINTER, .shape = &bootstrap_shape),
    ORCA_NAMED_MEMBER("order", Message, policy, POINTER, .shape = &policy_shape),
    ORCA_MEMBER(Message, final_state, POINTER, .shape = &final_state_shape),
    ORCA_MEMBER(Message, notice, POINTER, .shape = &orca_notice_shape),
    ORCA_MEMBER(Message, mark, POINTER, .shape = &orca_mark_shape),
    ORCA_ARRAY_MEMBER(Message, commands, command_count, &orca_command_shape),
    ORCA_ARRAY_MEMBER(Message, addresses, address_count, &address_shape),
    ORCA_ARRAY_MEMBER(Message, samples, sample_count, &orca_sample_shape),
    ORCA_ARRAY_MEMBER(Message, records, record_count, &orca_record_shape),
    ORCA_ARRAY_MEMBER(Message, requests, request_count, &orca_request_shape),
    {0},
};
static const OrcaShape message_shape = {sizeof(Message), message_members};

GBytes *message_encode(const Message *message)
{
    return frame_pack(FRAME_MESSAGE, &message_shape, message);
}

static gboolean is_valid(const void *message)
{
    return (guint)((const Message *)message)->kind < MESSAGE_KIND_COUNT;
}

Message *message_decode(GBytes *frame, const char **why)
{
    return frame_unpack(FRAME_MESSAGE, &message_shape, is_valid, frame, why);
}

static void send_part(void *socket, GBytes *part, int flags)
{
    size_t size;
    const void *data = g_bytes_get_data(part, &size);

    while (zmq_send(socket, data, size, flags | ZMQ_DONTWAIT) < 0 && errno == EINTR)
        continue;
}

void message_send_frame(void *socket, GBytes *route, GBytes *frame)
{
    if (route)
        send_part(socket, route, ZMQ_SNDMORE);
    send_part(socket, frame, 0);
}

void message_send(void *socket, GBytes *route, const Message *message)
{
    g_autoptr(GBytes) frame = message_encode(message);

    message_send_frame(socket, route, frame);
}

static GBytes *receive_part(void *socket, gboolean *more)
{
    GBytes *bytes = NULL;
    zmq_msg_t part;

    zmq_msg_init(&part);
    if (zmq_msg_recv(&part, socket, ZMQ_DONTWAIT) >= 0)
        bytes = g_bytes_new(zmq_msg_data(&part), zmq_msg_size(&part));
    *more = bytes && zmq_msg_more(&part);
    zmq_msg_close(&part);
    return bytes;
}

gboolean message_receive(Network *network, void *socket, int timeout_ms, Delivery *delivery)
{
    zmq_pollitem_t item = {.socket = socket, .events = ZMQ_POLLIN};
    const char *why = "it has too many parts";
    gboolean more;

    delivery_clear(delivery);
    if (timeout_ms != 0)
        zmq_poll(&item, 1, timeout_ms);
    delivery->frame = receive_part(socket, &more);
    if (!delivery->frame)
        return FALSE;
    if (more) {
        delivery->route = delivery->frame;
        delivery->frame = receive_part(socket, &more);
    }
    if (delivery->frame && !more)
        delivery->message = message_decode(delivery->frame, &why);
    while (more)
        g_bytes_unref(receive_part(socket, &more));
    if (!delivery->message)
        network_refuse(network, "a frame", why);
    return TRUE;
}

void delivery_clear(Delivery *delivery)
{
    g_clear_pointer(&delivery->route, g_bytes_unref);
    g_clear_pointer(&delivery->frame, g_bytes_unref);
    g_clear_pointer(&delivery->message, orca_unpacked_free);
}
