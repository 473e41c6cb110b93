/* The host's services give the same events in both modes, and hold back rather than grow. */
#include <semaphore.h>

#include "io/io.h"
#include "tests/support/trial.h"

typedef struct {
    Trial *trial;
    IoReactor *reactor;
    IoClient *client;
    sem_t wakes;
    GString *log;
} Fixture;

static void wake(void *data)
{
    sem_post(&((Fixture *)data)->wakes);
}

static void set_up(Fixture *fixture, const void *mode)
{
    fixture->trial = trial_new();
    fixture->reactor = io_reactor_new(GPOINTER_TO_INT(mode), fixture->trial->folder);
    sem_init(&fixture->wakes, 0, 0);
    fixture->client = io_client_new(fixture->reactor, wake, fixture);
    fixture->log = g_string_new(NULL);
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    io_client_free(fixture->client);
    io_reactor_free(fixture->reactor);
    sem_destroy(&fixture->wakes);
    g_string_free(fixture->log, TRUE);
    trial_free(fixture->trial);
}

static gboolean is_woken(Fixture *fixture, int within_s)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += within_s;
    return sem_timedwait(&fixture->wakes, &deadline) == 0;
}

/* A wake-up that never comes fails here. */
static void await_wake(Fixture *fixture)
{
    g_assert_true(is_woken(fixture, 30));
}

static const OrcaIoEvent *next_event(Fixture *fixture)
{
    const OrcaIoEvent *event;

    while ((event = io_client_next(fixture->client)) == NULL) {
        await_wake(fixture);
    }
    return event;
}

static void settle(Fixture *fixture)
{
    while (!io_client_settled(fixture->client)) {
        await_wake(fixture);
    }
}

/* The next events, as "tag:value|value " or "end ". */
static const char *take(Fixture *fixture, int count)
{
    g_string_truncate(fixture->log, 0);
    while (count-- > 0) {
        const OrcaIoEvent *event = next_event(fixture);

        if (event->status == ORCA_IO_DATA) {
            g_string_append_printf(fixture->log, "%d:", (int)event->tag);
        } else {
            g_string_append(fixture->log, event->status == ORCA_IO_END ? "end" : "error ");
        }
        for (uint32_t i = 0; i < event->count; i++) {
            g_string_append_printf(fixture->log, "%s%s", i > 0 ? "|" : "",
                                   event->values[i] != NULL ? event->values[i] : "NULL");
        }
        g_string_append_c(fixture->log, ' ');
    }
    return fixture->log->str;
}

static void put(Fixture *fixture, uint32_t channel, const char *text)
{
    io_client_write(fixture->client, channel, text, strlen(text));
}

static void test_saved_forms(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
#define FORM(bytes)                                                                                \
    {                                                                                              \
        bytes, sizeof(bytes) - 1                                                                   \
    }
    static const struct {
        const char *bytes;
        gssize size;
    } forms[] = {
        FORM("a\n\n\xc3\xa9\n"),
        FORM("a\r\n\r\n\xc3\xa9"),
        FORM("\xef\xbb\xbf\x61\r\r\xc3\xa9\r"),
        FORM("a\n\n\xe9\n"),
        FORM("a\0\0\n\n\0\xc3\xa9\0\n"),
        FORM("\xff\xfe\x61\0\n\0\n\0\xe9\0"),
        FORM("\xfe\xff\0a\0\n\0\n\0\xe9"),
        /* Two members of gzip, as `cat a.gz b.gz` makes. */
        FORM("\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\x4b\xe4\x02\x00\x07\xa1\xea\xdd\x02\x00"
             "\x00\x00\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xe3\x3a\xbc\x92\x0b\x00\xdf\xf9"
             "\x00\x42\x04\x00\x00\x00"),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_file_set_contents(trial_path(fixture->trial, "in"), forms[i].bytes, forms[i].size, NULL);
        io_client_open(fixture->client, ORCA_IO_READ, "in");
        g_assert_cmpstr(take(fixture, 4), ==, "1:a 2: 3:\xc3\xa9 end ");
    }
}

