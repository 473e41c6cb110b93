/* `spyhop new`, `spyhop policies`, and one policy in each language. */
#include <glib/gstdio.h>

#include "tests/support/trial.h"

static Trial *trial_with_scenario(void)
{
    Trial *trial = trial_new();

    trial->environment =
        g_environ_setenv(trial->environment, "XDG_CACHE_HOME", trial_path(trial, "cache"), TRUE);
    trial_ok(trial, "new", "scenario", "shop", NULL);
    return trial;
}

static const char *actions_of(Trial *trial, int run)
{
    return trial_rows(trial,
                      "SELECT time_s, kind, subject, outcome, detail ->> 'from', detail ->> 'to' "
                      "FROM actions WHERE run_id = %d ORDER BY seq",
                      run);
}

static void test_three_languages_act_alike(void)
{
    static const char *const files[] = {"mine.c", "mine.py", "mine.xml"};
    g_autoptr(Trial) trial = trial_with_scenario();

    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        trial_ok(trial, "new", "policy", files[i], NULL);
        trial_ok(trial, "sim", "shop.xml", "--policy", files[i], "--param", "slack=0.15", NULL);
    }
    g_assert_cmpfloat(trial_figure(trial, "rescales"), >=, 6);
    trial_assert_says(actions_of(trial, 1), "restart_pe");
    g_assert_cmpstr(actions_of(trial, 2), ==, actions_of(trial, 1));
    g_assert_cmpstr(actions_of(trial, 3), ==, actions_of(trial, 1));
}

static guint cached_count(Trial *trial)
{
    g_autoptr(GDir) folder = g_dir_open(trial_path(trial, "cache/spyhop/plugins"), 0, NULL);
    guint count = 0;

    while (g_dir_read_name(folder) != NULL)
        count++;
    return count;
}

static void test_source_is_compiled_once_per_version(void)
{
    g_autoptr(Trial) trial = trial_with_scenario();

    trial_write(trial, "size.h", "#define SIZE 3\n");
    trial_write(trial, "fixed.c",
                "#include <orca/policy.h>\n#include \"size.h\"\n"
                "static void start(Orca *orca) { orca_publish(orca, \"size\", SIZE); }\n"
                "ORCA_POLICY(.name = \"fixed\", .start = start);\n");
    trial_ok(trial, "sim", "shop.xml", "--policy", "fixed.c", "--duration", "1m", NULL);
    trial_ok(trial, "sim", "shop.xml", "--policy", "fixed.c", "--duration", "1m", NULL);
    g_assert_cmpuint(cached_count(trial), ==, 1);

    trial_write(trial, "size.h", "#define SIZE 4\n");
    trial_ok(trial, "sim", "shop.xml", "--policy", "fixed.c", "--duration", "1m", NULL);
    g_assert_cmpstr(
        trial_rows(trial, "SELECT value FROM metrics WHERE name = 'size' ORDER BY run_id"), ==,
        "3.0\n3.0\n4.0\n");

    trial_write(trial, "size.h", "#define SIZE nonsense\n");
    trial_refused(trial, "fixed.c:3*nonsense*does not compile", "sim", "shop.xml", "--policy",
                  "fixed.c", NULL);
}

static void test_a_new_operator_runs(void)
{
    g_autoptr(Trial) trial = trial_with_scenario();

    trial_ok(trial, "new", "operator", "Sample", NULL);
    trial_sim(trial,
              "<scenario name='s' duration='20s'><hosts name='h' count='1' cores='1'/>"
              "<plugin file='Sample.c'/><application name='A'>"
              "<operator name='in' kind='Source' rate='100/s' count='1000' arrivals='even'/>"
              "<operator name='some' kind='Sample' input='in' every='10'/>"
              "<operator name='out' kind='Sink' input='some'/></application></scenario>",
              NULL);
    g_assert_cmpfloat(trial_figure(trial, "tuples_delivered"), ==, 100);
    g_assert_cmpfloat(
        trial_number(trial, "SELECT max(value) FROM metrics WHERE name = 'tuples_skipped'"), ==,
        900);
}

static void test_new_overwrites_nothing(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "mine.c", "precious");
    trial_refused(trial, "mine.c*choose another name", "new", "policy", NULL);
    g_assert_cmpstr(trial_read(trial, "mine.c"), ==, "precious");
    trial_refused(trial, "did you mean 'policy'", "new", "polcy", NULL);
    trial_refused(trial, "use one of: .c .py .xml", "new", "policy", "mine.rb", NULL);
    trial_refused(trial, "not a name", "new", "policy", "a\"b.c", NULL);
}

static void test_policies_lists_params(void)
{
    g_autoptr(Trial) trial = trial_with_scenario();

    trial_ok(trial, "policies", NULL);
    trial_assert_says(trial->out, "ds2: *target=1*flink-autoscaler: *static: ");
    trial_ok(trial, "new", "policy", "mine.py", NULL);
    trial_ok(trial, "policies", "mine.py", "--json", NULL);
    trial_assert_says(trial->out,
                      "\"name\":\"target\",\"default\":\"0.6\",\"values\":\"number, 0.05 to 1\"");
    trial_refused(trial, "did you mean 'target'", "sim", "shop.xml", "--policy", "mine.py",
                  "--param", "traget=1", NULL);
    trial_refused(trial, "target", "sim", "shop.xml", "--policy", "mine.py", "--param", "target=2",
                  NULL);
}

static void test_any_program_can_be_a_policy(void)
{
    g_autoptr(Trial) trial = trial_with_scenario();

    trial_write(trial, "policy",
                "#!/bin/sh\nexec <&3 >&3\necho '[\"hello\", {\"protocol\": 1, \"name\": \"sh\"}]'\n"
                "while read -r line; do case $line in *start*)\n"
                "  echo \"$CALL\"; read -r job ;; esac; echo '[ \"done\" ]'; done\n");
    g_chmod(trial_path(trial, "policy"), 0700);

    trial->environment =
        g_environ_setenv(trial->environment, "CALL", "[\"submit\",\"Shop\"]", TRUE);
    trial_ok(trial, "sim", "shop.xml", "--policy", "./policy", "--duration", "1m", NULL);
    g_assert_cmpstr(trial_rows(trial, "SELECT kind, subject FROM actions"), ==, "submit|Shop\n");

    static const char *const bad[][2] = {{"[\"submit\",7]", "wrong arguments"},
                                         {"[\"fly\"]", "no call 'fly'"},
                                         {"{}", "is no call"}};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        trial->environment = g_environ_setenv(trial->environment, "CALL", bad[i][0], TRUE);
        g_assert_cmpint(trial_run(trial, "sim", "shop.xml", "--policy", "./policy", NULL), ==, 3);
        trial_assert_says(trial->err, bad[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/authoring/alike", test_three_languages_act_alike);
    g_test_add_func("/authoring/compile", test_source_is_compiled_once_per_version);
    g_test_add_func("/authoring/operator", test_a_new_operator_runs);
    g_test_add_func("/authoring/new", test_new_overwrites_nothing);
    g_test_add_func("/authoring/policies", test_policies_lists_params);
    g_test_add_func("/authoring/program", test_any_program_can_be_a_policy);
    return g_test_run();
}
