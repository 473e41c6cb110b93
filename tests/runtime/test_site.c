/* A live site from outside: ctl, agents that join, bad peers, pace, and the stated costs. */
#include "runtime/wire/frame.h"
#include "runtime/wire/message.h"
#include "tests/runtime/live.h"

#include <glib/gstdio.h>

#define SCENARIO(attributes, head, source, work)                                                   \
    "<scenario name='site' " attributes "><hosts name='h' count='2' cores='1'/>" head              \
    "<application name='A'><operator name='in' kind='Source' host='h1' " source "/>"               \
    "<operator name='work' kind='Work' input='in' " work "/>"                                      \
    "<operator name='out' kind='Sink' input='work' host='h1'/></application></scenario>"

#define QUICK "<platform failure-detection='1500ms' metric-push='200ms'/>"

static const char *const endless =
    SCENARIO("duration='10m'", QUICK "<orchestrator name='main' policy='./scripted.so'/>",
             "rate='200/s'", "");

static void test_ctl(void)
{
    Trial *trial = live_trial_new();

    trial_refused(trial, "no such run", "ctl", "pes", NULL);
    trial_refused(trial, "did you mean 'hosts'", "ctl", "host", NULL);

    GSubprocess *run = live_start(trial, endless, NULL);
    trial_ok(trial, "ctl", "event", "rescale", "work 2", NULL);
    live_await(trial, "pes", "A work 1 * running 1 *");
    trial_ok(trial, "ctl", "fault", "crash", "operator=work", "replica=1", NULL);
    live_await(trial, "pes", "A work 1 * running 2 *");
    trial_refused(trial, "no such replica", "ctl", "fault", "crash", "operator=work", "replica=2",
                  NULL);
    trial_refused(trial, "no such host", "ctl", "fault", "host-down", "host=h9", NULL);

    trial_refused(trial, "nonesuch", "ctl", "submit", "second", "--policy", "nonesuch", NULL);
    trial_write(
        trial, "b.xml",
        "<application name='B'><operator name='in' kind='Source' rate='1/s'/></application>");
    trial_ok(trial, "ctl", "submit", "second", "--application", "b.xml", NULL);
    live_await(trial, "jobs", "B B 1 1");
    trial_ok(trial, "ctl", "jobs", "--json", NULL);
    trial_assert_says(trial->out, "{\"job\":\"B\",\"application\":\"B\",\"pes\":1,\"running\":1}");

    int pe = live_await(trial, "pes", "B in 0 * running 1 *");
    trial_ok(trial, "ctl", "cancel", "second", NULL);
    live_await_death(pe);
    live_await(trial, "jobs", "A A 4 4");

    g_assert_cmpint(live_stop(trial, run), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, subject FROM faults"), ==, "crash|work\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT orchestrator, kind FROM actions ORDER BY seq"), ==,
                    "main|submit\nmain|rescale\nmain|restart_pe\nsecond|submit\n");
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

static char *run_folder(const Trial *trial)
{
    const char *root = g_environ_getenv(trial->environment, "TMPDIR");
    g_autoptr(GDir) folder = g_dir_open(root, 0, NULL);

    return g_build_filename(root, g_dir_read_name(folder), NULL);
}

static void assert_refused(Network *network, void *socket, GBytes *frame, const char *why)
{
    g_auto(Delivery) delivery = {0};

    message_send_frame(socket, NULL, frame);
    g_bytes_unref(frame);
    g_assert_true(message_receive(network, socket, 30000, &delivery));
    g_assert_cmpint(delivery.message->kind, ==, MESSAGE_REFUSED);
    trial_assert_says(delivery.message->text, why);
}

static void test_bad_peers(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(trial, endless, NULL);
    g_autofree char *folder = run_folder(trial);
    g_autofree char *control = g_strdup_printf("ipc://%s/control", folder);
    g_autofree char *lane = g_strdup_printf("ipc://%s/0/0.1.0", folder);
    Network *network = network_new();
    void *socket = network_connect(network, ZMQ_DEALER, control, NULL, NULL);
    void *tuples = network_connect(network, ZMQ_PUSH, lane, NULL, NULL);
    FrameHeader headers[] = {frame_header(FRAME_MESSAGE, 100),
                             frame_header(FRAME_MESSAGE, G_MAXSIZE),
                             {FRAME_MAGIC, FRAME_VERSION + 1, FRAME_MESSAGE, 0}};
    GStatBuf status;

    g_assert_no_errno(g_stat(folder, &status));
    g_assert_cmpint(status.st_mode & 0777, ==, 0700);
    zmq_send(tuples, "this is not a batch of tuples", 29, 0);
    assert_refused(network, socket, g_bytes_new("GET / HTTP/1.1\r\n\r\n", 18), "no message");
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        assert_refused(network, socket, g_bytes_new(&headers[i], sizeof headers[i]), "no message");
    assert_refused(network, socket,
                   message_encode(&(Message){MESSAGE_AGENT_HELLO, .text = "0.0.0"}), "version");
    live_await_output(trial);
    network_close(socket, 0);
    network_close(tuples, 0);
    network_free(network);

    g_assert_cmpint(live_stop(trial, run), ==, 0);
    trial_assert_says(trial->err, "not a Spyhop frame*not a Spyhop frame");
    trial_assert_says(trial->err, "cut off*oversized*another version*refused an agent");
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 0);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM warnings WHERE kind = 'refused'"),
                      ==, 1);
    live_trial_finish(trial);
}

