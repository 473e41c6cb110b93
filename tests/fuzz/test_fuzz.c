/* Runs each fuzz target on its seeds and on seeded mutations of them. `-m slow` runs a hundred
 * times as many. bench/fuzz runs the same targets under libFuzzer. */
#include "tests/fuzz/targets.h"

#include "base/each.h"
#include "random/stream.h"

static void mutate(GString *text, DrawStream *stream)
{
    static const char *const pieces[] = {
        "\"",          ",",          ";",
        "\n",          "#",          "-",
        "[",           "]",          "{",
        "}",           ":",          " ",
        "\\",          "\xff",       "0",
        ".",           "e99",        "NaN",
        "null",        "999999999",  "6900000000000000000",
        "-2200000000", "1900-01-01", "2190-12-31",
    };
    gssize at = (gssize)draw_below(stream, text->len + 1);
    gssize length = (gssize)draw_below(stream, 12);
    uint64_t kind = draw_below(stream, 16);

    if (kind == 0)
        g_string_truncate(text, at);
    else if (kind < 9)
        g_string_erase(text, at, MIN(length, (gssize)text->len - at));
    if (kind > 5)
        g_string_insert(text, at, pieces[draw_below(stream, G_N_ELEMENTS(pieces))]);
}

static void test_target(gconstpointer data)
{
    const FuzzTarget *target = data;
    g_autoptr(GPtrArray) seeds = fuzz_seeds(target);

    FOR_EACH (GBytes, seed, seeds) {
        DrawStream stream = draw_stream(g_bytes_get_size(seed), target->name, "fuzz");

        for (int round = 0; round < (g_test_slow() ? 5000 : 50); round++) {
            g_autoptr(GString) text =
                g_string_new_len(g_bytes_get_data(seed, NULL), (gssize)g_bytes_get_size(seed));

            for (int changes = round % 4 + (round > 0); changes > 0; changes--)
                mutate(text, &stream);
            target->run(text->str, text->len);
        }
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (const FuzzTarget *target = fuzz_targets; target->name != NULL; target++) {
        g_autofree char *path = g_strconcat("/fuzz/", target->name, NULL);

        g_test_add_data_func(path, target, test_target);
    }
    return g_test_run();
}
