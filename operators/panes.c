/* The open windows of an Aggregate, cut into panes that are one slide long. */
#include "panes.h"

#include <stdlib.h>

Pane *panes_get(Panes *panes, int64_t index, int64_t first_window)
{
    for (Pane *pane = panes->newest; pane != NULL; pane = pane->next)
        if (pane->index == index && pane->first_window == first_window)
            return pane;

    Pane *pane = malloc(sizeof *pane);

    if (pane != NULL) {
        *pane = (Pane){.next = panes->newest, .index = index, .first_window = first_window};
        panes->newest = pane;
    }
    return pane;
}

int64_t panes_first_window(const Panes *panes)
{
    int64_t first = PANES_NO_WINDOW;

    for (const Pane *pane = panes->newest; pane != NULL; pane = pane->next)
        first = pane->first_window < first ? pane->first_window : first;
    return first;
}

static void remove_pane(Pane **link)
{
    Pane *pane = *link;

    *link = pane->next;
    stats_clear(&pane->table);
    free(pane);
}

static bool add_table(StatsTable *totals, const StatsTable *table)
{
    for (uint32_t i = 0; i < table->count; i++)
        if (!stats_merge(totals, &table->rows[i].stats, table->rows[i].label))
            return false;
    return true;
}

bool panes_take(Panes *panes, int64_t window, StatsTable *totals)
{
    Pane **link = &panes->newest;

    while (*link != NULL) {
        Pane *pane = *link;

        if (pane->first_window != window) {
            link = &pane->next;
            continue;
        }

        bool spent = ++pane->first_window == pane->index + panes->span;

        if (spent && totals->rows == NULL) {
            *totals = pane->table;
            pane->table = (StatsTable){0};
        } else if (!add_table(totals, &pane->table)) {
            return false;
        }
        if (spent)
            remove_pane(link);
        else
            link = &pane->next;
    }
    return true;
}

void panes_clear(Panes *panes)
{
    while (panes->newest != NULL)
        remove_pane(&panes->newest);
}