static char *free_address(void)
{
    g_autoptr(GSocketListener) listener = g_socket_listener_new();
    g_autoptr(GSocketAddress) any = g_inet_socket_address_new_from_string("127.0.0.1", 0);
    g_autoptr(GSocketAddress) bound = NULL;

    g_assert_true(g_socket_listener_add_address(listener, any, G_SOCKET_TYPE_STREAM,
                                                G_SOCKET_PROTOCOL_TCP, NULL, &bound, NULL));
    g_socket_listener_close(listener);
    return g_strdup_printf("127.0.0.1:%u",
                           g_inet_socket_address_get_port(G_INET_SOCKET_ADDRESS(bound)));
}

static void test_joining(void)
{
    Trial *trial = live_trial_new();
    g_autofree char *address = free_address();

    trial_ok(trial, "ctl", "keygen", "site.key", NULL);
    trial_ok(trial, "ctl", "keygen", "member.key", "--key", "site.key", NULL);

    /* This one knows the site's public key, but the site's own file never heard of it. */
    trial_write(trial, "copy.key", trial_read(trial, "site.key"));
    g_chmod(trial_path(trial, "copy.key"), 0644);
    trial_refused(trial, "chmod 600", "ctl", "keygen", "stranger.key", "--key", "copy.key", NULL);
    g_chmod(trial_path(trial, "copy.key"), 0600);
    trial_ok(trial, "ctl", "keygen", "stranger.key", "--key", "copy.key", NULL);
    trial_write(trial, "scenario.xml", endless);
    trial_refused(trial, "needs a key", "run", "scenario.xml", "--listen", address, NULL);

    GSubprocess *run = live_start(trial, endless, "--listen", address, "--key", "site.key", NULL);
    g_assert_cmpint(
        trial_run(trial, "agent", "--join", address, "--key", "stranger.key", "--wait", "1s", NULL),
        ==, 3);
    trial_refused(trial, "starts a host of this name", "agent", "--join", address, "--key",
                  "member.key", "--name", "h1", NULL);

    GSubprocess *agent = trial_start(trial, "agent", "--join", address, "--key", "member.key",
                                     "--name", "late", NULL);
    live_await(trial, "hosts", "late up *");
    trial_ok(trial, "ctl", "--connect", address, "--key", "member.key", "event", "move",
             "work late", NULL);
    live_await(trial, "pes", "A work 0 late running 2 *");
    live_await_output(trial);

    g_assert_cmpint(live_stop(trial, run), ==, 0);
    trial_assert_says(trial->err, "its key is not on the list");
    g_assert_cmpint(trial_finish(trial, agent), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT subject FROM events WHERE kind = 'host_up'"), ==,
                    "late\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_lost"), ==, 0);
    live_trial_finish(trial);
}

static double last_value(Trial *trial, const char *operator_name, const char *metric)
{
    return trial_number(trial,
                        "SELECT sum(value) FROM metrics WHERE operator = %Q AND name = %Q "
                        "GROUP BY time_s ORDER BY time_s DESC",
                        operator_name, metric);
}

/* Only floors are asserted of time: a loaded machine can make anything slower. */
static void test_stated_costs(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SCENARIO("", "<platform latency='150ms' pe-start='1s'/>",
                         "rate='20/s' arrivals='even' count='160'",
                         "cost='8ms' wait='12ms' host='h2'"));
    trial_ok(trial, "run", "scenario.xml", "--speed", "4", NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 160);
    g_assert_cmpfloat_with_epsilon(last_value(trial, "work", "cpu_s"), 160 * 0.008, 0.1);
    g_assert_cmpfloat(last_value(trial, "work", "busy_s"), >, 160 * 0.020 * 0.98);
    g_assert_cmpfloat(trial_figure(trial, "latency_p50_s"), >, 2 * 0.150 + 0.015);
    g_assert_cmpfloat(trial_figure(trial, "backlog_peak"), >=, 20);
    g_assert_cmpfloat(trial_number(trial, "SELECT duration_s FROM runs"), >, 8);
    live_trial_finish(trial);
}

/* Two servers of 20 ms serve 100 a second, however many replicas call. */
static void test_shared_service(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml",
                SCENARIO("duration='4s'",
                         "<service name='db' capacity='2'/><platform pe-start='1s'/>",
                         "rate='400/s'", "wait='20ms' calls='db' parallelism='5'"));
    trial_ok(trial, "run", "scenario.xml", NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), <=, 300);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), >, 150);
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

static int resident_kb(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *status = NULL;

    g_assert_true(g_file_get_contents(path, &status, NULL, NULL));
    return (int)g_ascii_strtoll(strstr(status, "RssAnon:") + strlen("RssAnon:"), NULL, 10);
}

