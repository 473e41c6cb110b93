/* Appends JSON values to a string, the same in every locale. It needs GLib alone. */
#pragma once

#include <glib.h>

/* Quotes and escapes `text`. Invalid UTF-8 is replaced. */
void json_append_text(GString *json, const char *text);

/* An array of `texts`, which end with NULL and may be NULL. */
void json_append_texts(GString *json, const char *const *texts);

/* `format` is like "%.15g". A number that is not finite becomes null. */
void json_append_rounded(GString *json, const char *format, double number);

/* With enough digits to be read back exactly. */
static inline void json_append_number(GString *json, double number)
{
    json_append_rounded(json, "%.17g", number);
}
