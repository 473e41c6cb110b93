/* The reactor: the I/O clients of one process or simulation and, in a real run, the thread that
 * serves them. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/each.h"
#include "base/error.h"
#include "io/client.h"

#define RESCAN_MS 50

IoReactor *io_reactor_new(IoMode mode, const char *folder)
{
    IoReactor *reactor = g_new(IoReactor, 1);

    *reactor = (IoReactor){
        .mode = mode,
        .folder = g_canonicalize_filename(folder != NULL ? folder : ".", NULL),
        .scanners = g_ptr_array_new(),
        .wakeup = mode == IO_REAL ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1,
        .clients = g_ptr_array_new(),
        .attaching = g_ptr_array_new(),
    };
    ORCA_CHECK(mode == IO_VIRTUAL || reactor->wakeup >= 0);
    pthread_mutex_init(&reactor->lock, NULL);
    pthread_mutex_init(&reactor->attach_lock, NULL);
    return reactor;
}

void io_reactor_free(IoReactor *reactor)
{
    if (reactor == NULL)
        return;
    if (reactor->thread != NULL) {
        g_atomic_int_set(&reactor->stopping, TRUE);
        io_reactor_wake(reactor);
        g_thread_join(reactor->thread);
    }
    if (reactor->wakeup >= 0)
        close(reactor->wakeup);
    pthread_mutex_destroy(&reactor->lock);
    pthread_mutex_destroy(&reactor->attach_lock);
    g_ptr_array_unref(reactor->attaching);
    g_ptr_array_unref(reactor->clients);
    g_ptr_array_unref(reactor->scanners);
    g_free(reactor->refusal);
    g_free(reactor->folder);
    g_free(reactor);
}

void io_reactor_wake(IoReactor *reactor)
{
    (void)eventfd_write(reactor->wakeup, 1);
}

/* In a real run, the thread rescans by the clock. */
void io_reactor_rescan(IoReactor *reactor)
{
    FOR_EACH (IoClient, client, reactor->scanners) {
        io_mark_rescan(client);
        if (!client->closing)
            client->wake(client->wake_data);
    }
}

gboolean io_reactor_check(const IoReactor *reactor, GError **error)
{
    return reactor->refusal == NULL || spyhop_bad_input(error, "%s", reactor->refusal);
}

/* With the lock held. */
static void finish_attaching(IoReactor *reactor)
{
    pthread_mutex_lock(&reactor->attach_lock);
    g_ptr_array_extend(reactor->clients, reactor->attaching, NULL, NULL);
    g_ptr_array_set_size(reactor->attaching, 0);
    pthread_mutex_unlock(&reactor->attach_lock);
}

/* Returns how long the thread may then wait, in milliseconds; -1 for ever. */
static int serve_clients(IoReactor *reactor, gboolean rescan, GArray *descriptors)
{
    gboolean again = FALSE;
    gboolean rescans = FALSE;

    pthread_mutex_lock(&reactor->lock);
    finish_attaching(reactor);
    FOR_EACH (IoClient, client, reactor->clients) {
        if (rescan)
            io_mark_rescan(client);
        again = io_serve(client, TRUE) || again;
        rescans = io_watch(client, descriptors) || rescans;
    }
    pthread_mutex_unlock(&reactor->lock);

    if (again)
        return 0;
    return rescans ? RESCAN_MS : -1;
}

static void *run_reactor(void *data)
{
    IoReactor *reactor = data;
    g_autoptr(GArray) descriptors = g_array_new(FALSE, FALSE, sizeof(GPollFD));
    int64_t rescan_us = 0;

    while (!g_atomic_int_get(&reactor->stopping)) {
        GPollFD wakeup = {reactor->wakeup, G_IO_IN, 0};
        int64_t now_us = g_get_monotonic_time();
        gboolean rescan = now_us >= rescan_us;
        eventfd_t count;

        if (rescan)
            rescan_us = now_us + RESCAN_MS * G_TIME_SPAN_MILLISECOND;
        g_array_set_size(descriptors, 0);
        g_array_append_val(descriptors, wakeup);

        int timeout_ms = serve_clients(reactor, rescan, descriptors);

        if (timeout_ms != 0) {
            g_poll((GPollFD *)(void *)descriptors->data, descriptors->len, timeout_ms);
            (void)eventfd_read(reactor->wakeup, &count);
        }
    }
    return NULL;
}

void io_reactor_attach(IoReactor *reactor, IoClient *client)
{
    if (reactor->mode == IO_VIRTUAL)
        return;
    pthread_mutex_lock(&reactor->attach_lock);
    g_ptr_array_add(reactor->attaching, client);
    if (reactor->thread == NULL)
        reactor->thread = g_thread_new("io", run_reactor, reactor);
    pthread_mutex_unlock(&reactor->attach_lock);
}

void io_reactor_detach(IoReactor *reactor, IoClient *client)
{
    pthread_mutex_lock(&reactor->lock);
    finish_attaching(reactor);
    g_ptr_array_remove(reactor->clients, client);
    g_ptr_array_remove(reactor->scanners, client);
    pthread_mutex_unlock(&reactor->lock);

    /* A socket stays open for as long as the thread polls it. */
    if (reactor->mode == IO_REAL)
        io_reactor_wake(reactor);
}
