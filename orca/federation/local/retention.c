/* Keeps the items that are worth most per byte. */
#include "orca/federation/local/retention.h"

#include <math.h>

#include "base/each.h"
#include "base/quantity.h"

/* Values per byte that are this close count as equal. */
#define ROUNDING 1e-12

struct OrcaRetention {
    uint64_t capacity_bytes;
    uint64_t used_bytes;
    GPtrArray *items; /* of OrcaRetained, owned, in the order put */
};

void orca_retained_free(OrcaRetained *item)
{
    g_free((char *)item->name);
    g_clear_pointer(&item->content, g_bytes_unref);
    g_free(item);
}

static double half_lives(const OrcaRetained *item, int64_t now_ns)
{
    if (item->half_life_ns <= 0 || item->half_life_ns >= NEVER_NS || now_ns <= item->since_ns)
        return 0;
    return (double)(now_ns - item->since_ns) / (double)item->half_life_ns;
}

/* As a logarithm, so that old items do not all come to zero. */
static double log_value_per_byte(const OrcaRetained *item, int64_t now_ns)
{
    if (item->bytes == 0)
        return INFINITY;
    return item->value > 0 ? log2(item->value / (double)item->bytes) - half_lives(item, now_ns)
                           : -INFINITY;
}

OrcaRetention *orca_retention_new(uint64_t capacity_bytes)
{
    OrcaRetention *store = g_new0(OrcaRetention, 1);

    store->capacity_bytes = capacity_bytes;
    store->items = g_ptr_array_new();
    return store;
}

void orca_retention_free(OrcaRetention *store)
{
    for (guint i = 0; i < store->items->len; i++)
        orca_retained_free(store->items->pdata[i]);
    g_ptr_array_unref(store->items);
    g_free(store);
}

const OrcaRetained *orca_retention_find(const OrcaRetention *store, uint32_t owner,
                                        const char *name)
{
    FOR_EACH (const OrcaRetained, item, store->items) {
        if (item->owner == owner && g_str_equal(item->name, name))
            return item;
    }
    return NULL;
}

const OrcaRetained *orca_retention_item(const OrcaRetention *store, uint32_t index)
{
    return index < store->items->len ? store->items->pdata[index] : NULL;
}

uint64_t orca_retention_used_bytes(const OrcaRetention *store, uint32_t owner)
{
    uint64_t bytes = 0;

    FOR_EACH (const OrcaRetained, item, store->items)
        bytes += owner == UINT32_MAX || item->owner == owner ? item->bytes : 0;
    return bytes;
}

static void remove_item(OrcaRetention *store, OrcaRetained *item, GPtrArray *evicted)
{
    store->used_bytes -= item->bytes;
    g_ptr_array_remove(store->items, item);
    if (evicted != NULL)
        g_ptr_array_add(evicted, item);
    else
        orca_retained_free(item);
}

gboolean orca_retention_remove(OrcaRetention *store, uint32_t owner, const char *name)
{
    OrcaRetained *item = (OrcaRetained *)orca_retention_find(store, owner, name);

    if (item != NULL)
        remove_item(store, item, NULL);
    return item != NULL;
}

static int compare_value(const OrcaRetained *a, const OrcaRetained *b, int64_t now_ns)
{
    double first = log_value_per_byte(a, now_ns);
    double second = log_value_per_byte(b, now_ns);

    if (first != second && fabs(first - second) > ROUNDING)
        return first < second ? -1 : 1;
    return (a->since_ns > b->since_ns) - (a->since_ns < b->since_ns);
}

static int compare_items(const void *a, const void *b, void *now_ns)
{
    return compare_value(*(OrcaRetained *const *)a, *(OrcaRetained *const *)b, *(int64_t *)now_ns);
}

/* Leaves in `victims` those that have to go. FALSE if too few may. */
static gboolean find_room(const OrcaRetention *store, const OrcaRetained *item,
                          const OrcaRetained *old, int64_t now_ns, GPtrArray *victims)
{
    uint64_t room = store->capacity_bytes - store->used_bytes + (old != NULL ? old->bytes : 0);
    guint count = 0;

    FOR_EACH (OrcaRetained, other, store->items) {
        if (room < item->bytes && other != old && compare_value(other, item, now_ns) < 0)
            g_ptr_array_add(victims, other);
    }
    g_ptr_array_sort_with_data(victims, compare_items, &now_ns);
    while (room < item->bytes && count < victims->len)
        room += ((const OrcaRetained *)victims->pdata[count++])->bytes;
    g_ptr_array_set_size(victims, (int)count);
    return room >= item->bytes;
}

gboolean orca_retention_put(OrcaRetention *store, const OrcaRetained *item, int64_t now_ns,
                            GPtrArray *evicted)
{
    OrcaRetained *old = (OrcaRetained *)orca_retention_find(store, item->owner, item->name);
    g_autoptr(GPtrArray) victims = g_ptr_array_new();

    if (!find_room(store, item, old, now_ns, victims))
        return FALSE;

    /* First, because `item` may point into the one that it replaces. */
    OrcaRetained *copy = g_memdup2(item, sizeof *item);
    copy->name = g_strdup(item->name);
    copy->content = item->content != NULL ? g_bytes_ref(item->content) : NULL;

    if (old != NULL)
        remove_item(store, old, NULL);
    FOR_EACH (OrcaRetained, victim, victims)
        remove_item(store, victim, evicted);
    store->used_bytes += copy->bytes;
    g_ptr_array_add(store->items, copy);
    return TRUE;
}
