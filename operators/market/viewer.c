/* TrendViewer is the user's screen, and checks what it shows.
 *
 * Port 0 has the results of replicas of a Trend. It passes on those of the replica that the status
 * file calls active, or all of them while there is no such file. Port 1 has the results of a Trend
 * that never failed, which the others are compared with, trade by trade. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "market.h"

#define NAME_SIZE 64
#define MAX_REPLICAS 16
#define STATISTICS 5

/* How many trades one port may be ahead of the other. */
#define REMEMBERED 16384

/* Replicas that began at different trades add up the same prices in a different order. */
#define TOLERANCE 1e-9

enum {
    RESULTS,
    REFERENCE
};

static const char *const statistic_names[STATISTICS] = {"min", "max", "mean", "lower", "upper"};

typedef struct {
    uint64_t serial;
    int64_t due_ns;
    double statistics[STATISTICS];
    uint32_t replica;
    bool shown;
    bool present;
} Result;

typedef struct {
    char name[NAME_SIZE];
    double *right;
    double *wrong;
    double *wrong_span_s; /* from its first wrong result to its last */
    int64_t first_wrong_ns;
    Result *early; /* by serial: those whose reference has not come */
} Replica;

typedef struct {
    const OrcaField *replica;
    const OrcaField *statistics[2][STATISTICS];
    int64_t from_ns;
    char active[NAME_SIZE];
    uint32_t replica_count;
    Replica replicas[MAX_REPLICAS];
    Result *references; /* by serial */
    double *shown_right;
    double *shown_wrong;
} Viewer;

static Result *new_results(OrcaOperator *op)
{
    Result *results = calloc(REMEMBERED, sizeof *results);

    if (results == NULL)
        orca_fail(op, "out of memory");
    return results;
}

static void open_viewer(OrcaOperator *op)
{
    Viewer *viewer = op->state;

    if (orca_operator_info(op)->inputs != 2) {
        orca_fail(op, "it needs two input ports; write input=\"RESULTS; REFERENCE\"");
        return;
    }
    viewer->replica = orca_field(op, ORCA_INPUT, RESULTS, "replica", ORCA_FIELD_TEXT);
    for (uint32_t port = RESULTS; port <= REFERENCE; port++) {
        for (int i = 0; i < STATISTICS; i++) {
            viewer->statistics[port][i] =
                orca_field(op, ORCA_INPUT, port, statistic_names[i], ORCA_FIELD_REAL);
        }
    }
    viewer->from_ns = orca_operator_param(op, "judge-from")->ns;
    viewer->references = new_results(op);
    viewer->shown_right = orca_metric(op, "shown_right", ORCA_COUNTER);
    viewer->shown_wrong = orca_metric(op, "shown_wrong", ORCA_COUNTER);
    orca_io_open(op, ORCA_IO_SCAN, orca_operator_param(op, "status")->text);
}

/* Each line is a replica's name, a space, and "active" or "backup". */
static void read_status(OrcaOperator *op, const OrcaIoEvent *event)
{
    Viewer *viewer = op->state;
    const char *line = event->values[0];
    const char *role = strrchr(line, ' ');

    if (event->status == ORCA_IO_ERROR)
        orca_fail(op, "%s", line);
    else if (role != NULL && strcmp(role, " active") == 0)
        snprintf(viewer->active, sizeof viewer->active, "%.*s", (int)(role - line), line);
}

static double *replica_metric(OrcaOperator *op, const char *what, const char *replica,
                              OrcaMetricType type)
{
    char name[2 * NAME_SIZE];

    snprintf(name, sizeof name, "%s.%s", what, replica);
    return orca_metric(op, name, type);
}

