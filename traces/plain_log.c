/* Reads an application's log, in which each entry has a date and a time of day. */
#include "traces/table.h"

#include "traces/timestamp.h"

#include <string.h>
#include <time.h>

#define MAX_TIME_LENGTH 48
#define SAMPLE_LINES 50
#define MAX_TIME_OFFSET 256 /* of a time within its line */
#define NO_YEAR G_MININT
#define ASSUMED_YEAR 2000 /* it has every day */

enum {
    TIME,
    LEVEL,
    MESSAGE,
};

static const char *const levels[] = {"TRACE", "DEBUG",    "INFO",  "NOTICE", "WARN", "WARNING",
                                     "ERROR", "CRITICAL", "FATAL", "SEVERE", NULL};

typedef struct {
    const char *format; /* for strptime(), if the user gave one */
    gboolean is_inside; /* other text comes before each entry's time */
    int first_year;     /* of a log whose times have none */
    int year;
    int month; /* of the entry before */
    char time[MAX_TIME_LENGTH];
} Log;

/* Where a line's time is. Unless it is `parsed`, it is for timestamp_parse() as it stands. */
typedef struct {
    const char *start; /* NULL if the line has none */
    const char *end;
    gboolean parsed;
    struct tm fields;
    const char *fraction; /* of a second; it runs to `end` */
} LineTime;

