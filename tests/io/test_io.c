/* The host's services give the same events in both modes, and hold back rather than grow. */
#include <semaphore.h>

#include "io/io.h"
#include "tests/support/trial.h"

typedef struct {
    Trial *trial;
    IoReactor *hub;
    IoClient *desk;
    sem_t wakes;
    GString *log;
} Bench;

static void wake(void *data)
{
    sem_post(&((Bench *)data)->wakes);
}

static void set_up(Bench *bench, const void *mode)
{
    bench->trial = trial_new();
    bench->hub = io_reactor_new(GPOINTER_TO_INT(mode), bench->trial->folder);
    sem_init(&bench->wakes, 0, 0);
    bench->desk = io_client_new(bench->hub, wake, bench);
    bench->log = g_string_new(NULL);
}

static void tear_down(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    io_client_free(bench->desk);
    io_reactor_free(bench->hub);
    sem_destroy(&bench->wakes);
    g_string_free(bench->log, TRUE);
    trial_free(bench->trial);
}

static gboolean is_woken(Bench *bench, int within_s)
{
    struct timespec deadline;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += within_s;
    return sem_timedwait(&bench->wakes, &deadline) == 0;
}

/* A wake that is owed and never comes fails here. */
static void await_wake(Bench *bench)
{
    g_assert_true(is_woken(bench, 30));
}

static const OrcaIoEvent *next_event(Bench *bench)
{
    const OrcaIoEvent *event;

    while ((event = io_client_next(bench->desk)) == NULL) {
        await_wake(bench);
    }
    return event;
}

static void settle(Bench *bench)
{
    while (!io_client_settled(bench->desk)) {
        await_wake(bench);
    }
}

/* The next events, as "tag:value|value " or "end ". */
static const char *take(Bench *bench, int count)
{
    g_string_truncate(bench->log, 0);
    while (count-- > 0) {
        const OrcaIoEvent *event = next_event(bench);

        if (event->status == ORCA_IO_DATA) {
            g_string_append_printf(bench->log, "%d:", (int)event->tag);
        } else {
            g_string_append(bench->log, event->status == ORCA_IO_END ? "end" : "error ");
        }
        for (uint32_t i = 0; i < event->count; i++) {
            g_string_append_printf(bench->log, "%s%s", i > 0 ? "|" : "",
                                   event->values[i] != NULL ? event->values[i] : "NULL");
        }
        g_string_append_c(bench->log, ' ');
    }
    return bench->log->str;
}

static void put(Bench *bench, uint32_t channel, const char *text)
{
    io_client_write(bench->desk, channel, text, strlen(text));
}

static void test_saved_forms(Bench *bench, G_GNUC_UNUSED const void *mode)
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
    };

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_file_set_contents(trial_path(bench->trial, "in"), forms[i].bytes, forms[i].size, NULL);
        io_client_open(bench->desk, ORCA_IO_READ, "in");
        g_assert_cmpstr(take(bench, 4), ==, "1:a 2: 3:\xc3\xa9 end ");
    }
}

static void test_long_gzip(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    enum {
        LINES = 200000
    };
    g_autoptr(GFile) file = g_file_new_for_path(trial_path(bench->trial, "in.gz"));
    g_autoptr(GFileOutputStream) raw = g_file_create(file, 0, NULL, NULL);
    g_autoptr(GZlibCompressor) gzip = g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_GZIP, 1);
    g_autoptr(GOutputStream) out =
        g_converter_output_stream_new(G_OUTPUT_STREAM(raw), G_CONVERTER(gzip));

    for (int i = 1; i <= LINES; i++) {
        g_string_append_printf(bench->log, "%d\r\n", i);
    }
    g_output_stream_write_all(out, bench->log->str, bench->log->len, NULL, NULL, NULL);
    g_output_stream_close(out, NULL, NULL);

    io_client_open(bench->desk, ORCA_IO_READ, "in.gz");
    for (int i = 1; i <= LINES; i++) {
        g_assert_cmpint(g_ascii_strtoll(next_event(bench)->values[0], NULL, 10), ==, i);
    }
    g_assert_cmpstr(take(bench, 1), ==, "end ");
}

static void test_errors(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    g_autofree char *endless = g_strnfill(600000, 'x');

    io_client_open(bench->desk, ORCA_IO_READ, "absent");
    trial_assert_says(take(bench, 1), "error *absent: cannot read it: No such file");

    trial_write(bench->trial, "endless", endless);
    io_client_open(bench->desk, ORCA_IO_READ, "endless");
    trial_assert_says(take(bench, 1), "error *endless:1: the line is longer than 512 KiB");

    put(bench, io_client_open(bench->desk, ORCA_IO_APPEND, "endless/below"), "lost\n");
    trial_assert_says(take(bench, 1), "error *endless: cannot make the folder");

    put(bench, 99, "lost\n");
    trial_assert_says(take(bench, 1), "error the channel is not open");
}

static void test_writes(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    uint32_t whole = io_client_open(bench->desk, ORCA_IO_REPLACE, "deep/whole");

    for (int i = 0; i < 2; i++) {
        uint32_t table = io_client_open(bench->desk, ORCA_IO_TABLE, "deep/table");

        put(bench, table, "heading\n");
        put(bench, table, "a\n");
        put(bench, table, "b\n");
    }
    put(bench, whole, "first, and longer");
    put(bench, whole, "second");
    settle(bench);
    g_assert_cmpstr(trial_read(bench->trial, "deep/table"), ==, "heading\na\nb\na\nb\n");
    g_assert_cmpstr(trial_read(bench->trial, "deep/whole"), ==, "second");
}

