/* Backup sites: takeover, leases, duplicates, the choice of backup sites, and stored data. */
#include "tests/federation/sites.h"

#define JOB(name, attributes, cost)                                                                \
    "<application name='" name "' " attributes "><operator name='in' kind='Source' rate='100/s' "  \
    "arrivals='even' pe='all'/><operator name='out' kind='Sink' input='in' cost='" cost            \
    "' pe='all'/></application>"

/* Renewals go every 3 s, so the last before a fault at 20 s is that of 18.4 s. */
static void simulate_pair(Trial *trial, const void *engine, const char *attributes,
                          const char *faults)
{
    g_autofree char *body = g_strdup_printf(
        "<platform metric-push='1s'/><link latency='100ms'/><site name='main' lease='9s'>" JOB(
            "J", "%s", "0") "</site>"
                            "<site name='spare'/>" OPEN_CIP "<faults>%s</faults>",
        attributes, faults);

    simulate(trial, engine, "80s", body);
}

/* The seconds in which the job ran at both sites. */
static double overlap_s(Trial *trial)
{
    return trial_number(
        trial, "SELECT count(*) FROM (SELECT time_s FROM metrics WHERE name = 'tuples_in' AND "
               "operator = 'out' GROUP BY 1 HAVING count(DISTINCT site) > 1)");
}

static void test_lease(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_pair(trial, engine, "backup='lease'", "<partition site='main' at='20s' for='30s'/>");
    g_assert_cmpstr(events_of(trial, "J"), ==,
                    "0 main guarded\n27 main fenced\n28 spare took_over\n51 spare handed_back\n"
                    "51 main returned\n52 main guarded\n");
    g_assert_cmpfloat(overlap_s(trial), ==, 0);
    g_assert_cmpfloat(trial_figure(trial, "tuples_duplicated"), ==, 0);
    /* A tenth of a lease and a message's way out, and a message's way back. */
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "downtime_s"), 0.9 + 0.1 + 0.1, 0.05);
}

/* Two jobs that are down together count once, and one that its class drops does not count. */
static void test_downtime(const void *engine)
{
    static const struct {
        const char *jobs;
        const char *outage;
        double downtime_s;
    } cases[] = {
        {JOB("A", "", "0") JOB("B", "", "0"), "for='30s'", 30 + 2},
        {JOB("A", "", "0"), "", 60},
        {JOB("A", "recovery='terminate'", "0"), "", 0},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<platform pe-start='2s'/><site name='main'>%s</site><site name='spare'/>"
            "<faults><site-down site='main' at='20s' %s/></faults>",
            cases[i].jobs, cases[i].outage);

        simulate(trial, engine, "80s", body);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "downtime_s"), cases[i].downtime_s,
                                       0.01);
    }
}

/* From 28.4 s until the first renewal after the partition, and its answer, have gone round. */
static void test_available(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_pair(trial, engine, "backup='available'",
                  "<partition site='main' at='20s' for='30s'/>");
    g_assert_cmpfloat_with_epsilon(overlap_s(trial), 23, 1.5);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_duplicated"),
                                   trial_figure(trial, "tuples_delivered") - 8000, 110);
    g_assert_cmpfloat(trial_figure(trial, "tuples_duplicated"), >, 2000);
}

static void test_backup_lost(const void *engine)
{
    for (int leased = 0; leased <= 1; leased++) {
        g_autoptr(Trial) trial = trial_new();

        simulate_pair(trial, engine, leased ? "backup='lease'" : "backup='available'",
                      "<site-down site='spare' at='20s' for='30s'/>");
        g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 0);
        /* A lost backup looks like a partition, so a lease stops the job from 27.4 s to 51.6 s. */
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"),
                                       leased ? 5580 : 8000, 30);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "downtime_s"), leased ? 24.2 : 0, 0.3);
    }
}

