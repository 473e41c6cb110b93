/* A hunt's worker, called directly. */
#include <sqlite3.h>
#include <unistd.h>

#include "base/folder.h"
#include "experiment/hunt/hunt.h"

static const char scenario[] =
    "<scenario duration='5s'><application name='A'><operator name='s' kind='Source' rate='1/s'/>"
    "<operator name='k' kind='Sink' input='s'/></application>"
    "<expect summary='tuples_delivered' max='0'/></scenario>";

static gboolean has_denied;

static int deny_once(G_GNUC_UNUSED void *data, int action, const char *table,
                     G_GNUC_UNUSED const char *column, G_GNUC_UNUSED const char *database,
                     G_GNUC_UNUSED const char *view)
{
    if (has_denied || action != SQLITE_INSERT || !g_str_equal(table, "stored_actions"))
        return SQLITE_OK;
    has_denied = TRUE;
    return SQLITE_DENY;
}

static int install(sqlite3 *connection)
{
    return sqlite3_set_authorizer(connection, deny_once, NULL);
}

static Outcome *take_outcome(int replies)
{
    g_autoptr(GBytes) frame = frame_take(replies);

    g_assert_nonnull(frame);
    return outcome_decode(frame);
}

static void test_a_failure_of_our_sql_is_no_finding(void)
{
    int trials[2];
    int replies[2];

    g_assert_true(pipe(trials) == 0 && pipe(replies) == 0 && dup2(trials[0], STDIN_FILENO) >= 0);
    for (int i = 0; i < 2; i++)
        frame_put(trials[1], scenario, strlen(scenario));
    close(trials[1]);
    sqlite3_auto_extension((void (*)(void))install);
    g_assert_true(hunt_serve_trials("s.xml", world_find("tuple"), replies[1], NULL));

    g_autofree char *folder = g_get_current_dir();
    Outcome *unstored = take_outcome(replies[0]);
    Outcome *stored = take_outcome(replies[0]);

    g_assert_cmpuint(unstored->failures->len, ==, 0);
    g_assert_nonnull(strstr(unstored->inconclusive_reason, "not authorized"));
    g_assert_cmpuint(stored->failures->len, ==, 1);
    g_assert_null(stored->inconclusive_reason);
    outcome_free(unstored);
    outcome_free(stored);
    folder_remove(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/hunt/worker/own-sql", test_a_failure_of_our_sql_is_no_finding);
    return g_test_run();
}
