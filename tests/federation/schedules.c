/* Simulates generated schedules. Each must keep the invariants of sites, and its figures must equal
 * a count of its output files.
 *
 * Usage: schedules ENGINE FIRST COUNT, or schedules show NUMBER. */
#include <glib/gstdio.h>
#include <math.h>
#include <stdio.h>

#include "analysis/user_query.h"
#include "base/folder.h"
#include "base/format.h"
#include "experiment/expect.h"
#include "experiment/launch.h"
#include "tests/federation/random_schedule.h"

#define MAX_SERIAL 1024

typedef struct {
    double rows;
    double distinct;
    double highest; /* serial, plus one */
    gboolean seen[MAX_SERIAL];
} Count;

typedef struct {
    guint failed;
    double takeovers;
    double committed;
    double duplicated;
    double missed;
} Totals;

static double figure(Store *store, const Launch *launch, const char *name)
{
    double value = store_number(store, "figure", CELLS(cell_int(launch->run_id), cell_text(name)));

    /* A run in which no job resumes, or none can leave, lacks some of them. */
    return isnan(value) ? 0 : value;
}

static Count count_rows(const char *folder, guint job)
{
    g_autofree char *path = g_strdup_printf("%s/J%u.csv", folder, job);
    g_autofree char *text = NULL;
    Count count = {0};

    g_file_get_contents(path, &text, NULL, NULL);

    g_auto(GStrv) lines = g_strsplit(text != NULL ? text : "", "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        guint64 serial = g_ascii_strtoull(*line, NULL, 10);

        if (!g_ascii_isdigit(**line))
            continue;
        g_assert_cmpuint(serial, <, MAX_SERIAL);
        count.rows++;
        count.distinct += count.seen[serial] ? 0 : 1;
        count.highest = fmax(count.highest, (double)serial + 1);
        count.seen[serial] = TRUE;
    }
    return count;
}

G_GNUC_PRINTF(3, 4) static double ask(Store *store, const Launch *launch, const char *format, ...)
{
    g_autofree char *sql = FORMATTED(format);
    double number = 0;

    g_assert_true(
        user_query_number(store, launch->run_id, sql, USER_QUERY_TIMEOUT_S, &number, NULL));
    return number;
}

typedef struct {
    double least;
    double most;
} Range;

/* The serials that a file lacks, and that came while no site had a PE of the job: nor later, if it
 * resumes. Serial N comes at N s. A cancelled job misses nothing, even if a backup that has not
 * heard of that takes it over. */
static void add_missed(Range *missed, const Count *count, const Schedule *schedule, guint job,
                       Store *store, const Launch *launch)
{
    const ScheduledJob *scheduled = &schedule->jobs[job];
    gboolean is_pair = g_strcmp0(scheduled->backup, "pair") == 0;
    double until_s =
        isinf(scheduled->cancelled_s)
            ? schedule->duration_s
            : ask(store, launch,
                  "SELECT coalesce(min(ended_s), %f) FROM actions WHERE kind = 'cancel' AND "
                  "subject = 'J%u' AND outcome = 'done'",
                  schedule->duration_s, job);

    for (guint serial = 0; serial < until_s; serial++) {
        if (count->seen[serial])
            continue;

        double place =
            ask(store, launch,
                "SELECT coalesce(max(1 + (job = 'J%u')), 0) FROM pes WHERE job GLOB 'J%u*' AND "
                "state <> 'gone' AND until_s > %u AND (time_s <= %u OR %d)",
                job, job, serial, serial, scheduled->resumes);
        missed->least += place == 0;
        missed->most += place == 0 || (is_pair && place == 1);
    }
}

static double count_taken(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, "taken.txt", NULL);
    GStatBuf status;

    return g_stat(path, &status) == 0 ? (double)status.st_size : 0;
}

static void compare(GString *problems, const char *name, double stated, double least, double most)
{
    if (stated < least || stated > most)
        g_string_append_printf(problems, " %s is %g, not %g to %g.", name, stated, least, most);
}

