/* One worker process of a hunt: simulates the scenarios that it is sent, and says what happened.
 * A policy or an assertion may end it, which is then a finding. */
#include <errno.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/each.h"
#include "base/folder.h"
#include "base/quantity.h"
#include "experiment/expect.h"
#include "experiment/hunt/hunt.h"
#include "plugins/compile.h"

/* Why it is inconclusive, the duration, failures, expectations' values, and spans. */
#define SPAN_TYPE "(stxxmsmsmsums)"
#define OUTCOME_TYPE "(msxa(us)ada" SPAN_TYPE ")"

enum {
    KIND,
    WORDS,
    START,
    END,
    SITE,
    JOB,
    OPERATOR,
    REPLICA,
    HOST
};

static void clear_failure(void *failure)
{
    g_free(((Failure *)failure)->message);
}

Outcome *outcome_new(void)
{
    Outcome *outcome = g_new0(Outcome, 1);

    outcome->failures = g_array_new(FALSE, FALSE, sizeof(Failure));
    g_array_set_clear_func(outcome->failures, clear_failure);
    outcome->transitions = g_array_new(FALSE, FALSE, sizeof(Span));
    outcome->placements = g_array_new(FALSE, FALSE, sizeof(Span));
    outcome->values = g_array_new(FALSE, FALSE, sizeof(double));
    return outcome;
}

void outcome_free(Outcome *outcome)
{
    if (outcome == NULL)
        return;
    g_array_unref(outcome->failures);
    g_array_unref(outcome->transitions);
    g_array_unref(outcome->placements);
    g_array_unref(outcome->values);
    g_free(outcome->inconclusive_reason);
    g_free(outcome);
}

void outcome_add_failure(Outcome *outcome, guint expectation, const char *message)
{
    Failure failure = {expectation, g_utf8_make_valid(message, -1)};

    g_array_append_val(outcome->failures, failure);
}

static uint64_t hash_of_words(const char *text)
{
    g_autoptr(GString) letters = g_string_new(NULL);

    for (; *text != '\0'; text++) {
        if (g_ascii_isalpha(*text))
            g_string_append_c(letters, *text);
    }
    return hash_bytes(letters->str, letters->len);
}

const Failure *outcome_find(const Outcome *outcome, const Failure *like)
{
    FOR_EACH_VALUE (const Failure, failure, outcome->failures) {
        if (failure->expectation == like->expectation &&
            (like->expectation != FAILURE_BROKE ||
             hash_of_words(failure->message) == hash_of_words(like->message)))
            return failure;
    }
    return NULL;
}

static gboolean transfer(int descriptor, char *data, size_t size, gboolean writing)
{
    while (size > 0) {
        ssize_t done = writing ? write(descriptor, data, size) : read(descriptor, data, size);

        if (done <= 0 && !(done < 0 && errno == EINTR))
            return FALSE;
        data += MAX(done, 0);
        size -= (size_t)MAX(done, 0);
    }
    return TRUE;
}

gboolean frame_put(int descriptor, const void *data, size_t size)
{
    uint32_t length = (uint32_t)size;

    return transfer(descriptor, (char *)&length, sizeof length, TRUE) &&
           transfer(descriptor, (char *)data, size, TRUE);
}

GBytes *frame_take(int descriptor)
{
    uint32_t length = 0;

    if (!transfer(descriptor, (char *)&length, sizeof length, FALSE))
        return NULL;

    g_autofree char *data = g_try_malloc(MAX(length, 1));
    if (data == NULL || !transfer(descriptor, data, length, FALSE))
        return NULL;
    return g_bytes_new_take(g_steal_pointer(&data), length);
}

static void add_span(Outcome *outcome, Span span)
{
    static const char *const alive[] = {"starting", "running", "retiring", NULL};
    Target *target = &span.target;

    span.kind = g_intern_string(span.kind);
    *target = (Target){g_intern_string(target->site), g_intern_string(target->job),
                       g_intern_string(target->operator_name), g_intern_string(target->host),
                       target->replica};
    if (g_strv_contains(alive, span.kind) && span.start_ns < span.end_ns)
        g_array_append_val(outcome->placements, span);
    if (!g_str_equal(span.kind, "running"))
        g_array_append_val(outcome->transitions, span);
}

Outcome *outcome_decode(GBytes *frame)
{
    g_autoptr(GVariant) reply =
        g_variant_new_from_bytes(G_VARIANT_TYPE(OUTCOME_TYPE), frame, FALSE);
    g_autoptr(GVariantIter) failures = NULL;
    g_autoptr(GVariantIter) values = NULL;
    g_autoptr(GVariantIter) spans = NULL;
    Outcome *outcome = outcome_new();
    Failure failure;
    Span span;

    g_variant_get(reply, OUTCOME_TYPE, &outcome->inconclusive_reason, &outcome->duration_ns,
                  &failures, &values, &spans);
    while (g_variant_iter_next(failures, "(u&s)", &failure.expectation, &failure.message))
        outcome_add_failure(outcome, failure.expectation, failure.message);
    for (double value; g_variant_iter_next(values, "d", &value);)
        g_array_append_val(outcome->values, value);
    while (g_variant_iter_next(spans, "(&stxxm&sm&sm&sum&s)", &span.kind, &span.label,
                               &span.start_ns, &span.end_ns, &span.target.site, &span.target.job,
                               &span.target.operator_name, &span.target.replica, &span.target.host))
        add_span(outcome, span);
    return outcome;
}

