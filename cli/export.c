/* `spyhop export`: writes one view of a database as CSV or JSON, or expectations as JUnit XML. */
#include "analysis/json.h"
#include "base/format.h"
#include "base/suggest.h"
#include "cli/command.h"
#include "cli/csv.h"
#include "cli/output.h"
#include "report/junit.h"

static char *output_path;
static char *format;

static const GOptionEntry options[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output_path,
     "Write to this file, rather than to standard output", "FILE"},
    TEXT_OPTION("format", &format,
                "By default json for FILE.json, junit for FILE.xml, and else csv",
                "csv|json|junit"),
    {0},
};

static const char *choose_format(const char *view, GError **error)
{
    static const char *const formats[] = {"csv", "json", "junit", NULL};
    const char *path = or_empty(output_path);
    const char *chosen = format != NULL                    ? format
                         : g_str_has_suffix(path, ".json") ? "json"
                         : g_str_has_suffix(path, ".xml")  ? "junit"
                                                           : "csv";

    if (!suggest_check("spyhop export: no format", chosen, formats, error))
        return NULL;
    if (!g_str_equal(chosen, "junit") || g_str_equal(view, "expectations"))
        return chosen;
    spyhop_bad_input(error, "spyhop export: JUnit XML holds only the view 'expectations'; export "
                            "that, or add --format csv");
    return NULL;
}

static gboolean check_view(Store *store, const char *view, GError **error)
{
    g_auto(GStrv) names = store_texts(store, "view_names", NULL);

    return store_check(store, error) &&
           suggest_check("spyhop export: no view", view, (const char *const *)names, error);
}

/* `runs` is NULL for all rows, which in `sweep_runs` include those without a run. */
static Query *select_rows(Store *store, const char *view, const GPtrArray *runs)
{
    g_autoptr(GString) sql = g_string_new(view);

    g_string_replace(sql, "\"", "\"\"", 0);
    g_string_append_c(g_string_prepend(sql, "SELECT * FROM \""), '"');
    for (guint i = 0; runs != NULL && i < runs->len; i++)
        g_string_append_printf(sql, "%s%" G_GINT64_FORMAT, i == 0 ? " WHERE run_id IN (" : ",",
                               ((const Run *)runs->pdata[i])->id);
    return store_query_text(store, g_string_append(sql, runs != NULL ? ")" : "")->str, NULL);
}

static void put_cell(GString *csv, Cell cell)
{
    if (cell.type == CELL_INT)
        g_string_append_printf(csv, "%" G_GINT64_FORMAT ",", cell.integer);
    else if (cell.type == CELL_REAL)
        csv_number(csv, cell.real);
    else
        csv_text(csv, cell.data);
}

static void write_csv(Output *output, Query *row)
{
    g_autoptr(GString) csv = g_string_new(NULL);
    int width = query_width(row);

    for (gboolean heading = TRUE; width > 0 && (heading || query_next(row)); heading = FALSE) {
        for (int i = 0; i < width; i++)
            put_cell(csv, heading ? cell_text(query_heading(row, i)) : query_cell(row, i));
        csv_end_row(csv);
        output_write(output, csv->str);
        g_string_truncate(csv, 0);
    }
}

/* A row at a time, because a view may have millions. */
static void write_json(Output *output, Query *row)
{
    output_write(output, "[");
    for (const char *separator = "\n"; query_next(row); separator = ",\n") {
        g_autoptr(JsonBuilder) builder = json_builder_new();

        json_add_row(json_builder_begin_object(builder), row);
        g_autoptr(JsonNode) object = json_builder_get_root(json_builder_end_object(builder));
        g_autofree char *text = json_to_string(object, FALSE);
        output_write(output, separator);
        output_write(output, text);
    }
    output_write(output, "\n]\n");
}

static Status export(char **arguments, GError **error)
{
    const char *view = arguments[1];
    const char *chosen = choose_format(view, error);
    g_autoptr(Store) store = chosen ? store_open(arguments[0], STORE_EXISTING, error) : NULL;
    if (store == NULL || !check_view(store, view, error))
        return STATUS_BAD_INPUT;

    gboolean junit = g_str_equal(chosen, "junit");
    OutputKind kind = junit ? OUTPUT_JUNIT : g_str_equal(chosen, "csv") ? OUTPUT_CSV : OUTPUT_JSON;
    gboolean by_run = junit || arguments[2] != NULL;
    g_autoptr(GPtrArray) runs = by_run ? runs_find(store, arguments + 2, error) : NULL;
    g_autoptr(Output) output =
        runs || !by_run ? output_open(output_path, kind, store, error) : NULL;
    if (output == NULL)
        return STATUS_BAD_INPUT;

    if (junit) {
        g_autofree char *xml = junit_write(store, runs);
        output_write(output, xml);
    } else {
        g_autoptr(Query) row = select_rows(store, view, runs);
        (kind == OUTPUT_CSV ? write_csv : write_json)(output, row);
    }
    return store_check(store, error) && output_finish(output, error) ? STATUS_DONE : STATUS_BROKE;
}

const Command export_command = {
    .name = "export",
    .usage = "DB VIEW [RUN...]",
    .summary = "Write results as CSV or JSON, or expectations as JUnit XML",
    .details = "A VIEW is one of the database's, such as summary, metrics or actions. A RUN is a\n"
               "number, or 'last'; without any, all runs are written.\n\nExamples:\n"
               "  spyhop export results.db metrics last -o metrics.csv\n"
               "  spyhop export results.db expectations -o junit.xml\n",
    .min_arguments = 2,
    .max_arguments = ANY_COUNT,
    .options = options,
    .shared_options = {output_options},
    .run = export,
};
