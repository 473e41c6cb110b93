/* Keeps a fair, bounded sample of measurements: each one seen is as likely to be in it. */
#include "analysis/reservoir.h"

#include "base/each.h"
#include "random/stream.h"

/* Pins an exponential's mean to about 1.6%, and tells the families of distributions apart. */
#define CAPACITY 4000

typedef struct {
    int64_t time_ns;
    uint32_t replica;
    double value;
} Measurement;

typedef struct {
    const char *site; /* these four are interned */
    const char *job;
    const char *operator_name;
    const char *name;
    uint64_t seen;
    GArray *kept;
} Reservoir;

struct Reservoirs {
    GHashTable *by_name;
    GPtrArray *in_order;
    DrawStream draws;
};

static void reservoir_free(gpointer data)
{
    g_array_unref(((Reservoir *)data)->kept);
    g_free(data);
}

Reservoirs *reservoirs_new(void)
{
    Reservoirs *reservoirs = g_new0(Reservoirs, 1);
    reservoirs->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    reservoirs->in_order = g_ptr_array_new_with_free_func(reservoir_free);
    reservoirs->draws = draw_stream(0, "measurements", "reservoir");
    return reservoirs;
}

void reservoirs_free(Reservoirs *reservoirs)
{
    g_hash_table_unref(reservoirs->by_name);
    g_ptr_array_unref(reservoirs->in_order);
    g_free(reservoirs);
}

static Reservoir *find_reservoir(Reservoirs *reservoirs, const OrcaRecord *record)
{
    Reservoir wanted = {.site = g_intern_string(record->site),
                        .job = g_intern_string(record->job),
                        .operator_name = g_intern_string(record->subject),
                        .name = g_intern_string(record->name)};
    g_autofree char *key =
        g_strdup_printf("%p %p %p %p", wanted.site, wanted.job, wanted.operator_name, wanted.name);
    Reservoir *reservoir = g_hash_table_lookup(reservoirs->by_name, key);
    if (reservoir != NULL)
        return reservoir;

    wanted.kept = g_array_new(FALSE, FALSE, sizeof(Measurement));
    reservoir = g_memdup2(&wanted, sizeof wanted);
    g_hash_table_insert(reservoirs->by_name, g_steal_pointer(&key), reservoir);
    g_ptr_array_add(reservoirs->in_order, reservoir);
    return reservoir;
}

void reservoirs_add(Reservoirs *reservoirs, const OrcaRecord *record)
{
    if (record->name == NULL || !isfinite(record->value))
        return;

    Reservoir *reservoir = find_reservoir(reservoirs, record);
    Measurement measurement = {record->time_ns, record->replica, record->value};
    reservoir->seen++;
    if (reservoir->kept->len < CAPACITY) {
        g_array_append_val(reservoir->kept, measurement);
        return;
    }
    uint64_t slot = draw_below(&reservoirs->draws, reservoir->seen);
    if (slot < CAPACITY)
        g_array_index(reservoir->kept, Measurement, slot) = measurement;
}

void reservoirs_write(const Reservoirs *reservoirs, Batch *batch)
{
    FOR_EACH (const Reservoir, reservoir, reservoirs->in_order) {
        FOR_EACH_VALUE (const Measurement, kept, reservoir->kept)
            batch_add(batch, "add_measurement",
                      CELLS(cell_int(kept->time_ns), cell_text(reservoir->site),
                            cell_text(reservoir->job), cell_text(reservoir->operator_name),
                            cell_int(kept->replica), cell_text(reservoir->name),
                            cell_real(kept->value)));
    }
}
