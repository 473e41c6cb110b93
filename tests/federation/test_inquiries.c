/* Inquiries across sites: the models, sharing, prices, limits, and plans that follow changes. */
#include "tests/federation/sites.h"

#define CAMERA "<source name='camera' type='Raw' rate='100/s' size='1kB' arrivals='even'/>"
#define DIGEST "<processor name='digest' takes='Raw' gives='Digest' cost='2ms' selectivity='0.1'/>"
#define PRICED                                                                                     \
    "<cip name='deal' grantor='far' grantee='*'><allow ask='read' price-per-gb='10'/>"             \
    "<allow ask='run' price-per-core-hour='3.6' price-per-host-hour='36'/></cip>"

/* 100 kB/s at 10 a GB is 0.001 a second. A fifth of a core at 3.6 an hour is 0.0002, and a host at
 * 36 an hour is 0.01. */
static void test_models(const void *engine)
{
    static const struct {
        const char *model;
        double bytes_per_s;
        double price_per_s;
    } cases[] = {{"ship", 1e5, 0.001},
                 {"remote", 1e4, 0.0003},
                 {"lend", 1e4, 0.0101},
                 {"plan", 1e4, 0.0003}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<link latency='10ms'/><site name='far'><hosts name='h' count='2' cores='1'/>" CAMERA
                DIGEST "</site><site name='home'>" DIGEST
            "<inquiry name='q' type='Digest' model='%s'/></site>" PRICED,
            cases[i].model);

        simulate(trial, engine, "100s", body);
        g_assert_cmpfloat_with_epsilon(
            trial_number(trial, "SELECT sum(bytes) / 100 FROM wan_traffic WHERE kind = 'stream'"),
            cases[i].bytes_per_s, cases[i].bytes_per_s / 100);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "federation_cost") / 100,
                                       cases[i].price_per_s, cases[i].price_per_s / 100);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 1000, 5);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "latency_mean_s"), 0.012, 0.001);
    }
}

static void test_sharing(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "100s",
             "<site name='far'>" CAMERA DIGEST "</site>"
             "<site name='a'><inquiry name='q' type='Digest'/></site>"
             "<site name='b'><inquiry name='q' type='Digest' until='50s'/></site>" PRICED);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial,
                     "SELECT max(value) FROM metrics WHERE operator = 'digest' AND name = 'cpu_s'"),
        20, 0.5);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT count(DISTINCT job) FROM metrics WHERE operator = 'digest'"),
        ==, 1);
    /* Half the price each for 50 s, and then one pays it all. */
    g_assert_cmpstr(trial_rows(trial, "SELECT payer, round(sum(amount), 4) FROM ledger WHERE "
                                      "reason = 'run digest' GROUP BY 1"),
                    ==, "a|0.015\nb|0.005\n");
}

/* Two sites plan for the same link of 150 kB/s, each unaware of the other's stream. */
static void test_full_link(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "100s",
             "<link bandwidth='150kB/s'/><site name='far'>" CAMERA "</site><site name='home'>"
             "<inquiry name='a' type='Raw'/><inquiry name='b' type='Raw'/></site>" OPEN_CIP);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 15000, 100);
    g_assert_cmpfloat_with_epsilon(crossed(trial, "camera", 60, 100), 6000, 300);
    g_assert_cmpfloat(trial_figure(trial, "backlog_peak"), <=, 2);
    g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), >, 2500);
}

static void test_term_ends(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "40s",
             "<link latency='1s'/><site name='far'>" CAMERA
             "</site><site name='home'><inquiry name='q' type='Raw'/></site>"
             "<cip name='brief' grantor='far' grantee='home' until='20s'><allow name='all' "
             "ask='read'/></cip>");
    g_assert_cmpfloat(crossed(trial, "camera", 10, 20), >, 900);
    g_assert_cmpfloat(crossed(trial, "camera", 20, 40), ==, 0);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT time_s, outcome, term FROM cip_decisions WHERE request = 'read'"),
        ==, "3.0|allowed|brief/all\n20.0|refused|no agreement\n");
}

