/* Shipped modules are found, old plugins load, and broken ones are refused with a way out. */
#include "plugins/plugins.h"
#include "tests/support/trial.h"

static const char *odd(Trial *trial, const char *name)
{
    g_autofree char *relative = g_strdup_printf("tests/plugins/%s.so", name);

    return trial_built(trial, relative);
}

static void test_shipped(void)
{
    g_autoptr(PluginKinds) kinds = plugin_kinds_new(NULL);
    g_autofree char *header = plugins_data_path("orca/include/orca/operator.h");

    g_assert_cmpint(plugin_kinds_find(kinds, "Sink")->role, ==, ORCA_ROLE_SINK);
    g_assert_null(plugin_kinds_find(kinds, "Odd"));
    g_assert_nonnull(plugin_kinds_find(kinds, "Aggregate"));
    g_assert_true(g_file_test(header, G_FILE_TEST_IS_REGULAR));
}

static void test_old_table(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(PluginKinds) kinds = plugin_kinds_new(NULL);

    g_assert_true(plugin_kinds_load(kinds, odd(trial, "old"), NULL));
    g_assert_true(plugin_kinds_find(kinds, "Odd")->open != NULL);
    g_assert_true(plugin_kinds_find(kinds, "Odd")->finish == NULL);
}

static void test_clash(void)
{
    g_autoptr(Trial) trial = trial_new();
    g_autoptr(PluginKinds) kinds = plugin_kinds_new(NULL);
    g_autoptr(GError) error = NULL;

    g_assert_true(plugin_kinds_load(kinds, odd(trial, "old"), NULL));
    g_assert_true(plugin_kinds_load(kinds, odd(trial, "old"), NULL));
    g_assert_false(plugin_kinds_load(kinds, odd(trial, "sound"), &error));
    trial_assert_says(error->message, "sound.so: 'Odd' is also defined by *old.so; rename");
}

static void test_refused(void)
{
    g_autoptr(Trial) trial = trial_new();
    const char *cases[][2] = {
        {odd(trial, "absent"), "absent.so: no such library; "},
        {odd(trial, "future"), "future.so: built for plugin ABI 2, but this is ABI 1; rebuild"},
        {odd(trial, "nameless"), "nameless.so: exports no 'orca_plugin'; "},
        {odd(trial, "sizeless"), "sizeless.so: operator 1 has no size"},
        {trial_path(trial, "text.so"), "text.so: cannot be loaded"},
    };

    trial_write(trial, "text.so", "not a library\n");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        g_assert_null(plugins_open(cases[i][0], &error));
        trial_assert_says(error->message, cases[i][1]);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/plugins/shipped", test_shipped);
    g_test_add_func("/plugins/old-table", test_old_table);
    g_test_add_func("/plugins/clash", test_clash);
    g_test_add_func("/plugins/refused", test_refused);
    return g_test_run();
}
