/* `forecast` in closed loop. One replica takes 1,000 tuples a second. */
#include "tests/support/trial.h"

enum {
    HOUR = 3600,
    DAY = 24 * HOUR,
    FIRST_MONDAY = 1704067200, /* 1 January 2024 */
    DAYS = 28,
    WORKING_DAYS = 0x1f, /* a bit for each weekday, from Monday */
    MONDAYS = 0x01,
};

#define JOB(operators)                                                                             \
    "<hosts name='h' count='4' cores='64'/><application name='A'>"                                 \
    "<operator name='src' kind='Source' trace='load' arrivals='even'/>" operators "</application>"
#define WORK "<operator name='work' kind='Work' input='src' cost='1ms' max-parallelism='100' "

/* 1,500 a second, and 7,500 from 09:00 to 12:00 on `weekdays`. */
static void write_load(Trial *trial, const char *name, guint weekdays, int scale)
{
    g_autoptr(GString) rows = g_string_new("time,value\n");

    for (int hour = 0; hour < DAYS * 24; hour++) {
        g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(FIRST_MONDAY + hour * HOUR);
        g_autofree char *text = g_date_time_format_iso8601(date);
        gboolean is_busy = (weekdays >> (hour / 24 % 7) & 1) && hour % 24 >= 9 && hour % 24 < 12;

        g_string_append_printf(rows, "%s,%d\n", text, scale * (is_busy ? 7500 : 1500));
    }
    trial_write(trial, name, rows->str);
}

/* From 08:00 to 10:00 on that day of January, with replicas that take two minutes to start. The
 * history counts by the minute, and runs on past that day. */
static Trial *morning(int day, guint usual, guint actual, const char *param)
{
    Trial *trial = trial_new();
    g_autofree char *scenario = g_strdup_printf(
        "<scenario name='s' duration='2h' warmup='30m' objective='10s'>"
        "<platform pause='moved' pe-start='2m'/>"
        "<trace name='load' file='load.csv' values='rate' from='2024-01-%02dT08:00:00'/>" JOB(
            WORK "parallelism='2'/>") "</scenario>",
        day);

    write_load(trial, "load.csv", actual, 1);
    write_load(trial, "history.csv", usual, 60);
    trial_sim(trial, scenario, "--engine", "flow", "--policy", "forecast", "--param",
              "history=history.csv", param, NULL);
    return trial;
}

static double largest_size(Trial *trial, int until_s)
{
    return trial_number(trial,
                        "SELECT coalesce(max(json_extract(detail, '$.to')), 0) FROM actions "
                        "WHERE kind = 'rescale' AND time_s < %d",
                        until_s);
}

static double last_size(Trial *trial, const char *name)
{
    return trial_number(trial,
                        "SELECT json_extract(detail, '$.to') FROM actions WHERE kind = 'rescale' "
                        "AND subject = %Q ORDER BY seq DESC",
                        name);
}

static void test_history_and_calendar(void)
{
    static const struct {
        int day;
        guint weekdays;
        const char *param;
        gboolean expects_more;
    } rows[] = {
        {22, WORKING_DAYS, NULL, TRUE}, /* a Monday */
        {17, WORKING_DAYS, NULL, TRUE},
        {20, WORKING_DAYS, NULL, FALSE},
        {22, WORKING_DAYS, "--param=holidays=2024-01-22", FALSE},
        {22, MONDAYS, NULL, TRUE},
        {23, MONDAYS, NULL, FALSE},
        {1, WORKING_DAYS, NULL, FALSE}, /* all of the history is yet to come */
    };

    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        g_autoptr(Trial) trial =
            morning(rows[i].day, rows[i].weekdays, rows[i].weekdays, rows[i].param);

        g_test_message("row %zu", i);
        if (rows[i].expects_more) {
            g_assert_cmpfloat(largest_size(trial, HOUR - 120), >=, 8);
            g_assert_cmpfloat(trial_figure(trial, "slo_violation_s"), ==, 0);
        } else {
            g_assert_cmpfloat(largest_size(trial, HOUR), <=, 3);
        }
    }
}

