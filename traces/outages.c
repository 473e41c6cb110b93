/* Reads machines' outages from rows of down and up events, or of intervals. */
#include "traces/outages.h"

#include "base/order.h"
#include "traces/number.h"

#include <math.h>
#include <string.h>

#define MAX_HOST_PARTS 8
#define MAX_OUTAGE_ROWS 20000000

/* Columns by name or number. */
typedef struct {
    const char *name;
    const char *time;
    const char *host;
    const char *event;
    const char *down;
    const char *up;
    int64_t unit_ns;
    uint32_t machine_count;
} Preset;

/* InfiniteHBD's file names only the 231 of its 400 servers that failed. */
static const Preset presets[] = {
    {"google", "1", "2", "3", "1", "0", 1000, 0},
    {"infinitehbd", "event_time", "node_id", "event_type", "fault_start", "fault_end",
     86400 * NS_PER_S, 400},
};

static const char default_down[] =
    "down,fail,failed,failure,fault,fault_start,crash,crashed,offline,"
    "remove,removed,lost,dead,notready";
static const char default_up[] =
    "up,repair,repaired,recover,recovered,recovery,fault_end,restored,online,add,added,ready,ok";

/* The columns are -1 where the file has none. */
typedef struct {
    const Preset *preset;
    int time;
    int hosts[MAX_HOST_PARTS]; /* together they name a machine */
    int host_parts;
    int event;
    int state;           /* of an interval, which may then be one of uptime */
    gboolean needs_down; /* other intervals are outages unless their state is "up" */
    int end;
    int duration;
    int64_t duration_unit_ns;
    const char *down;
    const char *up;
} Columns;

typedef struct {
    uint32_t machine;
    gboolean is_down;
    int64_t time_ns;
} Change;

static gboolean is_listed(const char *word, const char *list)
{
    size_t length = strlen(word);

    for (const char *at = list; *at != '\0'; at += strcspn(at, ",")) {
        at += strspn(at, ", ");
        if (strcspn(at, ",") == length && g_ascii_strncasecmp(at, word, length) == 0)
            return TRUE;
    }
    return FALSE;
}

/* Looks at the current row. Google's has no header, but a platform's hash in its fourth cell. */
static int detect_preset(const Table *table)
{
    if (table->names->len == 6 && strlen(table->cells[3]) == 44 && table->cells[3][43] == '=')
        return 0;
    if (table_find(table, "node_id") >= 0 && table_find(table, "event_time") >= 0 &&
        table_find(table, "fault_type.Level") >= 0)
        return 1;
    return -1;
}

static int find_duration(const Table *table)
{
    for (int column = 0; column < (int)table->names->len; column++) {
        const char *name = table_name(table, column);

        if (g_ascii_strncasecmp(name, "duration", strlen("duration")) == 0 ||
            g_ascii_strncasecmp(name, "downtime", strlen("downtime")) == 0)
            return column;
    }
    return table_find(table, "for");
}

static void guess_columns(const Table *table, Columns *columns)
{
    columns->hosts[0] = table_find_any(table, WORDS("host", "hostname", "host_id", "machine",
                                                    "machine_id", "machine id", "node", "node_id",
                                                    "node_name", "server", "instance"));
    columns->end = table_find_any(table, WORDS("end", "end_time", "end time", "endtime", "end_s",
                                               "up", "up_at", "ended_at", "repaired", "repaired_at",
                                               "recovered_at", "to", "until"));
    columns->duration = find_duration(table);
    columns->time = table_find_any(table, WORDS("start", "start_time", "start time", "starttime",
                                                "start_s", "down", "down_at", "started_at",
                                                "failed", "failed_at", "from", "begin"));
    columns->event = columns->state =
        table_find_any(table, WORDS("event", "event_type", "event type", "state", "status", "type",
                                    "kind", "action"));

    /* The Failure Trace Archive lists times of availability too. */
    if (columns->time < 0 && columns->end < 0) {
        columns->end = table_find_any(table, WORDS("event_stop_time", "event_end_time"));
        columns->time = columns->end >= 0 ? table_find(table, "event_start_time") : -1;
        columns->needs_down = columns->time >= 0;
    }
    if (columns->time >= 0 && (columns->end >= 0 || columns->duration >= 0))
        columns->event = -1;
    if (columns->event >= 0)
        columns->end = columns->duration = -1;
}

