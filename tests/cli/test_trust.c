/* A database from someone else runs nothing unasked, and one's own needs no option. */
#include <glib/gstdio.h>
#include <sqlite3.h>

#include "tests/support/trial.h"

#define SOURCE "<operator name='s' kind='Source' rate='1/s'/>"
#define SCENARIO(operators, rest)                                                                  \
    "<scenario duration='5s'><application name='A'>" SOURCE operators "</application>" rest        \
    "</scenario>"
#define SINK "<operator name='k' kind='Sink' input='s'/>"

static void become(Trial *trial, const char *user)
{
    trial->environment =
        g_environ_setenv(trial->environment, "XDG_STATE_HOME", trial_path(trial, user), TRUE);
}

static void edit_database(Trial *trial, const char *sql)
{
    sqlite3 *database = NULL;

    sqlite3_open(trial_path(trial, "results.db"), &database);
    g_assert_cmpint(sqlite3_exec(database, sql, NULL, NULL, NULL), ==, SQLITE_OK);
    sqlite3_close(database);
}

/* Whether the file "mark" has been made since the last call. */
static gboolean left_mark(Trial *trial)
{
    return g_unlink(trial_path(trial, "mark")) == 0;
}

/* Every "MARK" in the scenario becomes the path of that file. */
static Trial *made_by_author(const char *scenario)
{
    Trial *trial = trial_new();
    g_autoptr(GString) text = g_string_new(scenario);
    g_autofree char *policy =
        g_strdup_printf("import spyhop\nopen('%s', 'w').close()\n"
                        "class Mine(spyhop.Policy):\n"
                        "    def start(self, orca):\n        orca.submit_all()\n",
                        trial_path(trial, "mark"));

    g_string_replace(text, "MARK", trial_path(trial, "mark"), 0);
    trial_write(trial, "mine.py", policy);
    become(trial, "author");
    trial_sim(trial, text->str, "--journal", NULL);
    return trial;
}

static const struct {
    const char *name;
    const char *scenario;
    const char *listed;
} risks[] = {
    {"command",
     SCENARIO(SINK,
              "<command name='go' run='touch MARK' effect='run'/><orchestrator><rules>"
              "<rule on='timer' at='1s'><external command='go'/></rule></rules></orchestrator>"),
     "run the command 'touch'"},
    {"policy", SCENARIO(SINK, "<orchestrator policy='mine.py'/>"), "load the policy /*/mine.py"},
    {"sink", SCENARIO("<operator name='k' kind='FileSink' input='s' file='MARK'/>", ""),
     "write to /*/mark"},
    {"param",
     SCENARIO("<operator name='k' kind='FileSink' input='s'><param name='file' "
              "value='MARK'/></operator>",
              ""),
     "write to /*/mark"},
    {"substituted",
     SCENARIO("<param name='to' default='MARK'/><operator name='k' kind='FileSink' input='s' "
              "file='${to}'/>",
              ""),
     "write to ${to}"},
    {"sql",
     SCENARIO("<operator name='k' kind='StoreSink' input='s' store='own.db' setup=\"VACUUM INTO "
              "'MARK'\" sql='SELECT 1'/>",
              ""),
     "run SQL*VACUUM"},
};

static void test_risk(const void *data)
{
    size_t row = GPOINTER_TO_SIZE(data);
    g_autoptr(Trial) trial = made_by_author(risks[row].scenario);

    g_assert_true(left_mark(trial));
    become(trial, "reader");
    trial_refused(trial, risks[row].listed, "rerun", "results.db", "1", NULL);
    trial_assert_says(trial->err, "--trust");
    g_assert_false(left_mark(trial));
    trial_ok(trial, "rerun", "results.db", "1", "--trust", NULL);
    g_assert_true(left_mark(trial));

    become(trial, "author");
    g_unlink(trial_path(trial, "scenario.xml"));
    trial_ok(trial, "rerun", "results.db", "1", NULL);
    g_assert_true(left_mark(trial));
}