static void test_scan(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    io_client_open(bench->desk, ORCA_IO_SCAN, "inbox");

    uint32_t growing = io_client_open(bench->desk, ORCA_IO_APPEND, "inbox/log");
    uint32_t model = io_client_open(bench->desk, ORCA_IO_REPLACE, "inbox/model");

    put(bench, io_client_open(bench->desk, ORCA_IO_APPEND, "inbox/copy.part"), "not yet\n");
    put(bench, growing, "a\n");
    g_assert_cmpstr(take(bench, 1), ==, "1:a|log ");
    put(bench, model, "x\n");
    g_assert_cmpstr(take(bench, 1), ==, "1:x|model ");
    put(bench, growing, "b\n");
    g_assert_cmpstr(take(bench, 1), ==, "2:b|log ");
    put(bench, model, "x\ny\n");
    g_assert_cmpstr(take(bench, 2), ==, "1:x|model 2:y|model ");
}

static void test_store(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    enum {
        ROWS = 50000
    };
    const char *row[] = {"'); DROP TABLE t; --", NULL};
    uint32_t store = io_client_open(bench->desk, ORCA_IO_STORE, "store.db");

    io_client_query(bench->desk, store, 1, "CREATE TABLE t (a, b)", NULL, 0);
    io_client_query(bench->desk, store, 2, "INSERT INTO t VALUES (?, ?)", row, 2);
    io_client_query(bench->desk, store, 3, "SELECT * FROM t", NULL, 0);
    g_assert_cmpstr(take(bench, 4), ==, "end end 3:'); DROP TABLE t; --|NULL end ");

    io_client_query(bench->desk, store, 4, "SELECT 1; SELECT 2", NULL, 0);
    trial_assert_says(take(bench, 1), "error *store.db: * is not one statement");

    io_client_query(bench->desk, store, 5,
                    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
                    "SELECT i FROM n LIMIT 50000",
                    NULL, 0);
    io_client_query(bench->desk, store, 6, "SELECT 'after'", NULL, 0);
    for (int i = 1; i <= ROWS; i++) {
        g_assert_false(io_client_settled(bench->desk));
        g_assert_cmpint(g_ascii_strtoll(next_event(bench)->values[0], NULL, 10), ==, i);
    }
    g_assert_cmpstr(take(bench, 3), ==, "end 6:after end ");
    settle(bench);
}

static void test_no_network(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    g_autoptr(GError) error = NULL;

    put(bench, io_client_open(bench->desk, ORCA_IO_CONNECT, "far.invalid:9"), "a\n");
    io_client_open(bench->desk, ORCA_IO_LISTEN, "9?sample=tcp-far.invalid-9.out");
    g_assert_cmpstr(take(bench, 2), ==, "1:a end ");
    g_assert_true(io_reactor_check(bench->hub, NULL));

    io_client_open(bench->desk, ORCA_IO_LISTEN, "9");
    g_assert_false(io_reactor_check(bench->hub, &error));
    trial_assert_says(error->message, "a simulation cannot listen on '9'; *sample=");
}

/* The desk listens on a loopback port that was free a moment ago. */
static char *listen_anywhere(Bench *bench, IoClient *desk)
{
    g_autoptr(GSocket) socket = g_socket_new(G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_STREAM, 0, NULL);
    g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string("127.0.0.1", 0);

    g_assert_true(g_socket_bind(socket, any, TRUE, NULL));

    g_autoptr(GSocketAddress) bound = g_socket_get_local_address(socket, NULL);
    char *port =
        g_strdup_printf("%d", g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound)));

    g_socket_close(socket, NULL);
    io_client_open(desk, ORCA_IO_LISTEN, port);
    while (!io_client_settled(desk)) {
        await_wake(bench);
    }
    return port;
}

/* Nobody takes the listener's events, so its sender must be told to stop. */
static void test_back_pressure(Bench *bench, G_GNUC_UNUSED const void *mode)
{
    enum {
        LINE_BYTES = 1000,
        BEYOND_ANY_BUFFER = 100000
    };
    g_autofree char *port = listen_anywhere(bench, bench->desk);
    g_autofree char *line = g_strnfill(LINE_BYTES, 'x');
    g_autoptr(IoClient) sender = io_client_new(bench->hub, wake, bench);
    uint32_t channel = io_client_open(sender, ORCA_IO_CONNECT, port);
    int sent = 0;

    line[LINE_BYTES - 1] = '\n';
    do {
        for (; !io_client_congested(sender); sent++) {
            g_assert_cmpint(sent, <, BEYOND_ANY_BUFFER);
            io_client_write(sender, channel, line, LINE_BYTES);
        }
    } while (is_woken(bench, 1));

    for (int i = 1; i <= sent; i++) {
        const OrcaIoEvent *event = next_event(bench);

        g_assert_cmpint(event->tag, ==, i);
        g_assert_cmpint(strlen(event->values[0]), ==, LINE_BYTES - 1);
    }
    g_assert_false(io_client_congested(sender));

    io_client_open(bench->desk, ORCA_IO_LISTEN, port);
    trial_assert_says(take(bench, 1), "error *; choose another port");
}

static void add(const char *name, IoMode mode, void (*test)(Bench *, const void *))
{
    g_autofree char *path =
        g_strdup_printf("/io/%s/%s", mode == IO_REAL ? "real" : "virtual", name);

    g_test_add(path, Bench, GINT_TO_POINTER(mode), set_up, test, tear_down);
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
