/* What the files of a remote policy share. */
#pragma once

#include <stdio.h>

#include "base/json_text.h"
#include "plugins/remote/remote.h"

struct Remote {
    int socket;
    FILE *input;
    char *line;
    size_t line_size;
    JsonParser *parser;
    GString *output;

    GStringChunk *texts;
    GArray *params;
    const char *interpreter;
    GPtrArray *modules;
    GArray *surveyed; /* the jobs whose surveys go out with each epoch, unasked */
    void (*add_extra)(GString *line, void *data);
    void *extra_data;
    void (*on_debug)(void); /* or NULL */
};

/* Makes the call that `message` names, and appends its answer, if it has one, to the output. */
gboolean remote_call(Remote *remote, Orca *orca, JsonArray *message, GError **error);

void remote_put_ids(GString *line, const OrcaId *ids);
void remote_put_event(GString *line, const OrcaEvent *event);
void remote_put_info(GString *line, const OrcaInfo *info);
void remote_put_survey(GString *line, const OrcaSurvey *survey);
