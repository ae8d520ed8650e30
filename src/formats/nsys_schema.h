// Numbers of Nsight Systems' SQLite schema, which is both imported and exported.
#pragma once

#include <stdint.h>

// A globalTid is a machine, a pid and a tid. A globalPid is the same with a tid of 0.
#define SONDE_NSYS_ID_BITS 24
#define SONDE_NSYS_ID_MASK ((INT64_C(1) << SONDE_NSYS_ID_BITS) - 1)
#define SONDE_NSYS_MACHINE_SHIFT (2 * SONDE_NSYS_ID_BITS)
#define SONDE_NSYS_FIRST_MACHINE 1

#define SONDE_NSYS_NO_ID INT64_C(4294967295) // In place of a stream or an event.

// eventClass
enum {
    SONDE_NSYS_RUNTIME_CALL = 0,
    SONDE_NSYS_DRIVER_CALL = 1,
    SONDE_NSYS_OS_CALL = 27,
};

// eventType
enum {
    SONDE_NSYS_CATEGORY = 33,
    SONDE_NSYS_MARK = 34,
    SONDE_NSYS_THREAD_NAME = 39,
    SONDE_NSYS_PUSH_POP = 59,
    SONDE_NSYS_START_END = 60,
    SONDE_NSYS_IMPORTED_MARK = 65,
    SONDE_NSYS_IMPORTED_PUSH_POP = 70,
    SONDE_NSYS_IMPORTED_START_END = 71,
    SONDE_NSYS_DOMAIN_CREATE = 75,
};

// syncType
enum {
    SONDE_NSYS_SYNC_UNKNOWN,
    SONDE_NSYS_SYNC_EVENT,
    SONDE_NSYS_SYNC_STREAM_WAIT,
    SONDE_NSYS_SYNC_STREAM,
    SONDE_NSYS_SYNC_CONTEXT,
    SONDE_NSYS_SYNC_COUNT
};

// The process that a globalTid belongs to.
static inline int64_t sonde_nsys_global_pid(int64_t global_tid)
{
    return global_tid & ~SONDE_NSYS_ID_MASK;
}

static inline const char *sonde_nsys_sync_label(int64_t type)
{
    static const char *const labels[SONDE_NSYS_SYNC_COUNT] = {
        "Unknown", "Event sync", "Stream wait sync", "Stream sync", "Context sync"};
    return labels[(uint64_t)type < SONDE_NSYS_SYNC_COUNT ? type : SONDE_NSYS_SYNC_UNKNOWN];
}
