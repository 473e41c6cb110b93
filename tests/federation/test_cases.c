/* Sites that are half broken, come back, and count each input once. Each scenario in cases/ says
 * what is right for it, and has that as its <expect>s. */
#include "tests/federation/sites.h"

static void test_case(const void *path)
{
    g_autoptr(Trial) trial = trial_new();
    g_autofree char *engine = g_path_get_basename(g_test_get_path());

    trial_ok(trial, "sim", path, "--engine", engine, NULL);
    g_assert_cmpfloat(trial_number(trial, "SELECT count(*) FROM expectations WHERE passed"), >, 0);
}

int main(int argc, char **argv)
{
    g_autoptr(Trial) trial = trial_new();
    const char *folder = trial_source(trial, "tests/federation/cases");
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);

    g_test_init(&argc, &argv, NULL);
    for (const char *file; (file = g_dir_read_name(files)) != NULL;) {
        for (int flow = 0; flow <= 1 && g_str_has_suffix(file, ".xml"); flow++) {
            g_autofree char *name = g_strdup_printf("/%s/%s", file, flow ? "flow" : "tuple");

            g_test_add_data_func_full(name, g_build_filename(folder, file, NULL), test_case,
                                      g_free);
        }
    }
    return g_test_run();
}
