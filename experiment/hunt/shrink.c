/* Makes a finding as small as it can be and still fail the same way: fewer faults first, then
 * simpler, shorter and milder ones, at rounder times. */
#include "base/each.h"
#include "base/quantity.h"
#include "experiment/hunt/hunt.h"

typedef struct {
    Hunt *hunt;
    GPtrArray *schedules; /* those to try, the best first */
    guint winner;         /* the first of them that fails alike; G_MAXUINT for none */
    char *message;
} Attempt;

/* Coarsest first. */
static const int64_t resolutions_ns[] = {60 * NS_PER_S, 10 * NS_PER_S, NS_PER_S, NS_PER_S / 10};

static HuntFault fault_at(const Attempt *attempt, guint index)
{
    return g_array_index(attempt->hunt->finding, HuntFault, index);
}

static void offer_change(Attempt *attempt, guint index, HuntFault fault)
{
    const Bounds *bounds = &attempt->hunt->bounds;

    if (fault.at_ns < bounds->from_ns || fault.at_ns > bounds->until_ns ||
        fault.for_ns > bounds->longest_ns ||
        (fault.for_ns == 0 && (fault.kind->length == LENGTH_ALWAYS ||
                               (fault.kind->length == LENGTH_OR_FOREVER && !bounds->lasting))))
        return;

    GArray *schedule = g_array_copy(attempt->hunt->finding);
    g_array_index(schedule, HuntFault, index) = fault;
    g_ptr_array_add(attempt->schedules, schedule);
}

/* Each alone, and then all but each: for up to three faults, that is every subset. */
static void offer_fewer(Attempt *attempt, G_GNUC_UNUSED guint index)
{
    GArray *finding = attempt->hunt->finding;

    for (guint i = 0; finding->len > 1 && i < finding->len; i++)
        g_ptr_array_add(
            attempt->schedules,
            g_array_append_vals(schedule_new(), &g_array_index(finding, HuntFault, i), 1));
    for (guint i = 0; finding->len > 2 && i < finding->len; i++)
        g_ptr_array_add(attempt->schedules, g_array_remove_index(g_array_copy(finding), i));
}

/* The plainest kind of fault for a PE or a host is the first that kinds.c lists. */
static void offer_simpler(Attempt *attempt, guint index)
{
    HuntFault fault = fault_at(attempt, index);
    TargetType target_type = fault.kind->target_type;

    if (target_type != TARGET_PE && target_type != TARGET_HOST)
        return;
    FOR_EACH (const HuntKind, kind, attempt->hunt->bounds.kinds) {
        if (kind == fault.kind)
            return;
        if (kind->target_type == target_type) {
            fault.kind = kind;
            offer_change(attempt, index, fault);
            return;
        }
    }
}

static void offer_shorter(Attempt *attempt, guint index)
{
    const HuntFault fault = fault_at(attempt, index);
    const int64_t lengths_ns[] = {0, NS_PER_S, fault.for_ns / 2, fault.for_ns / 4 * 3};

    for (size_t i = 0; i < G_N_ELEMENTS(lengths_ns); i++) {
        HuntFault shorter = fault;

        shorter.for_ns = lengths_ns[i] / NS_PER_S * NS_PER_S;
        if (shorter.for_ns >= fault.for_ns ||
            (shorter.for_ns == 0 && (i > 0 || fault.kind->length != LENGTH_SOMETIMES)))
            continue;
        offer_change(attempt, index, shorter);
        shorter.at_ns += fault.for_ns - shorter.for_ns;
        if (i > 1)
            offer_change(attempt, index, shorter);
    }
}

static void offer_milder(Attempt *attempt, guint index)
{
    const HuntFault fault = fault_at(attempt, index);
    const double factors[] = {2, ceil(fault.factor / 2), ceil(fault.factor) - 1};

    for (size_t i = 0; hunt_kind_has_factor(fault.kind) && i < G_N_ELEMENTS(factors); i++) {
        HuntFault milder = fault;

        milder.factor = factors[i];
        if (milder.factor > 1 && milder.factor < fault.factor)
            offer_change(attempt, index, milder);
    }
}

static void offer_roundings(Attempt *attempt, guint index, HuntFault *fault, int64_t *ns)
{
    const int64_t was_ns = *ns;

    for (size_t i = 0; i < G_N_ELEMENTS(resolutions_ns) && was_ns % resolutions_ns[i] != 0; i++) {
        *ns = was_ns - was_ns % resolutions_ns[i];
        if (*ns > 0)
            offer_change(attempt, index, *fault);
        *ns += resolutions_ns[i];
        if (ns == &fault->at_ns || resolutions_ns[i] <= NS_PER_S)
            offer_change(attempt, index, *fault);
    }
}