static void test_site_returns(const void *engine)
{
    for (const char *const *mode = (const char *const[]){"lease", "available", NULL}; *mode != NULL;
         mode++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *attributes =
            g_strdup_printf("recovery='resume' checkpoint='2s' backup='%s'", *mode);

        simulate_pair(trial, engine, attributes, "<site-down site='main' at='21s' for='30s'/>");
        g_assert_cmpstr(events_of(trial, "J"), ==,
                        "0 main guarded\n28 spare took_over\n51 spare handed_back\n51 main "
                        "returned\n51 main guarded\n");
        g_assert_cmpfloat(overlap_s(trial), ==, 0);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "takeover_s"), 9.9, 0.01);
        g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 7900, 110);
    }
}

/* The owner is lost for good, and its backup for 5 s. A resumed job makes up for both gaps. */
static void test_both_lost(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_pair(trial, engine, "recovery='resume' checkpoint='2s' backup='lease'",
                  "<site-down site='main' at='21s'/><site-down site='spare' at='50s' for='5s'/>");
    g_assert_cmpstr(events_of(trial, "J"), ==,
                    "0 main guarded\n28 spare took_over\n50 spare handed_back\n55 spare "
                    "took_over\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_duplicated"), ==, 0);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 7900, 110);
}

/* Checkpoints are sent in vain until the lease runs out, and not for the 50 s after. */
static void test_no_copies_to_the_lost(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_pair(trial, "tuple", "recovery='resume' checkpoint='2s' backup='available'",
                  "<site-down site='spare' at='20s'/>");
    g_assert_cmpfloat(
        trial_number(trial, "SELECT max(time_s) FROM wan_traffic WHERE kind = 'copy'"), <, 30);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT max(time_s) FROM wan_traffic WHERE kind = 'copy'"), >, 18);
}

static void test_no_backup(void)
{
    for (int allowed = 0; allowed <= 1; allowed++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strconcat(
            "<site name='main'>" JOB("J", "backup='lease'", "0") "</site><site name='spare'/>",
            allowed ? OPEN_CIP : "", NULL);

        simulate(trial, "flow", "30s", body);
        g_assert_cmpfloat(
            trial_number(trial, "SELECT count(*) FROM warnings WHERE kind = 'no_backup'"), ==,
            1 - allowed);
    }
}

/* The job is to be offloaded just as its backup is cut off, so the backup is never dismissed. */
static void test_lost_dismissal(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "80s",
             "<link latency='100ms'/><site name='main' lease='9s' backups='spare'><hosts name='h' "
             "count='2' cores='1'/>" JOB("Top", "priority='2'", "6ms") JOB(
                 "J", "priority='1' backup='lease' offload='true'",
                 "6ms") "</site><site name='spare'/><site name='host'/>"
                        "<cip name='b' grantor='spare' grantee='main'><allow ask='backup'/></cip>"
                        "<cip name='o' grantor='host' grantee='main'><allow ask='offload'/></cip>"
                        "<faults><partition site='spare' at='20s' for='30s'/><host-down host='h1' "
                        "at='16s' for='7s'/></faults>");
    g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 1);
    g_assert_cmpfloat(
        trial_number(trial,
                     "SELECT count(*) FROM metrics WHERE job = 'J' AND time_s BETWEEN 28 AND 50"),
        ==, 0);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT count(*) FROM metrics WHERE job = 'J' AND time_s > 70"), >, 0);
}

static void test_pair(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_pair(trial, engine, "backup='pair'", "<site-down site='main' at='20s'/>");
    /* The second copy runs from 0.5 s, with no gap when the site is lost. */
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_delivered"), 2000 + 7950, 10);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_offered"), 8000, 1);
    /* It keeps their state, but writes nothing for what came until it took over at 28.4 s. */
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_missed"), 840, 1);
    g_assert_cmpfloat(trial_figure(trial, "tuples_duplicated"), ==, 0);
}

/* The first copy stops with its lease, at 27.4 s. The backup is back at 40 s, and waits 1.1 leases
 * for a word from the site. */
