/* Frames, keys, counter pages and clocks, without a run. */
#include "runtime/process/clock.h"
#include "runtime/process/pages.h"
#include "runtime/process/scratch.h"
#include "runtime/wire/batch.h"
#include "runtime/wire/message.h"

#include <sys/wait.h>

static GBytes *rich_message(void)
{
    g_autoptr(OrcaNode) application = orca_node_new("application", "a.xml", 3);
    g_autoptr(GBytes) blob = g_bytes_new("12345678", 8);
    OrcaSubmission submission = {application, (const char *const[]){"a=1", "b=\xff", NULL},
                                 .exclusive = TRUE};
    OrcaCommand commands[] = {
        {ORCA_COMMAND_ADD_JOB, .job = 4, .name = "", .submission = &submission},
        {ORCA_COMMAND_ROUTE, .parallelism = 2,
         .peers = (OrcaPeStatus[]){{0}, {7, 2, 1, ORCA_PHASE_RUNNING}}},
    };
    OrcaSample sample = {1,
                         2,
                         -1,
                         .values = {3.5},
                         .reading_count = 1,
                         .readings = &(OrcaReading){"own", -1, TRUE, 0.25}};

    orca_node_set(application, "name", "Shop");
    orca_node_append(application, orca_node_new("operator", "a.xml", 4));
    return message_encode(&(Message){MESSAGE_COMMANDS, .sequence = G_MAXUINT64, .bytes = blob,
                                     .command_count = 2, .commands = commands, .sample_count = 1,
                                     .samples = &sample});
}

static GBytes *rich_batch(void)
{
    GByteArray *batch = g_byte_array_new();
    OrcaTuple tuples[2] = {{.length = 32}, {.length = 32}};

    wire_batch_add(batch, &(OrcaLinkName){.edge = 1},
                   &(OrcaMessage){ORCA_MESSAGE_OPEN, .count = 1});
    wire_batch_add(batch, &(OrcaLinkName){.edge = 1},
                   &(OrcaMessage){ORCA_MESSAGE_TUPLES, 2, 64, tuples});
    wire_batch_seal(batch, 1, 2, 3);
    return g_byte_array_free_to_bytes(batch);
}

static void test_round_trip(void)
{
    g_autoptr(GBytes) frame = rich_message();
    const char *why;
    g_autoptr(Message) message = message_decode(frame, &why);
    const OrcaSubmission *submission = message->commands[0].submission;

    g_assert_cmpuint(message->sequence, ==, G_MAXUINT64);
    g_assert_null(message->text);
    g_assert_cmpstr(message->commands[0].name, ==, "");
    g_assert_cmpstr(submission->params[1], ==, "b=\xff");
    g_assert_cmpstr(orca_node_get(submission->application, "name"), ==, "Shop");
    g_assert_cmpuint(message->commands[1].parallelism, ==, 2);
    g_assert_cmpuint(message->commands[1].peers[1].pe, ==, 7);
    g_assert_cmpint(message->samples[0].sampled_ns, ==, -1);
    g_assert_true(message->samples[0].readings[0].name == g_intern_string("own"));
    g_assert_cmpint(message->samples[0].readings[0].port, ==, -1);
}

static const char *check_with(FrameHeader header, size_t size)
{
    char frame[64] = {0};

    memcpy(frame, &header, sizeof header);
    return frame_check(frame, size, FRAME_MESSAGE);
}

static void test_bad_envelopes(void)
{
    g_assert_null(check_with(frame_header(FRAME_MESSAGE, 8), 24));
    g_assert_cmpstr(check_with(frame_header(FRAME_MESSAGE, 8), 23), ==, "it is cut off");
    g_assert_cmpstr(check_with(frame_header(FRAME_MESSAGE, 8), 3), ==, "it is cut off");
    g_assert_nonnull(strstr(check_with(frame_header(FRAME_MESSAGE, 8), 25), "longer"));
    g_assert_nonnull(strstr(check_with(frame_header(FRAME_MESSAGE, G_MAXSIZE), 24), "oversized"));
    g_assert_nonnull(strstr(check_with(frame_header(FRAME_BATCH, 8), 24), "wrong kind"));
    g_assert_nonnull(
        strstr(check_with((FrameHeader){FRAME_MAGIC, FRAME_VERSION + 1, 1, 8}, 24), "version"));
    g_assert_nonnull(strstr(check_with((FrameHeader){0}, 24), "not a Spyhop frame"));
}

/* Mostly with a true envelope, so that the damage reaches the body's decoder. */
static GBytes *mutate(GBytes *frame, GRand *random)
{
    size_t size = g_bytes_get_size(frame);

    if (g_rand_int_range(random, 0, 4) == 0)
        size = (size_t)g_rand_int_range(random, sizeof(FrameHeader), (gint32)size);

    guint8 *data = g_memdup2(g_bytes_get_data(frame, NULL), size);
    ((FrameHeader *)(void *)data)->body_bytes = size - sizeof(FrameHeader);
    for (int left = g_rand_int_range(random, 1, 4); left > 0; left--)
        data[g_rand_int_range(random, 0, (gint32)size)] = (guint8)g_rand_int(random);
    return g_bytes_new_take(data, size);
}

