/* Checks the settings that a user gave against those that a plugin declares. */
#pragma once

#include <glib.h>
#include <orca/plugin.h>

typedef struct OrcaParams OrcaParams;

/* `declared` may be NULL. `given` is a NULL-terminated list of "name=value", later ones winning.
 * `owner` is for messages: "policy 'ds2'". Errors read "cause; fix". */
OrcaParams *orca_params_new(const OrcaParam *declared, const char *const *given, const char *owner,
                            GError **error);
void orca_params_free(OrcaParams *params);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OrcaParams, orca_params_free)

/* Borrowed; NULL if it was not declared. */
const OrcaValue *orca_params_get(const OrcaParams *params, const char *name);

/* The declaration of this name, or NULL. `declared` may be NULL. */
const OrcaParam *orca_params_declared(const OrcaParam *declared, const char *name);

/* true, false, yes, no, on, off, 1 or 0, in any case. */
gboolean orca_parse_flag(const char *text, gboolean *flag, GError **error);
