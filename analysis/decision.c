/* Reads decisions, and aligns those of two runs. */
#include "analysis/decision.h"

#include "base/each.h"
#include "base/format.h"
#include "base/json.h"
#include "base/order.h"

/* Members of an action's detail that explain it or tell how it ended. */
static const char *const explanations[] = {"reason", "numbers", "message", "asked", NULL};

static char *format_value(JsonNode *node, int digits)
{
    if (json_node_get_value_type(node) == G_TYPE_STRING)
        return json_node_dup_string(node);
    if (json_node_get_value_type(node) == G_TYPE_DOUBLE)
        return g_strdup_printf("%.*g", digits, json_node_get_double(node));
    return json_to_string(node, FALSE);
}

/* Appends "a=1 b=2". `object` and `left_out` may be NULL. */
static char *with_members(GString *text, JsonNode *object, const char *const *left_out, int digits)
{
    for (JsonMember member = {.of = object}; json_next_member(&member);) {
        if (left_out != NULL && g_strv_contains(left_out, member.name))
            continue;

        g_autofree char *value = format_value(member.value, digits);
        g_string_append_printf(text, "%s%s=%s", text->len > 0 ? " " : "", member.name, value);
    }
    return g_string_free(text, FALSE);
}

static GString *kind_and_subject(const char *kind, const char *subject)
{
    GString *text = g_string_new(kind);
    if (subject != NULL && *subject != '\0')
        g_string_append_printf(text, " %s", subject);
    return text;
}

Decision *decision_new(double time_s, const char *orchestrator, const char *kind,
                       const char *subject, const char *detail, const char *cause)
{
    g_autoptr(JsonNode) root = detail != NULL ? json_from_string(detail, NULL) : NULL;
    JsonNode *reason = json_member(root, "reason");

    Decision decision = {
        .time_s = time_s,
        .orchestrator = g_strdup(or_empty(orchestrator)),
        .kind = g_strdup(kind),
        .subject = g_strdup(or_empty(subject)),
        .what = with_members(kind_and_subject(kind, subject), root, explanations, DBL_DIG),
        .reason = reason != NULL ? format_value(reason, FLT_DIG) : g_strdup(""),
        .numbers = with_members(g_string_new(NULL), json_member(root, "numbers"), NULL, FLT_DIG),
        .cause = g_strdup(or_empty(cause)),
    };
    return g_memdup2(&decision, sizeof decision);
}

void decision_free(Decision *decision)
{
    char *texts[] = {decision->orchestrator, decision->kind,    decision->subject, decision->what,
                     decision->reason,       decision->numbers, decision->cause};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(decision);
}

char *decision_describe_event(const char *kind, const char *subject, uint64_t epoch,
                              const char *detail)
{
    g_autoptr(JsonNode) root = detail != NULL ? json_from_string(detail, NULL) : NULL;
    GString *text = kind_and_subject(kind, subject);
    if (epoch > 0)
        g_string_append_printf(text, " epoch=%" G_GUINT64_FORMAT, epoch);
    return with_members(text, root, NULL, FLT_DIG);
}

GPtrArray *decisions_load(Store *store, int64_t run_id)
{
    GPtrArray *decisions = g_ptr_array_new_with_free_func((GDestroyNotify)decision_free);
    g_autoptr(Query) row = store_query(store, "decisions", CELLS(cell_int(run_id)));

    while (query_next(row)) {
        g_autofree char *cause =
            decision_describe_event(query_text(row, 5), query_text(row, 6),
                                    (uint64_t)query_int(row, 7), query_text(row, 8));
        g_ptr_array_add(decisions,
                        decision_new(query_real(row, 0), query_text(row, 1), query_text(row, 2),
                                     query_text(row, 3), query_text(row, 4), cause));
    }
    return decisions;
}

static gboolean corresponds(const Decision *a, const Decision *b, gboolean exactly)
{
    if (!g_str_equal(a->orchestrator, b->orchestrator))
        return FALSE;
    if (exactly)
        return g_str_equal(a->what, b->what);
    return g_str_equal(a->kind, b->kind) && g_str_equal(a->subject, b->subject);
}

/* Gives each pair that lacks its second side the earliest spare decision that matches it. */
static void match(GArray *pairs, const GPtrArray *second, gboolean *taken, double slack_s,
                  gboolean exactly)
{
    const Decision *const *others = (const Decision *const *)second->pdata;
    guint earliest = 0;

    FOR_EACH_VALUE (DecisionPair, pair, pairs) {
        double time_s = pair->sides[0]->time_s;
        while (earliest < second->len &&
               (taken[earliest] || others[earliest]->time_s < time_s - slack_s))
            earliest++;

        for (guint j = earliest;
             pair->sides[1] == NULL && j < second->len && others[j]->time_s <= time_s + slack_s;
             j++) {
            if (!taken[j] && corresponds(pair->sides[0], others[j], exactly)) {
                taken[j] = TRUE;
                pair->sides[1] = others[j];
                pair->same = exactly;
            }
        }
    }
}

double decision_pair_time_s(const DecisionPair *pair)
{
    return fmin(pair->sides[0] != NULL ? pair->sides[0]->time_s : INFINITY,
                pair->sides[1] != NULL ? pair->sides[1]->time_s : INFINITY);
}

static int compare_times(gconstpointer first, gconstpointer second)
{
    return COMPARE(decision_pair_time_s(first), decision_pair_time_s(second));
}

GArray *decisions_align(const GPtrArray *first, const GPtrArray *second, double slack_s)
{
    GArray *pairs = g_array_new(FALSE, FALSE, sizeof(DecisionPair));
    g_autofree gboolean *taken = g_new0(gboolean, second->len + 1);

    for (guint i = 0; i < first->len; i++)
        g_array_append_vals(pairs, &(DecisionPair){.sides = {first->pdata[i], NULL}}, 1);
    match(pairs, second, taken, slack_s, TRUE);
    match(pairs, second, taken, slack_s, FALSE);
    for (guint i = 0; i < second->len; i++) {
        if (!taken[i])
            g_array_append_vals(pairs, &(DecisionPair){.sides = {NULL, second->pdata[i]}}, 1);
    }
    g_array_sort(pairs, compare_times);
    return pairs;
}
