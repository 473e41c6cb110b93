/* Puts questions to this site's own copy of the CIPs, logs the answers, and follows changes. */
#include "orca/federation/state.h"

OrcaVerdict terms_consult(const OrcaEnvoy *envoy, OrcaQuestion question)
{
    question.owner = envoy->site;
    question.now_ns = envoy->now_ns;
    question.withdrawn = (const char *const *)envoy->withdrawn->pdata;
    return orca_charter_decide(envoy->charter, &question);
}

void terms_log(OrcaEnvoy *envoy, const char *requester, const char *request, const char *subject,
               gboolean allowed, const char *term)
{
    g_autofree char *asked = g_strjoin("\n", requester, request, subject, NULL);
    g_autofree char *answer = g_strconcat(allowed ? "+" : "-", term, NULL);

    if (g_strcmp0(g_hash_table_lookup(envoy->decided, asked), answer) == 0)
        return;
    g_hash_table_replace(envoy->decided, g_steal_pointer(&asked), g_steal_pointer(&answer));
    envoy->refusals += allowed || !is_measured(envoy) ? 0 : 1;
    envoy_record(envoy,
                 (OrcaRecord){ORCA_RECORD_DECISION, .peer = requester, .name = request,
                              .subject = subject, .detail = term,
                              .outcome = allowed ? ORCA_OUTCOME_DONE : ORCA_OUTCOME_REFUSED});
}

OrcaVerdict terms_decide(OrcaEnvoy *envoy, OrcaQuestion question, const char *subject)
{
    OrcaVerdict verdict = terms_consult(envoy, question);

    if (question.asker != envoy->site || !verdict.allowed)
        terms_log(envoy, site_name(envoy, question.asker), orca_ask_names[question.ask], subject,
                  verdict.allowed, verdict.term);
    return verdict;
}

void terms_follow_clock(OrcaEnvoy *envoy)
{
    if (!is_due(envoy, envoy->terms_change_ns))
        return;

    int64_t next_ns = orca_charter_next_change_ns(envoy->charter, envoy->now_ns);
    for (guint i = 0; i < envoy->holdings->sources->len; i++) {
        const OrcaSource *source = &g_array_index(envoy->holdings->sources, OrcaSource, i);

        if (source->from_ns > envoy->now_ns)
            next_ns = MIN(next_ns, source->from_ns);
        if (source->until_ns > envoy->now_ns)
            next_ns = MIN(next_ns, source->until_ns);
    }
    envoy->terms_version++;
    envoy->terms_change_ns = next_ns;
    is_due(envoy, next_ns);
}

void terms_serve(OrcaEnvoy *envoy, uint32_t orchestrator, const OrcaRequest *request)
{
    if (!orca_charter_grants_by(envoy->charter, envoy->site, request->name)) {
        envoy_answer(envoy, orchestrator, request->action, ORCA_OUTCOME_REFUSED,
                     "this site grants nothing by that name; give a CIP's name, or \"cip/term\"");
        return;
    }
    for (guint i = envoy->withdrawn->len - 1; i-- > 0;) {
        if (g_str_equal(envoy->withdrawn->pdata[i], request->name))
            g_ptr_array_remove_index(envoy->withdrawn, i);
    }
    if (!request->on)
        g_ptr_array_insert(envoy->withdrawn, 0, g_strdup(request->name));
    envoy->terms_version++;
    envoy_answer(envoy, orchestrator, request->action, ORCA_OUTCOME_DONE, "");
}

/* One that reads or writes this site's files or sockets is for others only if it is listed. */
gboolean terms_has_installed(const OrcaEnvoy *envoy, const OrcaOperatorKind *kind)
{
    const char *const *kinds = (const char *const *)envoy->holdings->kinds;

    if (kinds != NULL)
        return g_strv_contains(kinds, kind->name);
    for (const OrcaParam *param = kind->params; param != NULL && param->name != NULL; param++) {
        if (param->type == ORCA_PARAM_FILE)
            return FALSE;
    }
    return kind->io == NULL && kind->role != ORCA_ROLE_READER;
}
