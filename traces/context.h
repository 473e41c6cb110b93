/* The state of reading one file: the user's options going in, notes and open choices coming out. */
#pragma once

#include "base/error.h"
#include "base/quantity.h"
#include "traces/summary.h"

/* An open choice: something that the file does not say and that we will not guess. */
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
} TraceContext;

/* Refuses options that are not among `names`. Call context_clear() whatever it returns. */
gboolean context_init(TraceContext *context, const char *const *options, const char *const *names,
                      const char *folder, const char *where, GError **error);
void context_clear(TraceContext *context);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TraceContext, context_clear)

/* The option's value, or NULL. */
const char *context_text(const TraceContext *context, const char *name);

/* These leave `value` alone when the option is absent. A period is a duration above 0. */
gboolean context_duration(const TraceContext *context, const char *name, int64_t *value,
                          GError **error);
gboolean context_period(const TraceContext *context, const char *name, int64_t *value,
                        GError **error);
gboolean context_rate(const TraceContext *context, const char *name, double *value, GError **error);
gboolean context_number(const TraceContext *context, const char *name, double min, double max,
                        double *value, GError **error);
gboolean context_seed(const TraceContext *context, uint64_t *value, GError **error);
gboolean context_word(const TraceContext *context, const char *name, const char *const *words,
                      int *value, GError **error);
gboolean context_flag(const TraceContext *context, const char *name, gboolean *value,
                      GError **error);

/* When a trace of one `pass_ns` ends under the `loop` option; NEVER_NS if it does not. */
gboolean context_loop(const TraceContext *context, int64_t pass_ns, int64_t *end_ns,
                      GError **error);

/* Sets an error about an option. Returns FALSE. */
gboolean context_refuse(const TraceContext *context, const char *name, GError **error,
                        const char *format, ...) G_GNUC_PRINTF(4, 5);

/* Refuses the first of `names` that is given, since it means nothing for `subject`. */
gboolean context_forbid(const TraceContext *context, const char *const *names, const char *subject,
                        GError **error);

void context_note(TraceContext *context, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Notes "3 `what`" unless `count` is 0; `one` and `many` are the two forms of the sentence. */
void context_note_count(TraceContext *context, uint64_t count, const char *one, const char *many);

/* Adds an open choice. */
void context_ask(TraceContext *context, const char *question, const char *option,
                 const char *const *answers);

/* Once the file is read: gives `summary` the path, the notes and the choices. Unless the trace is
 * only inspected, it refuses open choices and hashes the file. */
gboolean context_finish(const TraceContext *context, TraceSummary *summary, GError **error);

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