static void test_long_gzip(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    enum {
        LINES = 200000
    };
    g_autoptr(GFile) file = g_file_new_for_path(trial_path(fixture->trial, "in.gz"));
    g_autoptr(GFileOutputStream) raw = g_file_create(file, 0, NULL, NULL);
    g_autoptr(GZlibCompressor) gzip = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, 1);
    g_autoptr(GOutputStream) out =
        g_converter_output_stream_new(G_OUTPUT_STREAM(raw), G_CONVERTER(gzip));

    for (int i = 1; i <= LINES; i++) {
        g_string_append_printf(fixture->log, "%d\r\n", i);
    }
    g_output_stream_write_all(out, fixture->log->str, fixture->log->len, NULL, NULL, NULL);
    g_output_stream_close(out, NULL, NULL);

    io_client_open(fixture->client, ORCA_IO_READ, "in.gz");
    for (int i = 1; i <= LINES; i++) {
        g_assert_cmpint(g_ascii_strtoll(next_event(fixture)->values[0], NULL, 10), ==, i);
    }
    g_assert_cmpstr(take(fixture, 1), ==, "end ");
}

static void test_errors(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    g_autofree char *endless = g_strnfill(600000, 'x');

    io_client_open(fixture->client, ORCA_IO_READ, "absent");
    trial_assert_says(take(fixture, 1), "error *absent: cannot read it: No such file");

    trial_write(fixture->trial, "endless", endless);
    io_client_open(fixture->client, ORCA_IO_READ, "endless");
    trial_assert_says(take(fixture, 1), "error *endless:1: the line is longer than 512 KiB");

    put(fixture, io_client_open(fixture->client, ORCA_IO_APPEND, "endless/below"), "lost\n");
    trial_assert_says(take(fixture, 1), "error *endless: cannot make the folder");

    put(fixture, 99, "lost\n");
    trial_assert_says(take(fixture, 1), "error the channel is not open");
}

static void test_writes(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    uint32_t whole = io_client_open(fixture->client, ORCA_IO_REPLACE, "deep/whole");

    for (int i = 0; i < 2; i++) {
        uint32_t table = io_client_open(fixture->client, ORCA_IO_TABLE, "deep/table");

        put(fixture, table, "heading\n");
        put(fixture, table, "a\n");
        put(fixture, table, "b\n");
    }
    put(fixture, whole, "first, and longer");
    put(fixture, whole, "second");
    settle(fixture);
    g_assert_cmpstr(trial_read(fixture->trial, "deep/table"), ==, "heading\na\nb\na\nb\n");
    g_assert_cmpstr(trial_read(fixture->trial, "deep/whole"), ==, "second");
}

static void test_scan(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    io_client_open(fixture->client, ORCA_IO_SCAN, "inbox");

    uint32_t growing = io_client_open(fixture->client, ORCA_IO_APPEND, "inbox/log");
    uint32_t model = io_client_open(fixture->client, ORCA_IO_REPLACE, "inbox/model");

    put(fixture, io_client_open(fixture->client, ORCA_IO_APPEND, "inbox/copy.part"), "not yet\n");
    put(fixture, growing, "a\n");
    g_assert_cmpstr(take(fixture, 1), ==, "1:a|log ");
    put(fixture, model, "x\n");
    g_assert_cmpstr(take(fixture, 1), ==, "1:x|model ");
    put(fixture, growing, "b\n");
    g_assert_cmpstr(take(fixture, 1), ==, "2:b|log ");
    put(fixture, model, "x\ny\n");
    g_assert_cmpstr(take(fixture, 2), ==, "1:x|model 2:y|model ");
}

static void test_store(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    enum {
        ROWS = 50000
    };
    const char *row[] = {"'); DROP TABLE t; --", NULL};
    uint32_t store = io_client_open(fixture->client, ORCA_IO_STORE, "store.db");

    io_client_query(fixture->client, store, 1, "CREATE TABLE t (a, b)", NULL, 0);
    io_client_query(fixture->client, store, 2, "INSERT INTO t VALUES (?, ?)", row, 2);
    io_client_query(fixture->client, store, 3, "SELECT * FROM t", NULL, 0);
    g_assert_cmpstr(take(fixture, 4), ==, "end end 3:'); DROP TABLE t; --|NULL end ");

    io_client_query(fixture->client, store, 4, "SELECT 1; SELECT 2", NULL, 0);
    trial_assert_says(take(fixture, 1), "error *store.db: * is not one statement");

    io_client_query(fixture->client, store, 5,
                    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                    "SELECT i FROM n LIMIT 50000",
                    NULL, 0);
    io_client_query(fixture->client, store, 6, "SELECT 'after'", NULL, 0);
    for (int i = 1; i <= ROWS; i++) {
        g_assert_false(io_client_settled(fixture->client));
        g_assert_cmpint(g_ascii_strtoll(next_event(fixture)->values[0], NULL, 10), ==, i);
    }
    g_assert_cmpstr(take(fixture, 3), ==, "end 6:after end ");
    settle(fixture);
}

