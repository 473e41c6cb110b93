/* Reads the history of a run with sites, and asks the agreements about it. */
#include "experiment/invariants/history.h"

#include <math.h>

#include "base/format.h"
#include "base/quantity.h"

enum {
    LIST,
    SITE,
    PEER,
    KIND,
    SUBJECT,
    DETAIL,
    FROM,
    UNTIL
};

static const char *keep_text(History *history, Query *row, int column)
{
    return g_string_chunk_insert_const(history->texts, or_empty(query_text(row, column)));
}

History *history_read(const Scenario *scenario, Store *store, int64_t run_id)
{
    const OrcaSetup *setup = scenario->setup;
    g_autoptr(Query) row = store_query(store, "invariant_history", CELLS(cell_int(run_id)));
    History *history = g_new(History, 1);

    *history =
        (History){scenario,
                  setup->agreements,
                  g_ptr_array_new_with_free_func((GDestroyNotify)orca_inventory_free),
                  .texts = g_string_chunk_new(1024),
                  .duration_s = store_number(store, "condition_run", CELLS(cell_int(run_id))),
                  .resolution_s = ns_to_seconds(setup->resolution_ns)};
    for (uint32_t site = 0; site < setup->sites->len; site++)
        g_ptr_array_add(history->inventories, orca_inventory_read(setup, site, NULL));
    for (Facts list = 0; list < FACTS_COUNT; list++)
        history->facts[list] = g_array_new(FALSE, FALSE, sizeof(Fact));
    while (query_next(row)) {
        Fact fact = {orca_agreements_find_site(setup->agreements, or_empty(query_text(row, SITE))),
                     orca_agreements_find_site(setup->agreements, or_empty(query_text(row, PEER))),
                     keep_text(history, row, KIND),
                     keep_text(history, row, SUBJECT),
                     keep_text(history, row, DETAIL),
                     query_real(row, FROM),
                     query_real(row, UNTIL)};

        if (fact.site != ORCA_NO_INDEX)
            g_array_append_val(history->facts[query_int(row, LIST)], fact);
    }
    return history;
}

void history_free(History *history)
{
    for (Facts list = 0; list < FACTS_COUNT; list++)
        g_array_unref(history->facts[list]);
    g_ptr_array_unref(history->inventories);
    g_string_chunk_free(history->texts);
    g_free(history);
}

gboolean history_is_of_job(const History *history, const Fact *pe, const Fact *submission)
{
    if (!g_str_has_prefix(pe->subject, submission->subject))
        return FALSE;

    const char *rest = pe->subject + strlen(submission->subject);
    return pe->site == submission->site
               ? *rest == '\0'
               : *rest == '@' && g_str_equal(rest + 1, history_site(history, submission->site));
}

const OrcaGraph *history_graph(const History *history, const Fact *submission)
{
    FOR_EACH (const OrcaGraph, graph, history->scenario->graphs) {
        if (g_str_equal(graph->application, submission->detail))
            return graph;
    }
    return NULL;
}

OrcaDecision history_decide(const History *history, OrcaQuestion question, double at_s)
{
    g_autoptr(GPtrArray) withdrawn = g_ptr_array_new();

    FOR_EACH_VALUE (const Fact, action, history->facts[FACTS_ACTIONS]) {
        if (!fact_is(action, "honour") || action->site != question.owner || action->until_s > at_s)
            continue;
        /* `honour` turns a CIP off ("0") or on again. Equal texts are stored once. */
        g_ptr_array_remove(withdrawn, (char *)action->subject);
        if (g_str_equal(action->detail, "0"))
            g_ptr_array_add(withdrawn, (char *)action->subject);
    }
    g_ptr_array_add(withdrawn, NULL);
    question.withdrawn = (const char *const *)withdrawn->pdata;
    question.now_ns = llround(fmax(at_s, 0) * NS_PER_S);
    return orca_agreements_decide(history->agreements, &question);
}

gboolean history_may_run(const History *history, const Fact *submission, uint32_t site,
                         OrcaAsk role, double at_s, double *cores)
{
    const OrcaGraph *graph = history_graph(history, submission);

    *cores = INFINITY;
    FOR_EACH_IN (const OrcaVertex, vertex, graph->vertices, graph->vertex_count) {
        const char *kind = orca_agreements_translate(history->agreements, ORCA_NAME_OPERATOR,
                                                     submission->site, vertex->kind->name, site);
        OrcaDecision decision = history_decide(
            history, (OrcaQuestion){role, site, submission->site, .operator_name = kind}, at_s);

        if (!decision.allowed)
            return FALSE;
        /* Its credit may have run out at any time. */
        *cores = isfinite(decision.credit) ? -1 : fmin(*cores, decision.cores);
    }
    return TRUE;
}
