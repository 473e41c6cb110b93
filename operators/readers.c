/* FileSource, DirectorySource and TcpSource: tuples from lines that the world reads.
 *
 * Only replica 0 reads. Its place is saved under key 0, which replica 0 always owns. */

#include "kinds.h"
#include "rows.h"

/* How far one file has been read. */
typedef struct {
    char *name;
    uint64_t lines;
    bool restored; /* its first `lines` were emitted before a restart */
    char *header;  /* or NULL; a file that grows does not repeat it */
} Place;

typedef struct {
    Rows rows;
    const char *target;
    Place *places;
    size_t place_count;
    Place *place; /* of the last line; or NULL */
} Reader;

/* Saved per file, followed by its name and a NUL. */
typedef struct {
    uint64_t lines;
    uint64_t serial;
} SavedRow;

static Place *find_place(OrcaOperator *op, const char *name)
{
    Reader *reader = op->state;

    for (size_t i = reader->place_count; i-- > 0;)
        if (strcmp(reader->places[i].name, name) == 0)
            return &reader->places[i];

    char *copy = strdup(name);
    size_t size = (reader->place_count + 1) * sizeof(Place);
    Place *places = copy != NULL ? realloc(reader->places, size) : NULL;

    if (places == NULL) {
        free(copy);
        orca_fail(op, "out of memory");
        return NULL;
    }
    reader->places = places;
    places[reader->place_count] = (Place){.name = copy};
    return &places[reader->place_count++];
}

static void start(OrcaOperator *op, OrcaIoKind kind, const char *target)
{
    Reader *reader = op->state;

    rows_open(&reader->rows, op);
    if (orca_operator_info(op)->replica == 0)
        orca_io_open(op, kind, target);
    else
        orca_end(op);
}

static void open_files(OrcaOperator *op, OrcaIoKind kind, const char *setting)
{
    Reader *reader = op->state;

    reader->target = orca_operator_param(op, setting)->text;
    reader->rows.has_header = orca_operator_param(op, "header")->number != 0;
    reader->rows.strict = strcmp(orca_operator_param(op, "bad-rows")->text, "fail") == 0;
    start(op, kind, reader->target);
}

static void open_file(OrcaOperator *op)
{
    open_files(op, ORCA_IO_READ, "file");
}

static void open_directory(OrcaOperator *op)
{
    open_files(op, ORCA_IO_SCAN, "directory");
}

static void open_tcp(OrcaOperator *op)
{
    Reader *reader = op->state;
    const char *sample = orca_operator_param(op, "sample")->text;
    Text target = {0};

    reader->target = orca_operator_param(op, "listen")->text;
    reader->rows.interleaved = true;
    text_add_string(&target, reader->target);
    if (sample[0] != '\0') {
        text_add_string(&target, "?sample=");
        text_add_string(&target, sample);
    }
    start(op, ORCA_IO_LISTEN, target.chars);
    free(target.chars);
}

/* A folder's lines go on to another file, or start one over. */
static void change_file(OrcaOperator *op, const char *name, uint64_t number)
{
    Reader *reader = op->state;

    if (reader->place != NULL)
        rows_end(&reader->rows, op, reader->place->name);
    reader->place = find_place(op, name);
    if (reader->place != NULL && reader->place->header != NULL && number > 1)
        rows_take(&reader->rows, op, name, 1, reader->place->header, false);
}

static void take_file_line(OrcaOperator *op, const OrcaIoEvent *event)
{
    Reader *reader = op->state;
    const char *name = event->count > 1 ? event->values[1] : reader->target;

    if (reader->place == NULL || event->tag == 1 || strcmp(reader->place->name, name) != 0)
        change_file(op, name, event->tag);
    if (reader->place == NULL)
        return;

    Place *place = reader->place;
    bool repeated = place->restored && event->tag <= place->lines;

    if (reader->rows.wants_header) {
        free(place->header);
        place->header = strdup(event->values[0]);
    }
    rows_take(&reader->rows, op, name, event->tag, event->values[0], !repeated);
    place->restored = repeated && event->tag < place->lines;
    place->lines = repeated ? place->lines : event->tag;
}

