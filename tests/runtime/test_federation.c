/* The parts of runtime/federation that need no process: the common origin, the peers file and the
 * books. */
#include "runtime/federation/merger.h"
#include "runtime/federation/peers.h"
#include "runtime/federation/start_sync.h"
#include "runtime/process/clock.h"

#define DAY_NS (86400 * NS_PER_S)
#define HOP_NS (10 * NS_PER_MS)

#define KEY_A "rq:rM>}U?@Lns47E1%kR.o@n%FcmmsL/@{H8]yf7"
#define KEY_B "Yne@$w-vo<fVvi]a<NY6T1ed:M$fCG*[IaLV{hI#"

static OrcaSetup setup;

/* The clock of site N is N days ahead. `asker` pings `other` at the true time `now_ns`. */
static void exchange(StartSync **syncs, uint32_t asker, uint32_t other, int64_t now_ns)
{
    WanFrame ping = {WAN_FRAME_PING, .echo_ns = now_ns + asker * DAY_NS};
    WanFrame pong = start_sync_answer(syncs[other], asker, &ping, now_ns + HOP_NS + other * DAY_NS);

    start_sync_on_pong(syncs[asker], other, &pong, now_ns + 2 * HOP_NS + asker * DAY_NS);
}

static StartSync *new_start_sync(uint32_t own)
{
    StartSync *sync = start_sync_new(own, 3);

    start_sync_expect(sync, (own + 1) % 3);
    start_sync_expect(sync, (own + 2) % 3);
    return sync;
}

static void test_origin(void)
{
    StartSync *syncs[] = {new_start_sync(0), new_start_sync(1), new_start_sync(2)};

    start_sync_set_ready(syncs[0], 20 * NS_PER_S);
    start_sync_set_ready(syncs[1], NEVER_NS);
    exchange(syncs, 0, 1, 10 * NS_PER_S);
    exchange(syncs, 0, 2, 10 * NS_PER_S);
    g_assert_cmpint(start_sync_origin_ns(syncs[0], 11 * NS_PER_S), ==, 0);

    /* The first site stops waiting for the third, and the second follows it. */
    int64_t origin_ns = start_sync_origin_ns(syncs[0], 20 * NS_PER_S);
    g_assert_cmpint(origin_ns, >, 20 * NS_PER_S);
    g_assert_cmpint(start_sync_origin_ns(syncs[1], DAY_NS + 20 * NS_PER_S), ==, 0);
    exchange(syncs, 1, 0, 20 * NS_PER_S);
    g_assert_cmpint(start_sync_origin_ns(syncs[1], DAY_NS + 21 * NS_PER_S), ==, origin_ns + DAY_NS);

    /* The third comes late, and reaches only the second. */
    start_sync_set_ready(syncs[2], NEVER_NS);
    exchange(syncs, 2, 1, 60 * NS_PER_S);
    g_assert_cmpint(start_sync_origin_ns(syncs[2], 2 * DAY_NS + 61 * NS_PER_S), ==,
                    origin_ns + 2 * DAY_NS);
    exchange(syncs, 0, 2, 62 * NS_PER_S);
    g_assert_cmpint(start_sync_skew_ns(syncs[0], 2), ==, 0);

    /* It dies, and is started again. */
    g_free(syncs[2]);
    syncs[2] = new_start_sync(2);
    start_sync_set_ready(syncs[2], NEVER_NS);
    exchange(syncs, 2, 0, 70 * NS_PER_S);
    g_assert_true(start_sync_is_rejoin(syncs[2]));
    g_assert_cmpint(start_sync_origin_ns(syncs[2], 2 * DAY_NS + 71 * NS_PER_S), ==, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(syncs); i++)
        g_free(syncs[i]);
}

static void test_peers(void)
{
    static const char *const mistakes[][2] = {
        {"coast 10.0.0.1:7500", "p:1: this is no peer*"},
        {"\ncost 10.0.0.1:7500 " KEY_A, "p:2: *did you mean 'coast'*"},
        {"coast 10.0.0.1 " KEY_A, "p:1: '10.0.0.1' is no address*"},
        {"coast 10.0.0.1:70000 " KEY_A, "p:1: *is no address*"},
        {"coast 10.0.0.1:7500 public=" KEY_A, "p:1: *does not end with a public key*"},
        {"coast a:1 " KEY_A "\ncoast a:2 " KEY_B, "p:2: *listed twice*"},
        {"coast a:1 " KEY_A "\ncapital a:2 " KEY_A, "p:2: site 'coast' has this key too*"},
    };
    g_autoptr(GArray) peers =
        peers_parse("\xef\xbb\xbf# sites\r\n\r\n  capital\tcapital.example:7500   " KEY_B " \r\n",
                    "p", &setup, NULL);

    g_assert_null(g_array_index(peers, PeerSite, 0).endpoint);
    g_assert_cmpstr(g_array_index(peers, PeerSite, 1).endpoint, ==, "tcp://capital.example:7500");
    g_assert_cmpstr(g_array_index(peers, PeerSite, 1).key, ==, KEY_B);
    for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(peers_parse(mistakes[i][0], "p", &setup, &error));
        g_test_message("%s", error->message);
        g_assert_true(g_pattern_match_simple(mistakes[i][1], error->message));
    }
}

