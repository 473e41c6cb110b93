/* Reads an application's log, in which each entry begins with a date and a time of day. */
#include "traces/table.h"

#include "traces/timestamp.h"

#include <string.h>

#define MAX_TIME_LENGTH 48
#define SAMPLE_LINES 50
#define SYSLOG_LENGTH 15
#define ASSUMED_YEAR 2000 /* it has every day */

enum {
    TIME,
    LEVEL,
    MESSAGE,
};

static const char *const levels[] = {"TRACE", "DEBUG",    "INFO",  "NOTICE", "WARN", "WARNING",
                                     "ERROR", "CRITICAL", "FATAL", "SEVERE", NULL};

/* Syslog's times, like "Jun 14 15:16:01", have no year. */
typedef struct {
    int first_year;
    int year;
    int month; /* of the entry before */
    char time[MAX_TIME_LENGTH + sizeof " 2000"];
} Log;

/* The month, from 1, if `line` begins with such a time; else 0. */
static int syslog_month(const char *line)
{
    static const char names[] = "JanFebMarAprMayJunJulAugSepOctNovDec";

    if (strnlen(line, SYSLOG_LENGTH) < SYSLOG_LENGTH || line[3] != ' ' || line[6] != ' ' ||
        line[9] != ':' || line[12] != ':')
        return 0;
    for (ptrdiff_t month = 0; month < 12; month++) {
        if (strncmp(line, names + 3 * month, 3) == 0)
            return (int)month + 1;
    }
    return 0;
}

/* The length of the date and time that `line` begins with; 0 if none. */
static size_t time_length(const char *line)
{
    char head[MAX_TIME_LENGTH + 1];
    size_t length = 0;

    if (syslog_month(line) != 0 &&
        !g_ascii_isdigit(line[SYSLOG_LENGTH + (line[SYSLOG_LENGTH] == ' ')]))
        return SYSLOG_LENGTH + strspn(line + SYSLOG_LENGTH, ".0123456789");
    g_strlcpy(head, line, sizeof head);
    head[strcspn(head, "\n")] = '\0';
    for (char *end = strchr(head, ':'); end != NULL && *end != '\0';) {
        end += 1 + strcspn(end + 1, " ],;|\t\033\xc2");

        char *last = end - (end[-1] == ':');
        char mark = *last;

        *last = '\0';
        if (timestamp_kind(head) == TIMESTAMP_DATE)
            length = (size_t)(last - head);
        else if (length > 0)
            break;
        *last = mark;
    }
    return length;
}

static gboolean lacks_year(const char *time, const char *end)
{
    return syslog_month(time) != 0 &&
           memchr(time + SYSLOG_LENGTH, ' ', (size_t)MAX(end - time - SYSLOG_LENGTH, 0)) == NULL;
}

/* Moves past the colours of a terminal and an opening bracket. */
static size_t lead_length(const char *line)
{
    const char *at = line;

    while (g_str_has_prefix(at, "\033[") && at[2 + strspn(at + 2, "0123456789;")] == 'm')
        at += 3 + strspn(at + 2, "0123456789;");
    return (size_t)(at - line) + (*at == '[');
}

/* The first word of the line that is a level; "" if none. */
static const char *level_of(const char *line)
{
    for (const char *at = line; *at != '\0' && *at != '\n'; at++) {
        if (!g_ascii_isupper(*at) || (at > line && g_ascii_isalnum(at[-1])))
            continue;
        for (const char *const *level = levels; *level != NULL; level++) {
            if (g_str_has_prefix(at, *level) && !g_ascii_isalnum(at[strlen(*level)]))
                return *level;
        }
    }
    return "";
}

static unsigned count_words(const char *line)
{
    unsigned count = 0;

    for (; *(line += strspn(line, " ")) != '\0' && *line != '\n'; line += strcspn(line, " \n"))
        count++;
    return count;
}

/* A table whose columns are set apart by blanks has no levels, and as many words on every line. */
gboolean table_is_plain_log(const char *start)
{
    unsigned first_words = 0;
    gboolean is_log = FALSE;

    for (int i = 0; i < SAMPLE_LINES && *start != '\0'; i++) {
        const char *time = start + lead_length(start);
        const char *rest = time + time_length(time);

        if (rest == time ? i == 0 : strchr(" ]:\n\033", *rest) == NULL)
            return FALSE;
        if (i == 0)
            first_words = count_words(rest);
        if (rest > time)
            is_log |= time > start || lacks_year(time, rest) || *rest == ':' ||
                      g_str_has_prefix(rest, " [") || *level_of(start) != '\0' ||
                      (count_words(rest) != first_words &&
                       !g_ascii_isdigit(rest[strspn(rest, " ")]) && count_words(rest) > 1);
        start += strcspn(start, "\n");
        start += *start == '\n';
    }
    return is_log;
}

static gboolean add_year(Table *table, const char *time, GError **error)
{
    Log *log = table->state;
    int month = syslog_month(time);

    if (log->month <= 2 && log->month > 0 && month > 2 && month <= 8 &&
        context_text(table->context, "year") == NULL)
        return table_refuse(table, error,
                            "the log has no year, so February may have had 28 or 29 days; state "
                            "the first entry's year");
    if (log->month > 0 && ABS(month - log->month) > 6)
        log->year += month < log->month ? 1 : -1;
    log->month = month;
    g_snprintf(log->time, sizeof log->time, "%.6s %d%s", time, log->year, time + 6);
    table->cells[TIME] = log->time;
    return TRUE;
}

static gboolean next_entry(Table *table, GError **error)
{
    Log *log = table->state;
    size_t length = 0;
    char *line;

    if (input_line_number(table->input) == 0)
        *log = (Log){.first_year = log->first_year, .year = log->first_year};
    while ((line = input_line(table->input, &length, error)) != NULL) {
        char *time = line + lead_length(line);
        char *rest = time + time_length(time);

        table->line = input_line_number(table->input);
        if (rest == time && g_ascii_isdigit(*time) &&
            g_regex_match_simple("^\\d+([-/.]\\d+){2}\\D{1,3}\\d+:", time, G_REGEX_RAW, 0))
            return table_bad_row(table, error,
                                 "cannot read the time that the line begins with; correct it");
        if (rest == time) {
            table->untimed_lines += length > 0;
            continue;
        }
        table->cells[TIME] = time;
        table->cells[LEVEL] = (char *)level_of(line);
        table->cells[MESSAGE] = g_strstrip(*rest != '\0' ? g_utf8_next_char(rest) : rest);
        *rest = '\0';
        return !lacks_year(time, rest) || add_year(table, time, error);
    }
    return FALSE;
}

gboolean table_open_plain_log(Table *table, GError **error)
{
    const char *start = table_skip_remarks(input_start(table->input));
    double year = ASSUMED_YEAR;

    if (!context_number(table->context, "year", 1900, 2190, &year, error))
        return FALSE;
    if (lacks_year(start, start + time_length(start)) &&
        context_text(table->context, "year") == NULL)
        context_note(
            table->context,
            "the log has no year, so it was taken to begin in %d; state `year` to change that",
            ASSUMED_YEAR);
    table->state = g_memdup2(&(Log){.first_year = (int)year}, sizeof(Log));
    table->free_state = g_free;
    table->format = "log";
    table->implied_values = "events";
    table->next = next_entry;
    table_set_names(table, WORDS("time", "level", "message"));
    return TRUE;
}
