/* Tells the user what a hunt tried and what it found. */
#include "cli/hunt_view.h"

#include <stdio.h>

#include "base/each.h"
#include "base/quantity.h"
#include "cli/command.h"
#include "cli/table.h"

static double seconds_since_start(const Hunt *hunt, gint64 at_us)
{
    return (double)(at_us - hunt->began_us) / G_USEC_PER_SEC;
}

static char *format_fault(const Hunt *hunt, guint index)
{
    g_autoptr(OrcaNode) node = hunt_fault_to_node(&g_array_index(hunt->finding, HuntFault, index),
                                                  hunt->launch->scenario->setup);

    g_autofree char *text = scenario_format(node);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line != NULL; line++)
        g_strstrip(*line);
    return g_strjoinv("", lines);
}

static void add_finding(JsonBuilder *builder, const Hunt *hunt, const char *path)
{
    json_open_object(builder, "finding");
    json_add_text(builder, "file", path);
    json_add_text(builder, "failure", hunt->failure.message);
    json_add_number(builder, "found_s", seconds_since_start(hunt, hunt->found_us));
    json_add_number(builder, "found_with", hunt->found_with);
    json_add_boolean(builder, "minimal", hunt->minimal);
    json_open_array(builder, "faults");
    for (guint i = 0; i < hunt->finding->len; i++) {
        g_autofree char *element = format_fault(hunt, i);

        json_builder_add_string_value(builder, element);
    }
    json_builder_end_object(json_builder_end_array(builder));
}

static void print_json(const Hunt *hunt, const char *path)
{
    g_autoptr(JsonBuilder) builder = json_builder_begin_object(json_builder_new());

    json_add_number(builder, "trials", (double)hunt->trials);
    json_add_number(builder, "failed", (double)hunt->failed);
    json_add_number(builder, "inconclusive", (double)hunt->inconclusive);
    json_add_number(builder, "shrinking_trials", (double)hunt->shrinking_trials);
    json_add_number(builder, "wall_s", seconds_since_start(hunt, g_get_monotonic_time()));
    json_open_object(builder, "struck");
    FOR_EACH (const HuntKind, kind, hunt->bounds.kinds)
        json_add_number(builder, hunt_kind_name(kind), (double)hunt->injected[kind - hunt_kinds]);
    json_builder_end_object(builder);
    if (hunt->finding != NULL)
        add_finding(builder, hunt, path);
    else
        json_add_text(builder, "finding", NULL);
    command_print_json(json_builder_end_object(builder));
}

static const char *plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

static void print_trials(const Hunt *hunt)
{
    const Bounds *bounds = &hunt->bounds;
    g_autofree char *took =
        quantity_format_roughly(seconds_since_start(hunt, g_get_monotonic_time()));
    g_autofree char *from = quantity_format_roughly(ns_to_seconds(bounds->from_ns));
    g_autofree char *until = quantity_format_roughly(ns_to_seconds(bounds->until_ns));
    g_autofree char *longest = quantity_format_roughly(ns_to_seconds(bounds->longest_ns));

    printf("Tried %" G_GUINT64_FORMAT " run%s in %s, with %s%u fault%s from %s to %s, %s %s:\n ",
           hunt->trials, plural(hunt->trials), took, hunt->blind ? "" : "up to ",
           bounds->max_faults, plural(bounds->max_faults), from, until,
           bounds->lasting ? "each for ever or for at most" : "none longer than", longest);
    for (guint i = 0; i < bounds->kinds->len; i++) {
        const HuntKind *kind = bounds->kinds->pdata[i];

        printf("%s %" G_GUINT64_FORMAT " %s", i > 0 ? "," : "", hunt->injected[kind - hunt_kinds],
               hunt_kind_name(kind));
    }
    puts(".");
    if (hunt->inconclusive > 0)
        style_print(STYLE_WARNING, "%" G_GUINT64_FORMAT " of them showed nothing; the first: %s\n",
                    hunt->inconclusive, hunt->inconclusive_reason);
    if (hunt->tallies)
        printf("%" G_GUINT64_FORMAT " of them failed: %.1f%%.\n", hunt->failed,
               100.0 * (double)hunt->failed / (double)MAX(hunt->trials - hunt->inconclusive, 1));
}

static void print_finding(const Hunt *hunt, const char *path)
{
    guint count = hunt->finding->len;
    /* Trials check the core's invariants after every step; `sim` does so only if asked. */
    gboolean our_bug = strstr(hunt->failure.message, "internal check failed") != NULL;
    gboolean usual = hunt->world == world_of_engine(NULL, NULL);
    g_autofree char *quoted =
        strpbrk(path, " \t'\"\\$&;|<>()*?") != NULL ? g_shell_quote(path) : g_strdup(path);

    style_print(STYLE_BAD, "FOUND: %s\n", hunt->failure.message);
    if (count == 0)
        puts("The scenario fails as it is, without another fault.");
    else
        printf("It takes %u fault%s%s:\n", count, plural(count),
               hunt->minimal ? "" : ", or fewer: there was no time to shrink it to the end");
    for (guint i = 0; i < count; i++) {
        g_autofree char *element = format_fault(hunt, i);

        printf("  %s\n", element);
    }
    printf("To see it: %sspyhop sim %s%s%s\n", our_bug ? "SPYHOP_CHECK_INVARIANTS=1 " : "", quoted,
           usual ? "" : " --engine ", usual ? "" : hunt->world->name);
}

void hunt_print(const Hunt *hunt, const char *path)
{
    if (command_wants_json()) {
        print_json(hunt, path);
        return;
    }
    if (hunt->trials > 0)
        print_trials(hunt);
    if (hunt->finding != NULL)
        print_finding(hunt, path);
    else if (hunt->trials > hunt->inconclusive)
        style_print(STYLE_GOOD, "Nothing broke, which is not a proof that nothing can.\n");
    if (hunt->finding == NULL && hunt->own_count == 0)
        puts("The scenario has no <expect>, so only the built-in invariants were checked. To hunt "
             "for slowness, add one such as <expect summary=\"latency_p99_s\" max=\"60\"/>.");
    if (hunt->finding == NULL && g_file_test(path, G_FILE_TEST_EXISTS))
        printf("%s is left as it was.\n", path);
}
