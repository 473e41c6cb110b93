/* Routes and deep copies of requests. */
#include "orca/site/request.h"

#include "base/error.h"

G_STATIC_ASSERT(ORCA_REQUEST_KINDS <= 32); /* ORCA_OF() gives each a bit */

OrcaRequestRoute orca_request_route(const OrcaRequest *request)
{
#define ROUTE(kind, call, name, route, ...) [ORCA_REQUEST_##kind] = ORCA_ROUTE_##route,
    static const OrcaRequestRoute routes[ORCA_REQUEST_KINDS] = {ORCA_ACTIONS(ROUTE)};

    ORCA_CHECK(request->kind < ORCA_REQUEST_KINDS);
    return routes[request->kind];
}

static const char *const *copy_list(const char *const *list)
{
    return (const char *const *)g_strdupv((char **)list);
}

OrcaRequest orca_request_copy(const OrcaRequest *request)
{
    OrcaRequest copy = *request;
    OrcaSubmission *submission = &copy.submit.submission;

    copy.name = g_strdup(request->name);
    copy.text = g_strdup(request->text);
    copy.arguments = copy_list(request->arguments);
    if ((1U << request->kind & ORCA_OF_STARTS) == 0)
        return copy;
    submission->params = copy_list(submission->params);
    submission->fusion = copy_list(submission->fusion);
    if (submission->application != NULL)
        submission->application = orca_node_copy(submission->application);
    if (copy.submit.state != NULL)
        g_bytes_ref(copy.submit.state);
    return copy;
}

void orca_request_clear(OrcaRequest *copy)
{
    const OrcaSubmission *submission = &copy->submit.submission;

    g_free((char *)copy->name);
    g_free((char *)copy->text);
    g_strfreev((char **)copy->arguments);
    if ((1U << copy->kind & ORCA_OF_STARTS) == 0)
        return;
    g_clear_pointer(&copy->submit.state, g_bytes_unref);
    g_strfreev((char **)submission->params);
    g_strfreev((char **)submission->fusion);
    if (submission->application != NULL)
        orca_node_free((OrcaNode *)submission->application);
}
