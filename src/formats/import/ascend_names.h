// What the names in Ascend's timeline, database and kernel tables have in common.
#pragma once

#include "core/report/event.h"

#define SONDE_ASCEND_NO_ID INT64_C(4294967295) // In place of a connection, a rank or a model.

// The pipe whose ratio a column or counter such as "aic_mac_ratio" gives, or SONDE_ARG_NONE.
sonde_meaning sonde_ascend_pipe(const char *name);

// The kind of a device task of this type that is not a kernel: MEMCPY_ASYNC, EVENT_WAIT...
sonde_kind sonde_ascend_task_kind(sonde_text type);

#define SONDE_ASCEND_COLLECTIVE_ARGS 3

// The operation, group and sequence in a name such as "hcom_allReduce__586_0_1". Returns how many
// arguments it filled in; their text lives as long as the name.
uint32_t sonde_ascend_collective(sonde_text name, sonde_arg args[SONDE_ASCEND_COLLECTIVE_ARGS]);

// Shapes come inside quotes of their own.
sonde_text sonde_ascend_unquote(sonde_text text);