static void test_follows_sources(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "100s",
             "<site name='a'><source name='poor' type='Raw' quality='0.5' rate='10/s' "
             "arrivals='even'/></site>"
             "<site name='b'><source name='good' type='Raw' rate='10/s' arrivals='even' from='20s' "
             "until='50s'/></site>"
             "<site name='home' discovery='push'><inquiry name='q' type='Raw' "
             "quality='0.4'/></site>" OPEN_CIP);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT time_s, detail FROM federation WHERE kind = 'running'"), ==,
        "0.0|poor@a\n20.0|good@b\n50.0|poor@a\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 1000, 5);
}

/* Orders are renewed every 3 s, the last at 18 s, and hold for 9. */
static void test_partition(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "100s",
             "<site name='far'>" CAMERA
             "</site><site name='home' lease='9s'><inquiry name='q' type='Raw'/></site>"
             "<faults><partition site='far' from='home' at='20s' for='20s'/></faults>" OPEN_CIP);
    g_assert_cmpstr(events_of(trial, "q"), ==,
                    "0 home planned\n0 home running\n27 home silent\n28 home unplanned\n58 home "
                    "planned\n58 home running\n");
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 100 * (20 + 42), 10);
}

static void test_lossy_link(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "10m",
             "<link latency='50ms' loss='0.1'/><site name='far'>" CAMERA DIGEST "</site>"
             "<site name='home' refresh='5s'><inquiry name='q' type='Digest'/></site>" PRICED);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), >, 0.7 * 6000);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT sum(amount) FROM ledger WHERE reason = 'read digest'"),
        crossed(trial, "digest", 0, 600) * 1000 * 10 / 1e9, 1e-5);
}

/* The paper's 30%: of ten sources at five sites, all asked for at one instant, three are shared. */
static void test_quota(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(GString) body = g_string_new("<link latency='30ms'/>");
    g_autoptr(GString) inquiries = g_string_new(NULL);

    for (int site = 0; site < 5; site++) {
        g_string_append_printf(body, "<site name='s%d'>", site);
        for (int i = 2 * site; i < 2 * site + 2; i++) {
            g_string_append_printf(body, "<source name='f%d' type='T%d' rate='10/s'/>", i, i);
            g_string_append_printf(inquiries, "<inquiry name='q%d' type='T%d' at='1s'/>", i, i);
        }
        g_string_append(body, "</site>");
    }
    g_string_append_printf(
        body,
        "<site name='home'>%s</site><organization name='vo' members='s0 s1 s2 s3 s4' "
        "accounting='s2'/>"
        "<cip name='c' grantor='vo' grantee='home'><allow ask='read' quota='30%%'/></cip>"
        "<faults><partition site='s2' at='100s'/></faults>",
        inquiries->str);
    simulate(trial, engine, "150s", body->str);
    g_assert_cmpfloat(
        trial_number(trial,
                     "SELECT count(DISTINCT subject) FROM wan_traffic WHERE kind = 'stream'"),
        ==, 3);
    /* Without word from the Center, nobody can know that the quota still holds. */
    g_assert_cmpfloat(crossed(trial, "*", 111, 150), ==, 0);
}

/* Alone, a runs into its credit of 0.05 after 50 s. When b takes as much in return, neither does.
 */
static void test_barter(const void *engine)
{
    for (int mutual = 0; mutual <= 1; mutual++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<site name='b' refresh='5s'>" CAMERA "%s</site><site name='a' refresh='5s'>"
            "<source name='radio' type='Air' rate='100/s' size='1kB' arrivals='even'/><inquiry "
            "name='q' type='Raw'/></site>"
            "<cip name='swap' grantor='a b' grantee='a b'><allow ask='read' currency='barter' "
            "price-per-gb='10' credit='0.05'/></cip>",
            mutual ? "<inquiry name='q' type='Air'/>" : "");

        simulate(trial, engine, "100s", body);
        g_assert_cmpfloat_with_epsilon(crossed(trial, "camera", 0, 100), mutual ? 10000 : 5500,
                                       520);
        g_assert_cmpfloat(trial_figure(trial, "federation_cost"), ==, 0);
    }
}