static Replica *find_replica(OrcaOperator *op, const char *name)
{
    Viewer *viewer = op->state;

    for (uint32_t i = 0; i < viewer->replica_count; i++)
        if (strcmp(viewer->replicas[i].name, name) == 0)
            return &viewer->replicas[i];
    if (viewer->replica_count == MAX_REPLICAS || strlen(name) >= NAME_SIZE) {
        orca_fail(op, "it cannot follow '%s'; use at most %d replicas, with short names", name,
                  MAX_REPLICAS);
        return NULL;
    }

    Replica *replica = &viewer->replicas[viewer->replica_count++];

    memcpy(replica->name, name, strlen(name) + 1);
    replica->right = replica_metric(op, "right", name, ORCA_COUNTER);
    replica->wrong = replica_metric(op, "wrong", name, ORCA_COUNTER);
    replica->wrong_span_s = replica_metric(op, "wrong_span_s", name, ORCA_GAUGE);
    replica->early = new_results(op);
    return replica->early != NULL ? replica : NULL;
}

static void compare(Viewer *viewer, const Result *result, const Result *reference)
{
    Replica *replica = &viewer->replicas[result->replica];
    bool right = true;

    if (result->due_ns < viewer->from_ns)
        return;
    for (int i = 0; i < STATISTICS; i++) {
        right = right && fabs(result->statistics[i] - reference->statistics[i]) <=
                             TOLERANCE * fabs(reference->statistics[i]);
    }
    if (!right) {
        replica->first_wrong_ns = *replica->wrong > 0 ? replica->first_wrong_ns : result->due_ns;
        *replica->wrong_span_s = (double)(result->due_ns - replica->first_wrong_ns) / ORCA_SECOND;
    }
    *(right ? replica->right : replica->wrong) += 1;
    *(right ? viewer->shown_right : viewer->shown_wrong) += result->shown;
}

static bool holds(const Result *slot, uint64_t serial)
{
    return slot->present && slot->serial == serial;
}

static void take_reference(Viewer *viewer, const Result *reference)
{
    size_t slot = reference->serial % REMEMBERED;

    viewer->references[slot] = *reference;
    for (uint32_t i = 0; i < viewer->replica_count; i++) {
        Result *early = &viewer->replicas[i].early[slot];

        if (holds(early, reference->serial)) {
            compare(viewer, early, reference);
            early->present = false;
        }
    }
}

static void process(OrcaOperator *op, uint32_t port, const OrcaTuple *tuple)
{
    Viewer *viewer = op->state;
    Result result = {.serial = tuple->serial, .due_ns = tuple->due_ns, .present = true};
    size_t slot = tuple->serial % REMEMBERED;

    for (int i = 0; i < STATISTICS; i++)
        result.statistics[i] = orca_get_real(tuple, viewer->statistics[port][i]);
    if (port == REFERENCE) {
        take_reference(viewer, &result);
        return;
    }

    Replica *replica = find_replica(op, orca_get_text(tuple, viewer->replica));

    if (replica == NULL)
        return;
    result.replica = (uint32_t)(replica - viewer->replicas);
    result.shown = viewer->active[0] == '\0' || strcmp(viewer->active, replica->name) == 0;
    if (holds(&viewer->references[slot], tuple->serial))
        compare(viewer, &result, &viewer->references[slot]);
    else
        replica->early[slot] = result;
    if (result.shown)
        orca_emit(op, 0, tuple);
}

static void close_viewer(OrcaOperator *op)
{
    Viewer *viewer = op->state;

    for (uint32_t i = 0; i < viewer->replica_count; i++)
        free(viewer->replicas[i].early);
    free(viewer->references);
}

static const OrcaParam params[] = {
    {"status", ORCA_PARAM_TEXT, "status", .help = "the folder that holds the status file"},
    {"judge-from", ORCA_PARAM_DURATION, "0", .help = "earlier trades are shown, but not judged"},
    {0},
};

const OrcaOperatorKind trend_viewer_kind = {
    .size = sizeof(OrcaOperatorKind),
    .name = "TrendViewer",
    .summary = "Shows the active replica's trends, and counts each replica's right and wrong ones",
    .params = params,
    .state_size = sizeof(Viewer),
    .open = open_viewer,
    .process = process,
    .io = read_status,
    .close = close_viewer,
};
