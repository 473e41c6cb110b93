/* The internal command that a real run starts for each of several sites. */
#include "cli/command.h"
#include "runtime/sites.h"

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
