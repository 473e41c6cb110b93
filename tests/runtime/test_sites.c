/* Several sites for real: together, in network namespaces, killed, and with one that lies. */
#include "runtime/wire/keys.h"
#include "tests/runtime/live.h"

#include <signal.h>

#define CANNOT_HERE 77

/* The capital wants the coast's radar, of 100 tuples of 200 bytes a second. The coast's CIP lets
 * nobody run anything there. The capital backs up the coast's job. */
#define STORM(terms, rest)                                                                         \
    "<scenario name='storm' duration='10m' resolution='1s'>"                                       \
    "<platform metric-push='1s' failure-detection='3s'/><link latency='300ms'/>"                   \
    "<site name='coast' lease='20s'><host name='coast1' cores='1'/>"                               \
    "<source name='radar' type='Radar' class='global' rate='100/s' size='200B' arrivals='even'/>"  \
    "<processor name='thin' takes='Radar' gives='Storm' selectivity='0.1'/>"                       \
    "<application name='Alerts' recovery='restart' backup='available'>"                            \
    "<operator name='in' kind='Source' rate='10/s' pe='all'/>"                                     \
    "<operator name='out' kind='Sink' input='in' pe='all'/></application></site>"                  \
    "<site name='capital' lease='20s' operators='Source Sink'><host name='capital1' cores='1'/>"   \
    "<inquiry name='weather' type='Radar' model='ship'/>"                                          \
    "<inquiry name='storms' type='Storm' model='remote'/></site>"                                  \
    "<cip name='aid' grantor='coast' grantee='capital'><allow name='open' ask='read'/>" terms      \
    "</cip><cip name='standby' grantor='capital' grantee='coast'>"                                 \
    "<allow ask='backup store'/></cip>" rest "</scenario>"

static const char endless[] = STORM("", "");

static void await_stream(Trial *trial)
{
    trial_wait_for(trial, "SELECT max(value) > 100 FROM metrics WHERE operator = 'result' AND "
                          "name = 'tuples_in'");
}

/* The partition stalls the bridge for 4 s, which is within its credits and the leases. */
static void test_together(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml", endless);

    GSubprocess *run = trial_start(trial, "run", "scenario.xml", "--speed", "10", NULL);
    await_stream(trial);
    trial_refused(trial, "put the <site-down> in the scenario", "ctl", "--site=coast", "fault",
                  "site-down", NULL);
    trial_ok(trial, "ctl", "--site=coast", "fault", "partition", "for=4s", NULL);
    trial_wait_for(trial, "SELECT count(*) FROM metrics AS m, faults AS f WHERE name = "
                          "'latency_p99_s' AND max >= 4 AND m.time_s > f.time_s + 4");
    trial_ok(trial, "ctl", "--site=capital", "stop", NULL);
    g_assert_cmpint(trial_finish(trial, run), ==, 0);

    /* A tuple that crosses is counted once. Each is 200 bytes, and none beats the link. */
    live_assert_books_balance(trial);
    g_assert_cmpfloat(trial_figure(trial, "tuples_created"), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT total(bytes) / total(tuples) FROM wan_traffic WHERE "
                                      "kind = 'stream'"),
                    ==, "200.0\n");
    g_assert_cmpfloat(
        trial_number(trial, "SELECT total(tuples) FROM wan_traffic WHERE kind = 'stream'"), ==,
        trial_number(trial, "SELECT value FROM site_summary WHERE site = 'coast' "
                            "AND name = 'tuples_filtered'") -
            trial_figure(trial, "tuples_filtered"));
    g_assert_cmpfloat(trial_number(trial, "SELECT min(min) FROM metrics WHERE operator = 'result' "
                                          "AND name = 'latency_mean_s'"),
                      >=, 0.3);
    trial_ok(trial, "replay", "results.db", "1", NULL);
    live_trial_finish(trial);
}

/* The pid of the first row of a site's listing that has `word`. */
static int find_pid(Trial *trial, const char *site, const char *listing, const char *word)
{
    trial_ok(trial, "ctl", "--site", site, listing, "--json", NULL);
    return (int)trial_number(
        trial, "SELECT value ->> 'pid' FROM json_each(%Q, '$.%q') WHERE instr(value, %Q)",
        trial->out, listing, word);
}

