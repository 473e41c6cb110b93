/* Prints a line to standard error for each action, outcome, hold and warning. */
#include <stdio.h>
#include <unistd.h>

#include "base/format.h"
#include "connect/steering.h"
#include "orca/service/service.h"

static char *describe(DecisionLog *log, const OrcaRecord *record)
{
    const char *outcome = orca_outcome_name(record->outcome);
    const char *subject = or_empty(record->subject);
    const char *detail = or_empty(record->detail);

    if (record->kind == ORCA_RECORD_ACTION)
        return g_strdup_printf("action %" G_GUINT64_FORMAT ": %s %s %s", record->seq, record->name,
                               subject, detail);
    if (record->kind == ORCA_RECORD_OUTCOME) {
        log->outcomes[record->outcome]++;
        return g_strdup_printf("action %" G_GUINT64_FORMAT " %s %s", record->seq, outcome, detail);
    }
    if (record->kind == ORCA_RECORD_HOLD)
        return g_strdup_printf("hold %s %s", subject, detail);
    if (record->kind == ORCA_RECORD_WARNING)
        return g_strdup_printf("warning %s: %s", record->name, detail);
    return NULL;
}

static void take_record(OrcaRecorder *recorder, const OrcaRecord *record)
{
    DecisionLog *log = (DecisionLog *)recorder;
    g_autofree char *line = describe(log, record);

    log->next->record(log->next, record);
    if (line == NULL)
        return;

    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *date = g_date_time_format(now, "%FT%TZ");
    const char *over_progress_bar = isatty(STDERR_FILENO) ? "\r\033[K" : "";
    fprintf(stderr, "%s%s %s\n", over_progress_bar, date,
            g_strchomp(g_strdelimit(line, "\r\n\033", ' ')));
}

DecisionLog decision_log_begin(OrcaRecorder *next)
{
    return (DecisionLog){{.record = take_record}, next, .outcomes = {0}};
}
