/* Grows and compacts a Fifo. */
#include "orca/pe/fifo.h"

/* At least half of the buffer is free afterwards, so moving items costs O(1) for each. */
void orca_fifo_make_room(Fifo *fifo, size_t size)
{
    size_t used = (size_t)(fifo->tail - fifo->head);
    size_t capacity = (size_t)(fifo->end - fifo->start);

    if (used > 0)
        memmove(fifo->start, fifo->head, used);
    if (capacity < 2 * (used + size)) {
        capacity = MAX(2 * capacity, 2 * (used + size));
        fifo->start = g_realloc(fifo->start, capacity);
    }
    fifo->head = fifo->start;
    fifo->tail = fifo->start + used;
    fifo->end = fifo->start + capacity;
}