/* Whatever is accepted can be walked in full, and encodes to something that is accepted. */
static void test_fuzz(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GBytes) message_frame = rich_message();
    g_autoptr(GBytes) batch_frame = rich_batch();
    const int rounds = g_test_slow() ? 2000000 : 10000;
    int messages = 0;
    int batches = 0;

    for (int round = 0; round < rounds; round++) {
        g_autoptr(GBytes) damaged = mutate(message_frame, random);
        g_autoptr(GBytes) batch = mutate(batch_frame, random);
        const char *why = NULL;
        g_autoptr(Message) message = message_decode(damaged, &why);
        size_t size;
        const char *data = g_bytes_get_data(batch, &size);
        OrcaMessage part;

        g_assert_true((message == NULL) == (why != NULL));
        if (message) {
            g_autoptr(GBytes) again = message_encode(message);
            g_autoptr(Message) twice = message_decode(again, &why);

            g_assert_nonnull(twice);
            messages++;
        }
        if (wire_batch_check(data, size))
            continue;
        for (size_t offset = 0;
             wire_batch_next((const BatchHeader *)(const void *)data, &offset, &part);)
            g_assert_true((const char *)part.data + part.size <= data + size);
        batches++;
    }
    g_assert_true(messages > rounds / 50 && messages < rounds);
    g_assert_true(batches > rounds / 50 && batches < rounds);
}

static gboolean gets_through(Network *network, void *server, const char *endpoint,
                             const Keyring *keys)
{
    void *client = network_connect(network, ZMQ_DEALER, endpoint, keys, NULL);
    guint refusals = network_refusals(network);
    g_auto(Delivery) delivery = {0};

    message_send(client, NULL, &(Message){.kind = MESSAGE_ASK});
    while (!message_receive(network, server, 20, &delivery) &&
           network_refusals(network) == refusals)
        continue;
    network_close(client, 0);
    return delivery.message != NULL;
}

static void test_keys(void)
{
    g_autoptr(Keyring) site = keyring_new();
    g_autoptr(Keyring) member = keyring_admit(site);
    g_autoptr(Keyring) stranger = keyring_new();
    g_autofree char *text = keyring_format(member);
    g_autoptr(Keyring) read = keyring_parse(text, "text", NULL);
    g_autofree char *endpoint = NULL;
    g_autoptr(GError) error = NULL;
    Network *network = network_new();
    void *server = network_listen(network, ZMQ_ROUTER, "tcp://127.0.0.1:*", site, &endpoint, NULL);

    memcpy(stranger->site_key, site->public_key, KEY_TEXT_SIZE);
    g_assert_true(gets_through(network, server, endpoint, read));
    g_assert_false(gets_through(network, server, endpoint, stranger));
    g_assert_null(network_listen(network, ZMQ_ROUTER, "tcp://127.0.0.1:*", NULL, NULL, &error));
    g_assert_nonnull(strstr(error->message, "needs a key"));
    network_close(server, 0);
    network_free(network);
}

/* A writer whose every commit has the same number all over is killed at some point of one. */
static void test_counters_survive_a_kill(void)
{
    Scratch *scratch = scratch_new("test", NULL);
    g_autofree char *path = counter_page_path(scratch->path, 1, 1);
    CounterPage *counters = counter_page_create(path, 1, 64, NULL);

    for (uint64_t round = 1; round <= 20; round++) {
        pid_t writer = fork();
        uint64_t seen = 0;

        for (uint64_t n = round << 40; writer == 0 && n < UINT64_MAX; n++) {
            Position positions[64];

            for (size_t i = 0; i < G_N_ELEMENTS(positions); i++)
                positions[i] = (Position){.head = n};
            counter_page_commit(counters, 0, &(OrcaBooks){.taken = n}, positions, 64);
        }
        while (seen >> 40 != round) {
            g_autoptr(GBytes) early = counter_page_read(path);

            seen = ((const OrcaBooks *)g_bytes_get_data(early, NULL))->taken;
        }
        kill(writer, SIGKILL);
        waitpid(writer, NULL, 0);

        g_autoptr(GBytes) last = counter_page_read(path);
        const OrcaBooks *books = g_bytes_get_data(last, NULL);
        g_assert_cmpuint(books->taken, >=, seen);
        for (int i = 0; i < 64; i++)
            g_assert_cmpuint(((const Position *)(books + 1))[i].head, ==, books->taken);
    }
    counter_page_close(counters);
    scratch_free(scratch);
    g_assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
}

static void test_clock_offset(void)
{
    ClockOffset same = {0};
    ClockOffset ahead = {0};

    clock_offset_update(&same, 1000, 1900, 2000);
    g_assert_cmpint(same.offset_ns, ==, 0);

    /* The other clock is 50,000 ahead. The way there and back takes 900 + 100, then 10 + 10. */
    clock_offset_update(&ahead, 1000, 51900, 2000);
    g_assert_cmpint(ahead.offset_ns, ==, 50400);
    clock_offset_update(&ahead, 3000, 53010, 3020);
    clock_offset_update(&ahead, 4000, 54100, 9000);
    g_assert_cmpint(ahead.offset_ns, ==, 50000);

    /* It has drifted by 5,000. */
    clock_offset_update(&ahead, 10000, 65050, 10100);
    g_assert_cmpint(ABS(ahead.offset_ns - 55000), <=, 100);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/wire/counters-survive-a-kill", test_counters_survive_a_kill);
    g_test_add_func("/wire/round-trip", test_round_trip);
    g_test_add_func("/wire/bad-envelopes", test_bad_envelopes);
    g_test_add_func("/wire/fuzz", test_fuzz);
    g_test_add_func("/wire/keys", test_keys);
    g_test_add_func("/wire/clock-offset", test_clock_offset);
    return g_test_run();
}
