/* For functions that take a printf format. */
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
