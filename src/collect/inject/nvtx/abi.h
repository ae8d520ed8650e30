// The part of NVTX's binary interface that a tool needs. The tests hold it against NVIDIA's
// headers, which the build does without.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

enum {
    SONDE_NVTX_CALLBACKS_TABLE = 1,
    SONDE_NVTX_CORE_MODULE = 1,
    SONDE_NVTX_DOMAIN_MODULE = 5,
    SONDE_NVTX_COLOR_ARGB = 1,
};

enum {
    SONDE_NVTX_MESSAGE_ASCII = 1,
    SONDE_NVTX_MESSAGE_WIDE,
    SONDE_NVTX_MESSAGE_REGISTERED,
};

enum {
    SONDE_NVTX_PAYLOAD_UINT64 = 1,
    SONDE_NVTX_PAYLOAD_INT64,
    SONDE_NVTX_PAYLOAD_DOUBLE,
    SONDE_NVTX_PAYLOAD_UINT32,
    SONDE_NVTX_PAYLOAD_INT32,
    SONDE_NVTX_PAYLOAD_FLOAT,
};

typedef struct {
    uint16_t version, size;
    uint32_t category;
    int32_t color_type;
    uint32_t color;
    int32_t payload_type, reserved;
    union {
        int64_t int64;
        uint32_t uint32;
        int32_t int32;
        double real64;
        float real32;
    } payload;
    int32_t message_type;
    const void *message;
} sonde_nvtx_attributes;

typedef void (*sonde_nvtx_function)(void);

typedef struct {
    size_t size;
    // Gives the places of a module's function pointers, by their number, and the highest number.
    int (*get_slots)(int module, sonde_nvtx_function ***slots, unsigned *last);
} sonde_nvtx_callbacks;
