/* Starts an aggregator for an attribute whenever enough new profiles have it, and cancels the
 * aggregator when it is done. */
#include <orca/policy.h>

#define ATTRIBUTES 3

static const char *const readers[] = {"MicroblogReader", "ForumReader", NULL};
static const char *const queries[] = {"MicroblogQuery", "BlogQuery", "NetworkQuery", NULL};

static const struct {
    const char *name;
    const char *metric;
    const char *param;
} attributes[ATTRIBUTES] = {
    {"age", "new_age", "attribute=age"},
    {"gender", "new_gender", "attribute=gender"},
    {"location", "new_location", "attribute=location"},
};

typedef struct {
    double aggregated[ATTRIBUTES]; /* profiles that have had their aggregator */
} State;

static void start(Orca *orca)
{
    for (const char *const *query = queries; *query; query++) {
        for (const char *const *reader = readers; *reader; reader++)
            orca_depend(orca, *query, *reader, 0);
        if (!orca_submit(orca, *query))
            orca_give_up(orca, "%s", orca_problem(orca));
    }
    for (int i = 0; i < ATTRIBUTES; i++) {
        orca_configure(orca, (OrcaConfig){attributes[i].name, "AttributeAggregator",
                                          .params = ORCA_TEXTS(attributes[i].param)});
    }
    orca_restart_failures(orca, true);
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_EPOCH});
    orca_subscribe(orca, (OrcaScope){.events = ORCA_EVENT_OPERATOR_METRIC,
                                     .application = "AttributeAggregator",
                                     .operator_type = "FileSink",
                                     .metric = "final_punctuations"});
}

/* A count that is missing can only put the aggregator off. */
static double profiles_with(Orca *orca, const char *metric)
{
    double profiles = 0;

    for (const char *const *query = queries; *query; query++) {
        OrcaId job = orca_find(orca, ORCA_JOB, 0, *query);

        profiles += job ? fmax(0, orca_value(orca, job, metric)) : 0;
    }
    return profiles;
}

static void expand(Orca *orca)
{
    State *state = orca->state;
    double threshold = orca_param(orca, "profiles")->number;

    for (int i = 0; i < ATTRIBUTES; i++) {
        const char *name = attributes[i].name;
        double fresh = profiles_with(orca, attributes[i].metric) - state->aggregated[i];

        if (fresh >= threshold && !orca_find(orca, ORCA_JOB, 0, name)) {
            orca_because(orca, "%.0f new profiles have the attribute %s", fresh, name);
            orca_submit(orca, name);
            state->aggregated[i] += threshold * floor(fresh / threshold);
        }
    }
}

static void handle(Orca *orca, const OrcaEvent *event)
{
    if (event->kind == ORCA_EVENT_EPOCH) {
        expand(orca);
    } else if (event->value > 0) {
        orca_because(orca, "its sink has had the final punctuation");
        orca_cancel(orca, event->job);
    }
}

static const OrcaParam params[] = {
    {"profiles", ORCA_PARAM_INTEGER, "1500", "new ones per aggregator", .min = 1, .max = 1e12},
    {0},
};

ORCA_POLICY(.name = "composition",
            .summary = "Adds and removes applications as the data calls for them", .params = params,
            .state_size = sizeof(State), .start = start, .event = handle);
