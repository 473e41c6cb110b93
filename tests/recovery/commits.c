/* Committed output is in its file once, whenever the committer dies, and nothing else is touched.
 */
#include <unistd.h>

#include "io/committer.h"
#include "orca/model/checkpoint.h"
#include "tests/support/trial.h"

static guint warnings;

static void count_warning(G_GNUC_UNUSED OrcaRecorder *recorder, const OrcaRecord *record)
{
    warnings += record->kind == ORCA_RECORD_WARNING;
}

static GBytes *blob_of(const char *rows)
{
    GByteArray *pieces = g_byte_array_new();

    if (rows != NULL)
        orca_blob_add_output(pieces, 0, &(OrcaOutput){"a\tb.csv", "n\n", 2, rows, strlen(rows)});
    return g_byte_array_free_to_bytes(pieces);
}

/* Each command goes to a new committer, as after a restart. NULL `rows` roll back. */
static void apply(Trial *trial, const char *job, uint32_t checkpoint, const char *rows)
{
    OrcaRecorder recorder = {.record = count_warning};
    RunPlan plan = {.folder = trial->folder, .recorder = &recorder};
    Committer *committer = committer_new(&plan);
    g_autoptr(GBytes) blob = blob_of(rows);
    OrcaCommand command = {rows != NULL ? ORCA_COMMAND_COMMIT : ORCA_COMMAND_ROLL_BACK,
                           .job = (uint32_t)job[0], .text = job, .checkpoint = checkpoint,
                           .blob = blob};
    g_assert_true(committer_apply(committer, 0, &command, NULL));
    committer_free(committer);
}

static void expect(Trial *trial, const char *text)
{
    g_assert_cmpstr(trial_read(trial, "a\tb.csv"), ==, text);
}

static GString *synced;

int __real_fdatasync(int descriptor);
int __wrap_fdatasync(int descriptor);

/* Notes each file's name and size. */
int __wrap_fdatasync(int descriptor)
{
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", descriptor);
    g_autofree char *path = g_file_read_link(link, NULL);

    g_string_append_printf(synced, "%s:%s ", strrchr(path, '/') + 1,
                           lseek(descriptor, 0, SEEK_END) > 0 ? "written" : "empty");
    return __real_fdatasync(descriptor);
}

/* As a site whose job began at the time `token`. */
static void apply_fenced(Trial *trial, int64_t token, uint32_t checkpoint, const char *rows)
{
    RunPlan plan = {.folder = trial->folder, .recorder = &(OrcaRecorder){.record = count_warning}};
    Committer *committer = committer_new_durable(&plan, "log");
    g_autoptr(GBytes) blob = blob_of(rows);
    OrcaCommand command = {rows != NULL ? ORCA_COMMAND_COMMIT : ORCA_COMMAND_ROLL_BACK,
                           .site = (uint32_t)token, .text = "A", .checkpoint = checkpoint,
                           .blob = blob};

    g_assert_true(committer_apply_fenced(committer, 0, &command, token, NULL));
    committer_free(committer);
}

static void test_fencing(void)
{
    g_autoptr(Trial) trial = trial_new();

    synced = g_string_new("");
    apply_fenced(trial, 1, 1, "1\n");
    g_assert_cmpstr(synced->str, ==, "log.fence:written log:written a\tb.csv:written ");
    apply_fenced(trial, 1, 2, "2\n");
    apply_fenced(trial, 9, 1, NULL);
    apply_fenced(trial, 1, 3, "3\n");
    expect(trial, "n\n1\n");
    apply_fenced(trial, 9, 2, "2\n3\n");
    apply_fenced(trial, 1, 0, NULL);
    expect(trial, "n\n1\n2\n3\n");
    g_string_free(synced, TRUE);
}

static void test_torn_line(void)
{
    g_autoptr(Trial) trial = trial_new();

    apply(trial, "A", 1, "1\n");

    g_autofree char *torn = g_strconcat(trial_read(trial, ".commits"), "half a li", NULL);
    trial_write(trial, ".commits", torn);
    apply(trial, "A", 2, "2\n");
    apply(trial, "A", 1, NULL);
    expect(trial, "n\n1\n");
}

static void test_later_rows(void)
{
    g_autoptr(Trial) trial = trial_new();
    RunPlan plan = {.folder = trial_path(trial, "later"),
                    .recorder = &(OrcaRecorder){.record = count_warning}};
    Committer *committer = committer_new(&plan);

    apply(trial, "A", 1, "1\n");
    warnings = 0;
    g_assert_true(committer_inherit(committer, trial->folder, TRUE, NULL));
    g_assert_cmpuint(warnings, ==, 0);
    trial_write(trial, "a\tb.csv", "n\n1\n2\n");
    g_assert_true(committer_inherit(committer, trial->folder, TRUE, NULL));
    g_assert_cmpuint(warnings, ==, 1);
    committer_free(committer);
}

static void test_repeats(void)
{
    g_autoptr(Trial) trial = trial_new();

    apply(trial, "A", 1, "1\n2\n");
    apply(trial, "A", 2, "3\n4\n");
    for (off_t size = 10; size >= 6; size--) {
        g_assert_no_errno(truncate(trial_path(trial, "a\tb.csv"), size));
        apply(trial, "A", 1, "1\n2\n");
        apply(trial, "A", 2, "3\n4\n");
        expect(trial, "n\n1\n2\n3\n4\n");
    }
    apply(trial, "A", 1, NULL);
    expect(trial, "n\n1\n2\n");
    apply(trial, "A", 0, NULL);
    apply(trial, "A", 1, "1\n");
    expect(trial, "n\n1\n");
}

static void test_others_rows_stay(void)
{
    g_autoptr(Trial) trial = trial_new();

    trial_write(trial, "a\tb.csv", "old\n");
    apply(trial, "A", 1, "1\n");
    apply(trial, "A", 0, NULL);
    expect(trial, "old\n");
    g_assert_cmpuint(warnings, ==, 0);

    apply(trial, "A", 2, "1\n");
    apply(trial, "B", 2, "x\n");
    apply(trial, "A", 0, NULL);
    expect(trial, "old\n1\nx\n");
    g_assert_cmpuint(warnings, ==, 1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/commits/repeats", test_repeats);
    g_test_add_func("/commits/others", test_others_rows_stay);
    g_test_add_func("/commits/fencing", test_fencing);
    g_test_add_func("/commits/torn-line", test_torn_line);
    g_test_add_func("/commits/later-rows", test_later_rows);
    return g_test_run();
}