static gboolean choose_hosts(const Table *table, Columns *columns, GError **error)
{
    const char *given = context_text(table->context, "host");

    columns->host_parts = 1;
    if (given == NULL || strchr(given, ',') == NULL || table_find(table, given) >= 0)
        return table_option_column(table, "host", &columns->hosts[0], error);

    g_auto(GStrv) names = g_strsplit(given, ",", MAX_HOST_PARTS);
    columns->host_parts = (int)g_strv_length(names);
    for (int i = 0; i < columns->host_parts; i++) {
        if (!table_require(table, "host", names[i], &columns->hosts[i], error))
            return FALSE;
    }
    return TRUE;
}

static gboolean choose_columns(Table *table, Columns *columns, GError **error)
{
    const TraceContext *context = table->context;
    int preset = table_next(table, NULL) ? detect_preset(table) : -1;

    *columns = (Columns){.down = default_down, .up = default_up};
    guess_columns(table, columns);
    if (!context_word(context, "preset", WORDS(presets[0].name, presets[1].name), &preset, error))
        return FALSE;
    if (preset >= 0) {
        const Preset *chosen = &presets[preset];

        *columns = (Columns){.preset = chosen,
                             .state = -1,
                             .end = -1,
                             .duration = -1,
                             .down = chosen->down,
                             .up = chosen->up};
        if (!table_require(table, "preset", chosen->time, &columns->time, error) ||
            !table_require(table, "preset", chosen->host, &columns->hosts[0], error) ||
            !table_require(table, "preset", chosen->event, &columns->event, error))
            return FALSE;
    }
    if (context_text(context, "down") != NULL) {
        columns->down = context_text(context, "down");
        columns->needs_down = TRUE;
    }
    if (context_text(context, "up") != NULL)
        columns->up = context_text(context, "up");

    gboolean has_length =
        context_text(context, "end") != NULL || context_text(context, "duration") != NULL;
    if (has_length)
        columns->event = columns->end = columns->duration = -1;
    columns->needs_down |= has_length && context_text(context, "event") != NULL;

    if (!choose_hosts(table, columns, error) ||
        !table_option_column(table, "event", has_length ? &columns->state : &columns->event,
                             error) ||
        !table_option_column(table, "start", &columns->time, error) ||
        !table_option_column(table, "end", &columns->end, error) ||
        !table_option_column(table, "duration", &columns->duration, error))
        return FALSE;
    if (columns->hosts[0] >= 0 && MAX(columns->event, MAX(columns->end, columns->duration)) >= 0)
        return TRUE;
    return spyhop_bad_input(
        error,
        "%s:1: cannot tell which columns describe failures; name them with host "
        "and event, or with host, start and end",
        context->path);
}

gboolean failure_trace_recognize(const char *const *options)
{
    g_auto(TraceContext) context = {0};
    g_autoptr(Table) table = NULL;
    Columns columns;

    if (!context_init(&context, options, failure_trace_option_names(), NULL, NULL, NULL) ||
        context.path == NULL)
        return FALSE;
    table = table_open(&context, TABLE_FOR_LOAD, NULL);
    if (table == NULL || !choose_columns(table, &columns, NULL) || table->cells[0] == NULL)
        return FALSE;
    if (columns.event < 0)
        return columns.time >= 0;

    const char *event = table->cells[columns.event];
    return columns.preset != NULL || is_listed(event, columns.down) ||
           (is_listed(event, columns.up) && g_ascii_strcasecmp(event, "ok") != 0);
}

static uint32_t find_machine(FailureTrace *trace, GHashTable *indexes, const char *name)
{
    const uint32_t *known = g_hash_table_lookup(indexes, name);
    uint32_t index = trace->machines->len;

    if (known != NULL)
        return *known;
    g_ptr_array_add(trace->machines, g_strdup(name));
    g_hash_table_insert(indexes, trace->machines->pdata[index], g_memdup2(&index, sizeof index));
    return index;
}