static void test_pair_outlives_both(const void *engine)
{
    g_autoptr(Trial) trial = trial_new();

    simulate_pair(trial, engine, "backup='pair'",
                  "<site-down site='spare' at='20s' for='20s'/><site-down site='main' at='30s'/>");
    g_assert_cmpfloat(trial_figure(trial, "takeovers"), ==, 1);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "downtime_s"), 40 + 9.9 - 27.4, 0.01);
}

/* The totals are those of a run in which nothing fails. */
static void test_state(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *scenario = trial_source(trial, "scenarios/site-failover.xml");

    trial_ok(trial, "sim", scenario, NULL);
    g_assert_cmpint(trial_run(trial, "sim", scenario, "--set", "site-down.at=1h", NULL), ==, 1);
    g_assert_cmpuint(strlen(trial_read(trial, "results.db.runs/1/totals.csv")), >, 100);
    g_assert_cmpstr(trial_read(trial, "results.db.runs/1/totals.csv"), ==,
                    trial_read(trial, "results.db.runs/2/totals.csv"));
    trial_ok(trial, "sim", scenario, "--engine", "flow", NULL);
}

static const char *backup_sites(Trial *trial)
{
    return trial_rows(trial,
                      "SELECT subject, peer FROM federation WHERE kind = 'guarded' ORDER BY 1");
}

/* The better site has room for one job of 0.6 cores, and the more important gets it. */
static void test_choice(void)
{
    for (int group = 0; group <= 1; group++) {
        g_autoptr(Trial) trial = trial_new();
        g_autofree char *body = g_strdup_printf(
            "<link latency='10ms'/><site name='a'>" JOB(
                "Minor", "backup='lease' priority='1'",
                "6ms") "</site>"
                       "<site name='b'>" JOB(
                           "Major", "backup='lease' priority='5'",
                           "6ms") "</site>"
                                  "<site name='good' reliability='0.999'><host name='g' "
                                  "cores='1'/></site>"
                                  "<site name='poor' reliability='0.8'/><organization name='vo' "
                                  "members='a b good poor' %s/>"
                                  "<cip name='c' grantor='good poor' grantee='a b'><allow "
                                  "ask='backup'/></cip>",
            group ? "scheduler='poor'" : "");

        simulate(trial, "tuple", "10s", body);
        g_assert_cmpstr(backup_sites(trial), ==,
                        group ? "Major|good\nMinor|poor\n" : "Major|poor\nMinor|good\n");
    }
}

static void test_split(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "10s",
             "<site name='a'>" JOB("Minor", "backup='lease' priority='1'", "6ms")
                 JOB("Major", "backup='lease' priority='5'",
                     "6ms") "</site><site name='good' reliability='0.999'/><site name='poor' "
                            "reliability='0.8'/>"
                            "<cip name='c' grantor='good poor' grantee='a'><allow ask='backup' "
                            "cores='1'/></cip>");
    g_assert_cmpstr(backup_sites(trial), ==, "Major|good\nMinor|poor\n");
}

static void test_files_need_permission(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(trial, "tuple", "5s",
             "<site name='a'><application name='J' backup='lease'><operator name='in' "
             "kind='Source' rate='1/s'/>"
             "<operator name='out' kind='FileSink' input='in' file='x'/></application></site><site "
             "name='b'/>" OPEN_CIP);
    g_assert_cmpstr(trial_rows(trial, "SELECT request, outcome, term FROM cip_decisions"), ==,
                    "backup|refused|not installed\n");
}

#define DATA(name, attributes)                                                                     \
    "<data name='" name "' type='" name "' count='1000' size='1kB' rate='1000/s' " attributes "/>"