static int parent_of(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    g_autofree char *status = NULL;

    g_assert_true(g_file_get_contents(path, &status, NULL, NULL));
    return (int)g_ascii_strtoll(strrchr(status, ')') + strlen(") S "), NULL, 10);
}

/* Until tuples arrive that left well after now. */
static void await_more(Trial *trial)
{
    double now_s = trial_number(trial, "SELECT duration_s FROM runs");

    trial_wait_for(trial,
                   "SELECT count(*) FROM metrics WHERE operator = 'result' AND name = "
                   "'latency_mean_s' AND time_s > %f + 12",
                   now_s);
}

static void test_kills(void)
{
    Trial *trial = live_trial_new();

    trial_write(trial, "scenario.xml", endless);

    GSubprocess *run = trial_start(trial, "run", "scenario.xml", "--speed", "10", NULL);
    await_stream(trial);
    trial_refused(trial, "(--site c*)*(--site c*)", "ctl", "pes", NULL);

    /* The bridge outlives the PE at either end. */
    g_assert_no_errno(kill(find_pid(trial, "capital", "pes", "weather"), SIGKILL));
    await_more(trial);
    g_assert_no_errno(kill(find_pid(trial, "coast", "pes", "radar"), SIGKILL));
    await_more(trial);

    g_assert_no_errno(kill(parent_of(find_pid(trial, "coast", "hosts", "coast1")), SIGKILL));
    trial_wait_for(trial,
                   "SELECT count(*) FROM metrics WHERE site = 'capital' AND operator = 'out'");
    trial_ok(trial, "ctl", "--site", "capital", "stop", NULL);
    g_assert_cmpint(trial_finish(trial, run), ==, 0);

    live_assert_books_balance(trial);
    g_assert_cmpfloat(trial_figure(trial, "pe_failures"), ==, 2);
    g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 1);
    g_assert_cmpfloat(trial_figure(trial, "wan_bytes"), ==,
                      trial_number(trial, "SELECT total(bytes) FROM wan_traffic"));
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, site FROM warnings WHERE kind IN "
                                      "('site_killed', 'books_estimated')"),
                    ==, "site_killed|coast\nbooks_estimated|coast\n");
    live_trial_finish(trial);
}

/* Makes NAME.key, and gives its public half. */
static char *make_key(Trial *trial, const char *name)
{
    g_autofree char *file = g_strconcat(name, ".key", NULL);

    trial_ok(trial, "ctl", "keygen", file, NULL);

    g_autoptr(Keyring) keys = keyring_load(trial_path(trial, file), NULL);
    return g_strdup(keys->public_key);
}

/* The sites listen in the trial's folder. `socket` is where the capital does. */
static void write_peers(Trial *trial, const char *file, const char *coast_key, const char *socket,
                        const char *capital_key, const char *more)
{
    g_autofree char *text = g_strdup_printf("coast ipc://coast.socket %s\ncapital ipc://%s %s\n%s",
                                            coast_key, socket, capital_key, more);

    trial_write(trial, file, text);
}

static GSubprocess *start_site(Trial *trial, const char *scenario, const char *site,
                               const char *key, const char *peers, const char *output)
{
    return trial_start(trial, "run", scenario, "--speed=10", "--site", site, "--key", key,
                       "--peers", peers, "-o", output, NULL);
}

static void interrupt(Trial *trial, GSubprocess *run)
{
    g_subprocess_send_signal(run, SIGTERM);
    trial_finish(trial, run);
}

/* Changes one message of a job's name. */
static void damage(Trial *trial, const char *from, const char *to)
{
    g_autofree char *content = NULL;
    size_t size = 0;

    g_assert_true(g_file_get_contents(trial_path(trial, from), &content, &size, NULL));

    char *word = memmem(content, size, "weather", strlen("weather"));
    g_assert_nonnull(word);
    word[0] = 'l';
    g_assert_true(g_file_set_contents(trial_path(trial, to), content, (gssize)size, NULL));
}

#define WITH_LAB(terms) STORM(terms, "<site name='lab'><host name='lab1' cores='1'/></site>")

