#include "formats/import/device_names.h"

#include <glib.h>

#include "core/base/time.h"
#include "formats/import/vendor_names.h"

// Longer names are those of kernels.
#define MAX_COPY_NAME 80

static sonde_direction direction_in(const char *name)
{
    static const struct {
        const char *spellings[4];
        sonde_direction direction;
    } directions[] = {
        {{"htod", "h2d", "m2d", "host-to-device"}, SONDE_HOST_TO_DEVICE},
        {{"dtoh", "d2h", "d2m", "device-to-host"}, SONDE_DEVICE_TO_HOST},
        {{"dtod", "d2d", "device-to-device"}, SONDE_DEVICE_TO_DEVICE},
        {{"htoh", "h2h", "m2m", "host-to-host"}, SONDE_HOST_TO_HOST},
        {{"ptop", "p2p", "peer-to-peer"}, SONDE_PEER_TO_PEER},
        {{"htoa"}, SONDE_HOST_TO_ARRAY},
        {{"atoh"}, SONDE_ARRAY_TO_HOST},
        {{"atoa"}, SONDE_ARRAY_TO_ARRAY},
        {{"atod"}, SONDE_ARRAY_TO_DEVICE},
        {{"dtoa"}, SONDE_DEVICE_TO_ARRAY},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        for (size_t k = 0; k < 4 && directions[i].spellings[k]; k++) {
            if (strstr(name, directions[i].spellings[k]))
                return directions[i].direction;
        }
    }
    return SONDE_COPY_UNKNOWN;
}

// Reads the memory kind that follows `marker`. ROCm's "Host" may be pinned or not.
static sonde_memory memory_after(const char *name, const char *marker)
{
    static const char *const words[] = {"pageable", "pinned",        "device",        "array",
                                        "managed",  "device static", "managed static"};
    const char *at = strstr(name, marker);
    for (int kind = G_N_ELEMENTS(words) - 1; at && kind >= 0; kind--) {
        if (g_str_has_prefix(at + strlen(marker), words[kind]))
            return kind;
    }
    return SONDE_MEMORY_UNKNOWN;
}

sonde_kind sonde_parse_copy_name(sonde_text name, sonde_transfer *transfer)
{
    *transfer = (sonde_transfer){SONDE_COPY_UNKNOWN, SONDE_MEMORY_UNKNOWN, SONDE_MEMORY_UNKNOWN};
    if (name.length > MAX_COPY_NAME)
        return SONDE_KIND_OTHER;
    char lower[MAX_COPY_NAME + 1] = "";
    for (size_t i = 0; i < name.length; i++)
        lower[i] = g_ascii_tolower(name.data[i]);
    const char *verb = lower + (lower[0] == '[');
    bool has_vendor = g_str_has_prefix(verb, "cuda ") || g_str_has_prefix(verb, "musa ");
    verb += has_vendor ? strlen("cuda ") : 0;
    if (g_str_has_prefix(verb, "memset")) {
        transfer->target = memory_after(verb, "(");
        return has_vendor || g_str_has_prefix(verb, "memset (") ? SONDE_KIND_MEMSET
                                                                : SONDE_KIND_OTHER;
    }
    if (!g_str_has_prefix(verb, "memcpy") && !g_str_has_prefix(verb, "memtransfer"))
        return SONDE_KIND_OTHER;
    *transfer =
        (sonde_transfer){direction_in(verb), memory_after(verb, "("), memory_after(verb, "-> ")};
    return has_vendor || transfer->direction ? SONDE_KIND_COPY : SONDE_KIND_OTHER;
}

// Whether `text` starts with one of the words, in any case and with a space for an underscore.
static bool starts_with_any(sonde_text text, const char *words)
{
    for (const char *word = words; *word;) {
        size_t length = strcspn(word, " "), same = 0;
        while (same < MIN(length, text.length) &&
               word[same] == (text.data[same] == ' ' ? '_' : g_ascii_toupper(text.data[same])))
            same++;
        if (same == length)
            return true;
        word += length + (word[length] == ' ');
    }
    return false;
}

static bool ends_with(sonde_text text, const char *suffix)
{
    size_t length = strlen(suffix);
    return text.length >= length && memcmp(text.data + text.length - length, suffix, length) == 0;
}

