/* A string that grows. All zeros is an empty one. */
#pragma once

#include <stdlib.h>
#include <string.h>

typedef struct {
    char *chars; /* ends with NUL once anything was added; free() it */
    size_t length;
    size_t room;
} Text;

static inline void text_add(Text *text, const char *chars, size_t length)
{
    if (text->length + length >= text->room) {
        text->room = 2 * (text->length + length) + 64;

        char *larger = realloc(text->chars, text->room);

        if (larger == NULL)
            abort();
        text->chars = larger;
    }
    memcpy(text->chars + text->length, chars, length);
    text->length += length;
    text->chars[text->length] = '\0';
}

static inline void text_add_string(Text *text, const char *chars)
{
    text_add(text, chars, strlen(chars));
}
