/* For making text: printf formats, and strings that may be NULL. */
#pragma once

#include <glib.h>

/* What the parameter `format` and the arguments after it give. Free it with g_free(). */
#define FORMATTED(format)                                                                          \
    __extension__({                                                                                \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = g_strdup_vprintf(format, arguments_);                                        \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })

static inline const char *or_empty(const char *text)
{
    return text != NULL ? text : "";
}