static gboolean read_interval(Layout *layout, const Columns *columns, HostOutage *outage,
                              GError **error)
{
    Table *table = layout->table;
    const char *cell = table->cells[columns->end >= 0 ? columns->end : columns->duration];
    double unit_ns = (double)columns->duration_unit_ns;
    TimestampRules clock = TIMESTAMP_RULES_INIT;
    double value = 0;
    NumberKind kind = number_parse(cell, layout->decimal_mark, &value);
    int64_t length_ns = 0;

    outage->up_ns = NEVER_NS;
    if (kind == NUMBER_MISSING)
        return TRUE;
    if (columns->end >= 0) {
        if (!layout_time_in(layout, columns->end, &outage->up_ns, error))
            return FALSE;
        if (outage->up_ns < outage->down_ns && timestamp_kind(cell) == TIMESTAMP_CLOCK)
            outage->up_ns += 86400 * NS_PER_S;
    } else if (kind == NUMBER_VALUE && fabs(value) * unit_ns < 1e18) {
        outage->up_ns = outage->down_ns + llround(value * unit_ns);
    } else if (quantity_parse_duration(cell, &length_ns, NULL) ||
               (strchr(cell, ':') != strrchr(cell, ':') &&
                timestamp_parse(&clock, cell, &length_ns) == TIMESTAMP_CLOCK)) {
        outage->up_ns = MIN(outage->down_ns, NEVER_NS) + length_ns;
    } else {
        return table_bad_row(table, error, "'%.60s' is not a duration; write it like 90s or 2h",
                             cell);
    }
    return outage->up_ns >= outage->down_ns ||
           table_bad_row(table, error, "the outage ends before it starts; correct the row");
}

static int compare_changes(const void *one, const void *other)
{
    const Change *a = one;
    const Change *b = other;

    return a->machine != b->machine ? COMPARE(a->machine, b->machine)
                                    : COMPARE(a->time_ns, b->time_ns);
}

/* Where each fault has a repair of its own, the machine is down until the last one; otherwise any
 * repair brings it back. */
static void pair_changes(FailureTrace *trace, const Change *changes, size_t count)
{
    HostOutage outage = {.host = changes[0].machine, .up_ns = NEVER_NS};
    size_t downs = 0;
    size_t depth = 0;

    for (size_t i = 0; i < count; i++)
        downs += changes[i].is_down ? 1 : 0;
    for (size_t i = 0; i < count; i++) {
        if (changes[i].is_down && depth++ == 0) {
            outage.down_ns = changes[i].time_ns;
            g_array_append_val(trace->outages, outage);
        } else if (changes[i].is_down) {
            trace->overlaps++;
        } else if (depth > 0) {
            depth = 2 * downs == count && changes[0].is_down ? depth - 1 : 0;
            if (depth == 0)
                g_array_index(trace->outages, HostOutage, trace->outages->len - 1).up_ns =
                    changes[i].time_ns;
        }
    }
}

static void pair_all(FailureTrace *trace, GArray *changes)
{
    g_array_sort(changes, compare_changes);
    for (unsigned first = 0, end = 0; first < changes->len; first = end) {
        const Change *change = &g_array_index(changes, Change, first);

        while (end < changes->len && g_array_index(changes, Change, end).machine == change->machine)
            end++;
        pair_changes(trace, change, end - first);
    }
}

/* Takes the row if it is a run's crash of a PE. The columns are those of sql/failures.sql. */
static gboolean take_crash(FailureTrace *trace, const Table *table, int64_t time_ns)
{
    enum {
        EVENT = 2,
        JOB,
        OPERATOR,
        REPLICA,
        HELD_S
    };
    char *const *cells = table->cells;

    if (strcmp(table->format, "run") != 0 || strcmp(cells[EVENT], "pe_crash") != 0)
        return FALSE;

    PeCrash crash = {
        .job = g_string_chunk_insert_const(trace->crash_names, cells[JOB]),
        .operator_name = g_string_chunk_insert_const(trace->crash_names, cells[OPERATOR]),
        .replica = (uint32_t)g_ascii_strtoull(cells[REPLICA], NULL, 10),
        .at_ns = time_ns,
        .held_ns = llround(CLAMP(g_ascii_strtod(cells[HELD_S], NULL), 0, 1e9) * 1e9),
    };
    g_array_append_val(trace->crashes, crash);
    return TRUE;
}

/* Joins the parts of the machine's name, like "east/1". Returns how many of them the row has. */
static int name_machine(const Table *table, const Columns *columns, GString *name)
{
    int parts = 0;

    g_string_truncate(name, 0);
    for (int i = 0; i < columns->host_parts; i++) {
        const char *part = table->cells[columns->hosts[i]];

        g_string_append(g_string_append(name, i > 0 ? "/" : ""), part);
        parts += *part != '\0';
    }
    return parts;
}