static void offer_rounder_time(Attempt *attempt, guint index)
{
    HuntFault fault = fault_at(attempt, index);

    offer_roundings(attempt, index, &fault, &fault.at_ns);
}

static void offer_rounder_length(Attempt *attempt, guint index)
{
    HuntFault fault = fault_at(attempt, index);

    offer_roundings(attempt, index, &fault, &fault.for_ns);
}

/* Faults that must keep their distance can only move together. */
static void offer_shift(Attempt *attempt, guint index)
{
    const Bounds *bounds = &attempt->hunt->bounds;
    int64_t anchor_ns = fault_at(attempt, 0).at_ns;

    for (size_t i = 0; index == 1 && i < 2 * G_N_ELEMENTS(resolutions_ns); i++) {
        int64_t resolution_ns = resolutions_ns[i / 2];
        int64_t shift_ns = (i % 2 == 1 ? resolution_ns : 0) - anchor_ns % resolution_ns;
        gboolean allowed = TRUE;

        if (anchor_ns % resolution_ns == 0)
            return;

        g_autoptr(GArray) schedule = g_array_copy(attempt->hunt->finding);
        FOR_EACH_VALUE (HuntFault, fault, schedule) {
            int64_t at_ns = fault->at_ns += shift_ns;

            allowed &= at_ns >= bounds->from_ns && at_ns <= bounds->until_ns;
        }
        if (allowed)
            g_ptr_array_add(attempt->schedules, g_steal_pointer(&schedule));
    }
}

typedef void (*Offer)(Attempt *attempt, guint index);

static char *scenario_of(void *data, guint index)
{
    const Attempt *attempt = data;

    return hunt_scenario(attempt->hunt, attempt->schedules->pdata[index]);
}

static gboolean on_outcome(void *data, guint index, Outcome *outcome)
{
    Attempt *attempt = data;
    const Failure *alike = outcome_find(outcome, &attempt->hunt->failure);

    attempt->hunt->shrinking_trials++;
    if (alike != NULL && index < attempt->winner) {
        attempt->winner = index;
        g_free(attempt->message);
        attempt->message = g_strdup(alike->message);
    }
    outcome_free(outcome);
    return attempt->winner != G_MAXUINT;
}

/* Takes what `offer` proposes for as long as that still fails. */
static gboolean shrink_by(Hunt *hunt, Offer offer, guint index, GError **error)
{
    for (;;) {
        g_autoptr(GPtrArray) schedules =
            g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
        Attempt attempt = {hunt, schedules, G_MAXUINT, NULL};

        offer(&attempt, index);
        TrialBatch batch = {schedules->len, scenario_of,       on_outcome,
                            &attempt,       hunt->deadline_us, hunt->timeout_us};
        gboolean ok = pool_run(hunt->pool, &batch, error);
        if (attempt.winner == G_MAXUINT)
            return ok;

        g_array_unref(hunt->finding);
        hunt->finding = g_array_ref(schedules->pdata[attempt.winner]);
        g_free(hunt->failure.message);
        hunt->failure.message = attempt.message;
        if (!ok)
            return FALSE;
    }
}

static int compare_times(const void *left, const void *right)
{
    const HuntFault *a = left;
    const HuntFault *b = right;

    return (a->at_ns > b->at_ns) - (a->at_ns < b->at_ns);
}

/* The order of faults of one instant can matter, so even this has to be tried. */
static void offer_in_order(Attempt *attempt, G_GNUC_UNUSED guint index)
{
    GArray *finding = attempt->hunt->finding;

    for (guint i = 1; i < finding->len; i++) {
        if (fault_at(attempt, i - 1).at_ns > fault_at(attempt, i).at_ns) {
            GArray *sorted = g_array_copy(finding);

            g_array_sort(sorted, compare_times);
            g_ptr_array_add(attempt->schedules, sorted);
            return;
        }
    }
}

gboolean hunt_shrink(Hunt *hunt, GError **error)
{
    static const Offer for_each[] = {offer_simpler, offer_shorter,      offer_milder,
                                     offer_shift,   offer_rounder_time, offer_rounder_length};

    /* A change to one fault can make another needless. */
    for (guint before = 0; before != hunt->finding->len;) {
        if (!shrink_by(hunt, offer_fewer, 0, error))
            return FALSE;
        before = hunt->finding->len;
        for (size_t i = 0; i < G_N_ELEMENTS(for_each) * before; i++) {
            if (!shrink_by(hunt, for_each[i / before], (guint)(i % before), error))
                return FALSE;
        }
        if (!shrink_by(hunt, offer_fewer, 0, error))
            return FALSE;
    }
    hunt->minimal = !launch_interrupted && g_get_monotonic_time() < hunt->deadline_us;
    return shrink_by(hunt, offer_in_order, 0, error);
}