static void test_liars(void)
{
    Trial *trial = live_trial_new();
    g_autofree char *coast = make_key(trial, "coast");
    g_autofree char *capital = make_key(trial, "capital");
    g_autofree char *lab = make_key(trial, "lab");
    g_autofree char *stranger = make_key(trial, "stranger");
    g_autofree char *lab_line = g_strdup_printf("lab ipc://lab.socket %s\n", lab);

    trial_write(trial, "true.xml", WITH_LAB("<allow ask='run' models='lend'/>"));
    trial_write(trial, "edited.xml", WITH_LAB("<allow ask='run' models='lend remote'/>"));
    write_peers(trial, "coast.txt", coast, "capital.socket", capital, lab_line);
    write_peers(trial, "capital.txt", coast, "capital.socket", capital, "");
    write_peers(trial, "lab.txt", coast, "lab.socket", lab, "");
    write_peers(trial, "stranger.txt", coast, "stranger.socket", stranger, "");

    GSubprocess *owner = trial_start(trial, "run", "true.xml", "--speed=10", "--site=coast",
                                     "--key=coast.key", "--peers=coast.txt", "--wait=2s", NULL);
    GSubprocess *greedy =
        start_site(trial, "edited.xml", "capital", "capital.key", "capital.txt", "capital.db");
    GSubprocess *liar = start_site(trial, "true.xml", "capital", "lab.key", "lab.txt", "lab.db");
    GSubprocess *unknown =
        start_site(trial, "true.xml", "capital", "stranger.key", "stranger.txt", "stranger.db");

    trial_wait_for(trial, "SELECT count(*) >= 2 FROM cip_decisions WHERE request = 'identify'");
    interrupt(trial, liar);
    interrupt(trial, unknown);
    trial_wait_for(trial, "SELECT count(*) FROM cip_decisions WHERE request = 'run'");
    trial_wait_for(trial, "SELECT count(*) FROM wan_traffic WHERE kind = 'stream'");
    trial_ok(trial, "ctl", "--site", "coast", "stop", NULL);
    g_assert_cmpint(trial_finish(trial, owner), ==, 0);
    trial_assert_says(trial->err, "came as 'capital': it has the key of site lab");
    trial_assert_says(trial->err, "no site has this key");
    trial_assert_says(trial->err, "starts without site lab");
    interrupt(trial, greedy);

    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT DISTINCT request, iif(requester = %Q, 'the key', requester) AS r, "
                   "term FROM cip_decisions WHERE outcome = 'refused' ORDER BY 1, 2",
                   stranger),
        ==, "identify|capital|identity\nidentify|the key|identity\nrun|capital|aid/default\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*) FROM pes WHERE job LIKE '%%thin%%'"), ==,
                    "0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT site FROM runs"), ==, "coast\n");
    live_assert_books_balance(trial);

    trial_ok(trial, "merge", "true.xml", "results.db.runs/1/coast.logbook",
             "capital.db.runs/1/capital.logbook", NULL);
    live_assert_books_balance(trial);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT kind, site FROM warnings WHERE run_id = 2 AND kind IN "
                               "('scenario_differs', 'site_missing')"),
                    ==, "scenario_differs|capital\nsite_missing|lab\n");
    damage(trial, "capital.db.runs/1/capital.logbook", "damaged.logbook");
    trial_refused(trial, "damaged.logbook: the entry at byte * is damaged", "merge", "true.xml",
                  "damaged.logbook", NULL);
    trial_refused(trial, "no site ran this scenario", "merge", "true.xml", "--seed=5",
                  "results.db.runs/1/coast.logbook", NULL);
    trial_refused(trial, "is of site 'coast' too", "merge", "true.xml",
                  "results.db.runs/1/coast.logbook", "results.db.runs/1/coast.logbook", NULL);
    live_trial_finish(trial);
}