static gboolean says_down(const Table *table, const Columns *columns)
{
    if (columns->event >= 0)
        return is_listed(table->cells[columns->event], columns->down);
    if (columns->state < 0)
        return TRUE;
    return columns->needs_down ? is_listed(table->cells[columns->state], columns->down)
                               : !is_listed(table->cells[columns->state], "up");
}

static gboolean read_rows(FailureTrace *trace, Layout *layout, const Columns *columns,
                          GError **error)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(Change));
    g_autoptr(GString) name = g_string_new(NULL);
    Table *table = layout->table;
    TraceSummary *summary = &trace->summary;
    uint64_t others = 0;
    uint64_t half_named = 0;
    int64_t time_ns = 0;

    while (layout_next(layout, &time_ns, error)) {
        if (take_crash(trace, table, time_ns))
            continue;

        HostOutage outage = {.down_ns = time_ns, .up_ns = NEVER_NS};
        int parts = name_machine(table, columns, name);
        gboolean is_down = says_down(table, columns);
        gboolean is_valid =
            parts > 0
                ? columns->event >= 0 || read_interval(layout, columns, &outage, error)
                : table_bad_row(table, error, "the row names no machine; correct or remove it");

        if (!is_valid && !table_skips_row(table))
            return FALSE;
        half_named += is_valid && parts < columns->host_parts;
        if (!is_valid || parts < columns->host_parts)
            continue;
        if (++summary->rows > MAX_OUTAGE_ROWS)
            return table_refuse(table, error, "over the limit of %d rows; export a shorter period",
                                MAX_OUTAGE_ROWS);

        outage.host = find_machine(trace, indexes, name->str);
        if (columns->event < 0 && is_down)
            g_array_append_val(trace->outages, outage);
        else if (!is_down &&
                 !is_listed(table->cells[columns->event >= 0 ? columns->event : columns->state],
                            columns->up))
            others++;
        else if (columns->event >= 0)
            g_array_append_vals(changes, &(Change){outage.host, is_down, time_ns}, 1);
        summary->total += is_down ? 1 : 0;
        summary->first_ns = MIN(summary->first_ns, time_ns);
        summary->last_ns = MAX(summary->last_ns, outage.up_ns != NEVER_NS ? outage.up_ns : time_ns);
    }
    if (*error != NULL)
        return FALSE;

    gboolean is_run = strcmp(table->format, "run") == 0;
    if (summary->rows == 0 || (summary->total == 0 && others > 0 && !is_run))
        return spyhop_bad_input(
            error,
            "%s:1: no row is a failure; state the words of its event column with down and up",
            table->context->path);
    context_note_count(table->context, is_run ? 0 : others,
                       "row is neither down nor up and was left out",
                       "rows are neither down nor up and were left out");
    context_note_count(table->context, half_named,
                       "row lacks a part of its machine's name and was skipped",
                       "rows lack a part of their machine's name and were skipped");
    pair_all(trace, changes);
    return TRUE;
}

/* Bare durations are in the unit of their column's name, or else in that of relative times. */
static gboolean choose_duration_unit(const Layout *layout, Columns *columns, GError **error)
{
    TraceContext *context = layout->table->context;

    if (columns->duration < 0 || columns->end >= 0)
        return context_forbid(context, WORDS("duration-unit"), "a file without durations", error);

    columns->duration_unit_ns = layout_unit_in_name(table_name(layout->table, columns->duration));
    if (!context_period(context, "duration-unit", &columns->duration_unit_ns, error))
        return FALSE;
    if (columns->duration_unit_ns > 0)
        return TRUE;
    columns->duration_unit_ns = layout->is_calendar ? NS_PER_S : layout->rules.unit_ns;
    if (layout->is_calendar && layout->columns[columns->duration].largest > 0)
        context_ask(context, "what unit its durations are in", "duration-unit",
                    WORDS("1s", "1m", "1h", "1ms"));
    return TRUE;
}

gboolean outages_read(FailureTrace *trace, Table *table, Layout *layout, GError **error)
{
    Columns columns;

    if (!choose_columns(table, &columns, error) || !table_rewind(table, error) ||
        !layout_detect(layout, table, columns.time,
                       columns.preset != NULL ? columns.preset->unit_ns : 0, error) ||
        !choose_duration_unit(layout, &columns, error))
        return FALSE;
    layout_describe(layout, &trace->summary);
    trace->summary.values = "failures";
    if (columns.preset != NULL) {
        trace->summary.format = columns.preset->name;
        trace->machine_count = columns.preset->machine_count;
    }
    return read_rows(trace, layout, &columns, error);
}
