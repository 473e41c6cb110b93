/* A real run carries a user's rows between TCP, folders and files. */
#include <glib/gstdio.h>

#include "tests/operators/job.h"

#define ROWS 20000

static GSocketListener *listen_on_loopback(guint16 *port)
{
    GSocketListener *listener = g_socket_listener_new();
    g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string("127.0.0.1", 0);
    g_autoptr(GSocketAddress) bound = NULL;

    g_assert_true(g_socket_listener_add_address(listener, any, G_SOCKET_TYPE_STREAM,
                                                G_SOCKET_PROTOCOL_TCP, NULL, &bound, NULL));
    *port = g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound));
    return listener;
}

static GSocketConnection *connect_when_ready(guint16 port)
{
    g_autoptr(GSocketClient) client = g_socket_client_new();
    g_autoptr(GSocketAddress) address = g_inet_socket_address_new_from_string("127.0.0.1", port);
    GSocketConnection *connection = NULL;

    g_socket_client_set_enable_proxy(client, FALSE);
    for (int tries = 0; connection == NULL; tries++) {
        g_assert_cmpint(tries, <, 3000);
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
        connection = g_socket_client_connect(client, G_SOCKET_CONNECTABLE(address), NULL, NULL);
    }
    return connection;
}

static void expect_line(GDataInputStream *input, const char *expected)
{
    g_autofree char *line = g_data_input_stream_read_line(input, NULL, NULL, NULL);

    g_assert_cmpstr(line, ==, expected);
}

static void write_scenario(Trial *trial, guint16 in_port, guint16 out_port)
{
    g_autofree char *operators = g_strdup_printf(
        "<operator name='net' kind='TcpSource' listen='%d' fields='n:int,word:text'/>"
        "<operator name='dir' kind='DirectorySource' directory='%s' fields='n:int,word:text'/>"
        "<operator name='even' kind='Filter' input='net dir' condition='n %% 2 == 0'/>"
        "<operator name='out' kind='TcpSink' input='even' connect='%d'/>",
        in_port, trial_path(trial, "inbox"), out_port);

    g_assert_cmpint(g_mkdir(trial_path(trial, "inbox"), 0700), ==, 0);
    job_write(trial, "2m", operators, "<platform failure-detection='1m'/>");
}

static void test_tcp_and_folder(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) rows = g_string_new("not,a row\n");
    guint16 in_port;
    guint16 out_port;
    g_autoptr(GSocketListener) receiver = listen_on_loopback(&out_port);
    g_autoptr(GSocketListener) placeholder = listen_on_loopback(&in_port);

    g_socket_listener_close(placeholder);
    write_scenario(trial, in_port, out_port);

    GSubprocess *run = trial_start(trial, "run", "scenario.xml", NULL);
    g_autoptr(GSocketConnection) in = connect_when_ready(in_port);
    g_autoptr(GSocketConnection) out = g_socket_listener_accept(receiver, NULL, NULL, NULL);
    g_autoptr(GDataInputStream) lines =
        g_data_input_stream_new(g_io_stream_get_input_stream(G_IO_STREAM(out)));

    g_socket_set_timeout(g_socket_connection_get_socket(out), 30);
    for (int n = 0; n < ROWS; n++) {
        g_string_append_printf(rows, "%d,w\r\n", n);
    }
    g_assert_true(g_output_stream_write_all(g_io_stream_get_output_stream(G_IO_STREAM(in)),
                                            rows->str, rows->len, NULL, NULL, NULL));
    for (int n = 0; n < ROWS; n += 2) {
        g_autofree char *expected = g_strdup_printf("%d,w", n);

        expect_line(lines, expected);
    }
    trial_write(trial, "inbox/late.csv", "word,n\nodd,1\n\"a, b\",2\n");
    expect_line(lines, "2,\"a, b\"");

    g_subprocess_send_signal(run, SIGINT);
    trial_finish(trial, run);
}

/* The run ends by itself, and only when the last row is written. */
static void test_file_to_file(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) rows = g_string_new(NULL);

    for (int n = 0; n < 10 * ROWS; n++) {
        g_string_append_printf(rows, "line %d\n", n);
    }
    trial_write(trial, "in.txt", rows->str);
    trial_write(trial, "scenario.xml",
                "<scenario name='copy'><hosts name='h'/><application name='App'>"
                "<operator name='in' kind='FileSource' file='in.txt'/>"
                "<operator name='out' kind='FileSink' input='in' file='out.txt'/>"
                "</application></scenario>");
    trial_ok(trial, "run", "scenario.xml", NULL);
    g_assert_true(g_str_equal(job_output(trial, "out.txt"), rows->str));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/live/tcp-and-folder", test_tcp_and_folder);
    g_test_add_func("/live/file-to-file", test_file_to_file);
    return g_test_run();
}
