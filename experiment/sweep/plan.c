/* Works out the cases that a sweep's candidates run on, and what the sweep depends on. */
#include "base/each.h"
#include "base/format.h"
#include "base/order.h"
#include "base/owned.h"
#include "base/quantity.h"
#include "experiment/provenance.h"
#include "experiment/sweep/sweep.h"
#include "traces/trace.h"

#define DEFAULT_SEEDS 5

/* The values that the choices, which end with NULL, give an option such as "--set=". */
static char **values_of(const Choice *const *choices, const char *option)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();

    for (; *choices != NULL; choices++) {
        FOR_EACH (const char, argument, (*choices)->arguments) {
            if (g_str_has_prefix(argument, option))
                g_strv_builder_add(values, argument + strlen(option));
        }
    }
    return g_strv_builder_end(values);
}

/* Loads it as `spyhop sim` would, given the arguments of the choices. A window's own duration is
 * never among them, so only the first three options can come more than once. */
static Launch *dry_load(Sweep *sweep, const char *path, const Choice *const *choices,
                        GError **error)
{
    g_auto(GStrv) params = values_of(choices, "--param=");
    g_auto(GStrv) traces = values_of(choices, "--trace=");
    g_auto(GStrv) sets = values_of(choices, "--set=");
    g_auto(GStrv) policy = values_of(choices, "--policy=");
    g_auto(GStrv) duration = values_of(choices, "--duration=");
    g_auto(GStrv) calibration = values_of(choices, "--calibration=");
    g_auto(GStrv) resolution = values_of(choices, "--resolution=");
    LaunchSettings settings = {.params = *params != NULL ? params : NULL,
                               .traces = traces,
                               .sets = sets,
                               .policy = *policy,
                               .duration = *duration,
                               .calibration = *calibration,
                               .resolution = *resolution};
    Launch *launch = launch_prepare(path, &settings, error);

    if (launch == NULL)
        return NULL;

    g_autoptr(GArray) files = provenance_files(launch);
    FOR_EACH_VALUE (const ScenarioFile, file, files) {
        if (*file->path != '\0')
            g_hash_table_insert(sweep->input_paths, g_strjoin(" ", file->hash, file->path, NULL),
                                (char *)file->path);
    }
    return launch;
}

static gboolean is_file_trace(const OrcaNode *node)
{
    return g_str_equal(node->element, "trace") && orca_node_get(node, "file") != NULL;
}

static gboolean has_file_trace(const Scenario *scenario)
{
    for (guint i = 0; i < scenario->root->children->len; i++) {
        if (is_file_trace(scenario->root->children->pdata[i]))
            return TRUE;
    }
    return FALSE;
}

static gboolean moves_windows(const char *key)
{
    return g_str_has_suffix(key, ".from") || g_str_has_suffix(key, ".to") ||
           g_str_has_suffix(key, ".compress") || g_str_equal(key, "scenario.duration");
}

/* The sweep sets each run's seed and window, so --set must not set them too. */
static gboolean check_axes(const Sweep *sweep, const Space *space, const Scenario *scenario,
                           GError **error)
{
    gboolean windowed = sweep->window_count > 0 || (sweep->searches && has_file_trace(scenario));

    FOR_EACH_VALUE (const Axis, axis, space->axes) {
        g_autofree char *named = g_strconcat(scenario->setup->name, ".seed", NULL);

        if (!g_str_equal(axis->option, "--set"))
            continue;
        if (g_str_equal(axis->key, "scenario.seed") || g_str_equal(axis->key, named))
            return spyhop_bad_input(
                error, "--set: all candidates face the same seeds; list them with --seed");
        if (windowed && axis->count > 1 && moves_windows(axis->key))
            return spyhop_bad_input(error,
                                    "--set: '%s' cannot vary, because all candidates face the same "
                                    "windows; make a sweep for each value",
                                    axis->key);
    }
    return TRUE;
}

/* Loads the scenario with each value once, and the first value of every other axis. */
static gboolean try_space(Sweep *sweep, Space *space, GError **error)
{
    g_autofree guint *positions = g_new0(guint, space->axes->len + 1);
    g_autoptr(Choice) traces = choice_new();

    choice_add_axes(traces, sweep->trace_axes, 0);
    space->own_policy = g_strdup("");
    for (guint axis = 0; axis < MAX(space->axes->len, 1); positions[axis++] = 0) {
        guint count = axis < space->axes->len ? g_array_index(space->axes, Axis, axis).count : 1;
        for (positions[axis] = axis > 0; positions[axis] < count; positions[axis]++) {
            g_autoptr(Choice) candidate =
                space_candidate(space, axes_index(space->axes, positions));
            g_autoptr(Launch) launch =
                dry_load(sweep, space->scenario,
                         (const Choice *[]){sweep->common, candidate, traces, NULL}, error);
            if (launch == NULL || !check_axes(sweep, space, launch->scenario, error))
                return FALSE;
            g_free(space->own_policy);
            space->own_policy = provenance_policy_name(launch);
            if (space == (Space *)sweep->spaces->data && axis == 0)
                sweep->first_seed = launch->scenario->setup->seed;
        }
    }
    return TRUE;
}

