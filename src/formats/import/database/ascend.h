// What the parts of the Ascend database reader share.
#pragma once

#include "formats/import/ascend_names.h"
#include "formats/import/database/rows.h"

enum {
    ASCEND_THREAD = SONDE_FIELD_OWN,
    ASCEND_PROCESS,
    ASCEND_DEVICE,
    ASCEND_STREAM,
    ASCEND_NAME,
    ASCEND_TYPE,
    ASCEND_ID,
    ASCEND_CONNECTION,
    ASCEND_VALUE,
    ASCEND_SHAPES,
    ASCEND_DATA_TYPES,
    ASCEND_GROUP,
    ASCEND_PLANE,
    ASCEND_SOURCE_RANK,
    ASCEND_TARGET_RANK,
    ASCEND_CALL_CHAIN,
};

// Of ENUM_API_TYPE.
enum {
    ASCEND_RUNTIME_CALL = 5000,
    ASCEND_HCCL_CALL = 5500,
    ASCEND_NODE_CALL = 10000,
    ASCEND_MODEL_CALL = 15000,
    ASCEND_ACL_CALL = 20000,
    ASCEND_OPERATOR = 50001,
    ASCEND_QUEUE = 50002,
    ASCEND_PYTHON = 50003,
    ASCEND_MARKER = 50004,
};

#define ASCEND_CONSUMED_STRING (SONDE_USE_CONSUMED | SONDE_USE_STRING)

typedef struct {
    sonde_database *database;
    int64_t pid, device;   // Of the first task, for rows that do not say.
    sonde_rows *operators; // By connectionId; NULL without PyTorch's tables.
    bool has_steps;
} sonde_ascend_reader;

// What a column means in any table that has no rule of its own for it.
extern const sonde_column_rule sonde_ascend_columns[];

// The track of the current row.
sonde_track_id sonde_ascend_thread(sonde_ascend_reader *reader, sonde_rows *rows);
sonde_track_id sonde_ascend_device(sonde_ascend_reader *reader, sonde_rows *rows);

// Links the event being put together to its launch and operator, by the row's connectionId.
void sonde_ascend_add_links(sonde_ascend_reader *reader, sonde_rows *rows);

void sonde_ascend_read_tasks(sonde_ascend_reader *reader);
void sonde_ascend_read_collectives(sonde_ascend_reader *reader);
void sonde_ascend_read_cann_calls(sonde_ascend_reader *reader);
void sonde_ascend_read_pytorch(sonde_ascend_reader *reader);
void sonde_ascend_read_markers(sonde_ascend_reader *reader);
void sonde_ascend_read_os_calls(sonde_ascend_reader *reader);
// A look-up of the operator that issued a connection, or NULL.
sonde_rows *sonde_ascend_open_operators(sonde_database *database);
