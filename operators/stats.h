/* Running statistics by key, in flat arrays. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key;
    uint64_t count;  /* tuples */
    uint64_t values; /* those of them that had a number */
    double sum;
    double min;
    double max;
    double mean;
    double squares; /* of distances from the mean */
} Stats;

typedef struct {
    Stats stats;
    char *label; /* owned; or NULL */
} StatsRow;

/* All zeros is an empty table. */
typedef struct {
    uint32_t count;
    uint32_t mask;
    uint32_t *slots; /* a row's index plus one; zero if free */
    StatsRow *rows;
} StatsTable;

static inline uint32_t stats_first_slot(const StatsTable *table, uint64_t key)
{
    return (uint32_t)((key * UINT64_C(0x9e3779b97f4a7c15)) >> 32) & table->mask;
}

/* NULL if the key has no row. */
static inline StatsRow *stats_find(const StatsTable *table, uint64_t key)
{
    if (table->count == 0)
        return NULL;
    for (uint32_t at = stats_first_slot(table, key); table->slots[at] != 0;
         at = (at + 1) & table->mask) {
        StatsRow *row = &table->rows[table->slots[at] - 1];

        if (row->stats.key == key)
            return row;
    }
    return NULL;
}

/* Adds a row for a key that has none, with a copy of `label` unless NULL. Valid until the next is
 * added. NULL when memory runs out. */
StatsRow *stats_insert(StatsTable *table, uint64_t key, const char *label);

/* Leaves out NaN, and does not touch `count`. */
void stats_add_value(Stats *stats, double value);

void stats_combine(Stats *whole, const Stats *part);

/* Adds `part` to the row of its key. False when memory runs out. */
bool stats_merge(StatsTable *table, const Stats *part, const char *label);

/* Orders the rows by key. The table can then only be read by row, or cleared. */
void stats_sort(StatsTable *table);
void stats_clear(StatsTable *table);