static void set_bound(Choice *window, const OrcaNode *trace, const char *bound, const char *value)
{
    g_autofree char *setting =
        g_strdup_printf("%s.%s=%s", orca_node_get(trace, "name"), bound, value);

    if (*value != '\0')
        choice_add(window, "--set", setting);
}

/* `from_ns` and `to_ns` are scenario time, and a trace's bounds are its file's. */
static gboolean cut_trace(Choice *window, const OrcaNode *trace, int64_t from_ns, int64_t to_ns,
                          GError **error)
{
    const char *compress = orca_node_get(trace, "compress");
    const char *start = orca_node_get(trace, "from");
    double factor = compress != NULL ? g_ascii_strtod(compress, NULL) : 1;
    int64_t start_ns = 0;

    if (start != NULL && !quantity_parse_duration(start, &start_ns, NULL))
        return orca_node_error(trace, error,
                               "a trace that starts at a date cannot be cut into equal "
                               "windows; give each with --window FROM..TO");

    g_autofree char *from = quantity_format_duration(start_ns + llround((double)from_ns * factor));
    g_autofree char *to = quantity_format_duration(start_ns + llround((double)to_ns * factor));
    set_bound(window, trace, "from", from);
    set_bound(window, trace, "to", to);
    return TRUE;
}

/* The scenario's duration, but never past the end of its longest trace. */
static int64_t loaded_ns(const Scenario *scenario)
{
    int64_t longest_ns = 0;

    FOR_EACH_IN_TABLE (const Trace, trace, scenario->traces)
        longest_ns = MAX(longest_ns, trace_length_ns(trace));
    return MIN(longest_ns, scenario->setup->duration_ns);
}

static gboolean cut_window(const Sweep *sweep, const Scenario *scenario, guint number,
                           Choice *window, GError **error)
{
    g_auto(GStrv) ends = sweep->windows ? g_strsplit(sweep->windows[number], "..", 2) : NULL;
    int64_t length_ns = loaded_ns(scenario) / sweep->window_count;

    if (!has_file_trace(scenario))
        return orca_node_error(scenario->root, error,
                               "there is no trace file to take windows of; use --seeds instead");
    if (ends != NULL && g_strv_length(ends) != 2)
        return spyhop_bad_input(error, "--window: '%s' is not a window; write it like 1d..2d",
                                sweep->windows[number]);
    if (length_ns > NS_PER_S)
        length_ns -= length_ns % NS_PER_S;

    FOR_EACH (const OrcaNode, trace, scenario->root->children) {
        if (!is_file_trace(trace))
            continue;
        if (ends != NULL) {
            set_bound(window, trace, "from", ends[0]);
            set_bound(window, trace, "to", ends[1]);
        } else if (!cut_trace(window, trace, number * length_ns, (number + 1) * length_ns, error)) {
            return FALSE;
        }
    }
    return TRUE;
}

static char *window_name(const Sweep *sweep, guint number)
{
    if (sweep->window_count == 0)
        return g_strdup("");
    return sweep->windows != NULL ? g_strdup(sweep->windows[number])
                                  : g_strdup_printf("%u of %u", number + 1, sweep->window_count);
}

static char *window_key(const Space *space, const Choice *traces, const char *window)
{
    return g_strjoin("\n", space->scenario, traces->name->str, window, NULL);
}

const Choice *sweep_window(const Sweep *sweep, const Space *space, const Case *test_case)
{
    g_autofree char *key = window_key(space, test_case->traces, test_case->window);

    return g_hash_table_lookup(sweep->window_arguments, key);
}

static gboolean plan_windows(Sweep *sweep, const Space *space, const Choice *traces, GError **error)
{
    g_autoptr(Choice) candidate = space_candidate(space, 0);
    const Choice *choices[] = {sweep->common, candidate, traces, NULL, NULL};
    g_autoptr(Launch) whole = dry_load(sweep, space->scenario, choices, error);

    if (whole == NULL)
        return FALSE;
    if (sweep->searches && sweep->window_count == 0 &&
        g_hash_table_size(sweep->window_arguments) == 0)
        sweep->window_count = has_file_trace(whole->scenario) ? 2 : 0;

    for (guint number = 0; number < MAX(sweep->window_count, 1); number++) {
        g_autofree char *name = window_name(sweep, number);
        Choice *window = choice_new();

        g_hash_table_insert(sweep->window_arguments, window_key(space, traces, name), window);
        if (sweep->window_count == 0)
            continue;
        if (!cut_window(sweep, whole->scenario, number, window, error))
            return FALSE;

        choices[3] = window;
        g_autoptr(Launch) part = dry_load(sweep, space->scenario, choices, error);
        if (part == NULL)
            return FALSE;
        g_autofree char *duration = quantity_format_duration(loaded_ns(part->scenario));
        choice_add(window, "--duration", duration);
    }
    return TRUE;
}

static void clear_case(void *data)
{
    Case *test_case = data;

    choice_free(test_case->traces);
    g_free(test_case->window);
    g_free(test_case->seed);
}

