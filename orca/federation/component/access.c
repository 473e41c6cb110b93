/* Checks requests against this site's own copy of the CIPs, logs the decisions, and follows
 * changes. */
#include "orca/federation/component/component.h"

DataCopy *access_find_copy(const OrcaFederation *federation, const char *name)
{
    FOR_EACH (DataCopy, copy, federation->data_copies) {
        if (g_str_equal(copy->source.record.origin.name, name))
            return copy;
    }
    return NULL;
}

/* The owner's CIPs bind a copy too. This site can neither charge its prices nor keep its limits. */
static OrcaDecision decide_for_owner(const OrcaFederation *federation, OrcaQuestion question,
                                     const DataCopy *copy)
{
    question.origin = copy->source.original;
    question.owner = question.origin->site;
    question.withdrawn = (const char *const *)copy->withdrawn;

    OrcaDecision decision = orca_agreements_decide(federation->agreements, &question);
    decision.allowed &= decision.price_per_gb == 0 &&
                        decision.quota_organization == ORCA_NO_INDEX &&
                        !isfinite(decision.bytes_per_s);
    return decision;
}

OrcaDecision access_check(const OrcaFederation *federation, OrcaQuestion question)
{
    question.owner = federation->site;
    question.now_ns = federation->now_ns;
    question.withdrawn = (const char *const *)federation->withdrawn->pdata;

    const DataCopy *copy =
        question.origin != NULL ? access_find_copy(federation, question.origin->name) : NULL;
    OrcaDecision owners = copy != NULL ? decide_for_owner(federation, question, copy)
                                       : (OrcaDecision){.allowed = TRUE};
    return owners.allowed ? orca_agreements_decide(federation->agreements, &question) : owners;
}

void access_log(OrcaFederation *federation, const char *requester, const char *request,
                const char *subject, gboolean allowed, const char *term)
{
    g_autofree char *asked = g_strjoin("\n", requester, request, subject, NULL);
    g_autofree char *answer = g_strconcat(allowed ? "+" : "-", term, NULL);

    if (g_strcmp0(g_hash_table_lookup(federation->decided, asked), answer) == 0)
        return;
    g_hash_table_replace(federation->decided, g_steal_pointer(&asked), g_steal_pointer(&answer));
    federation->refusals += allowed || !is_measured(federation) ? 0 : 1;
    federation_record(federation,
                      (OrcaRecord){ORCA_RECORD_DECISION, .peer = requester, .name = request,
                                   .subject = subject, .detail = term,
                                   .outcome = allowed ? ORCA_OUTCOME_DONE : ORCA_OUTCOME_REFUSED});
}

OrcaDecision access_check_and_log(OrcaFederation *federation, OrcaQuestion question,
                                  const char *subject)
{
    OrcaDecision decision = access_check(federation, question);

    if (question.asker != federation->site || !decision.allowed)
        access_log(federation, site_name(federation, question.asker), orca_ask_names[question.ask],
                   subject, decision.allowed, decision.term);
    return decision;
}

void access_follow_clock(OrcaFederation *federation)
{
    if (!timer_expired(federation, federation->terms_change_ns))
        return;

    int64_t next_ns = orca_agreements_next_change_ns(federation->agreements, federation->now_ns);
    FOR_EACH_VALUE (const OrcaSource, source, federation->inventory->sources) {
        if (source->from_ns > federation->now_ns)
            next_ns = MIN(next_ns, source->from_ns);
        if (source->until_ns > federation->now_ns)
            next_ns = MIN(next_ns, source->until_ns);
    }
    federation->terms_version++;
    federation->terms_change_ns = next_ns;
    timer_expired(federation, next_ns);
}

void access_serve(OrcaFederation *federation, uint32_t orchestrator, const OrcaRequest *request)
{
    if (!orca_agreements_grants_by(federation->agreements, federation->site, request->name)) {
        federation_answer(
            federation, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
            "this site grants nothing by that name; give a CIP's name, or \"cip/term\"");
        return;
    }
    for (guint i = federation->withdrawn->len - 1; i-- > 0;) {
        if (g_str_equal(federation->withdrawn->pdata[i], request->name))
            g_ptr_array_remove_index(federation->withdrawn, i);
    }
    if (!request->honoured)
        g_ptr_array_insert(federation->withdrawn, 0, g_strdup(request->name));
    federation->terms_version++;
    federation_answer(federation, orchestrator, request->action, ORCA_OUTCOME_DONE, "");
}
