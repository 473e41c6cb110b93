/* libFuzzer's entry points. The first argument is a folder for the corpus, whose name is the
 * target's; the seeds are written there. */
#include "tests/fuzz/targets.h"

#include <stdint.h>

static const FuzzTarget *target = fuzz_targets;

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    g_assert_cmpint(*argc, >, 1);

    const char *folder = (*argv)[1];
    while (target->name != NULL && !g_str_has_suffix(folder, target->name))
        target++;
    g_assert_nonnull(target->name);

    g_autoptr(GPtrArray) seeds = fuzz_seeds(target);
    for (guint i = 0; i < seeds->len; i++) {
        g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, i);
        gsize size;
        const char *data = g_bytes_get_data(seeds->pdata[i], &size);

        g_assert_true(g_file_set_contents(path, data, (gssize)size, NULL));
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    char *ended = g_malloc0(size + 1);

    target->run(memcpy(ended, data, size), size);
    g_free(ended);
    return 0;
}