void sonde_classify_ascend_task(sonde_text task_type, sonde_event *task)
{
    static const char control[] = "EVENT_ NOTIFY_ PROFIL MODEL_ STREAM_ LABEL_ TASK_TIMEOUT "
                                  "PLACE_HOLDER MAINTENANCE";
    sonde_text name = task->name;
    task->api = SONDE_API_ASCEND;
    if (sonde_text_starts(name, "MEMCPY") || starts_with_any(task_type, "MEMCPY")) {
        task->kind = SONDE_KIND_COPY;
    } else if (sonde_text_starts(name, "MEMSET") || starts_with_any(task_type, "MEMSET")) {
        task->kind = SONDE_KIND_MEMSET;
    } else if (starts_with_any(task_type, "AI_ AICORE AICPU AIV MIX_ DSA KERNEL_ FFTS DVPP")) {
        task->kind = SONDE_KIND_KERNEL;
        if (sonde_is_communication_kernel(name) || ends_with(name, "AicpuKernel") ||
            ends_with(name, "AivKernel"))
            task->flags |= SONDE_FLAG_COMMUNICATION;
    } else if (starts_with_any(task_type, "HCCL COMMUNICATION")) {
        // HCCL lists the collectives and their tasks again, and says more about them.
        task->kind = SONDE_KIND_COLLECTIVE;
        task->flags |= SONDE_FLAG_COMMUNICATION | SONDE_FLAG_DUPLICATE;
    } else if (sonde_text_starts(task_type, "Notify ") ||
               starts_with_any(task_type, "SDMA RDMA WRITE_VALUE")) {
        task->kind = SONDE_KIND_SUBTASK;
        task->flags |= SONDE_FLAG_DUPLICATE | (ends_with(name, "Wait") ? SONDE_FLAG_WAIT : 0);
    } else if (starts_with_any(task_type, "EVENT_WAIT NOTIFY_WAIT") ||
               starts_with_any(name, "EVENT_WAIT NOTIFY_WAIT")) {
        task->kind = SONDE_KIND_SYNC;
        task->action = SONDE_ACTION_STREAM_WAIT;
        task->flags |= SONDE_FLAG_WAIT;
    } else if (starts_with_any(name, "EVENT_RECORD NOTIFY_RECORD")) {
        task->kind = SONDE_KIND_SYNC;
        task->action = SONDE_ACTION_RECORD_EVENT;
    } else if (starts_with_any(name, "PROFIL")) {
        task->kind = SONDE_KIND_OVERHEAD;
    } else if (starts_with_any(task_type, control)) {
        task->kind = SONDE_KIND_SYNC;
    }
}

sonde_collective_name sonde_parse_collective_name(sonde_text name)
{
    sonde_collective_name result = {.communicator = sonde_text_of(""), .sequence = -1};
    const char *end = name.data + name.length, *colon = memchr(name.data, ':', name.length);
    const char *at = colon ? colon + 1 : name.data + (sonde_text_starts(name, "hcom_") ? 5 : 0);
    for (size_t length = 0; at < end && !g_ascii_isdigit(*at); at++) {
        if (g_ascii_isalpha(*at) && length + 1 < sizeof result.operation)
            result.operation[length++] = g_ascii_tolower(*at);
    }
    const char *gap = memchr(at, '_', end - at);
    if (gap) {
        const char *last = memchr(gap + 1, '_', end - gap - 1);
        result.communicator = (sonde_text){at, gap - at};
        sonde_parse_scaled((sonde_text){gap + 1, (last ? last : end) - gap - 1}, 0,
                           &result.sequence);
    }
    return result;
}

int sonde_element_size(sonde_text type)
{
    static const char *const by_size[] = {
        "INT8 UINT8 FP8 HIF8 FLOAT8 BYTE CHAR BOOL",
        "INT16 UINT16 FP16 BFP16 BF16 BFLOAT16 FLOAT16 HALF SHORT",
        "INT64 UINT64 FP64 FLOAT64 LONG DOUBLE COMPLEXFLOAT", "INT128 COMPLEXDOUBLE",
        "INT UINT32 FP32 FLOAT"};
    static const int sizes[] = {1, 2, 8, 16, 4};
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        if (starts_with_any(type, by_size[i]))
            return sizes[i];
    }
    return 0;
}