static void take(OrcaOperator *op, const OrcaIoEvent *event)
{
    Reader *reader = op->state;

    if (event->status == ORCA_IO_ERROR) {
        orca_fail(op, "%s", event->values[0]);
    } else if (event->status == ORCA_IO_END) {
        rows_end(&reader->rows, op, reader->target);
        orca_end(op);
    } else if (reader->rows.interleaved) {
        rows_take(&reader->rows, op, reader->target, event->tag, event->values[0], true);
    } else {
        take_file_line(op, event);
    }
}

static void save(OrcaOperator *op)
{
    const Reader *reader = op->state;
    Text bytes = {0};

    for (size_t i = 0; i < reader->place_count; i++) {
        SavedRow saved = {reader->places[i].lines, reader->rows.serial};

        bytes.length = 0;
        text_add(&bytes, (const char *)&saved, sizeof saved);
        text_add_string(&bytes, reader->places[i].name);
        orca_save(op, 0, bytes.chars, bytes.length + 1);
    }
    free(bytes.chars);
}

static void restore(OrcaOperator *op, const uint64_t *key, const void *data, size_t size)
{
    Reader *reader = op->state;
    SavedRow saved;
    Place *place = key != NULL && size > sizeof saved
                       ? find_place(op, (const char *)data + sizeof saved)
                       : NULL;

    if (place != NULL) {
        memcpy(&saved, data, sizeof saved);
        place->lines = saved.lines;
        place->restored = true;
        reader->rows.serial = saved.serial;
    }
}

static void close_reader(OrcaOperator *op)
{
    Reader *reader = op->state;

    for (size_t i = 0; i < reader->place_count; i++) {
        free(reader->places[i].name);
        free(reader->places[i].header);
    }
    free(reader->places);
    rows_close(&reader->rows);
}

static const OrcaParam file_params[] = {
    {"file", ORCA_PARAM_FILE, NULL, .help = "text, which may be packed"},
    {"header", ORCA_PARAM_BOOLEAN, "true", .help = "columns are found by name, not in order"},
    {"bad-rows", ORCA_PARAM_CHOICE, "fail", "what a bad row does", .choices = "fail,skip"},
    {"comments", ORCA_PARAM_BOOLEAN, "true", .help = "CSV rows that begin with # are skipped"},
    ROWS_FORMAT_PARAMS,
    {0},
};

static const OrcaParam directory_params[] = {
    {"directory", ORCA_PARAM_FILE, NULL, .help = "a folder, which must exist"},
    {"header", ORCA_PARAM_BOOLEAN, "true", .help = "columns are found by name, not in order"},
    {"bad-rows", ORCA_PARAM_CHOICE, "fail", "what a bad row does", .choices = "fail,skip"},
    {"comments", ORCA_PARAM_BOOLEAN, "true", .help = "CSV rows that begin with # are skipped"},
    ROWS_FORMAT_PARAMS,
    {0},
};

static const OrcaParam tcp_params[] = {
    {"listen", ORCA_PARAM_TEXT, NULL, .help = "PORT on loopback, or ADDRESS:PORT"},
    {"sample", ORCA_PARAM_FILE, "", .help = "lines that stand in for the network in simulation"},
    {"comments", ORCA_PARAM_BOOLEAN, "true", .help = "CSV rows that begin with # are skipped"},
    ROWS_FORMAT_PARAMS,
    {0},
};

const OrcaOperatorKind file_source_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_READER,
    .name = "FileSource",
    .summary = "Reads the lines or CSV rows of a file, then ends",
    .params = file_params,
    .fields = "line:text",
    .state_size = sizeof(Reader),
    .open = open_file,
    .io = take,
    .save = save,
    .restore = restore,
    .close = close_reader,
};

const OrcaOperatorKind directory_source_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_READER,
    .name = "DirectorySource",
    .summary = "Reads the lines or CSV rows of each file that is or appears in a folder",
    .params = directory_params,
    .fields = "line:text",
    .state_size = sizeof(Reader),
    .open = open_directory,
    .io = take,
    .save = save,
    .restore = restore,
    .close = close_reader,
};

const OrcaOperatorKind tcp_source_kind = {
    .size = sizeof(OrcaOperatorKind),
    .role = ORCA_ROLE_READER,
    .name = "TcpSource",
    .summary = "Reads lines or CSV rows from whoever connects to a port",
    .params = tcp_params,
    .fields = "line:text",
    .state_size = sizeof(Reader),
    .open = open_tcp,
    .io = take,
    .close = close_reader,
};
