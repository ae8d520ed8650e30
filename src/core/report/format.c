#include "core/report/format.h"

#include <xxhash.h>
#define ZSTD_STATIC_LINKING_ONLY // For one parameter, which a library without it just refuses.
#include <zstd.h>

#include "core/base/files.h"

// A fuzzer could never guess a checksum, and so would never reach the decoders.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define TRUSTS_ANY_CHECKSUM true
#else
#define TRUSTS_ANY_CHECKSUM false
#endif

// The recorder compresses on the thread that drains the rings, so speed comes first. A negative
// level is the stride of the search for repeats.
static const int levels[] = {[SONDE_REPETITIVE] = 1, [SONDE_NOISY] = -256};

// ZSTD_ps_enable, which older releases name differently.
enum {
    ALWAYS_CODE_LITERALS = 1
};

typedef struct {
    uint32_t packed_size, raw_size;
} section_head;

static void free_packer(void *packer)
{
    ZSTD_freeCCtx(packer);
}

static void free_unpacker(void *unpacker)
{
    ZSTD_freeDCtx(unpacker);
}

static GPrivate thread_packer = G_PRIVATE_INIT(free_packer);
static GPrivate thread_unpacker = G_PRIVATE_INIT(free_unpacker);

static uint32_t head_checksum(const sonde_record_head *head)
{
    return (uint32_t)XXH3_64bits(head, offsetof(sonde_record_head, head_checksum));
}

size_t sonde_record_begin(sonde_bytes *out)
{
    sonde_bytes_extend(out, sizeof(sonde_record_head));
    return out->size;
}

void sonde_record_end(sonde_bytes *out, size_t begun, sonde_record_type type)
{
    sonde_record_head head = {SONDE_RECORD_MARK, type, out->size - begun};
    head.head_checksum = head_checksum(&head);
    head.checksum = XXH3_64bits(out->data + begun, head.size);
    memcpy(out->data + begun - sizeof head, &head, sizeof head);
}

bool sonde_record_head_is_sound(const sonde_record_head *head)
{
    return memcmp(head->mark, SONDE_RECORD_MARK, sizeof head->mark) == 0 &&
           head->size <= SONDE_MAX_RECORD &&
           (TRUSTS_ANY_CHECKSUM || head->head_checksum == head_checksum(head));
}

bool sonde_record_read(int fd, uint64_t offset, sonde_record_type *type, sonde_bytes *payload)
{
    sonde_record_head head;
    if (!sonde_read_at(fd, &head, sizeof head, offset) || !sonde_record_head_is_sound(&head))
        return false;
    *type = head.type;
    payload->size = 0;
    return sonde_read_at(fd, sonde_bytes_extend(payload, head.size), head.size,
                         offset + sizeof head) &&
           (TRUSTS_ANY_CHECKSUM || head.checksum == XXH3_64bits(payload->data, head.size));
}

void sonde_put_section(sonde_bytes *out, const void *raw, size_t size, sonde_texture texture)
{
    if (!g_private_get(&thread_packer))
        g_private_set(&thread_packer, ZSTD_createCCtx());
    ZSTD_CCtx *packer = g_private_get(&thread_packer);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_compressionLevel, levels[texture]);
    // Negative levels would otherwise skip entropy coding too.
    ZSTD_CCtx_setParameter(packer, ZSTD_c_literalCompressionMode, ALWAYS_CODE_LITERALS);
    size_t bound = ZSTD_compressBound(size);
    uint8_t *room = sonde_bytes_room(out, sizeof(section_head) + bound);
    size_t packed_size = ZSTD_compress2(packer, room + sizeof(section_head), bound, raw, size);
    if (ZSTD_isError(packed_size))
        g_error("cannot compress: %s", ZSTD_getErrorName(packed_size));
    memcpy(room, &(section_head){packed_size, size}, sizeof(section_head));
    out->size += sizeof(section_head) + packed_size;
}

bool sonde_get_section(sonde_scanner *in, sonde_bytes *raw)
{
    section_head head;
    sonde_get_bytes(in, &head, sizeof head);
    sonde_scanner packed = sonde_get_part(in, head.packed_size);
    if (in->bad || head.raw_size > SONDE_MAX_RECORD ||
        ZSTD_getFrameContentSize(packed.at, head.packed_size) != head.raw_size)
        return false;
    if (!g_private_get(&thread_unpacker))
        g_private_set(&thread_unpacker, ZSTD_createDCtx());
    raw->size = 0;
    return ZSTD_decompressDCtx(g_private_get(&thread_unpacker),
                               sonde_bytes_extend(raw, head.raw_size), head.raw_size, packed.at,
                               head.packed_size) == head.raw_size;
}