static void test_slow_consumer(void)
{
    Trial *trial = live_trial_new();
    GSubprocess *run = live_start(
        trial, SCENARIO("duration='10m'", QUICK, "rate='1000000/s'", "wait='50ms' queue='100'"),
        NULL);
    int pes[] = {live_await(trial, "pes", "A in 0 * running *"),
                 live_await(trial, "pes", "A work 0 * running *")};

    live_await_output(trial);

    int before_kb = resident_kb(pes[0]) + resident_kb(pes[1]);
    live_await(trial, "metrics", "* in 0 backlog 4??????");

    /* Three million more tuples would take 96 MB. */
    g_assert_cmpint(resident_kb(pes[0]) + resident_kb(pes[1]) - before_kb, <, 16000);
    g_assert_cmpint(live_stop(trial, run), ==, 0);
    g_assert_cmpfloat(trial_number(trial, "SELECT max(max) FROM metrics WHERE name = 'queue_size'"),
                      <=, 100);
    live_assert_books_balance(trial);
    live_trial_finish(trial);
}

static void test_says_when_the_machine_falls_short(void)
{
    Trial *trial = live_trial_new();
    g_autofree char *cores = g_strdup_printf("h.cores=%u", g_get_num_processors() + 2);
    g_autofree char *replicas = g_strdup_printf("work.parallelism=%u", g_get_num_processors() + 2);

    trial_write(trial, "scenario.xml",
                SCENARIO("duration='2s'", "", "rate='100000/s'", "cost='10ms'"));
    trial_ok(trial, "run", "scenario.xml", "--set", cores, "--set", replicas, NULL);
    trial_assert_says(trial->err, "The scenario uses * cores, and this machine has");

    trial_write(trial, "scenario.xml",
                SCENARIO("duration='10m'", "<platform metric-push='1m'/>", "rate='100000/s'", ""));
    trial_ok(trial, "run", "scenario.xml", "--speed", "300", "--set", "work.queue=100000", NULL);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT run_id, kind FROM warnings WHERE kind = "
                               "iif(run_id = 1, 'too_few_cores', 'cannot_keep_pace') ORDER BY 1"),
                    ==, "1|too_few_cores\n2|cannot_keep_pace\n");
    live_trial_finish(trial);
}

static void test_tcp_to_file(void)
{
    Trial *trial = live_trial_new();
    g_autofree char *address = free_address();
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='tcp' duration='10m'><hosts name='h' count='1' cores='1'/>" QUICK
        "<application name='A'><operator name='in' kind='TcpSource' listen='%s'/>"
        "<operator name='out' kind='FileSink' input='in' "
        "file='lines.txt'/></application></scenario>",
        address);
    GSubprocess *run = live_start(trial, scenario, NULL);
    g_autoptr(GSocketClient) client = g_socket_client_new();

    live_await(trial, "metrics", "* in 0 tuples_out 0");

    g_autoptr(GSocketConnection) connection =
        g_socket_client_connect_to_host(client, address, 0, NULL, NULL);
    g_assert_true(g_output_stream_write_all(g_io_stream_get_output_stream(G_IO_STREAM(connection)),
                                            "one\ntwo\n", 8, NULL, NULL, NULL));
    live_await(trial, "metrics", "* out 0 tuples_in 2");
    g_assert_cmpint(live_stop(trial, run), ==, 0);
    g_assert_cmpstr(live_output(trial, 1, "lines.txt"), ==, "one\ntwo\n");
    live_trial_finish(trial);
}

/* The source needs three files for each of its 20 peers. */
static void test_the_limit_on_open_files_is_named(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *errors = NULL;
    int status = 0;
    const char *argv[] = {"sh", "-c", "ulimit -n 64; exec \"$0\" run s.xml",
                          trial_built(trial, "spyhop"), NULL};

    trial_write(
        trial, "s.xml",
        "<scenario duration='60s'><application name='A'><operator name='s' kind='Source' "
        "rate='20/s'/>"
        "<operator name='k' kind='Sink' input='s' parallelism='20'/></application></scenario>");
    g_assert_true(g_spawn_sync(trial->folder, (char **)argv, NULL,
                               G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL, NULL, NULL,
                               &errors, &status, NULL));
    trial_assert_says(errors, "ulimit -n*raise that limit");
    g_assert_cmpint(WEXITSTATUS(status), ==, 3);
    g_assert_cmpstr(trial_rows(trial, "SELECT status FROM runs"), ==, "failed\n");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/site/ctl", test_ctl);
    g_test_add_func("/site/bad-peers", test_bad_peers);
    g_test_add_func("/site/joining", test_joining);
    g_test_add_func("/site/stated-costs", test_stated_costs);
    g_test_add_func("/site/shared-service", test_shared_service);
    g_test_add_func("/site/slow-consumer", test_slow_consumer);
    g_test_add_func("/site/machine-falls-short", test_says_when_the_machine_falls_short);
    g_test_add_func("/site/tcp-to-file", test_tcp_to_file);
    g_test_add_func("/site/open-files", test_the_limit_on_open_files_is_named);
    return g_test_run();
}