/* The join can run only at the hub, so both owners have to let the hub carry their streams. */
static void test_third_site(const void *engine)
{
    for (int trusted = 0; trusted <= 1; trusted++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<site name='a'><source name='x' type='X' rate='10/s' arrivals='even'/></site>"
            "<site name='b'><source name='y' type='Y' rate='30/s' arrivals='even'/></site>"
            "<site name='hub'><processor name='join' takes='X Y' gives='Z' "
            "selectivity='0.5'/></site>"
            "<site name='home'><inquiry name='q' type='Z'/></site>"
            "<cip name='one' grantor='a hub' grantee='*' default='allow'/>"
            "<cip name='two' grantor='b' grantee='home %s' default='allow'/>",
            trusted ? "hub" : "");

        simulate(trial, engine, "50s", body);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), trusted ? 1000 : 0,
                                       3);
        g_assert_cmpfloat_with_epsilon(crossed(trial, "y", 0, 50), trusted ? 1500 : 0, 3);
    }
}

static void test_stored_data(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(
        trial, engine, "30s",
        "<platform pe-start='1s'/><link latency='100ms' bandwidth='1MB/s'/>"
        "<site name='far'><data name='map' type='Map' count='3000' size='1kB' rate='500/s'/></site>"
        "<site name='home'><inquiry name='q' type='Map'/></site>" OPEN_CIP);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 3000);
}

static void test_zip_codes(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "reports.csv", "time,zip,owner\n1,2134,x\n2,70112,y\n");
    simulate(
        trial, "tuple", "10s",
        "<trace name='t' file='reports.csv' values='events'/>"
        "<site name='far'><source name='reports' type='Report@1' trace='t'/></site>"
        "<site name='home'><inquiry name='q' type='Report@2' stream='in'/><application name='Keep'>"
        "<operator name='in' kind='Import' stream='in' fields='zip9:text'/>"
        "<operator name='out' kind='FileSink' input='in' file='out.csv'/></application></site>"
        "<mapping from='far' to='home'><type from='Report@1' to='Report@2'>"
        "<field name='zip' to='zip9' type='text' pad-left='5' pad='9'/></type></mapping>" OPEN_CIP);
    g_assert_cmpstr(trial_read(trial, "results.db.runs/1/out.csv"), ==,
                    "zip9\n021340000\n701120000\n");
    g_assert_null(strstr(trial->out, "no Export"));
}

static void test_published_stream(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, engine, "50s",
             "<site name='far'><application name='App'><operator name='s' kind='Source' "
             "rate='20/s' arrivals='even'/>"
             "<operator name='e' kind='Export' input='s' stream='out'/></application>"
             "<source name='feed' type='Raw' application='App' stream='out'/></site>"
             "<site name='home'><inquiry name='q' type='Raw'/></site>" OPEN_CIP);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 1000, 3);
}

static void test_policy(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "inquirer.c",
                "#include <orca/policy.h>\n"
                "static void start(Orca *o) {\n"
                "  if (!strcmp(orca_site(o), \"far\")) orca_timer(o, \"stop\", 10000000000, 0);\n"
                "  else { orca_inquire(o, \"q\", ORCA_TEXTS(\"type=Raw\"));\n"
                "    orca_inquire(o, \"none\", ORCA_TEXTS(\"type=Gold\"));\n"
                "    orca_inquire(o, \"bad\", ORCA_TEXTS(\"tpye=Raw\"));\n"
                "    orca_subscribe(o, (OrcaScope){.events = ORCA_EVENT_FEDERATION, .name = "
                "\"refused\"}); } }\n"
                "static void event(Orca *o, const OrcaEvent *e) {\n"
                "  if (e->kind == ORCA_EVENT_TIMER) orca_honour(o, \"deal\", false);\n"
                "  else orca_withdraw(o, e->subject); }\n"
                "ORCA_POLICY(.name = \"inquirer\", .start = start, .event = event);\n");
    simulate(trial, "tuple", "20s",
             "<link latency='1s'/><site name='far'>" CAMERA
             "<orchestrator policy='inquirer.c'/></site>"
             "<site name='home'><orchestrator policy='inquirer.c'/></site>" PRICED);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT time_s, site, kind, subject, outcome FROM actions"), ==,
        "0.0|home|inquire|q|done\n0.0|home|inquire|none|failed\n0.0|home|inquire|bad|refused\n"
        "10.0|far|honour|deal|done\n11.0|home|withdraw|q|done\n");
    g_assert_cmpfloat(crossed(trial, "camera", 10, 20), ==, 0);
}