static void test_wrong_forecast(void)
{
    g_autoptr(Trial) absent = morning(22, WORKING_DAYS, 0, NULL);
    g_autoptr(Trial) unforeseen = morning(22, 0, WORKING_DAYS, NULL);

    g_assert_cmpfloat(largest_size(absent, HOUR), >=, 8);
    g_assert_cmpfloat(last_size(absent, "work"), <=, 3);

    /* It is late for a poll, a start, and at most the default `catch-up`. */
    g_assert_cmpfloat(last_size(unforeseen, "work"), >=, 8);
    g_assert_cmpfloat(trial_figure(unforeseen, "slo_violation_s"), <=, 30 + 120 + 600);
}

/* Two polls and a pause fit in the objective, so a burst need not break it. Both operators
 * grow in one pause. */
static void test_burst_within_the_objective(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(
        trial,
        "<scenario name='s' duration='4h' objective='60s'><platform pause='job' rescale='20s'/>"
        "<trace name='load' shape='step' base='800/s' peak='4200/s' at='1h' for='1h' "
        "length='4h'/>" JOB(WORK "/><operator name='more' kind='Work' input='work' cost='2ms' "
                                 "parallelism='2' max-parallelism='100'/>") "</scenario>",
        "--engine", "flow", "--policy", "forecast", NULL);
    g_assert_cmpfloat(trial_figure(trial, "slo_violation_s"), ==, 0);
    g_assert_cmpstr(trial_rows(trial, "SELECT count(*), count(DISTINCT time_s) FROM actions WHERE "
                                      "kind = 'rescale' AND time_s BETWEEN 3600 AND 3660"),
                    ==, "2|1\n");
    g_assert_cmpfloat(last_size(trial, "work"), <=, 2);
    g_assert_cmpfloat(last_size(trial, "more"), <=, 3);
}

static void test_branch_beside_one_at_its_bound(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_sim(trial,
              "<scenario name='s' duration='1h'>"
              "<trace name='load' shape='step' base='800/s' peak='5500/s' length='1h'/>" JOB(
                  WORK "/><operator name='other' kind='Source' rate='3000/s'/>"
                       "<operator name='bound' kind='Work' input='other' cost='1ms' "
                       "max-parallelism='2'/>") "</scenario>",
              "--engine", "flow", "--policy", "forecast", NULL);
    g_assert_cmpfloat(last_size(trial, "bound"), ==, 2);
    g_assert_cmpfloat(last_size(trial, "work"), >=, 6);
    g_assert_cmpfloat(last_size(trial, "work"), <=, 8);
}

static void test_bad_params(void)
{
    static const struct {
        const char *rows;
        const char *says;
    } files[] = {
        {"time,value\n0,1\n60,-1\n", "h.csv:3: this is not a time and a rate"},
        {"time,a,b\n0,1,2\n", "h.csv:2: this is not a time and a rate"},
        {"2024-02-29 10:00,1\n2024-02-30 10:00,1\n", "h.csv:2: this is not"},
        {"2024-01-01T10:00:00Z,1\n2024-01-01T10:30:00.5+01:00,1\n", "h.csv:2: *sort the rows"},
        {"{}", "cannot read two rows"},
    };
    g_autoptr(Trial) trial = trial_new();
    const char *scenario = trial_source(trial, "scenarios/autoscale.xml");

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        trial_write(trial, "h.csv", files[i].rows);
        trial_refused(trial, files[i].says, "sim", scenario, "--policy", "forecast", "--param",
                      "history=h.csv", NULL);
    }
    trial_refused(trial, "holidays from 'easter'", "sim", scenario, "--policy", "forecast",
                  "--param", "holidays=2025-12-25, easter", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/forecast/history-and-calendar", test_history_and_calendar);
    g_test_add_func("/forecast/wrong", test_wrong_forecast);
    g_test_add_func("/forecast/burst", test_burst_within_the_objective);
    g_test_add_func("/forecast/branch", test_branch_beside_one_at_its_bound);
    g_test_add_func("/forecast/bad-params", test_bad_params);
    return g_test_run();
}
