// Writing and reading varints. Unlike GByteArray, the fast paths are inline.
#pragma once

#include <glib.h>
#include <stdint.h>

#include "core/base/text.h"

enum {
    SONDE_MAX_VARINT = 10
};

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} sonde_bytes;

static inline void sonde_bytes_clear(sonde_bytes *bytes)
{
    g_free(bytes->data);
    *bytes = (sonde_bytes){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(sonde_bytes, sonde_bytes_clear)

// Room for `size` more bytes, which the caller then counts in.
static inline uint8_t *sonde_bytes_room(sonde_bytes *bytes, size_t size)
{
    if (G_UNLIKELY(bytes->capacity - bytes->size <= size)) {
        bytes->capacity = MAX(bytes->capacity * 2, bytes->size + size + 32);
        bytes->data = g_realloc(bytes->data, bytes->capacity);
    }
    return bytes->data + bytes->size;
}

static inline void *sonde_bytes_extend(sonde_bytes *bytes, size_t size)
{
    uint8_t *room = sonde_bytes_room(bytes, size);
    bytes->size += size;
    return room;
}

static inline void sonde_put_bytes(sonde_bytes *bytes, const void *data, size_t size)
{
    if (size > 0)
        memcpy(sonde_bytes_extend(bytes, size), data, size);
}

static inline uint8_t *sonde_store_varint(uint8_t *at, uint64_t value)
{
    for (; G_UNLIKELY(value >= 0x80); value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void sonde_put_varint(sonde_bytes *bytes, uint64_t value)
{
    uint8_t *end = sonde_store_varint(sonde_bytes_room(bytes, SONDE_MAX_VARINT), value);
    bytes->size = end - bytes->data;
}

// A length, the bytes and a NUL, so that a reader can hand out pointers.
static inline void sonde_put_text(sonde_bytes *bytes, sonde_text text)
{
    sonde_put_varint(bytes, text.length);
    sonde_put_bytes(bytes, text.data, text.length);
    sonde_put_varint(bytes, 0);
}

static inline uint64_t sonde_zigzag(uint64_t value)
{
    return (value << 1) ^ -(value >> 63);
}

static inline uint64_t sonde_unzigzag(uint64_t value)
{
    return (value >> 1) ^ -(value & 1);
}

// Reads untrusted bytes. A fault sets `bad` and gives zeros, so one check can follow many reads.
typedef struct {
    const uint8_t *at, *end;
    bool bad;
} sonde_scanner;

static inline sonde_scanner sonde_scan(const sonde_bytes *bytes)
{
    return (sonde_scanner){bytes->data, bytes->size ? bytes->data + bytes->size : bytes->data};
}

static inline size_t sonde_scan_left(const sonde_scanner *in)
{
    return (uintptr_t)in->end - (uintptr_t)in->at;
}

static inline uint64_t sonde_get_varint(sonde_scanner *in)
{
    if (G_LIKELY(in->at != in->end && *in->at < 0x80))
        return *in->at++;
    uint64_t value = 0;
    for (int shift = 0; in->at != in->end && shift < 64; shift += 7) {
        uint8_t byte = *in->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    in->bad = true;
    return 0;
}

static inline uint64_t sonde_get_below(sonde_scanner *in, uint64_t limit)
{
    uint64_t value = sonde_get_varint(in);
    in->bad |= value >= limit;
    return value < limit ? value : 0;
}

// The next `size` bytes as a scanner of their own.
static inline sonde_scanner sonde_get_part(sonde_scanner *in, uint64_t size)
{
    if (size == 0 || size > sonde_scan_left(in)) {
        in->bad |= size > 0;
        return (sonde_scanner){in->at, in->at, in->bad};
    }
    in->at += size;
    return (sonde_scanner){in->at - size, in->at};
}

static inline void sonde_get_bytes(sonde_scanner *in, void *data, size_t size)
{
    sonde_scanner part = sonde_get_part(in, size);
    if (sonde_scan_left(&part) == size)
        memcpy(data, part.at, size);
    else
        memset(data, 0, size);
}

static inline sonde_text sonde_get_text(sonde_scanner *in)
{
    size_t length = sonde_get_below(in, sonde_scan_left(in));
    const char *data = (const char *)sonde_get_part(in, length + 1).at;
    in->bad = in->bad || data[length] != '\0' || !g_utf8_validate_len(data, length, NULL);
    return in->bad ? sonde_text_of("") : (sonde_text){data, length};
}