static void test_what_ships_needs_no_trust(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "in.txt", "a\nb\n");
    become(trial, "author");
    trial_sim(trial,
              "<scenario duration='5s'><application name='A'><operator name='s' kind='FileSource' "
              "file='in.txt'/>"
              "<operator name='k' kind='FileSink' input='s' file='out/rows.csv'/></application>"
              "<command name='go' run='false'/><orchestrator policy='ds2'/></scenario>",
              "--journal", NULL);
    g_unlink(trial_path(trial, "scenario.xml"));
    become(trial, "reader");
    trial_ok(trial, "rerun", "results.db", "1", NULL);
    trial_ok(trial, "replay", "results.db", "1", NULL);
}

static void test_replay_loads_only_what_it_is_given(void)
{
    g_autoptr(Trial) trial = made_by_author(risks[1].scenario);

    g_assert_true(left_mark(trial));
    become(trial, "reader");
    trial_refused(trial, "load the policy", "replay", "results.db", "1", NULL);
    g_assert_false(left_mark(trial));
    trial_ok(trial, "replay", "results.db", "1", "--policy", "mine.py", NULL);
}

/* Loading a library runs its constructors, so the refusal has to come before that. */
static void test_a_plugin_is_not_even_loaded(void)
{
    g_autoptr(Trial) trial = made_by_author(SCENARIO(SINK, ""));

    trial_write(trial, "more.xml", "<scenario><plugin file='missing.so'/></scenario>");
    edit_database(trial, "UPDATE stored_runs SET resolved = replace(resolved, '</scenario>', "
                         "'<include file=\"more.xml\"/></scenario>')");
    g_unlink(trial_path(trial, "scenario.xml"));
    trial_refused(trial, "load the plugin *missing.so", "replay", "results.db", "1", NULL);
}

static void test_a_signature_covers_the_scenario(void)
{
    g_autoptr(Trial) trial = made_by_author(risks[0].scenario);

    edit_database(trial, "UPDATE stored_runs SET resolved = replace(resolved, 'touch', 'mkdir')");
    trial_refused(trial, "mkdir", "rerun", "results.db", "1", NULL);
}

static void test_an_unsigned_run_needs_its_scenario(void)
{
    g_autoptr(Trial) trial = made_by_author(risks[0].scenario);

    edit_database(trial, "DELETE FROM stored_inputs WHERE role = 'signature'");
    trial_ok(trial, "rerun", "results.db", "1", NULL);
    edit_database(trial, "UPDATE stored_runs SET path = '/proc/self/cwd/scenario.xml'");
    trial_refused(trial, "--trust", "rerun", "results.db", "1", NULL);
    edit_database(
        trial,
        "UPDATE stored_runs SET path = (SELECT path FROM stored_inputs WHERE role = 'program')");
    trial_refused(trial, "--trust", "rerun", "results.db", "1", NULL);
    edit_database(
        trial,
        "UPDATE stored_runs SET path = (SELECT path FROM stored_inputs WHERE role = 'scenario')");
    g_unlink(trial_path(trial, "scenario.xml"));
    trial_refused(trial, "--trust", "rerun", "results.db", "1", NULL);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(risks); i++) {
        g_autofree char *name = g_strconcat("/trust/risk/", risks[i].name, NULL);

        g_test_add_data_func(name, GSIZE_TO_POINTER(i), test_risk);
    }
    g_test_add_func("/trust/shipped", test_what_ships_needs_no_trust);
    g_test_add_func("/trust/replay", test_replay_loads_only_what_it_is_given);
    g_test_add_func("/trust/plugin", test_a_plugin_is_not_even_loaded);
    g_test_add_func("/trust/signature", test_a_signature_covers_the_scenario);
    g_test_add_func("/trust/unsigned", test_an_unsigned_run_needs_its_scenario);
    return g_test_run();
}
