/* Reads web servers' access logs in the Common and Combined formats. */
#include "traces/table.h"

#include <string.h>

enum {
    HOST,
    IDENT,
    USER,
    TIME,
    METHOD,
    PATH,
    PROTOCOL,
    STATUS,
    BYTES,
    REFERER,
    AGENT,
};

gboolean table_is_web_log(const char *start)
{
    g_autofree char *head = g_strndup(start, MIN(strcspn(start, "\n"), 1000));
    g_autofree char *valid = g_utf8_make_valid(head, -1);

    return g_regex_match_simple("^[^\"\\[]+ \\[\\d+/\\w+/\\d{4}:[^]]+\\] \"", valid, 0, 0);
}

/* Cuts off the next word. */
static char *take_word(char **cursor)
{
    char *word = *cursor + strspn(*cursor, " ");
    char *end = strchrnul(word, ' ');

    *cursor = end + (*end != '\0');
    *end = '\0';
    return word;
}

/* Cuts off the next quoted text, in which servers escape quotes with a backslash. */
static char *take_quoted(char **cursor, gboolean *is_open)
{
    char *text = *cursor + strspn(*cursor, " ");

    if (*text != '"')
        return "";

    char *end = ++text;
    while (*(end += strcspn(end, "\"\\")) == '\\')
        end += end[1] != '\0' ? 2 : 1;
    *is_open = *end == '\0';
    *cursor = end + (*end != '\0');
    *end = '\0';
    return text;
}

/* Old servers do not escape quotes, so the request ends at the one that a status follows. */
static char *take_request(char **cursor, gboolean *is_open)
{
    char *start = *cursor + strspn(*cursor, " ");

    for (char *end = start; *start == '"' && (end = strstr(end + 1, "\" ")) != NULL;) {
        if (end[-1] != '\\' && strspn(end + 2, "0123456789") == 3 && end[5] == ' ') {
            *end = '\0';
            *cursor = end + 1;
            return start + 1;
        }
    }
    return take_quoted(cursor, is_open);
}

static gboolean split_line(Table *table, char *line)
{
    char **cells = table->cells;
    char *time = strstr(line, " [");
    char *cursor = time != NULL ? strchr(time, ']') : NULL;
    gboolean is_open = FALSE;

    if (cursor == NULL)
        return FALSE;
    *time = '\0';
    *cursor++ = '\0';
    cells[TIME] = time + 2;

    /* A virtual host may come before these three. */
    cells[HOST] = take_word(&line);
    cells[IDENT] = take_word(&line);
    cells[USER] = take_word(&line);
    if (*line != '\0' && strcmp(cells[IDENT], "-") != 0) {
        cells[HOST] = cells[IDENT];
        cells[IDENT] = cells[USER];
        cells[USER] = line;
    }

    char *request = take_request(&cursor, &is_open);
    cells[METHOD] = *request != '\0' ? take_word(&request) : "";
    cells[PATH] = *request != '\0' ? take_word(&request) : "";
    cells[PROTOCOL] = request;
    cells[STATUS] = take_word(&cursor);
    cells[BYTES] = take_word(&cursor);
    if (*cells[BYTES] == '\0')
        return FALSE;
    if (strcmp(cells[BYTES], "-") == 0)
        cells[BYTES] = "0";

    cells[REFERER] = take_quoted(&cursor, &is_open);
    cells[AGENT] = take_quoted(&cursor, &is_open);
    table->repaired_rows += is_open ? 1 : 0;
    return !is_open || !input_lacks_line_end(table->input);
}

static gboolean next_request(Table *table, GError **error)
{
    size_t length = 0;
    char *line;

    while ((line = input_line(table->input, &length, error)) != NULL) {
        table->line = input_line_number(table->input);
        line += strspn(line, " \t");
        if (*line == '\0' || *line == '#')
            continue;
        return split_line(table, line) ||
               table_bad_row(table, error,
                             "the line is cut off or not in the Common or Combined log format; "
                             "correct or remove it");
    }
    return FALSE;
}

gboolean table_open_web_log(Table *table, G_GNUC_UNUSED GError **error)
{
    table->format = "weblog";
    table->implied_values = "events";
    table->next = next_request;
    table_set_names(table, WORDS("host", "ident", "user", "time", "method", "path", "protocol",
                                 "status", "bytes", "referer", "agent"));
    return TRUE;
}
