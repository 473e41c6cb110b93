/* The state of reading one file: the user's options going in, notes and open choices coming out. */
#pragma once

#include "base/error.h"
#include "base/quantity.h"

/* Something that the file does not say and that we will not guess. */
typedef struct {
    char *question;
    const char *option;
    char **answers; /* reading goes on with the first */
} TraceChoice;

typedef struct {
    const char *const *options; /* borrowed, as is `where` */
    const char *where;
    char *path;         /* NULL without a `file` option */
    gboolean inspects;  /* for `spyhop trace`, which replays nothing */
    GPtrArray *notes;   /* of char * */
    GPtrArray *choices; /* of TraceChoice * */
} Reading;

/* Refuses options that are not among `names`. Call reading_clear() whatever it returns. */
gboolean reading_init(Reading *reading, const char *const *options, const char *const *names,
                      const char *folder, const char *where, GError **error);
void reading_clear(Reading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reading, reading_clear)

/* The option's value, or NULL. */
const char *reading_text(const Reading *reading, const char *name);

/* These leave `value` alone when the option is absent. */
gboolean reading_duration(const Reading *reading, const char *name, int64_t *value, GError **error);
gboolean reading_period(const Reading *reading, const char *name, int64_t *value, GError **error);
gboolean reading_rate(const Reading *reading, const char *name, double *value, GError **error);
gboolean reading_number(const Reading *reading, const char *name, double least, double most,
                        double *value, GError **error);
gboolean reading_seed(const Reading *reading, uint64_t *value, GError **error);
gboolean reading_word(const Reading *reading, const char *name, const char *const *words,
                      int *value, GError **error);
gboolean reading_flag(const Reading *reading, const char *name, gboolean *value, GError **error);

/* When a trace of one `pass_ns` ends under the `loop` option; NEVER_NS if it does not. */
gboolean reading_loop(const Reading *reading, int64_t pass_ns, int64_t *end_ns, GError **error);

/* Blames an option. Returns FALSE. */
gboolean reading_refuse(const Reading *reading, const char *name, GError **error,
                        const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Refuses the first of `names` that is given, since it means nothing for `subject`. */
gboolean reading_forbid(const Reading *reading, const char *const *names, const char *subject,
                        GError **error);

void reading_note(Reading *reading, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Notes "3 `what`" unless `count` is 0; `one` and `many` are the two forms of the sentence. */
void reading_note_count(Reading *reading, uint64_t count, const char *one, const char *many);

void reading_ask(Reading *reading, const char *question, const char *option,
                 const char *const *answers);

/* Turns open choices into an error. */
gboolean reading_settled(const Reading *reading, GError **error);

/* A copy of the notes, for g_strfreev(). */
char **reading_copy_notes(const Reading *reading);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
