#include "formats/import/json/stops.h"

#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Read as signed, the bytes below a space are the control characters and all that is not ASCII.
static void mark_scalar(const char *data, size_t size, uint8_t *bits)
{
    for (size_t i = 0; i < size; i += 8) {
        unsigned mask = 0;
        for (unsigned bit = 0; bit < 8; bit++) {
            int8_t byte = (int8_t)data[i + bit];
            mask |= (unsigned)(byte < ' ' || byte == '"' || byte == '\\') << bit;
        }
        bits[i / 8] = mask;
    }
}

#if defined(__x86_64__)
__attribute__((target("avx2"))) static void mark_avx2(const char *data, size_t size, uint8_t *bits)
{
    for (size_t i = 0; i < size; i += sizeof(__m256i)) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(data + i));
        __m256i marks = _mm256_or_si256(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('"')),
                                        _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8('\\')));
        marks = _mm256_or_si256(marks, _mm256_cmpgt_epi8(_mm256_set1_epi8(' '), bytes));
        int mask = _mm256_movemask_epi8(marks);
        memcpy(bits + i / 8, &mask, sizeof mask);
    }
}
#elif defined(__aarch64__)
// Each stop becomes its bit's weight within a byte of the result.
static uint8x16_t weigh_neon(const char *data)
{
    static const uint8_t weights[] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    int8x16_t bytes = vld1q_s8((const int8_t *)data);
    uint8x16_t marks =
        vorrq_u8(vceqq_s8(bytes, vdupq_n_s8('"')), vceqq_s8(bytes, vdupq_n_s8('\\')));
    return vandq_u8(vorrq_u8(marks, vcltq_s8(bytes, vdupq_n_s8(' '))), vld1q_u8(weights));
}

static void mark_neon(const char *data, size_t size, uint8_t *bits)
{
    for (size_t i = 0; i < size; i += SONDE_STOPS_STRIDE) {
        uint8x16_t sums =
            vpaddq_u8(vpaddq_u8(weigh_neon(data + i), weigh_neon(data + i + 16)),
                      vpaddq_u8(weigh_neon(data + i + 32), weigh_neon(data + i + 48)));
        vst1_u8(bits + i / 8, vget_low_u8(vpaddq_u8(sums, sums)));
    }
}
#endif

const sonde_stops_path *sonde_stops_paths(void)
{
#if defined(__x86_64__)
    static const sonde_stops_path paths[] = {{"avx2", mark_avx2}, {"scalar", mark_scalar}, {0}};
    return paths + !__builtin_cpu_supports("avx2");
#elif defined(__aarch64__)
    static const sonde_stops_path paths[] = {{"neon", mark_neon}, {"scalar", mark_scalar}, {0}};
    return paths;
#else
    static const sonde_stops_path paths[] = {{"scalar", mark_scalar}, {0}};
    return paths;
#endif
}
