/* A value on its way into SQL. Users' text reaches the database only as one of these. */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    CELL_END,
    CELL_NULL,
    CELL_INT,
    CELL_REAL,
    CELL_TEXT,
    CELL_BLOB,
} CellType;

typedef struct {
    CellType type;
    uint32_t size; /* of a text, without its NUL, or of a blob */
    union {
        int64_t integer;
        double real;
        const void *data; /* borrowed */
    };
} Cell;

/* A row: CELLS(cell_int(1), cell_text("a")). */
#define CELLS(...) ((const Cell[]){__VA_ARGS__, {.type = CELL_END}})

static inline Cell cell_null(void)
{
    return (Cell){.type = CELL_NULL};
}

static inline Cell cell_int(int64_t integer)
{
    return (Cell){.type = CELL_INT, .integer = integer};
}

static inline Cell cell_int_if(gboolean present, int64_t integer)
{
    return present ? cell_int(integer) : cell_null();
}

/* NULL unless it is finite. Adding zero makes the two zeros one. */
static inline Cell cell_real(double real)
{
    return isfinite(real) ? (Cell){.type = CELL_REAL, .real = real + 0.0} : cell_null();
}

static inline Cell cell_text(const char *text)
{
    if (text == NULL)
        return cell_null();
    return (Cell){.type = CELL_TEXT, .size = (uint32_t)strlen(text), .data = text};
}

static inline Cell cell_blob(const void *data, size_t size)
{
    return (Cell){.type = CELL_BLOB, .size = (uint32_t)size, .data = data};
}