/* A search holds out the later half of the windows or, where there are none, as many seeds again.
 */
static void add_cases(const Sweep *sweep, guint trace_choice)
{
    gboolean holds_seeds = sweep->searches && sweep->window_count == 0;
    guint listed = sweep->seeds != NULL ? g_strv_length(sweep->seeds) : 0;
    guint seeds = listed > 0 ? listed : sweep->seed_count * (holds_seeds ? 2 : 1);

    for (guint window = 0; window < MAX(sweep->window_count, 1); window++) {
        for (guint seed = 0; seed < seeds; seed++) {
            Case test_case = {choice_new(), window_name(sweep, window),
                              listed > 0
                                  ? g_strdup(sweep->seeds[seed])
                                  : g_strdup_printf("%" G_GUINT64_FORMAT, sweep->first_seed + seed),
                              sweep->searches && (holds_seeds ? 2 * seed >= seeds
                                                              : 2 * window >= sweep->window_count)};
            choice_add_axes(test_case.traces, sweep->trace_axes, trace_choice);
            g_array_append_val(sweep->cases, test_case);
        }
    }
}

static gboolean plan_cases(Sweep *sweep, GError **error)
{
    guint trace_choices = axes_size(sweep->trace_axes);
    const Space *spaces = (const Space *)sweep->spaces->data;

    for (guint choice = 0; choice < trace_choices; choice++) {
        g_autoptr(Choice) traces = choice_new();
        choice_add_axes(traces, sweep->trace_axes, choice);
        for (guint i = 0; i < sweep->spaces->len; i++) {
            if ((i == 0 || spaces[i].scenario != spaces[i - 1].scenario) &&
                !plan_windows(sweep, &spaces[i], traces, error))
                return FALSE;
        }
    }

    gboolean one_load = trace_choices == 1 && sweep->window_count <= (sweep->searches ? 3 : 1);
    if (sweep->seed_count == 0)
        sweep->seed_count = one_load ? DEFAULT_SEEDS : 1;
    if ((double)trace_choices * MAX(sweep->window_count, 1) * sweep->seed_count > MAX_RUNS)
        return spyhop_bad_input(error, "that is over %d runs; take fewer seeds", MAX_RUNS);
    for (guint choice = 0; choice < trace_choices; choice++)
        add_cases(sweep, choice);
    if (sweep->searches && !g_array_index(sweep->cases, Case, sweep->cases->len - 1).held_out)
        return spyhop_bad_input(error,
                                "--minimize has nothing left to check the winner on; give at "
                                "least two windows or seeds");
    return TRUE;
}

static void describe_axes(GString *text, const GArray *axes)
{
    FOR_EACH_VALUE (const Axis, axis, axes) {
        g_autofree char *values = g_strjoinv(",", axis->values);
        g_string_append_printf(text, " %s %s=%s", axis->option, axis->key, values);
    }
}

/* All that decides which runs are made. How they are ranked, and where they run, does not. */
static char *describe_sweep(const Sweep *sweep)
{
    GString *text = g_string_new("");

    FOR_EACH_VALUE (const Space, space, sweep->spaces) {
        g_string_append_printf(text, "%s %s", space->scenario, or_empty(space->policy));
        describe_axes(text, space->axes);
        g_string_append(text, space->is_baseline ? " baseline\n" : "\n");
    }
    for (guint i = 0; i < sweep->common->arguments->len; i++)
        g_string_append_printf(text, "%s ", (const char *)sweep->common->arguments->pdata[i]);
    describe_axes(text, sweep->trace_axes);
    FOR_EACH_VALUE (const Case, test_case, sweep->cases)
        g_string_append_printf(text, "\n%s|%s|%s", test_case->traces->name->str, test_case->window,
                               test_case->seed);
    if (sweep->searches)
        g_string_append_printf(text, "\n%s|%s|%u", sweep->figure, sweep->bounds, sweep->budget);
    return g_string_free(text, FALSE);
}

gboolean sweep_plan(Sweep *sweep, GError **error)
{
    double candidates = 0;

    sweep->input_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sweep->cases = ARRAY_OF(Case, clear_case);
    sweep->window_arguments =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)choice_free);
    FOR_EACH_VALUE (Space, space, sweep->spaces) {
        candidates += axes_size(space->axes);
        if (candidates > MAX_RUNS)
            return spyhop_bad_input(error, "that is over %d candidates; take fewer values",
                                    MAX_RUNS);
        if (!try_space(sweep, space, error))
            return FALSE;
    }
    if (!plan_cases(sweep, error))
        return FALSE;
    if (!sweep->searches && candidates * sweep->cases->len > MAX_RUNS)
        return spyhop_bad_input(error,
                                "that is over %d runs; take fewer values, or search them with "
                                "--minimize",
                                MAX_RUNS);

    guint count = 0;
    g_autofree char **lines = (char **)g_hash_table_get_keys_as_array(sweep->input_paths, &count);
    qsort(lines, count, sizeof *lines, compare_texts);
    sweep->inputs = g_strjoinv("\n", lines);
    sweep->definition = describe_sweep(sweep);
    return TRUE;
}
