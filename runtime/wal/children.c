/* The controller's children, numbered in the order in which it asks for them, so that a successor
 * knows which are still there. */
#include "base/each.h"
#include "runtime/wal/state.h"

typedef struct {
    WriteAheadLog *wal;
    uint32_t number;
    Child *child;   /* NULL once it has ended */
    ChildSpec spec; /* owns its `argv` and `input` */
} LoggedChild;

void wal_free_child(void *data)
{
    LoggedChild *logged = data;

    g_strfreev((char **)logged->spec.argv);
    g_free((char *)logged->spec.input);
    g_free(logged);
}

static void ended(void *data, int wait_status)
{
    LoggedChild *logged = data;
    g_autoptr(GBytes) status = g_bytes_new(&wait_status, sizeof wait_status);

    logged->child = NULL;
    wal_append(logged->wal, WAL_CHILD, logged->number, status);
    logged->spec.ended(logged->spec.data, wait_status);
}

static void launch(void *data)
{
    LoggedChild *logged = data;
    WriteAheadLog *wal = logged->wal;
    g_autoptr(GError) error = NULL;

    if (!child_launch(logged->child, &logged->spec, &error)) {
        g_printerr("spyhop: %s\n", error->message);
        child_conclude(logged->child, CHILD_STATUS_UNKNOWN);
    } else if (logged->spec.outlives && wal->journal) {
        /* A failure here is one of the next commit too, which reports it. */
        journal_note_child(wal->journal, logged->number, process_identify(child_pid(logged->child)),
                           NULL);
    }
}

Child *wal_start_child(WriteAheadLog *wal, const ChildSpec *spec, GError **error)
{
    ChildSpec own = *spec;

    own.outlives = spec->outlives && wal->journal;
    if (!wal->journal)
        return child_start(&own, error);

    LoggedChild *logged = g_new(LoggedChild, 1);
    own.argv = (const char *const *)g_strdupv((char **)spec->argv);
    own.input = g_strdup(spec->input);
    *logged = (LoggedChild){wal, wal->children->len, child_reserve(ended, logged), own};
    g_ptr_array_add(wal->children, logged);
    wal_at_most_once(wal, launch, logged, NULL);
    return logged->child;
}

void wal_replay_child(WriteAheadLog *wal, uint32_t number, GBytes *status)
{
    const LoggedChild *logged = number < wal->children->len ? wal->children->pdata[number] : NULL;

    if (logged && logged->child && g_bytes_get_size(status) == sizeof(int))
        child_conclude(logged->child, *(const int *)g_bytes_get_data(status, NULL));
}

/* The first `count`. One that this controller has asked for is started in the usual way. */
void wal_adopt_children(WriteAheadLog *wal, guint count)
{
    for (guint i = 0; i < count; i++) {
        LoggedChild *logged = g_ptr_array_index(wal->children, i);

        if (!logged->child || !logged->spec.outlives)
            continue;

        ProcessId process = journal_find_child(wal->journal, i);
        if (process.pid == 0)
            launch(logged);
        else
            child_adopt(logged->child, process);
    }
    for (guint i = 0; i < count; i++) {
        const LoggedChild *logged = g_ptr_array_index(wal->children, i);

        if (logged->child && !logged->spec.outlives)
            child_conclude(logged->child, CHILD_STATUS_UNKNOWN);
    }
}

void wal_abandon_children(WriteAheadLog *wal)
{
    FOR_EACH (LoggedChild, logged, wal->children) {
        if (!logged->spec.outlives)
            child_end(g_steal_pointer(&logged->child));
    }
}
