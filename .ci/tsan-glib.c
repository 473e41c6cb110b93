/* Preloaded under ThreadSanitizer, to tell it of the order that GLib's queues, locks and reference
 * counts make. GLib builds them on futexes and atomics, which the sanitizer does not see. */
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

/* Absent in the shells and tools that tests start. */
void __tsan_acquire(void *address) __attribute__((weak));
void __tsan_release(void *address) __attribute__((weak));

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static void *acquired(void *address)
{
    if (__tsan_acquire != NULL && address != NULL)
        __tsan_acquire(address);
    return address;
}

static void *released(void *address)
{
    if (__tsan_release != NULL && address != NULL)
        __tsan_release(address);
    return address;
}

void g_async_queue_push(void *queue, void *item)
{
    REAL(g_async_queue_push)(queue, released(item));
}

void *g_async_queue_pop(void *queue)
{
    return acquired(REAL(g_async_queue_pop)(queue));
}

void *g_async_queue_try_pop(void *queue)
{
    return acquired(REAL(g_async_queue_try_pop)(queue));
}

void *g_async_queue_timeout_pop(void *queue, uint64_t timeout_us)
{
    return acquired(REAL(g_async_queue_timeout_pop)(queue, timeout_us));
}

void g_mutex_lock(void *mutex)
{
    REAL(g_mutex_lock)(mutex);
    acquired(mutex);
}

void g_mutex_unlock(void *mutex)
{
    REAL(g_mutex_unlock)(released(mutex));
}

void g_cond_wait(void *condition, void *mutex)
{
    REAL(g_cond_wait)(condition, released(mutex));
    acquired(mutex);
}

int g_cond_wait_until(void *condition, void *mutex, int64_t end_us)
{
    int signalled = REAL(g_cond_wait_until)(condition, released(mutex), end_us);

    acquired(mutex);
    return signalled;
}

static _Thread_local void (*clear_box)(void *box);

static void acquire_and_clear(void *box)
{
    clear_box(acquired(box));
}

void g_atomic_rc_box_release_full(void *box, void (*clear)(void *box))
{
    clear_box = clear;
    REAL(g_atomic_rc_box_release_full)(released(box), clear != NULL ? acquire_and_clear : NULL);
}