typedef struct {
    OrcaRecorder recorder;
    GString *figures;
} Summary;

static void note_figure(OrcaRecorder *recorder, const OrcaRecord *record)
{
    if (record->kind == ORCA_RECORD_FIGURE && !record->site && record->value != 0)
        g_string_append_printf(((Summary *)recorder)->figures, "%s=%g ", record->name,
                               record->value);
}

static void write_to_merger(void *data, GBytes *frame)
{
    const char *why = NULL;
    LogEntry *entry = log_entry_decode(frame, &why);

    merger_take(data, g_str_equal(entry->name, "coast") ? 0 : 1, entry);
}

/* The coast has sent 70 tuples: 20 by a bridge that is closed, and 50 by one that is open. Of
 * those, the capital has had 18 and 45. */
static char *merge_sites(gboolean capital_closed, uint64_t coast_filtered, GError **error)
{
    const BridgeCount sent[] = {{1, TRUE, TRUE, 0, 70}, {1, TRUE, FALSE, 2, 50}};
    const BridgeCount came[] = {{0, FALSE, TRUE, 0, 63}, {0, FALSE, FALSE, 2, 45}};
    const uint64_t backlogs[][3] = {{0, 4, 1}, {0, 1, 6}};
    g_autoptr(GBytes) sent_bytes = g_bytes_new(sent, sizeof sent);
    g_autoptr(GBytes) came_bytes = g_bytes_new(came, sizeof came);
    g_autoptr(GBytes) coast_backlogs = g_bytes_new(backlogs[0], sizeof backlogs[0]);
    g_autoptr(GBytes) capital_backlogs = g_bytes_new(backlogs[1], sizeof backlogs[1]);
    Summary summary = {{.record = note_figure}, g_string_new(NULL)};
    RunPlan plan = {&setup, .recorder = &summary.recorder};
    g_autoptr(Merger) merger = merger_new(&plan);
    g_autoptr(Logbook) logbook = logbook_new(&plan, (LogSink){write_to_merger, .data = merger});

    logbook_write(logbook,
                  &(LogEntry){LOG_SNAPSHOT, 3 * NS_PER_S, "coast", .closed = TRUE,
                              .books = {.offered = 100, .filtered = coast_filtered, .shed = 25},
                              .backlogs = coast_backlogs, .bridge_counts = sent_bytes});
    logbook_write(logbook,
                  &(LogEntry){LOG_SNAPSHOT, 3 * NS_PER_S, "capital", .closed = capital_closed,
                              .books = {.created = 63, .delivered = 63},
                              .backlogs = capital_backlogs, .bridge_counts = came_bytes});
    merger_finish(merger, error);
    return g_string_free(summary.figures, FALSE);
}

static void test_books(void)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *closed = merge_sites(TRUE, 75, &error);
    g_autofree char *killed = merge_sites(FALSE, 75, &error);

    g_assert_no_error(error);
    g_assert_cmpstr(closed, ==,
                    "tuples_offered=100 tuples_delivered=63 tuples_filtered=5 tuples_shed=25 "
                    "tuples_lost=2 tuples_pending=5 backlog_peak=7 ");
    g_assert_cmpstr(killed, ==,
                    "tuples_offered=100 tuples_delivered=63 tuples_filtered=5 tuples_shed=25 "
                    "tuples_lost=7 backlog_peak=7 ");

    g_free(merge_sites(TRUE, 74, &error));
    g_assert_nonnull(strstr(error->message, "the books do not balance"));
}

int main(int argc, char **argv)
{
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(OrcaSiteSpec));

    g_array_append_vals(
        sites, (OrcaSiteSpec[]){{.name = (char *)"coast"}, {.name = (char *)"capital"}}, 2);
    setup.sites = sites;
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/federation/origin", test_origin);
    g_test_add_func("/federation/peers", test_peers);
    g_test_add_func("/federation/books", test_books);
    return g_test_run();
}
