/* The target for what processes and sites send each other, and for checkpoints. */
#include "tests/fuzz/targets.h"

#include "orca/federation/message/message.h"
#include "orca/model/checkpoint.h"
#include "runtime/federation/logbook.h"
#include "runtime/federation/wan_frame.h"
#include "runtime/wire/batch.h"
#include "runtime/wire/message.h"

/* With a true envelope, so that the damage reaches the body's decoder. */
static GBytes *enveloped(const char *data, size_t size, FrameKind kind)
{
    FrameHeader *frame = g_memdup2(data, size);

    *frame = frame_header(kind, size - sizeof *frame);
    return g_bytes_new_take(frame, size);
}

void fuzz_frames(const char *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size);
    g_autoptr(GBytes) payload = NULL;
    G_GNUC_UNUSED g_autoptr(OrcaNode) between_sites = message_unpack(bytes, &payload);
    G_GNUC_UNUSED g_autoptr(OrcaCheckpoint) checkpoint = orca_checkpoint_open(bytes, NULL);

    if (size < sizeof(FrameHeader))
        return;

    g_autoptr(GBytes) control = enveloped(data, size, FRAME_MESSAGE);
    g_autoptr(GBytes) wan = enveloped(data, size, FRAME_WAN);
    g_autoptr(GBytes) log = enveloped(data, size, FRAME_LOG);
    g_autoptr(GBytes) batch = enveloped(data, size, FRAME_BATCH);
    const char *why = NULL;
    g_autoptr(Message) message = message_decode(control, &why);

    g_assert_true((message == NULL) == (why != NULL));
    if (message != NULL) {
        g_autoptr(GBytes) again = message_encode(message);
        g_autoptr(Message) twice = message_decode(again, &why);

        g_assert_nonnull(twice);
    }
    orca_unpacked_free(wan_frame_decode(wan, &why));
    orca_unpacked_free(log_entry_decode(log, &why));

    const void *header = g_bytes_get_data(batch, NULL);
    OrcaMessage part;
    if (wire_batch_check(header, size) != NULL)
        return;
    for (size_t offset = 0; wire_batch_next(header, &offset, &part) != NULL;)
        g_assert_true((const char *)part.data + part.size <= (const char *)header + size);
}

static void keep_frame(void *seeds, GBytes *frame)
{
    g_ptr_array_add(seeds, g_bytes_ref(frame));
}

void fuzz_add_frames(GPtrArray *seeds)
{
    g_autoptr(OrcaNode) node = orca_node_new("application", "a.xml", 3);
    g_autoptr(GBytes) blob = g_bytes_new("12345678", 8);
    OrcaSubmission submission = {node, (const char *const[]){"a=1", NULL}, .exclusive = TRUE};
    OrcaCommand commands[] = {
        {ORCA_COMMAND_ADD_JOB, .job = 4, .name = "a", .submission = &submission},
        {ORCA_COMMAND_ROUTE, .parallelism = 1,
         .peers = (OrcaPeStatus[]){{7, 2, 1, ORCA_PHASE_RUNNING}}},
    };
    OrcaSample sample = {.reading_count = 1, .readings = &(OrcaReading){"own", -1, TRUE, 0.25}};
    GByteArray *batch = g_byte_array_new();
    RunPlan plan = {0};
    g_autoptr(Logbook) logbook = logbook_new(&plan, (LogSink){keep_frame, .data = seeds});

    orca_node_set(node, "name", "Shop");
    orca_node_append(node, orca_node_new("operator", "a.xml", 4));
    wire_batch_add(batch, &(OrcaLinkName){.edge = 1},
                   &(OrcaMessage){ORCA_MESSAGE_TUPLES, 1, 32, &(OrcaTuple){.length = 32}});
    wire_batch_seal(batch, 1, 2, 3);
    g_ptr_array_add(seeds, g_byte_array_free_to_bytes(batch));
    g_ptr_array_add(seeds, message_encode(&(Message){MESSAGE_COMMANDS, .bytes = blob,
                                                     .command_count = 2, .commands = commands,
                                                     .sample_count = 1, .samples = &sample}));
    g_ptr_array_add(seeds, wan_frame_encode(&(WanFrame){WAN_FRAME_MESSAGE, "a", .bytes = blob}));
    g_ptr_array_add(seeds, message_pack(node, blob));
    g_ptr_array_add(seeds, orca_checkpoint_of_beginning("Shop", 1));
    logbook_write(logbook, &(LogEntry){LOG_COMMAND, .command = commands});
    logbook_write(logbook, &(LogEntry){LOG_RECORD, .record = &(OrcaRecord){.name = "a"}});
    logbook_write(logbook, &(LogEntry){LOG_STEP, .name = "a", .notice = &(OrcaNotice){0}});
}
