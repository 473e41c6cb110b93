/* `spyhop sim`: simulates a scenario. */
#include <math.h>

#include "base/each.h"
#include "base/quantity.h"
#include "cli/launch.h"
#include "plugins/policy_process.h"
#include "plugins/remote/remote.h"

static char *engine;
static gboolean journal;
static int policy_socket = -1;

static const GOptionEntry options[] = {
    TEXT_OPTION("engine", &engine, "Move each tuple (the default), or only their rates",
                "tuple|flow"),
    {"journal", 0, 0, G_OPTION_ARG_NONE, &journal,
     "Record the policy's inputs, for `spyhop replay`", NULL},
    {"policy-socket", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &policy_socket, NULL, NULL},
    {0},
};

/* A tuple's visit to an operator takes about this long, to within a factor of three. */
#define VISIT_S 1e-7
#define SLOW_RUN_S 180

/* From mean rates and declared selectivities; 0 if it cannot be known. */
static double tuple_visits(const OrcaGraph *graph, int64_t duration_ns)
{
    double visits_per_s = 0;
    double seconds = 0;

    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        visits_per_s += vertex->rate_per_s;
        if (vertex->feed != NULL && vertex->rate_per_s > 0)
            seconds = fmax(seconds, vertex->feed->counted
                                        ? (double)vertex->feed->count / vertex->rate_per_s
                                        : INFINITY);
    }
    if (duration_ns < NEVER_NS)
        seconds = fmin(seconds, ns_to_seconds(duration_ns));
    return isfinite(seconds) ? visits_per_s * seconds : 0;
}

static void warn_if_slow(const Scenario *scenario)
{
    double seconds = 0;

    for (guint i = 0; i < scenario->graphs->len; i++)
        seconds += VISIT_S * tuple_visits(scenario->graphs->pdata[i], scenario->setup->duration_ns);
    if (seconds < SLOW_RUN_S)
        return;

    gboolean in_hours = seconds >= 2 * 3600;
    g_printerr("note: tuple by tuple, this run will take roughly %.0f %s; --engine flow moves "
               "rates instead, and does not slow down as they grow\n",
               seconds / (in_hours ? 3600 : 60), in_hours ? "hours" : "minutes");
}

static Status prepare_and_launch(char **arguments, GError **error)
{
    const World *world = world_of_engine(engine, error);
    g_autoptr(Launch) launch =
        world != NULL ? command_prepare(NULL, arguments[0], &launch_settings, error) : NULL;

    if (launch == NULL)
        return STATUS_BAD_INPUT;
    launch->records_inputs = journal;
    if (world->moves_tuples)
        warn_if_slow(launch->scenario);
    return command_launch(launch, world, world->run, (void *)world->name, error);
}

/* Python's spyhop.simulate() runs its policy itself, at the other end of `policy_socket`. */
static Status simulate(char **arguments, GError **error)
{
    static OrcaPolicy peer;
    g_autoptr(Remote) remote = policy_socket >= 0 ? remote_new(policy_socket) : NULL;

    policy_allow_debuggers();
    if (remote != NULL) {
        if (!remote_greet(remote, &peer, error))
            return STATUS_BAD_INPUT;
        policy_offer(&peer);
        launch_settings.policy = (char *)peer.name;
    }
    return prepare_and_launch(arguments, error);
}

const Command sim_command = {
    .name = "sim",
    .usage = "SCENARIO",
    .summary = "Simulate a scenario under a policy",
    .details = "--param, --trace and --set may be repeated. The exit status is 1 if an <expect> "
               "fails.\n\nExample:\n"
               "  spyhop sim scenarios/autoscale.xml --trace load=orders.csv --policy ds2\n",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = options,
    .shared_options = {launch_scenario_options, launch_store_options},
    .offers_json = TRUE,
    .run = simulate,
};