static void test_stored_copy(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(
        trial, "tuple", "60s",
        "<link bandwidth='1MB/s'/><site name='a'>" DATA("map", "backup='true'") DATA(
            "notes",
            "") "<inquiry name='p' type='map' at='40s'/><inquiry name='q' type='notes' "
                "at='40s'/></site><site name='b'/>" OPEN_CIP
                "<faults><service-down site='a' service='store' at='10s' for='10s'/></faults>");
    g_assert_cmpstr(
        trial_rows(trial,
                   "SELECT site, sum(bytes) FROM wan_traffic WHERE kind = 'copy' GROUP BY 1"),
        ==, "a|1000000.0\nb|1000000.0\n");
    g_assert_cmpstr(trial_rows(trial, "SELECT subject FROM federation WHERE kind = 'running'"), ==,
                    "p\n");
}

/* The store holds two. When the third comes at 30 s, 8 has decayed to 1, and the copy is worth 2.
 */
static void test_retention(void)
{
    g_autoptr(Trial) trial = trial_new();

    simulate(
        trial, "tuple", "60s",
        "<site name='a'>" DATA(
            "guest",
            "backup='true' value='2'") "</site><site name='b' store='2MB'>" DATA("fading",
                                                                                 "value='8' "
                                                                                 "half-life='10s'")
            DATA("new", "value='3' from='30s'")
                DATA("newer", "value='3' from='40s'") "</site>" OPEN_CIP);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT time_s, subject FROM federation WHERE kind = 'evicted'"), ==,
        "30.0|fading\n40.0|guest\n");
    g_assert_cmpfloat(
        trial_number(trial,
                     "SELECT count(*) FROM federation WHERE site = 'a' AND kind = 'refused'"),
        ==, 1);
}

static void test_policy_offloads(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(
        trial, "mover.c",
        "#include <orca/policy.h>\n"
        "static void start(Orca *o) { orca_submit_all(o); orca_timer(o, \"closed\", 5000000000, "
        "0);\n"
        "  orca_timer(o, \"spare\", 10000000000, 0); orca_timer(o, \"main\", 20000000000, 0); }\n"
        "static void event(Orca *o, const OrcaEvent *e) { orca_offload(o, orca_find(o, ORCA_JOB, "
        "0, \"J\"), e->name); }\n"
        "ORCA_POLICY(.name = \"mover\", .start = start, .event = event);\n");
    simulate(
        trial, "tuple", "30s",
        "<link latency='100ms'/><site name='main'>" JOB(
            "J", "recovery='resume' checkpoint='1s'",
            "0") "<orchestrator policy='mover.c'/></site><site name='spare'/><site name='closed'/>"
                 "<cip name='c' grantor='spare' grantee='main' default='allow'/>");
    g_assert_cmpstr(trial_rows(trial, "SELECT outcome FROM actions WHERE kind = 'offload'"), ==,
                    "refused\ndone\ndone\n");
    g_assert_cmpfloat(trial_figure(trial, "tuples_offered"), ==, 3000);
    g_assert_cmpfloat_with_epsilon(trial_figure(trial, "tuples_committed"), 2950, 51);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_for_both_engines("lease", test_lease);
    add_for_both_engines("downtime", test_downtime);
    add_for_both_engines("available", test_available);
    add_for_both_engines("backup-lost", test_backup_lost);
    add_for_both_engines("site-returns", test_site_returns);
    add_for_both_engines("pair", test_pair);
    add_for_both_engines("pair-outlives-both", test_pair_outlives_both);
    add_for_both_engines("both-lost", test_both_lost);
    g_test_add_func("/no-copies-to-the-lost", test_no_copies_to_the_lost);
    g_test_add_func("/no-backup", test_no_backup);
    g_test_add_func("/lost-dismissal", test_lost_dismissal);
    g_test_add_func("/state", test_state);
    g_test_add_func("/choice", test_choice);
    g_test_add_func("/split", test_split);
    g_test_add_func("/files-need-permission", test_files_need_permission);
    g_test_add_func("/stored-copy", test_stored_copy);
    g_test_add_func("/retention", test_retention);
    g_test_add_func("/policy-offloads", test_policy_offloads);
    return g_test_run();
}
