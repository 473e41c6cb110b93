/* The hub: the desks of one process or simulation and, for real, the thread that serves them. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "io/client.h"

#define RESCAN_MS 50

IoReactor *io_reactor_new(IoMode mode, const char *folder)
{
    IoReactor *hub = g_new(IoReactor, 1);

    *hub = (IoReactor){
        .mode = mode,
        .folder = g_canonicalize_filename(folder != NULL ? folder : ".", NULL),
        .scanners = g_ptr_array_new(),
        .bell = mode == IO_REAL ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1,
        .desks = g_ptr_array_new(),
        .newcomers = g_ptr_array_new(),
    };
    ORCA_CHECK(mode == IO_VIRTUAL || hub->bell >= 0);
    pthread_mutex_init(&hub->lock, NULL);
    pthread_mutex_init(&hub->door, NULL);
    return hub;
}

void io_reactor_free(IoReactor *hub)
{
    if (hub == NULL) {
        return;
    }
    if (hub->thread != NULL) {
        g_atomic_int_set(&hub->stopping, TRUE);
        io_reactor_ring(hub);
        g_thread_join(hub->thread);
    }
    if (hub->bell >= 0) {
        close(hub->bell);
    }
    pthread_mutex_destroy(&hub->lock);
    pthread_mutex_destroy(&hub->door);
    g_ptr_array_unref(hub->newcomers);
    g_ptr_array_unref(hub->desks);
    g_ptr_array_unref(hub->scanners);
    g_free(hub->refusal);
    g_free(hub->folder);
    g_free(hub);
}

void io_reactor_ring(IoReactor *hub)
{
    (void)eventfd_write(hub->bell, 1);
}

/* For real, the thread rescans by the clock. */
void io_reactor_rescan(IoReactor *hub)
{
    for (guint i = 0; i < hub->scanners->len; i++) {
        IoClient *desk = hub->scanners->pdata[i];

        io_mark_rescan(desk);
        if (!desk->closing) {
            desk->wake(desk->wake_data);
        }
    }
}

gboolean io_reactor_check(const IoReactor *hub, GError **error)
{
    return hub->refusal == NULL || spyhop_bad_input(error, "%s", hub->refusal);
}

/* With the lock held. */
static void admit_newcomers(IoReactor *hub)
{
    pthread_mutex_lock(&hub->door);
    g_ptr_array_extend(hub->desks, hub->newcomers, NULL, NULL);
    g_ptr_array_set_size(hub->newcomers, 0);
    pthread_mutex_unlock(&hub->door);
}

/* Returns how long the thread may then wait, in milliseconds; -1 for ever. */
static int serve_desks(IoReactor *hub, gboolean rescan, GArray *descriptors)
{
    gboolean again = FALSE;
    gboolean rescans = FALSE;

    pthread_mutex_lock(&hub->lock);
    admit_newcomers(hub);
    for (guint i = 0; i < hub->desks->len; i++) {
        IoClient *desk = hub->desks->pdata[i];

        if (rescan) {
            io_mark_rescan(desk);
        }
        again = io_serve(desk, TRUE) || again;
        rescans = io_watch(desk, descriptors) || rescans;
    }
    pthread_mutex_unlock(&hub->lock);

    if (again) {
        return 0;
    }
    return rescans ? RESCAN_MS : -1;
}

static void *run_hub(void *data)
{
    IoReactor *hub = data;
    g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(GPollFD));
    int64_t rescan_us = 0;

    while (!g_atomic_int_get(&hub->stopping)) {
        GPollFD bell = {hub->bell, G_IO_IN, 0};
        int64_t now_us = g_get_monotonic_time();
        gboolean rescan = now_us >= rescan_us;
        eventfd_t rings;

        if (rescan) {
            rescan_us = now_us + RESCAN_MS * G_TIME_SPAN_MILLISECOND;
        }
        g_array_set_size(descriptors, 0);
        g_array_append_val(descriptors, bell);

        int timeout_ms = serve_desks(hub, rescan, descriptors);

        if (timeout_ms != 0) {
            g_poll((GPollFD *)(void *)descriptors->data, descriptors->len, timeout_ms);
            (void)eventfd_read(hub->bell, &rings);
        }
    }
    return NULL;
}

void io_reactor_attach(IoReactor *hub, IoClient *desk)
{
    if (hub->mode == IO_VIRTUAL) {
        return;
    }
    pthread_mutex_lock(&hub->door);
    g_ptr_array_add(hub->newcomers, desk);
    if (hub->thread == NULL) {
        hub->thread = g_thread_new("io", run_hub, hub);
    }
    pthread_mutex_unlock(&hub->door);
}

void io_reactor_detach(IoReactor *hub, IoClient *desk)
{
    pthread_mutex_lock(&hub->lock);
    admit_newcomers(hub);
    g_ptr_array_remove(hub->desks, desk);
    g_ptr_array_remove(hub->scanners, desk);
    pthread_mutex_unlock(&hub->lock);

    /* A socket stays open for as long as the thread polls it. */
    if (hub->mode == IO_REAL) {
        io_reactor_ring(hub);
    }
}
