/* The date that policies are given, in each language and world. */
#include "tests/support/trial.h"

/* 30 March 2024 was a Saturday. Paris went from UTC+1 to UTC+2 at 01:00 UTC on the next day. */
#define DATED "time,value\n2024-03-30 20:00,1\n2024-03-31 00:00,1\n2024-03-31 04:00,1\n"
#define SCENARIO(attributes, trace, rest)                                                          \
    "<scenario name='s' " attributes "><trace name='t' file='t.csv' values='rate' " trace "/>"     \
    "<application name='A'><operator name='src' kind='Source' trace='t'/>"                         \
    "<operator name='work' kind='Work' input='src' cost='1ms'/></application>" rest "</scenario>"

static const char shows_dates[] = "import spyhop\n"
                                  "class Dates(spyhop.Policy):\n"
                                  "    def start(self, orca):\n"
                                  "        orca.timer('t', 1, 3600)\n"
                                  "    def event(self, orca, event):\n"
                                  "        orca.warn('date', f\"{orca.date('Europe/Paris')}\")\n";

static Trial *trial_with(const char *rows)
{
    Trial *trial = trial_new();

    trial_write(trial, "t.csv", rows);
    trial_write(trial, "dates.py", shows_dates);
    return trial;
}

static const char *dates(Trial *trial)
{
    return trial_rows(trial, "SELECT message FROM warnings WHERE kind = 'date' ORDER BY 1");
}

static void test_window_and_zone(void)
{
    g_autoptr(Trial) trial = trial_with(DATED);

    trial_sim(trial, SCENARIO("duration='90m'", "from='4h30m'", ""), "--policy", "dates.py",
              "--engine", "flow", NULL);
    g_assert_cmpstr(dates(trial), ==, "2024-03-31 01:30:01\n2024-03-31 03:30:01\n");
}

static void test_no_dates(void)
{
    g_autoptr(Trial) plain = trial_with("time,value\n0,1\n60,1\n");
    g_autoptr(Trial) compressed = trial_with(DATED);

    trial_sim(plain, SCENARIO("duration='2s'", "", ""), "--policy", "dates.py", NULL);
    g_assert_cmpstr(dates(plain), ==, "None\n");
    trial_sim(compressed, SCENARIO("duration='2s'", "compress='2'", ""), "--policy", "dates.py",
              NULL);
    g_assert_cmpstr(dates(compressed), ==, "None\n");
}

static void test_rules(void)
{
    g_autoptr(Trial) trial = trial_with(DATED);

    trial_sim(trial,
              SCENARIO("duration='8h'", "",
                       "<orchestrator><rules><rule on='timer' every='15m' when='date.month == 3 "
                       "and date.day == 31 and date.weekday == 7 and date.hour == 1.5'>"
                       "<rescale operator='work' to='2'/></rule></rules></orchestrator>"),
              "--engine", "flow", NULL);
    g_assert_cmpfloat(trial_number(trial, "SELECT time_s FROM actions WHERE kind = 'rescale'"), ==,
                      5.5 * 3600);
}

static void test_cron(void)
{
    g_autoptr(Trial) trial = trial_with(DATED);

    trial_sim(trial, SCENARIO("duration='8h'", "", ""), "--engine", "flow", "--policy", "keda",
              "--param=kafka=false", "--param=cron.start=0 4 * * 0", "--param=cron.end=0 9 * * 0",
              "--param=cron.desiredReplicas=2", "--param=timezone=Europe/Paris", NULL);
    g_assert_cmpfloat_with_epsilon(
        trial_number(trial, "SELECT min(time_s) FROM actions WHERE kind = 'rescale'"), 6 * 3600,
        31);
    g_assert_cmpstr(trial_rows(trial, "SELECT 1 FROM warnings WHERE kind = 'assumed_start_time'"),
                    ==, "");

    trial_run(trial, "sim", "scenario.xml", "--policy", "flink-autoscaler",
              "--param=timezone=Europe/Pariss", "--param=excluded.periods=9:00:00-10:00:00", NULL);
    g_assert_cmpint(trial->status, !=, 0);
    trial_assert_says(trial->err, "no time zone 'Europe/Pariss'");
}

/* The reason holds the date, so a replay that read the clock would differ. */
static void test_real_and_replayed(void)
{
    g_autoptr(Trial) trial = trial_with(DATED);
    double before_s = (double)g_get_real_time() / G_USEC_PER_SEC;

    trial_write(trial, "now.py",
                "import datetime, spyhop\n"
                "class Now(spyhop.Policy):\n"
                "    def start(self, orca):\n"
                "        now = orca.date().replace(tzinfo=datetime.timezone.utc)\n"
                "        orca.status('now', str(now.timestamp()))\n");
    trial_write(trial, "s.xml", SCENARIO("duration='200ms'", "", ""));
    trial_ok(trial, "run", "s.xml", "--policy", "now.py", NULL);

    double date_s = trial_number(trial, "SELECT 0.0 + json_extract(detail, '$.text') FROM actions");
    g_assert_cmpfloat(date_s, >=, before_s);
    g_assert_cmpfloat(date_s, <=, (double)g_get_real_time() / G_USEC_PER_SEC);
    trial_ok(trial, "replay", "results.db", "1", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/date/window-and-zone", test_window_and_zone);
    g_test_add_func("/date/none", test_no_dates);
    g_test_add_func("/date/rules", test_rules);
    g_test_add_func("/date/cron", test_cron);
    g_test_add_func("/date/real-and-replayed", test_real_and_replayed);
    return g_test_run();
}