static void test_bad_input(void)
{
    static const char *const cases[][2] = {
        {"<site name='a'/>\n<hosts name='h'/>", "s.xml:2: *at no site"},
        {"<site name='a'>\n<source name='x' type='T'/></site>", "s.xml:2: *no rate or trace"},
        {"<site name='a'>\n<source name='x' type='T' rate='1/s' class='globl'/></site>",
         "s.xml:2: *did you mean 'global'"},
        {"<site name='a'>\n<inquiry name='q' type='T' user='nobody'/></site>",
         "s.xml:2: *no user 'nobody'"},
        {"<site name='a' operators='Sink'>\n<processor name='p' takes='T' gives='U'/></site>",
         "s.xml:2: *not installed 'Work'"},
        {"<site name='a'/><site name='b'/><faults>\n<actions-fail at='1s'/></faults>",
         "s.xml:2: *add `site`"},
        {"<site name='alpha'/><faults>\n<site-down site='alpah' at='1s'/></faults>",
         "s.xml:2: *did you mean 'alpha'"},
        {"<site name='a'><application name='A'><operator name='i' kind='Import' stream='q'/>"
         "<operator name='e' kind='Export' input='i' stream='o'/></application>\n"
         "<source name='x' type='T' application='A' stream='o'/></site>",
         "s.xml:2: *whose labels this source would lose"},
    };
    g_autoptr(Trial) trial = trial_new();

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text =
            g_strdup_printf("<scenario duration='1s'>%s</scenario>", cases[i][0]);

        trial_write(trial, "s.xml", text);
        trial_refused(trial, cases[i][1], "sim", "s.xml", NULL);
    }
}

static void test_shipped(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *scenario = trial_source(trial, "scenarios/federation.xml");

    trial_ok(trial, "sim", scenario, NULL);
    trial_ok(trial, "rerun", "results.db", "1", NULL);
    trial_ok(trial, "check", scenario, "--policy", "ds2", NULL);
    trial_assert_says(trial->out, "lab: policy ds2");
    trial_ok(trial, "sim", scenario, "--engine", "flow", NULL);
    trial_ok(trial, "compare", "results.db", "--tolerance", "wan_bytes=1%", "--tolerance",
             "cip_refusals=0%", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_both_engines("models", test_models);
    add_for_both_engines("sharing", test_sharing);
    add_for_both_engines("full-link", test_full_link);
    add_for_both_engines("term-ends", test_term_ends);
    add_for_both_engines("follows-sources", test_follows_sources);
    add_for_both_engines("partition", test_partition);
    add_for_both_engines("lossy-link", test_lossy_link);
    add_for_both_engines("quota", test_quota);
    add_for_both_engines("barter", test_barter);
    add_for_both_engines("third-site", test_third_site);
    add_for_both_engines("stored-data", test_stored_data);
    add_for_both_engines("published-stream", test_published_stream);
    g_test_add_func("/zip-codes", test_zip_codes);
    g_test_add_func("/policy", test_policy);
    g_test_add_func("/bad-input", test_bad_input);
    g_test_add_func("/shipped", test_shipped);
    return g_test_run();
}