/* The length of the date and time that `line` begins with; 0 if none. */
static size_t time_length(const char *line)
{
    char head[MAX_TIME_LENGTH + 1];
    size_t length = 0;

    g_strlcpy(head, line, sizeof head);
    head[strcspn(head, "\n")] = '\0';
    for (char *end = strchr(head, ':'); end != NULL && *end != '\0';) {
        end += 1 + strcspn(end + 1, " ],;|\"\t\033\xc2");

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

static LineTime time_in_format(const char *start, const char *format)
{
    LineTime time = {.parsed = TRUE, .fields = {.tm_year = NO_YEAR, .tm_mday = 1}};

    time.end = time.fraction = strptime(start, format, &time.fields);
    if (time.end == NULL || g_ascii_isdigit(*time.end) || g_ascii_isspace(*start))
        return time;
    if ((*time.end == '.' || *time.end == ',') && g_ascii_isdigit(time.end[1]))
        time.end += 1 + strspn(time.end + 1, "0123456789");
    time.start = start;
    return time;
}

/* A whole date and time; or one without a year, as syslog and Kubernetes' klog write them. */
static LineTime time_at(const char *start)
{
    size_t length = time_length(start);

    if (length > 0)
        return (LineTime){start, start + length, .parsed = FALSE};
    if (*start != '\0' && strchr("IWEF", *start) != NULL && strspn(start + 1, "0123456789") == 4)
        return time_in_format(start + 1, "%m%d %T");
    return time_in_format(start, "%b %d %T");
}

/* Moves past the colours of a terminal and an opening bracket. */
static size_t lead_length(const char *line)
{
    const char *at = line;

    while (g_str_has_prefix(at, "\033[") && at[2 + strspn(at + 2, "0123456789;")] == 'm')
        at += 3 + strspn(at + 2, "0123456789;");
    return (size_t)(at - line) + (*at == '[');
}

static LineTime find_time(const Log *log, const char *line)
{
    LineTime time = {0};

    if (log->format == NULL)
        time = time_at(line + lead_length(line));
    for (int i = 0; time.start == NULL && (log->format != NULL || log->is_inside) &&
                    i < MAX_TIME_OFFSET && line[i] != '\0' && line[i] != '\n';
         i++) {
        if (log->format != NULL && (i == 0 || !g_ascii_isdigit(line[i - 1])))
            time = time_in_format(line + i, log->format);
        else if (log->format == NULL && i > 0 && g_ascii_isalnum(line[i]) &&
                 (strchr(" [=", line[i - 1]) != NULL ||
                  (i > 1 && !strncmp(line + i - 2, "=\"", 2))))
            time = time_at(line + i);
    }
    return time;
}

static gboolean begins_with_time(const char *line)
{
    return find_time(&(Log){0}, line).start != NULL;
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
    Log log = {.is_inside = !begins_with_time(start)};
    unsigned first_words = 0;
    int inside_majority = 0; /* lines with a time inside, less others; a title may have one */
    gboolean is_log = FALSE;

    for (int i = 0; i < SAMPLE_LINES && *start != '\0'; i++) {
        LineTime time = find_time(&log, start);
        const char *rest = time.end;

        if (time.start == NULL ? i == 0 : strchr(" ]:\"\n\033", *rest) == NULL)
            return FALSE;
        if (i == 0)
            first_words = count_words(rest);
        inside_majority += time.start != NULL && time.start > start ? 1 : -1;
        if (time.start != NULL && log.is_inside)
            is_log |= strchr("[=\"", time.start[-(time.start > start)]) != NULL ||
                      (count_words(rest) != first_words && count_words(rest) > 3);
        else if (time.start != NULL)
            is_log |= time.start > start || time.parsed || *rest == ':' ||
                      g_str_has_prefix(rest, " [") || *level_of(start) != '\0' ||
                      (count_words(rest) != first_words &&
                       !g_ascii_isdigit(rest[strspn(rest, " ")]) && count_words(rest) > 1);
        start += strcspn(start, "\n");
        start += *start == '\n';
    }
    return is_log && (!log.is_inside || inside_majority > 0);
}

/* Writes the time as ISO 8601. A year that is missing is counted on from the entry before. */
static gboolean rewrite_time(Table *table, LineTime *time, GError **error)
{
    Log *log = table->state;
    int month = time->fields.tm_mon + 1;
    gboolean has_offset = log->format != NULL &&
                          (strstr(log->format, "%z") != NULL || strstr(log->format, "%s") != NULL);
    char whole[MAX_TIME_LENGTH];
    char offset[MAX_TIME_LENGTH] = "";

    if (time->fields.tm_year == NO_YEAR) {
        if (log->month <= 2 && log->month > 0 && month > 2 && month <= 8 &&
            context_text(table->context, "year") == NULL)
            return table_refuse(table, error,
                                "the log has no year, so February may have had 28 or 29 days; "
                                "state the first entry's year");
        /* Entries are only a little out of order, which may be across the new year. */
        log->year += (month < log->month - 1) - (log->month == 1 && month == 12);
        log->month = month;
        time->fields.tm_year = log->year - 1900;
    }
    (void)strftime(whole, sizeof whole, "%FT%T", &time->fields);
    if (has_offset)
        g_snprintf(offset, sizeof offset, "%c%02ld:%02ld", time->fields.tm_gmtoff < 0 ? '-' : '+',
                   ABS(time->fields.tm_gmtoff) / 3600, ABS(time->fields.tm_gmtoff) / 60 % 60);
    g_snprintf(log->time, sizeof log->time, "%s%.*s%s", whole,
               (int)MIN(time->end - time->fraction, 10), time->fraction, offset);
    table->cells[TIME] = log->time;
    return TRUE;
}

static gboolean next_entry(Table *table, GError **error)
{
    Log *log = table->state;
    size_t length = 0;
    char *line;

    if (input_line_number(table->input) == 0) {
        log->year = log->first_year;
        log->month = 0;
    }
    while ((line = input_line(table->input, &length, error)) != NULL) {
        LineTime time = find_time(log, line);
        const char *lead = line + lead_length(line);

        table->line = input_line_number(table->input);
        if (time.start == NULL && g_ascii_isdigit(*lead) &&
            g_regex_match_simple("^\\d+([-/.]\\d+){2}\\D{1,3}\\d+:", lead, G_REGEX_RAW, 0))
            return table_bad_row(table, error,
                                 "cannot read the time that the line begins with; correct it");
        if (time.start == NULL) {
            table->untimed_lines += length > 0;
            continue;
        }

        char *rest = line + (time.end - line);
        table->cells[TIME] = line + (time.start - line);
        table->cells[LEVEL] = (char *)level_of(line);
        table->cells[MESSAGE] = g_strstrip(*rest != '\0' ? g_utf8_next_char(rest) : rest);
        *rest = '\0';
        return !time.parsed || rewrite_time(table, &time, error);
    }
    return FALSE;
}

gboolean table_open_plain_log(Table *table, GError **error)
{
    const char *start = table_skip_comments(input_start(table->input));
    Log log = {context_text(table->context, "time-format"), .is_inside = !begins_with_time(start)};
    LineTime first = find_time(&log, start);
    double year = ASSUMED_YEAR;

    if (log.format != NULL && first.start == NULL)
        return context_refuse(table->context, "time-format", error,
                              "the first line of '%s' has no time like '%s'; write the format as "
                              "strptime(3) reads it, such as '%%y%%m%%d %%H%%M%%S'",
                              table->context->path, log.format);
    if (!context_number(table->context, "year", 1900, 2190, &year, error))
        return FALSE;
    if (first.start != NULL && first.fields.tm_year == NO_YEAR &&
        context_text(table->context, "year") == NULL)
        context_note(
            table->context,
            "the log has no year, so it was taken to begin in %d; state `year` to change that",
            ASSUMED_YEAR);
    log.first_year = (int)year;
    table->state = g_memdup2(&log, sizeof log);
    table->free_state = g_free;
    table->format = "log";
    table->implied_values = "events";
    table->next = next_entry;
    table_set_names(table, WORDS("time", "level", "message"));
    return TRUE;
}
