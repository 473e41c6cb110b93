/* Stores what a run was made from. */
#include "experiment/provenance.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/each.h"
#include "base/file.h"
#include "experiment/trust.h"
#include "plugins/plugins.h"
#include "plugins/policy.h"

#define SELF "/proc/self/exe"
#define HASH_DIGITS 64

static void add_file(GArray *files, const char *role, const char *path, const char *hash)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    ScenarioFile file = {role, g_intern_string(name), g_intern_string(absolute),
                         g_intern_string(hash)};

    g_array_append_val(files, file);
}

/* "" for what cannot be read, such as a folder. */
static char *hash_file(const char *path)
{
    char *hash = file_sha256(path);

    return hash != NULL ? hash : g_strdup("");
}

/* Hashing the program takes longer than a short run does, so the user's cache keeps the hash for as
 * long as the file stays untouched. */
static char *hash_cached(const char *name)
{
    struct stat file;
    int descriptor = open(name, O_RDONLY | O_CLOEXEC); /* Valgrind redirects this, but not stat() */
    gboolean known = descriptor >= 0 && fstat(descriptor, &file) == 0;

    if (descriptor >= 0)
        close(descriptor);
    if (!known)
        return hash_file(name);

    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "spyhop", "hashes", NULL);
    g_autofree char *path =
        g_strdup_printf("%s/%jx-%jx", folder, (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    g_autofree char *stamp = g_strdup_printf("%jd %jd.%ld ", (intmax_t)file.st_size,
                                             (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    g_autofree char *cached = NULL;

    if (g_file_get_contents(path, &cached, NULL, NULL) && g_str_has_prefix(cached, stamp) &&
        strlen(cached) == strlen(stamp) + HASH_DIGITS)
        return g_strdup(cached + strlen(stamp));

    char *hash = hash_file(name);
    g_autofree char *entry = g_strconcat(stamp, hash, NULL);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        g_file_set_contents(path, entry, -1, NULL);
    return hash;
}

/* Hashed once: a process keeps the code that it has loaded. */
static const GArray *program_files(void)
{
    static GArray *files;
    if (files != NULL)
        return files;

    files = g_array_new(FALSE, FALSE, sizeof(ScenarioFile));
    g_autofree char *program = g_file_read_link(SELF, NULL);
    g_autofree char *program_hash = hash_cached(SELF);
    add_file(files, "program", program != NULL ? program : "spyhop", program_hash);

    g_auto(GStrv) modules = plugins_shipped("operators");
    for (char **module = modules; *module != NULL; module++) {
        g_autofree char *hash = hash_cached(*module);
        add_file(files, "operators", *module, hash);
    }
    return files;
}

GArray *provenance_files(const Launch *launch)
{
    GArray *files = g_array_new(FALSE, FALSE, sizeof(ScenarioFile));
    g_array_append_vals(files, launch->scenario->files->data, launch->scenario->files->len);

    FOR_EACH (const Policy, policy, launch->policies) {
        const GPtrArray *paths = policy->files;
        for (guint j = 0; j < paths->len && paths->pdata[j] != NULL; j++) {
            g_autofree char *hash = hash_file(paths->pdata[j]);
            add_file(files, j <= policy->module_count ? "policy" : "param", paths->pdata[j], hash);
        }
    }
    g_array_append_vals(files, program_files()->data, program_files()->len);
    return files;
}

/* Files that the resolved scenario took in are no longer read, so they cannot have changed. */
GPtrArray *provenance_changes(Store *store, int64_t run_id, const Launch *launch)
{
    GPtrArray *changed = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) files = provenance_files(launch);
    g_autoptr(Query) stored = store_query(store, "inputs", CELLS(cell_int(run_id)));

    while (query_next(stored)) {
        const ScenarioFile *same_name = NULL;
        gboolean same = g_str_equal(query_text(stored, 0), "scenario");
        FOR_EACH_VALUE (const ScenarioFile, file, files) {
            if (!same && g_str_equal(file->role, query_text(stored, 0)) &&
                g_str_equal(file->name, query_text(stored, 1))) {
                same_name = file;
                same = g_str_equal(file->hash, query_text(stored, 3));
            }
        }
        if (same_name != NULL && !same)
            g_ptr_array_add(changed, g_strdup_printf("%s %s", same_name->role, same_name->path));
    }
    return changed;
}

char *provenance_policy_name(const Launch *launch)
{
    GString *names = g_string_new(NULL);

    FOR_EACH (const OrcaOrchestratorSpec, spec, launch->specs) {
        const char *manifest = spec->node != NULL ? orca_node_get(spec->node, "manifest") : NULL;
        g_autofree char *name = g_path_get_basename(manifest != NULL ? manifest : spec->policy);
        g_string_append_printf(names, "%s%s", names->len > 0 ? "," : "", name);
    }
    if (names->len == 0)
        g_string_append(names, "none");
    return g_string_free(names, FALSE);
}

static void write_params(Batch *batch, const char *site, const char *orchestrator,
                         const Policy *policy)
{
    for (const OrcaParam *param = policy->policy->params; param != NULL && param->name != NULL;
         param++) {
        const OrcaValue *value = orca_params_get(policy->params, param->name);
        if (value != NULL && (value->given || value->text[0] != '\0'))
            batch_add(batch, "add_param",
                      CELLS(cell_text(site), cell_text(orchestrator), cell_text(param->name),
                            cell_text(value->text), cell_int(value->given)));
    }
}

static char *format_if_given(const Distribution *distribution)
{
    return distribution->kind != DISTRIBUTION_NONE ? distribution_format(distribution) : NULL;
}

gboolean provenance_may_submit(const OrcaSiteSpec *site, const char *application)
{
    FOR_EACH_VALUE (const OrcaOrchestratorSpec, spec, site->orchestrators) {
        FOR_EACH (const OrcaNode, node, spec->applications) {
            if (g_strcmp0(orca_node_get(node, "name"), application) == 0)
                return TRUE;
        }
    }
    return FALSE;
}

/* The one site whose orchestrators may submit it; NULL if there are several, or none. */
static const char *home_of(const OrcaSetup *setup, const OrcaGraph *graph)
{
    const char *home = NULL;
    guint count = 0;

    FOR_EACH_VALUE (const OrcaSiteSpec, site, setup->sites) {
        if (provenance_may_submit(site, graph->application) && count++ == 0)
            home = site->name;
    }
    return count == 1 ? home : NULL;
}

static void write_vertex(Batch *batch, const OrcaSetup *setup, const OrcaGraph *graph,
                         const char *site, const OrcaVertex *vertex)
{
    OrcaComposite composite = {0};
    if (vertex->composite != ORCA_NO_INDEX)
        composite = graph->composites[vertex->composite];
    const char *service = NULL;
    if (vertex->service != ORCA_NO_INDEX)
        service = g_array_index(setup->services, OrcaServiceSpec, vertex->service).name;
    const char *cost_field = NULL;
    if (vertex->cost_field != ORCA_NO_INDEX)
        cost_field = vertex->inputs[0].fields[vertex->cost_field].name;

    const OrcaUnit *unit = &graph->units[vertex->unit];
    g_autofree char *cost = format_if_given(&vertex->cost);
    g_autofree char *wait = format_if_given(&vertex->wait);
    batch_add(batch, "add_operator",
              CELLS(cell_text(graph->application), cell_text(vertex->name), cell_text(vertex->type),
                    cell_text(composite.name), cell_text(composite.type), cell_text(unit->name),
                    cell_int(unit->parallelism), cell_text(cost), cell_text(wait),
                    cell_real(vertex->selectivity), cell_text(service),
                    cell_text(vertex->feed != NULL ? vertex->feed->trace : NULL),
                    cell_real(vertex->contention), cell_text(cost_field),
                    cell_real(vertex->state_bytes), cell_text(site)));
}

void provenance_write_graph(const Launch *launch, const OrcaGraph *graph)
{
    const OrcaSetup *setup = launch->scenario->setup;
    Batch *batch = writer_batch(launch->writer);

    if (!g_hash_table_add(launch->described, g_strdup(graph->application)))
        return;
    const char *site = home_of(setup, graph);

    for (uint32_t i = 0; i < graph->vertex_count; i++)
        write_vertex(batch, setup, graph, site, &graph->vertices[i]);
    FOR_EACH_IN (const OrcaEdge, edge, graph->edges, graph->edge_count)
        batch_add(batch, "add_edge",
                  CELLS(cell_text(graph->application), cell_text(graph->vertices[edge->from].name),
                        cell_int(edge->from_port), cell_text(graph->vertices[edge->to].name),
                        cell_int(edge->to_port), cell_int(edge->direct), cell_text(site)));
}

static void write_warnings(OrcaRecorder *recorder, const char *kind, const GPtrArray *texts)
{
    for (guint i = 0; i < texts->len && texts->pdata[i] != NULL; i++) {
        OrcaRecord record = {.kind = ORCA_RECORD_WARNING, .name = kind, .detail = texts->pdata[i]};
        recorder->record(recorder, &record);
    }
}

static void write_inputs(const Launch *launch)
{
    Batch *batch = writer_batch(launch->writer);
    const Scenario *scenario = launch->scenario;

    g_autoptr(GArray) files = provenance_files(launch);
    FOR_EACH_VALUE (const ScenarioFile, file, files)
        batch_add(batch, "add_input",
                  CELLS(cell_text(file->role), cell_text(file->name), cell_text(file->path),
                        cell_text(file->hash)));

    FOR_EACH (const Policy, policy, launch->policies) {
        if (policy->interpreter != NULL)
            batch_add(batch, "add_input",
                      CELLS(cell_text("interpreter"), cell_text(policy->interpreter), cell_text(""),
                            cell_text("")));
    }

    g_autofree char *signature = trust_sign(launch);
    if (signature != NULL)
        batch_add(batch, "add_input",
                  CELLS(cell_text(TRUST_ROLE), cell_text(""), cell_text(""), cell_text(signature)));

    guint next_policy = 0;
    FOR_EACH_VALUE (const OrcaSiteSpec, site, scenario->setup->sites) {
        FOR_EACH_VALUE (const OrcaOrchestratorSpec, orchestrator, site->orchestrators)
            write_params(batch, site->name, orchestrator->name,
                         launch->policies->pdata[next_policy++]);
    }

    for (guint i = 0; i < scenario->graphs->len; i++)
        provenance_write_graph(launch, scenario->graphs->pdata[i]);
}

/* A run that is resumed keeps the inputs that it began with. */
void provenance_write(const Launch *launch)
{
    const Scenario *scenario = launch->scenario;

    if (launch->resumed_folder == NULL)
        write_inputs(launch);
    write_warnings(writer_recorder(launch->writer), "scenario", scenario->warnings);
    if (isnan(launch->speed))
        write_warnings(writer_recorder(launch->writer), "ideal", scenario->ideal);
}