static void check_files(const Schedule *schedule, Store *store, const Launch *launch,
                        GString *problems)
{
    Range committed = {0};
    Range missed = {0};
    double duplicated = 0;
    g_autofree char *folder =
        g_strdup_printf("%s.runs/%" G_GINT64_FORMAT, store_path(store), launch->run_id);

    for (guint job = 0; job < schedule->job_count; job++) {
        const ScheduledJob *scheduled = &schedule->jobs[job];
        Count count = count_rows(folder, job);

        if (count.rows > count.distinct && g_strcmp0(scheduled->backup, "available") != 0 &&
            !scheduled->writes_at_once)
            g_string_append_printf(problems, " J%u.csv has rows twice.", job);
        if (scheduled->resumes && !scheduled->writes_at_once && count.highest > count.distinct)
            g_string_append_printf(problems, " J%u.csv has a gap.", job);

        /* No file shows which of the rows that were written at once came before a checkpoint. */
        committed.least += scheduled->resumes && !scheduled->writes_at_once ? count.distinct : 0;
        committed.most += scheduled->resumes ? count.distinct : 0;
        duplicated += count.rows - count.distinct;
        add_missed(&missed, &count, schedule, job, store, launch);
    }

    double taken = count_taken(folder);
    compare(problems, "tuples_delivered", figure(store, launch, "tuples_delivered"), taken, taken);
    compare(problems, "tuples_committed", figure(store, launch, "tuples_committed"),
            committed.least, committed.most);
    compare(problems, "tuples_duplicated", figure(store, launch, "tuples_duplicated"), duplicated,
            duplicated);
    compare(problems, "tuples_missed", figure(store, launch, "tuples_missed"), missed.least,
            missed.most);
}

/* A cancel may come late or not at all. Rates, unlike tuples, have no first one at time 0. */
static void check_offered(const Schedule *schedule, double offered, gboolean by_tuple,
                          GString *problems)
{
    double least = 0;
    double most = 0;

    for (guint job = 0; job < schedule->job_count; job++) {
        double until_s = fmin(schedule->jobs[job].cancelled_s, schedule->duration_s);

        least += by_tuple ? ceil(until_s) : floor(until_s);
        most += ceil(schedule->duration_s);
    }
    compare(problems, "tuples_offered", offered, least, schedule->has_inquiry ? INFINITY : most);
}

static void check_invariants(Store *store, const Launch *launch, GString *problems)
{
    g_autoptr(Query) row = store_query(store, "expectations", CELLS(cell_int(launch->run_id)));
    guint count = 0;

    for (; query_next(row); count++) {
        g_autofree char *failure = query_int(row, EXPECT_PASSED) ? NULL : expect_describe(row);

        if (failure != NULL)
            g_string_append_printf(problems, " %s.", failure);
    }
    g_assert_cmpuint(count, ==, launch->scenario->expectations->len);
}

static void simulate(const World *world, Store *store, const char *folder, guint number,
                     Totals *totals)
{
    Schedule schedule = schedule_draw(number);
    g_autofree char *path = g_build_filename(folder, "schedule.xml", NULL);
    g_autoptr(GString) problems = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(Launch) launch =
        launch_prepare_text(schedule.scenario, path, &(LaunchSettings){0}, &error);
    gboolean by_tuple = world == world_of_engine("tuple", NULL);

    if (launch != NULL && launch_simulate(launch, store, world, &error) &&
        store_check(store, &error)) {
        check_invariants(store, launch, problems);
        check_offered(&schedule, figure(store, launch, "tuples_offered"), by_tuple, problems);
        if (by_tuple)
            check_files(&schedule, store, launch, problems);
        totals->takeovers += figure(store, launch, "takeovers");
        totals->committed += figure(store, launch, "tuples_committed");
        totals->duplicated += figure(store, launch, "tuples_duplicated");
        totals->missed += figure(store, launch, "tuples_missed");
    }
    if (error != NULL || problems->len > 0) {
        printf("schedule %u:%s %s\n", number, problems->str, error != NULL ? error->message : "");
        totals->failed++;
    }
    g_free(schedule.scenario);
}

int main(int argc, char **argv)
{
    const World *world = argc == 4 ? world_of_engine(argv[1], NULL) : NULL;
    guint first = argc > 2 ? (guint)g_ascii_strtoull(argv[2], NULL, 10) : 0;
    Totals totals = {0};

    if (argc == 3 && g_str_equal(argv[1], "show")) {
        g_autofree char *scenario = schedule_draw(first).scenario;

        return fputs(scenario, stdout) < 0;
    }
    if (world == NULL) {
        g_printerr("usage: schedules tuple|flow FIRST COUNT, or schedules show NUMBER\n");
        return 2;
    }

    guint count = (guint)g_ascii_strtoull(argv[3], NULL, 10);
    g_autofree char *folder = g_dir_make_tmp("schedules-XXXXXX", NULL);
    g_autoptr(Store) store = store_open(NULL, STORE_CREATE, NULL);

    g_assert_true(folder != NULL && chdir(folder) == 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (guint number = first; number < first + count; number++) {
        if (launch_interrupted)
            return 3;
        /* So that a crash shows where it was. */
        g_printerr("\r%u ", number);
        simulate(world, store, folder, number, &totals);
        folder_empty(folder);
        store_clear(store);
    }
    folder_remove(folder);
    printf("%u of %u schedules hold: %.0f takeovers; %.0f tuples committed, %.0f duplicated, %.0f "
           "missed\n",
           count - totals.failed, count, totals.takeovers, totals.committed, totals.duplicated,
           totals.missed);
    return totals.failed > 0 || totals.takeovers == 0;
}
