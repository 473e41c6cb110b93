/* Writes the JSON object that is the detail of an event or an action. */
#pragma once

#include <glib.h>

GString *orca_detail_new(void);

/* These add a member and return `detail`. Invalid UTF-8 is replaced; a number that is not finite
 * becomes null. */
GString *orca_detail_text(GString *detail, const char *name, const char *text);
GString *orca_detail_number(GString *detail, const char *name, double value);
GString *orca_detail_texts(GString *detail, const char *name, const char *const *texts);

/* Adds a member whose value is JSON already. */
GString *orca_detail_json(GString *detail, const char *name, const char *json);

/* Takes `detail`, which may be NULL for an empty one. Free the result with g_free(). */
char *orca_detail_end(GString *detail);