static void test_refusals(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *coast = make_key(trial, "coast");
    g_autofree char *capital = make_key(trial, "capital");

    trial_write(trial, "s.xml", endless);
    write_peers(trial, "peers.txt", coast, "capital.socket", capital, "");
    trial_refused(trial, "give --site NAME --key FILE --peers FILE", "run", "s.xml", "--site=coast",
                  NULL);
    trial_refused(trial, "did you mean 'coast'", "run", "s.xml", "--site=cost", "--key=coast.key",
                  "--peers=peers.txt", NULL);
    trial_refused(trial, "peers.txt: the key of site 'capital' is not that of coast.key", "run",
                  "s.xml", "--site=capital", "--key=coast.key", "--peers=peers.txt", NULL);
    trial_refused(trial, "start each site by itself", "run", "s.xml", "--key=coast.key", NULL);
    trial_refused(trial, "comes back with --resume", "run", "s.xml", "--from-checkpoint=.", NULL);
    trial_refused(trial, "s.xml: this is not a site's logbook", "merge", "s.xml", "s.xml", NULL);
    g_assert_false(trial_has(trial, "results.db"));
}

/* Runs a shipped scenario in namespaces, and gives the script's exit status. */
static int play_apart(Trial *trial, const char *scenario, const char *speed, const char *sites)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) names = g_strsplit(sites, " ", -1);
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    int status;

    g_strv_builder_add_many(builder, "bash", trial_source(trial, "tests/runtime/sites.sh"),
                            trial_built(trial, "spyhop"), scenario, speed, NULL);
    g_strv_builder_addv(builder, (const char **)names);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_assert_true(g_spawn_sync(trial->folder, argv, trial->environment, G_SPAWN_SEARCH_PATH, NULL,
                               NULL, &out, &err, &status, NULL));
    if (WEXITSTATUS(status) == CANNOT_HERE)
        g_test_skip(g_strstrip(out));
    else if (status != 0 && !trial_has(trial, "results.db"))
        g_error("sites.sh failed:\n%s%s", out, err);
    return WEXITSTATUS(status);
}

/* Run 1 is the real one. */
static gboolean agrees(Trial *trial, const char *scenario, const char *output)
{
    trial_ok(trial, "sim", scenario, NULL);
    trial_ok(trial, "compare", "results.db", "--json", NULL);
    return trial_number(trial,
                        "SELECT c ->> 'cip_decisions' > 0 AND c ->> 'first_cip_difference' IS NULL "
                        "AND abs(c ->> '$.figures.wan_bytes.error') <= 0.05 AND "
                        "(c -> '$.figures.takeover_s' IS NULL OR "
                        "coalesce(abs(c ->> '$.figures.takeover_s.error'), 1) <= 0.1) "
                        "FROM (SELECT %Q -> '$.comparisons[0]' AS c)",
                        trial->out) != 0 &&
           (!output || g_str_equal(trial_read(trial, output), live_output(trial, 2, "totals.csv")));
}

/* A run that disagrees gets one slower try, and only if it said that the machine fell behind. */
static void check_apart(const char *name, const char *sites, const char *output)
{
    static const char *const speeds[] = {"10", "2"};
    gboolean settled = FALSE;

    for (size_t i = 0; !settled; i++) {
        Trial *trial = live_trial_new();
        const char *scenario = trial_source(trial, name);
        int status = play_apart(trial, scenario, speeds[i], sites);

        settled = status == CANNOT_HERE || (agrees(trial, scenario, output) && status == 0);
        if (status != CANNOT_HERE)
            g_assert_cmpstr(trial_rows(trial, "SELECT DISTINCT status FROM runs"), ==,
                            "complete\n");
        if (!settled && (i + 1 == G_N_ELEMENTS(speeds) ||
                         trial_number(trial, "SELECT count(*) FROM warnings WHERE kind = "
                                             "'cannot_keep_pace'") == 0)) {
            trial_ok(trial, "compare", "results.db", NULL);
            g_error("%s ended with %d, or disagrees with its simulation:\n%s", name, status,
                    trial->out);
        }
        live_trial_finish(trial);
    }
}

static void test_federation(void)
{
    check_apart("scenarios/federation.xml", "hq depot lab center field", NULL);
}

static void test_failover(void)
{
    check_apart("scenarios/site-failover.xml", "coast inland island",
                "inland/own.db.runs/1/totals.csv");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sites/here/refusals", test_refusals);
    g_test_add_func("/sites/here/together", test_together);
    g_test_add_func("/sites/here/kills", test_kills);
    g_test_add_func("/sites/here/liars", test_liars);
    g_test_add_func("/sites/apart/federation", test_federation);
    g_test_add_func("/sites/apart/failover", test_failover);
    return g_test_run();
}
