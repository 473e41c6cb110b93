/* The controller's children, numbered in the order in which it asks for them, so that a successor
 * knows which are still there. */
#include "runtime/controller/controller.h"

typedef struct {
    Controller *controller;
    uint32_t number;
    Child *child;   /* NULL once it has ended */
    ChildSpec spec; /* owns its `argv` and `input` */
} Offspring;

void offspring_free(void *data)
{
    Offspring *offspring = data;

    g_strfreev((char **)offspring->spec.argv);
    g_free((char *)offspring->spec.input);
    g_free(offspring);
}

static void ended(void *data, int wait_status)
{
    Offspring *offspring = data;
    g_autoptr(GBytes) status = g_bytes_new(&wait_status, sizeof wait_status);

    offspring->child = NULL;
    recovery_note(offspring->controller->recovery, NEWS_CHILD, offspring->number, status);
    offspring->spec.ended(offspring->spec.data, wait_status);
}

static void launch(void *data)
{
    Offspring *offspring = data;
    Controller *controller = offspring->controller;
    g_autoptr(GError) error = NULL;

    if (!child_launch(offspring->child, &offspring->spec, &error)) {
        g_printerr("spyhop: %s\n", error->message);
        child_conclude(offspring->child, CHILD_STATUS_UNKNOWN);
    } else if (offspring->spec.outlives && controller->diary) {
        /* A failure here is one of the next commit too, which reports it. */
        diary_note_child(controller->diary, offspring->number,
                         process_identify(child_pid(offspring->child)), NULL);
    }
}

Child *offspring_start(Controller *controller, const ChildSpec *spec, GError **error)
{
    ChildSpec own = *spec;

    own.outlives = spec->outlives && controller->diary;
    if (!controller->diary)
        return child_start(&own, error);

    Offspring *offspring = g_new(Offspring, 1);
    own.argv = (const char *const *)g_strdupv((char **)spec->argv);
    own.input = g_strdup(spec->input);
    *offspring =
        (Offspring){controller, controller->offspring->len, child_reserve(ended, offspring), own};
    g_ptr_array_add(controller->offspring, offspring);
    recovery_later(controller->recovery, launch, offspring, NULL);
    return offspring->child;
}

void offspring_replay(Controller *controller, uint32_t number, GBytes *status)
{
    const Offspring *offspring =
        number < controller->offspring->len ? controller->offspring->pdata[number] : NULL;

    if (offspring && offspring->child && g_bytes_get_size(status) == sizeof(int))
        child_conclude(offspring->child, *(const int *)g_bytes_get_data(status, NULL));
}

/* One that is asked for meanwhile is started in the usual way. */
void offspring_adopt(Controller *controller)
{
    guint count = controller->offspring->len;

    for (guint i = 0; i < count; i++) {
        Offspring *offspring = g_ptr_array_index(controller->offspring, i);

        if (!offspring->child || !offspring->spec.outlives)
            continue;

        ProcessId process = diary_find_child(controller->diary, i);
        if (process.pid == 0)
            launch(offspring);
        else
            child_adopt(offspring->child, process);
    }
    for (guint i = 0; i < count; i++) {
        const Offspring *offspring = g_ptr_array_index(controller->offspring, i);

        if (offspring->child && !offspring->spec.outlives)
            child_conclude(offspring->child, CHILD_STATUS_UNKNOWN);
    }
}

void offspring_abandon(Controller *controller)
{
    for (guint i = 0; i < controller->offspring->len; i++) {
        Offspring *offspring = g_ptr_array_index(controller->offspring, i);

        if (!offspring->spec.outlives)
            child_end(g_steal_pointer(&offspring->child));
    }
}
