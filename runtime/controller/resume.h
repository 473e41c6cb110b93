/* What a controller leaves for a successor besides its journal's entries. */
#pragma once

#include "runtime/controller/controller.h"

/* Opens the journal, if the run has one, and begins to replay it if this is a successor. */
gboolean resume_begin(Controller *controller, GError **error);
Scratch *resume_open_scratch(const Controller *controller, GError **error);

/* What has to be the same for a successor, in the private folder. NULL if this is the first. */
char *resume_load(const Controller *controller, const char *name);
gboolean resume_save(const Controller *controller, const char *name, const char *text,
                     GError **error);
Keyring *resume_keys(const Controller *controller, const char *name, GError **error);
