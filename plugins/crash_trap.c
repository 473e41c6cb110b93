/* A call costs a setjmp() and two stores; signals and a sleeping thread do the rest. */
#include "plugins/crash_trap.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/quantity.h"

enum {
    DEFAULT_LIMIT_S = 10,
    CHECKS_PER_LIMIT = 10, /* counted, not timed, so that a suspended process is not blamed */
    HUNG_AFTER_US = 60 * G_USEC_PER_SEC,
    STACK_BYTES = 256 * 1024,
    EXITED = -1,
};

#define SIGNAL_TIMEOUT (SIGRTMIN + 2)

static const struct {
    int number;
    const char *words;
} crashes[] = {
    {SIGSEGV, "crashed with a segmentation fault"},
    {SIGBUS, "crashed with a bus error"},
    {SIGFPE, "crashed on a division by zero"},
    {SIGILL, "crashed on an illegal instruction"},
    {SIGTRAP, "crashed on a trap"},
    {SIGABRT, "aborted"},
};

struct CrashTrap {
    char *name;
    char *timeout_text;
    int64_t limit_ns;
    pthread_t owner;
    sigjmp_buf jump_target;
    volatile sig_atomic_t cause; /* a signal's number, or EXITED */

    _Atomic uint64_t calls; /* odd while the clock runs against one */
    _Atomic(const char *) diagnosis;

    GThread *watchdog;
    GMutex mutex;
    GCond closed;
    gboolean closing;
};

static _Thread_local CrashTrap *volatile active;
static atomic_bool are_limits_lifted;
static struct sigaction previous[G_N_ELEMENTS(crashes)];

/* Jumps out of the call, back to crash_trap_call(). */
static void escape(int cause)
{
    active->cause = cause;
    siglongjmp(active->jump_target, 1);
}

/* A crash outside a call is not ours to explain: it goes to whoever had the signal before. */
static void on_crash(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    if (active != NULL)
        escape(number);
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        if (crashes[i].number == number)
            sigaction(number, &previous[i], NULL);
    if (info->si_code <= 0 || number == SIGTRAP)
        (void)raise(number);
}

static void on_overdue(int number, G_GNUC_UNUSED siginfo_t *info, G_GNUC_UNUSED void *context)
{
    if (active != NULL)
        escape(number);
}

static void on_exit_call(void)
{
    if (active != NULL)
        escape(EXITED);
}

static void *install_handlers(G_GNUC_UNUSED void *data)
{
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART};

    action.sa_sigaction = on_crash;
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        sigaction(crashes[i].number, &action, &previous[i]);
    action.sa_sigaction = on_overdue;
    sigaction(SIGNAL_TIMEOUT, &action, NULL);
    (void)atexit(on_exit_call);
    return NULL;
}

static void drop_stack(void *memory)
{
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    g_free(memory);
}