static int64_t nanoseconds(double seconds)
{
    return llround(fmin(seconds * (double)NS_PER_S, (double)NEVER_NS));
}

static void list_spans(Store *store, int64_t run_id, GVariantBuilder *spans)
{
    g_autoptr(Query) row = store_query(store, "hunt_spans", CELLS(cell_int(run_id)));

    while (query_next(row)) {
        g_autofree char *words = g_strconcat(query_text(row, KIND), query_text(row, WORDS), NULL);
        gboolean of_replica = !isnan(query_real(row, REPLICA));

        g_variant_builder_add(
            spans, SPAN_TYPE, query_text(row, KIND), hash_of_words(words),
            nanoseconds(query_real(row, START)), nanoseconds(query_real(row, END)),
            query_text(row, SITE), query_text(row, JOB), query_text(row, OPERATOR),
            of_replica ? (uint32_t)query_int(row, REPLICA) : ORCA_NO_INDEX, query_text(row, HOST));
    }
}

static void list_expectations(Store *store, int64_t run_id, GVariantBuilder *failures,
                              GVariantBuilder *values)
{
    g_autoptr(Query) row = store_query(store, "expectations", CELLS(cell_int(run_id)));

    for (guint number = 0; query_next(row); number++) {
        g_autofree char *failure = query_int(row, EXPECT_PASSED) ? NULL : expect_describe(row);

        g_variant_builder_add(values, "d", query_real(row, EXPECT_VALUE));
        if (failure != NULL)
            g_variant_builder_add(failures, "(us)", number, failure);
    }
}

/* A scenario that is refused, by the loader or by the engine, has shown nothing. Nor has one whose
 * results could not be stored or read: that is our fault, not the policy's. */
static GVariant *simulate(Store *store, const char *xml, const char *path, const World *world,
                          gboolean *ok)
{
    GVariantBuilder failures = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(us)"));
    GVariantBuilder values = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ad"));
    GVariantBuilder spans = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" SPAN_TYPE));
    g_autoptr(GError) error = NULL;
    g_autoptr(Launch) launch = launch_prepare_text(xml, path, &(LaunchSettings){0}, &error);
    double duration_s = 0;

    if (launch != NULL) {
        launch->scenario->setup->checks_invariants = TRUE;
        if (launch_simulate(launch, store, world, &error)) {
            duration_s = store_number(store, "condition_run", CELLS(cell_int(launch->run_id)));
            list_expectations(store, launch->run_id, &failures, &values);
            list_spans(store, launch->run_id, &spans);
            store_check(store, &error);
        }
    }

    g_autofree char *cause = error != NULL ? g_utf8_make_valid(error->message, -1) : NULL;
    gboolean broke = launch != NULL && g_error_matches(error, SPYHOP_ERROR, SPYHOP_ERROR_RUN);
    if (store_has_failed(store)) {
        g_variant_builder_clear(&failures);
        g_variant_builder_init(&failures, G_VARIANT_TYPE("a(us)"));
        broke = FALSE;
    }
    *ok = !broke;
    if (broke)
        g_variant_builder_add(&failures, "(us)", FAILURE_BROKE, cause);
    return g_variant_new(OUTCOME_TYPE, broke ? NULL : cause, nanoseconds(duration_s), &failures,
                         &values, &spans);
}

/* After a run that broke, the process ends: a policy may have damaged its memory. */
gboolean hunt_serve_trials(const char *path, const World *world, int replies, GError **error)
{
    g_autofree char *folder = g_dir_make_tmp("trial-XXXXXX", error);
    gboolean ok = TRUE;

    if (folder == NULL || chdir(folder) != 0)
        return FALSE;
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
    compile_once_only();

    g_autoptr(Store) store = store_open(NULL, STORE_CREATE, error);
    if (store == NULL)
        return FALSE;
    while (ok) {
        g_autoptr(GBytes) frame = frame_take(STDIN_FILENO);
        if (frame == NULL)
            break;

        g_autofree char *xml = g_strndup(g_bytes_get_data(frame, NULL), g_bytes_get_size(frame));
        g_autoptr(GVariant) reply = simulate(store, xml, path, world, &ok);
        folder_empty(folder);
        store_clear(store);
        if (store_has_failed(store)) {
            store_close(g_steal_pointer(&store));
            store = store_open(NULL, STORE_CREATE, NULL);
            ORCA_CHECK(store != NULL);
        }
        ok &= frame_put(replies, g_variant_get_data(reply), g_variant_get_size(reply));
    }
    return TRUE;
}
