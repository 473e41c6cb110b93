/* The shipped use cases recover under their policies, and only then. With the argument "real" and
 * a name, it runs that one on real processes. */
#include "tests/operators/job.h"

typedef struct {
    const char *name;
    const char *speed;
    int paper_lines; /* of its policy; 0 if the paper has none */
    void (*check)(Trial *trial);
} UseCase;

static const char *scenario_of(Trial *trial, const char *name)
{
    g_autofree char *relative = g_strdup_printf("scenarios/%s.xml", name);

    return trial_source(trial, relative);
}

static void check_sentiment(Trial *trial)
{
    double epoch =
        trial_number(trial, "SELECT e.epoch FROM actions a JOIN events e ON e.seq = cause "
                            "WHERE a.kind = 'submit' AND a.subject = 'Recompute'");

    g_assert_cmpfloat_with_epsilon(epoch, 252, 10);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, subject FROM actions ORDER BY seq"), ==,
                    "submit|Sentiment\nsubmit|Recompute\ncancel|Recompute\n");
    trial_assert_says(job_output(trial, "model/causes.txt"), "antenna");
    trial_assert_says(job_output(trial, "causes.csv"), "1500,1560,*,antenna\n");
}

static void check_failover(Trial *trial)
{
    g_auto(GStrv) roles = g_strsplit(job_output(trial, "status/replicas.txt"), " active\n", -1);

    g_assert_cmpint(g_strv_length(roles), ==, 2);
    g_assert_true(g_str_has_prefix(roles[0], "replica-0 backup\n"));
    g_assert_cmpfloat(job_metric(trial, "view", "wrong.replica-1"), ==, 0);
    g_assert_cmpfloat(job_metric(trial, "view", "wrong.replica-0"), >, 2900);
    g_assert_cmpstr(trial_rows(trial, "SELECT count(DISTINCT job) FROM pes WHERE host IN "
                                      "(SELECT host FROM pes WHERE job LIKE 'replica-%%') "
                                      "GROUP BY host"),
                    ==, "1\n1\n1\n");
}

/* In the generated population, the older the less pleased. */
static void check_composition(Trial *trial)
{
    enum {
        MEAN = 6,
        LABEL = 9
    };
    g_auto(GStrv) rows = g_strsplit(job_output(trial, "by-age.csv"), "\n", -1);
    double young = 0;
    double old = 0;

    for (char **row = rows + 1; **row != '\0'; row++) {
        g_auto(GStrv) cells = g_strsplit(*row, ",", -1);

        young = g_str_equal(cells[LABEL], "18-24") ? g_ascii_strtod(cells[MEAN], NULL) : young;
        old = g_str_equal(cells[LABEL], "65+") ? g_ascii_strtod(cells[MEAN], NULL) : old;
    }

    /* For age quantile a, an unhappy user's sentiment is uniform on (-a, 0), and there are a of
     * them: the mean over [p, q] is -(q^3 - p^3) / (3 (q^2 - p^2)). */
    g_assert_cmpfloat_with_epsilon(young, -0.067, 0.03);
    g_assert_cmpfloat_with_epsilon(old, -0.452, 0.04);
}

static void check_shed(Trial *trial)
{
    g_assert_cmpfloat(trial_number(trial, "SELECT min(time_s) FROM actions WHERE kind = 'control'"),
                      >, 120);
}

static void check_switch(Trial *trial)
{
    g_assert_cmpfloat(trial_figure(trial, "tuples_shed"), ==, 0);
    g_assert_cmpfloat(job_metric(trial, "cheap", "tuples_in"), >, 1500);
}

static const UseCase use_cases[] = {
    {"sentiment", "100", 114, check_sentiment},
    {"failover", "75", 196, check_failover},
    {"composition", "30", 139, check_composition},
    {"shed", "30", 0, check_shed},
    {"switch", "30", 0, check_switch},
};

static void test_simulated(const void *data)
{
    const UseCase *use_case = data;
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *relative = g_strdup_printf("policies/%s.c", use_case->name);
    g_autofree char *source = NULL;

    trial_ok(trial, "sim", scenario_of(trial, use_case->name), NULL);
    use_case->check(trial);
    g_assert_cmpint(
        trial_run(trial, "sim", scenario_of(trial, use_case->name), "--policy", "static", NULL), ==,
        1);

    g_assert_true(g_file_get_contents(trial_source(trial, relative), &source, NULL, NULL));

    g_auto(GStrv) lines = g_strsplit(source, "\n", -1);

    if (use_case->paper_lines > 0) {
        g_assert_cmpint(g_strv_length(lines), <, use_case->paper_lines);
    }
}

static void test_real(const void *data)
{
    const UseCase *use_case = data;
    g_autoptr(Trial) trial = trial_new();

    trial_ok(trial, "run", scenario_of(trial, use_case->name), "--speed", use_case->speed, NULL);
    use_case->check(trial);
}

/* A miner that finds nothing leaves the ratio high, so only the cooldown holds the policy back. */
static void test_sentiment_cooldown(void)
{
    g_autoptr(Trial) trial = trial_new();

    g_assert_cmpint(trial_run(trial, "sim", scenario_of(trial, "sentiment"), "--duration", "25m",
                              "--set", "mine.support=1", "--set", "posts.from-post=0", NULL),
                    ==, 1);
    g_assert_cmpstr(trial_rows(trial,
                               "SELECT time_s - lag(time_s) OVER (ORDER BY seq) FROM actions "
                               "WHERE kind = 'submit' AND subject LIKE 'Recompute%%'"),
                    ==, "\n600.0\n600.0\n");
}

/* Replica 1 is next by number, but replica 2 has the longer history. */
static void test_oldest_takes_over(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *scenario =
        g_strdup_printf("<scenario name='s' duration='26m'><include file='%s'/>"
                        "<faults><crash at='9m' job='replica-1' operator='trend'/></faults>"
                        "</scenario>",
                        scenario_of(trial, "failover"));

    trial_sim(trial, scenario, NULL);
    g_assert_cmpstr(job_output(trial, "status/replicas.txt"), ==,
                    "replica-0 backup\nreplica-1 backup\nreplica-2 active\n");
    g_assert_cmpfloat(job_metric(trial, "view", "wrong.replica-1"), >, 0);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);

    gboolean real = argc == 3 && g_str_equal(argv[1], "real");

    for (size_t i = 0; i < G_N_ELEMENTS(use_cases); i++) {
        g_autofree char *path = g_strdup_printf("/use-cases/%s", use_cases[i].name);

        if (!real || g_str_equal(argv[2], use_cases[i].name)) {
            g_test_add_data_func(path, &use_cases[i], real ? test_real : test_simulated);
        }
    }
    if (!real) {
        g_test_add_func("/use-cases/sentiment-cooldown", test_sentiment_cooldown);
        g_test_add_func("/use-cases/oldest-takes-over", test_oldest_takes_over);
    }
    return g_test_run();
}