/* Endless recursion leaves no room for a handler on the thread's own stack. */
static void give_thread_a_stack(void)
{
    static GPrivate memory = G_PRIVATE_INIT(drop_stack);
    stack_t stack = {0};

    if (sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0)
        return;
    stack = (stack_t){.ss_sp = g_malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    g_private_set(&memory, stack.ss_sp);
    sigaltstack(&stack, NULL);
}

/* FALSE once the trap is being freed. */
static gboolean sleep_unless_closed(CrashTrap *trap, int64_t duration_us)
{
    int64_t until_us = g_get_monotonic_time() + duration_us;

    g_mutex_lock(&trap->mutex);
    while (!trap->closing && g_cond_wait_until(&trap->closed, &trap->mutex, until_us))
        continue;

    gboolean open = !trap->closing;
    g_mutex_unlock(&trap->mutex);
    return open;
}

/* The jump may have left a lock held, such as the allocator's, so this allocates nothing. */
static void last_resort(const CrashTrap *trap, const char *diagnosis)
{
    const char *parts[] = {trap->name, " ", diagnosis, "\n"};

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (write(STDERR_FILENO, parts[i], strlen(parts[i])) < 0)
            break;
    _exit(SPYHOP_ERROR_RUN);
}

static void *watch(void *data)
{
    CrashTrap *trap = data;
    uint64_t seen = 0;
    int checks = 0;

    while (atomic_load(&trap->diagnosis) == NULL) {
        if (!sleep_unless_closed(trap, trap->limit_ns / 1000 / CHECKS_PER_LIMIT + 1))
            return NULL;

        uint64_t calls = atomic_load(&trap->calls);
        checks = calls == seen && calls % 2 == 1 && !are_limits_lifted ? checks + 1 : 0;
        seen = calls;
        if (checks == CHECKS_PER_LIMIT)
            pthread_kill(trap->owner, SIGNAL_TIMEOUT);
        if (checks == 2 * CHECKS_PER_LIMIT && atomic_load(&trap->diagnosis) == NULL)
            last_resort(trap, trap->timeout_text);
    }
    if (sleep_unless_closed(trap, HUNG_AFTER_US))
        last_resort(trap, atomic_load(&trap->diagnosis));
    return NULL;
}

/* The watchdog must not take signals that are meant for the program. */
static void start_watchdog(CrashTrap *trap)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    trap->watchdog = g_thread_new("watchdog", watch, trap);
    sigdelset(&before, SIGNAL_TIMEOUT);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

CrashTrap *crash_trap_new(const char *name, GError **error)
{
    static GOnce once = G_ONCE_INIT;
    const char *setting = g_getenv("SPYHOP_POLICY_TIMEOUT");
    int64_t limit_ns = DEFAULT_LIMIT_S * NS_PER_S;

    if (setting != NULL && !quantity_parse_duration(setting, &limit_ns, error)) {
        g_prefix_error(error, "SPYHOP_POLICY_TIMEOUT: ");
        return NULL;
    }
    g_once(&once, install_handlers, NULL);
    give_thread_a_stack();

    CrashTrap *trap = g_new0(CrashTrap, 1);
    g_autofree char *limit = quantity_format_duration(limit_ns);
    trap->name = g_strdup(name);
    trap->timeout_text = g_strdup_printf("did not return within %s (SPYHOP_POLICY_TIMEOUT)", limit);
    trap->limit_ns = limit_ns;
    trap->owner = pthread_self();
    g_mutex_init(&trap->mutex);
    g_cond_init(&trap->closed);
    if (limit_ns > 0)
        start_watchdog(trap);
    return trap;
}

void crash_trap_free(CrashTrap *trap)
{
    if (trap == NULL)
        return;
    g_mutex_lock(&trap->mutex);
    trap->closing = TRUE;
    g_cond_signal(&trap->closed);
    g_mutex_unlock(&trap->mutex);
    if (trap->watchdog != NULL)
        g_thread_join(trap->watchdog);
    g_mutex_clear(&trap->mutex);
    g_cond_clear(&trap->closed);
    g_free(trap->timeout_text);
    g_free(trap->name);
    g_free(trap);
}

/* Only the owner writes the count, so it needs no locked instruction. */
static void set_running(CrashTrap *trap, gboolean running)
{
    uint64_t calls = atomic_load_explicit(&trap->calls, memory_order_relaxed);

    if (calls % 2 != (uint64_t)running)
        atomic_store_explicit(&trap->calls, calls + 1, memory_order_relaxed);
}

void crash_trap_lift_limits(void)
{
    are_limits_lifted = TRUE;
}

void crash_trap_pause(CrashTrap *trap)
{
    set_running(trap, FALSE);
}

void crash_trap_resume(CrashTrap *trap)
{
    set_running(trap, active == trap);
}

static const char *explain(const CrashTrap *trap)
{
    if (trap->cause == EXITED) {
        (void)atexit(on_exit_call);
        return "called exit()";
    }
    for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
        if (crashes[i].number == trap->cause)
            return crashes[i].words;
    return trap->timeout_text;
}

const char *crash_trap_call(CrashTrap *trap, void (*function)(void *data), void *data)
{
    if (sigsetjmp(trap->jump_target, 0) != 0) {
        active = NULL;
        set_running(trap, FALSE);
        atomic_store(&trap->diagnosis, explain(trap));
        return atomic_load(&trap->diagnosis);
    }

    active = trap;
    set_running(trap, TRUE);
    function(data);
    set_running(trap, FALSE);
    active = NULL;
    return NULL;
}
