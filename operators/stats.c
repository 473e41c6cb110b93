/* Running statistics by key, in flat arrays. */
#include "stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_SLOTS 16U
#define MAX_SLOTS (1U << 31)

static void index_row(StatsTable *table, uint32_t row)
{
    uint32_t at = stats_first_slot(table, table->rows[row].stats.key);

    while (table->slots[at] != 0)
        at = (at + 1) & table->mask;
    table->slots[at] = row + 1;
}

/* There are always twice as many slots as there is room for rows. */
static bool grow(StatsTable *table)
{
    if (table->mask + 1 == MAX_SLOTS)
        return false;

    uint32_t slot_count = table->mask == 0 ? FIRST_SLOTS : 2 * (table->mask + 1);
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    StatsRow *rows = slots != NULL ? realloc(table->rows, slot_count / 2 * sizeof *rows) : NULL;

    if (rows == NULL) {
        free(slots);
        return false;
    }
    free(table->slots);
    table->slots = slots;
    table->rows = rows;
    table->mask = slot_count - 1;
    for (uint32_t row = 0; row < table->count; row++)
        index_row(table, row);
    return true;
}

StatsRow *stats_insert(StatsTable *table, uint64_t key, const char *label)
{
    if (table->count == (table->mask + 1) / 2 && !grow(table))
        return NULL;

    StatsRow *row = &table->rows[table->count];

    *row = (StatsRow){.stats = {.key = key, .min = INFINITY, .max = -INFINITY}};
    if (label != NULL) {
        row->label = strdup(label);
        if (row->label == NULL)
            return NULL;
    }
    index_row(table, table->count++);
    return row;
}

/* Welford's update: a sum of squares would lose a small spread around a large mean. */
void stats_add_value(Stats *stats, double value)
{
    if (isnan(value))
        return;

    double distance = value - stats->mean;

    stats->values++;
    stats->sum += value;
    stats->min = value < stats->min ? value : stats->min;
    stats->max = value > stats->max ? value : stats->max;
    stats->mean += distance / (double)stats->values;
    stats->squares += distance * (value - stats->mean);
}

void stats_combine(Stats *whole, const Stats *part)
{
    whole->count += part->count;
    if (part->values > 0) {
        double distance = part->mean - whole->mean;
        double weight = (double)part->values / (double)(whole->values + part->values);

        whole->squares += part->squares + distance * distance * (double)whole->values * weight;
        whole->mean += distance * weight;
        whole->values += part->values;
        whole->sum += part->sum;
        whole->min = fmin(whole->min, part->min);
        whole->max = fmax(whole->max, part->max);
    }
}

bool stats_merge(StatsTable *table, const Stats *part, const char *label)
{
    StatsRow *row = stats_find(table, part->key);

    if (row == NULL)
        row = stats_insert(table, part->key, label);
    if (row == NULL)
        return false;
    stats_combine(&row->stats, part);
    return true;
}

static int compare_rows(const void *a, const void *b)
{
    uint64_t left = ((const StatsRow *)a)->stats.key;
    uint64_t right = ((const StatsRow *)b)->stats.key;

    return (left > right) - (left < right);
}

void stats_sort(StatsTable *table)
{
    if (table->count > 1)
        qsort(table->rows, table->count, sizeof *table->rows, compare_rows);
}

void stats_clear(StatsTable *table)
{
    for (uint32_t row = 0; row < table->count; row++)
        free(table->rows[row].label);
    free(table->rows);
    free(table->slots);
    *table = (StatsTable){0};
}
