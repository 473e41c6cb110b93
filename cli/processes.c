/* The internal commands that a real run starts: the process of a PE, an orchestrator or a site. */
#include "cli/command.h"
#include "runtime/runtime.h"
#include "runtime/sites.h"

static Status serve_pe(char **arguments, GError **error)
{
    guint64 pe;
    guint64 incarnation;

    if (!command_parse_count("PE", arguments[1], 0, G_MAXUINT32, &pe, error) ||
        !command_parse_count("INCARNATION", arguments[2], 0, G_MAXUINT32, &incarnation, error))
        return STATUS_BAD_INPUT;
    return runtime_serve_pe(arguments[0], (uint32_t)pe, (uint32_t)incarnation, error)
               ? STATUS_DONE
               : STATUS_BROKE;
}

const Command pe_process_command = {
    .name = "pe",
    .usage = "AGENT PE INCARNATION [NAME]",
    .min_arguments = 3,
    .max_arguments = 4,
    .run = serve_pe,
};

static Status serve_policy(char **arguments, GError **error)
{
    guint64 number;

    if (!command_parse_count("NUMBER", arguments[1], 0, G_MAXUINT32, &number, error))
        return STATUS_BAD_INPUT;
    return runtime_serve_policy(arguments[0], (uint32_t)number, error) ? STATUS_DONE : STATUS_BROKE;
}

const Command policy_process_command = {
    .name = "orchestrator",
    .usage = "CONTROLLER NUMBER [NAME]",
    .min_arguments = 2,
    .max_arguments = 3,
    .run = serve_policy,
};

static Status serve_site(char **arguments, GError **error)
{
    guint64 site;

    if (!command_parse_count("NUMBER", arguments[1], 0, G_MAXUINT32, &site, error))
        return STATUS_BAD_INPUT;
    return sites_serve(arguments[0], (uint32_t)site, error) ? STATUS_DONE : STATUS_BROKE;
}

const Command site_process_command = {
    .name = "site",
    .usage = "RUN NUMBER [NAME]",
    .min_arguments = 2,
    .max_arguments = 3,
    .run = serve_site,
};