static void test_no_network(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    g_autoptr(GError) error = NULL;

    put(fixture, io_client_open(fixture->client, ORCA_IO_CONNECT, "far.invalid:9"), "a\n");
    io_client_open(fixture->client, ORCA_IO_LISTEN, "9?sample=tcp-far.invalid-9.out");
    g_assert_cmpstr(take(fixture, 2), ==, "1:a end ");
    g_assert_true(io_reactor_check(fixture->reactor, NULL));

    io_client_open(fixture->client, ORCA_IO_LISTEN, "9");
    g_assert_false(io_reactor_check(fixture->reactor, &error));
    trial_assert_says(error->message, "a simulation cannot listen on '9'; *sample=");
}

/* The client listens on a loopback port that was free a moment ago. */
static char *listen_anywhere(Fixture *fixture, IoClient *client)
{
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string("127.0.0.1", 0);

    g_assert_true(g_socket_bind(socket, any, TRUE, NULL));

    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(socket, NULL);
    char *port =
        g_strdup_printf("%d", g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound)));

    g_socket_close(socket, NULL);
    io_client_open(client, ORCA_IO_LISTEN, port);
    while (!io_client_settled(client)) {
        await_wake(fixture);
    }
    return port;
}

/* Nobody takes the listener's events, so its sender must be told to stop. */
static void test_back_pressure(Fixture *fixture, G_GNUC_UNUSED const void *mode)
{
    enum {
        LINE_BYTES = 1000,
        BEYOND_ANY_BUFFER = 100000
    };
    g_autofree char *port = listen_anywhere(fixture, fixture->client);
    g_autofree char *line = g_strnfill(LINE_BYTES, 'x');
    g_autoptr(IoClient) sender = io_client_new(fixture->reactor, wake, fixture);
    uint32_t channel = io_client_open(sender, ORCA_IO_CONNECT, port);
    int sent = 0;

    line[LINE_BYTES - 1] = '\n';
    do {
        for (; !io_client_congested(sender); sent++) {
            g_assert_cmpint(sent, <, BEYOND_ANY_BUFFER);
            io_client_write(sender, channel, line, LINE_BYTES);
        }
    } while (is_woken(fixture, 1));

    for (int i = 1; i <= sent; i++) {
        const OrcaIoEvent *event = next_event(fixture);

        g_assert_cmpint(event->tag, ==, i);
        g_assert_cmpint(strlen(event->values[0]), ==, LINE_BYTES - 1);
    }
    g_assert_false(io_client_congested(sender));

    io_client_open(fixture->client, ORCA_IO_LISTEN, port);
    trial_assert_says(take(fixture, 1), "error *; choose another port");
}

static void add(const char *name, IoMode mode, void (*test)(Fixture *, const void *))
{
    g_autofree char *path =
        g_strdup_printf("/io/%s/%s", mode == IO_REAL ? "real" : "virtual", name);

    g_test_add(path, Fixture, GINT_TO_POINTER(mode), set_up, test, tear_down);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (IoMode mode = IO_VIRTUAL; mode <= IO_REAL; mode++) {
        add("saved-forms", mode, test_saved_forms);
        add("long-gzip", mode, test_long_gzip);
        add("errors", mode, test_errors);
        add("writes", mode, test_writes);
        add("scan", mode, test_scan);
        add("store", mode, test_store);
    }
    add("no-network", IO_VIRTUAL, test_no_network);
    add("back-pressure", IO_REAL, test_back_pressure);
    return g_test_run();
}
