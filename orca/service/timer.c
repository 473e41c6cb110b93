/* A policy's timers, by time and then in the order that they were set. */
#include "orca/service/state.h"

typedef struct {
    int64_t at_ns;
    int64_t every_ns;
    uint64_t order;
    char name[];
} Timer;

static int compare_timers(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Timer *a = left;
    const Timer *b = right;

    if (a->at_ns != b->at_ns)
        return a->at_ns < b->at_ns ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

static void find_first(OrcaService *service)
{
    GSequenceIter *first = g_sequence_get_begin_iter(service->timers);

    service->timer_wake_ns =
        g_sequence_iter_is_end(first) ? NEVER_NS : ((const Timer *)g_sequence_get(first))->at_ns;
}

static void remove_timer(OrcaService *service, GSequenceIter *place)
{
    g_hash_table_remove(service->timers_by_name, ((const Timer *)g_sequence_get(place))->name);
    g_sequence_remove(place);
}

static int64_t later(int64_t time_ns, int64_t by_ns)
{
    return by_ns >= NEVER_NS - time_ns ? NEVER_NS : time_ns + by_ns;
}

void service_timer(Orca *orca, const char *name, int64_t after_ns, int64_t every_ns)
{
    OrcaService *service = service_of(orca);

    name = name != NULL ? name : "";
    GSequenceIter *place = g_hash_table_lookup(service->timers_by_name, name);
    if (place != NULL)
        remove_timer(service, place);

    if (after_ns >= 0) {
        size_t size = strlen(name) + 1;
        Timer *timer = g_malloc(sizeof(Timer) + size);
        timer->at_ns = later(service->now_ns, after_ns);
        timer->every_ns = every_ns;
        timer->order = service->timer_count++;
        memcpy(timer->name, name, size);
        place = g_sequence_insert_sorted(service->timers, timer, compare_timers, NULL);
        g_hash_table_insert(service->timers_by_name, timer->name, place);
    }
    find_first(service);
}

/* The next tick counts from when this one was due, so that a late one does not shift the rest. */
void service_fire_timer(OrcaService *service)
{
    GSequenceIter *first = g_sequence_get_begin_iter(service->timers);
    Timer *timer = g_sequence_get(first);

    service_raise(service,
                  (OrcaEvent){ORCA_EVENT_TIMER, .subject = timer->name, .name = timer->name}, NULL);
    if (timer->every_ns > 0) {
        timer->at_ns = later(timer->at_ns, timer->every_ns);
        g_sequence_sort_changed(first, compare_timers, NULL);
    } else {
        remove_timer(service, first);
    }
    find_first(service);
}
