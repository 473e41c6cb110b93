/* Finds the samples in a JSON document of no known format: its longest array, and those like it. */
#include "base/owned.h"
#include "traces/json.h"

#include "base/each.h"

#include <math.h>

static void clear_list(gpointer data)
{
    g_free(((JsonList *)data)->path);
}

static gboolean has_records(const JsonList *list)
{
    return json_as_object(json_item(list->array, 0)) != NULL ||
           json_as_array(json_item(list->array, 0)) != NULL;
}

/* The parser limits the depth of this and the next. */
gboolean json_holds_number(JsonNode *node)
{
    for (guint i = 0; i < json_length(node); i++) {
        if (json_holds_number(json_item(node, i)))
            return TRUE;
    }
    for (JsonMember member = {.of = node}; json_next_member(&member);) {
        if (json_holds_number(member.value))
            return TRUE;
    }
    return !isnan(json_as_number(node));
}

/* Within a record, such as {"target": "a", "datapoints": [...]}, its first text names the series.
 */
static void find_lists(JsonNode *node, JsonList place, GString *path, GArray *lists)
{
    size_t length = path->len;

    place.array = node;
    if (json_length(node) > 0 && (has_records(&place) || !place.is_nested)) {
        place.path = g_utf8_make_valid(path->str, -1);
        g_array_append_val(lists, place);
    }
    for (guint i = 0; i < json_length(node); i++) {
        if (json_as_object(json_item(node, i)) == NULL)
            continue;

        const char *label = NULL;
        for (JsonMember member = {.of = json_item(node, i)};
             label == NULL && json_next_member(&member);)
            label = json_as_text(member.value);
        g_string_append_printf(path, "%s%u %s", length > 0 ? " " : "", i + 1,
                               label != NULL ? label : place.name);
        find_lists(json_item(node, i), (JsonList){.is_nested = TRUE}, path, lists);
        g_string_truncate(path, length);
    }
    for (JsonMember member = {.of = node}; json_next_member(&member);) {
        place.name = member.name;
        g_string_append(g_string_append(path, length > 0 ? " " : ""), place.name);
        find_lists(member.value, place, path, lists);
        g_string_truncate(path, length);
    }
}

/* Records are alike if they are arrays, or objects that start with the same member. Arrays of
 * values are columns of one table if they are equally long. */
static gboolean are_alike(const JsonList *one, const JsonList *other)
{
    JsonMember first = {.of = json_item(one->array, 0)};

    if (has_records(one) != has_records(other) || one->is_nested != other->is_nested)
        return FALSE;
    if (!has_records(one))
        return json_length(one->array) == json_length(other->array);
    if (json_as_object(first.of) == NULL)
        return json_as_array(json_item(other->array, 0)) != NULL;
    return json_next_member(&first) &&
           json_member_any_case(json_item(other->array, 0), first.name) != NULL;
}

GArray *json_find_samples(Table *table, JsonNode *root, gboolean *are_columns)
{
    g_autoptr(GArray) lists = ARRAY_OF(JsonList, clear_list);
    g_autoptr(GString) path = g_string_new(NULL);
    GArray *kept = ARRAY_OF(JsonList, clear_list);
    const JsonList *longest = NULL;

    find_lists(root, (JsonList){.name = "value"}, path, lists);
    FOR_EACH_VALUE (const JsonList, list, lists) {
        if ((longest == NULL || json_length(list->array) > json_length(longest->array)) &&
            (has_records(list) || json_holds_number(list->array)))
            longest = list;
    }
    if (longest == NULL)
        return kept;

    *are_columns = !has_records(longest);
    FOR_EACH_VALUE (JsonList, list, lists) {
        if (list == longest || are_alike(longest, list)) {
            g_array_append_val(kept, *list);
            list->path = NULL;
        } else if (list->is_nested == longest->is_nested) {
            json_note_unread(table, list->name, list->array);
        }
    }
    return kept;
}
