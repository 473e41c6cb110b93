/* Deep copies of requests. */
#include "orca/site/request.h"

static const char *const *copy_list(const char *const *list)
{
    return (const char *const *)g_strdupv((char **)list);
}

OrcaRequest orca_request_copy(const OrcaRequest *request)
{
    OrcaRequest copy = *request;

    copy.name = g_strdup(request->name);
    copy.text = g_strdup(request->text);
    copy.arguments = copy_list(request->arguments);
    copy.submission.params = copy_list(request->submission.params);
    copy.submission.fusion = copy_list(request->submission.fusion);
    if (request->submission.application != NULL)
        copy.submission.application = orca_node_copy(request->submission.application);
    if (request->state != NULL)
        g_bytes_ref(request->state);
    return copy;
}

void orca_request_clear(OrcaRequest *copy)
{
    g_free((char *)copy->name);
    g_free((char *)copy->text);
    g_clear_pointer(&copy->state, g_bytes_unref);
    g_strfreev((char **)copy->arguments);
    g_strfreev((char **)copy->submission.params);
    g_strfreev((char **)copy->submission.fusion);
    if (copy->submission.application != NULL)
        orca_node_free((OrcaNode *)copy->submission.application);
}
