/* A first-in, first-out buffer of items that lie back to back, so that a batch is one span. */
#pragma once

#include <glib.h>
#include <orca/operator.h>

/* A zeroed one is empty. */
typedef struct {
    uint8_t *head;
    uint8_t *tail;
    uint8_t *start;
    uint8_t *end;
    uint32_t count;
} Fifo;

void orca_fifo_make_room(Fifo *fifo, size_t size);

/* Returns where to write an item. Pointers to earlier items are no longer valid. */
static inline void *fifo_push(Fifo *fifo, size_t size)
{
    if (G_UNLIKELY((size_t)(fifo->end - fifo->tail) < size))
        orca_fifo_make_room(fifo, size);

    uint8_t *item = fifo->tail;
    fifo->tail += size;
    fifo->count++;
    return item;
}

/* The items stay readable until the next push. */
static inline void fifo_pop(Fifo *fifo, uint32_t count, size_t size)
{
    fifo->count -= count;

    /* Written so that it needs no branch: whether a queue empties is hard to predict. */
    size_t rewind = (size_t)(fifo->tail - fifo->start) & -(size_t)(fifo->count == 0);
    fifo->head = fifo->head + size - rewind;
    fifo->tail -= rewind;
}

static inline void fifo_clear(Fifo *fifo)
{
    g_free(fifo->start);
    *fifo = (Fifo){0};
}

static inline void tuple_copy(OrcaTuple *to, const OrcaTuple *from)
{
    *to = *from;
    if (from->length > sizeof *from)
        memcpy(to + 1, from + 1, from->length - sizeof *from);
}

static inline const OrcaTuple *tuple_after(const OrcaTuple *tuple)
{
    return (const OrcaTuple *)((const uint8_t *)tuple + tuple->length);
}
