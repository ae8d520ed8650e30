#include "analysis/stats/labels.h"

// The labels made here are negative: -1 is the first of `texts`.
struct sonde_labels {
    sonde_report *report;
    bool wants_base, wants_mangled, wants_range;
    bool knows_api;
    sonde_api api; // Of the report's calls.
    GStringChunk *storage;
    GPtrArray *texts;
    GHashTable *numbers; // Text to its place in `texts`, plus 1.
    GString *scratch;
    GArray *calls; // The label of each name_id, or 0.
    int64_t categories[SONDE_KIND_COUNT][SONDE_API_COUNT];
};

static const char *const api_titles[SONDE_API_COUNT] = {
    [SONDE_API_CUDA] = "CUDA",     [SONDE_API_MUSA] = "MUSA", [SONDE_API_HIP] = "HIP",
    [SONDE_API_ASCEND] = "Ascend", [SONDE_API_XPU] = "XPU",   [SONDE_API_STC] = "STC",
    [SONDE_API_OPENCL] = "OpenCL",
};

sonde_labels *sonde_labels_new(const sonde_request *request)
{
    sonde_labels *labels = g_new(sonde_labels, 1);
    *labels = (sonde_labels){
        .report = request->report,
        .wants_base = sonde_request_has(request, "base"),
        .wants_mangled = sonde_request_has(request, "mangled"),
        .wants_range = sonde_request_has(request, "nvtx-name"),
        .storage = g_string_chunk_new(BUFSIZ),
        .texts = g_ptr_array_new(),
        .numbers = g_hash_table_new(g_str_hash, g_str_equal),
        .scratch = g_string_new(NULL),
        .calls = g_array_new(FALSE, TRUE, sizeof(int32_t)),
    };
    return labels;
}

void sonde_labels_free(sonde_labels *labels)
{
    if (!labels)
        return;
    g_string_chunk_free(labels->storage);
    g_ptr_array_unref(labels->texts);
    g_hash_table_unref(labels->numbers);
    g_string_free(labels->scratch, TRUE);
    g_array_unref(labels->calls);
    g_free(labels);
}

bool sonde_labels_need_args(const sonde_labels *labels)
{
    return labels->wants_base || labels->wants_mangled;
}

static GString *append(GString *string, sonde_text text)
{
    return g_string_append_len(string, text.data, (gssize)text.length);
}

// Takes the text in `scratch`, and empties that.
static int64_t intern_scratch(sonde_labels *labels)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(labels->numbers, labels->scratch->str));
    if (!number) {
        char *text = g_string_chunk_insert(labels->storage, labels->scratch->str);
        g_ptr_array_add(labels->texts, text);
        number = labels->texts->len;
        g_hash_table_insert(labels->numbers, text, GUINT_TO_POINTER(number));
    }
    g_string_truncate(labels->scratch, 0);
    return -(int64_t)number;
}

int64_t sonde_label(sonde_labels *labels, sonde_text text)
{
    append(labels->scratch, text);
    return intern_scratch(labels);
}

const char *sonde_label_text(const sonde_labels *labels, int64_t label)
{
    return label < 0 ? labels->texts->pdata[-label - 1]
                     : sonde_report_name(labels->report, (uint32_t)label);
}

// The suffix is a CUDA version, of four digits or more. cuMemAlloc_v2 is a function's own name.
static sonde_text without_version(sonde_text name)
{
    const size_t least_digits = 4, mark = strlen("_v");
    size_t end = name.length;
    while (end > 0 && g_ascii_isdigit(name.data[end - 1]))
        end--;
    if (name.length - end >= least_digits && end > mark &&
        memcmp(name.data + end - mark, "_v", mark) == 0)
        name.length = end - mark;
    return name;
}

int64_t sonde_label_of_call(sonde_labels *labels, uint32_t name_id)
{
    if (name_id >= labels->calls->len)
        g_array_set_size(labels->calls, name_id + 1);
    int32_t *label = &g_array_index(labels->calls, int32_t, name_id);
    if (!*label)
        *label = (int32_t)sonde_label(
            labels, without_version(sonde_text_of(sonde_report_name(labels->report, name_id))));
    return *label;
}

int64_t sonde_label_of_range(sonde_labels *labels, const sonde_event *range)
{
    append(labels->scratch, sonde_event_text(range, SONDE_ARG_DOMAIN));
    sonde_text base = sonde_event_text(range, SONDE_ARG_SHORT_NAME);
    append(g_string_append_c(labels->scratch, ':'),
           labels->wants_base && base.length ? base : range->name);
    return intern_scratch(labels);
}

// The place of the bracket that opens the one at `end - 1`, or `end` if there is none.
static size_t skip_back_brackets(sonde_text text, size_t end, char open, char close)
{
    if (end == 0 || text.data[end - 1] != close)
        return end;
    int depth = 0;
    for (size_t at = end; at-- > 0;) {
        depth += (text.data[at] == close) - (text.data[at] == open);
        if (depth == 0)
            return at;
    }
    return end;
}

sonde_text sonde_base_name(sonde_text signature)
{
    // AMD's kernels end in " [clone .kd]".
    size_t end = skip_back_brackets(signature, signature.length, '[', ']');
    while (end > 0 && signature.data[end - 1] == ' ')
        end--;
    size_t bare_end = end;
    end = skip_back_brackets(signature, end, '(', ')');
    end = skip_back_brackets(signature, end, '<', '>');
    size_t start = end;
    while (start > 0 && !strchr(": ", signature.data[start - 1]))
        start--;
    bool is_signature = end < bare_end || (start > 0 && signature.data[start - 1] == ':');
    return is_signature && start < end ? (sonde_text){signature.data + start, end - start}
                                       : signature;
}

static int64_t label_of_kernel(sonde_labels *labels, const sonde_event *kernel)
{
    if (!sonde_labels_need_args(labels))
        return kernel->name_id;
    sonde_text name = sonde_event_text(kernel, labels->wants_mangled ? SONDE_ARG_MANGLED_NAME
                                                                     : SONDE_ARG_SHORT_NAME);
    if (!name.length && !labels->wants_mangled && kernel->kind == SONDE_KIND_COLLECTIVE)
        name = sonde_event_text(kernel, SONDE_ARG_COLLECTIVE);
    if (!name.length)
        name = labels->wants_mangled ? kernel->name : sonde_base_name(kernel->name);
    return sonde_label(labels, name);
}

int64_t sonde_label_of_linked_kernel(sonde_labels *labels, const sonde_link *link)
{
    int64_t label = link->work.name_id;
    if (sonde_labels_need_args(labels)) {
        g_autoptr(sonde_cursor) cursor =
            sonde_cursor_at(labels->report, link->work.id, SONDE_ARGS_CANONICAL);
        const sonde_event *kernel = sonde_cursor_next(cursor);
        label = kernel ? label_of_kernel(labels, kernel) : label;
    }
    if (!labels->wants_range || !link->range.track)
        return label;
    g_string_append(labels->scratch, sonde_report_name(labels->report, link->range.name_id));
    g_string_append(g_string_append_c(labels->scratch, '/'), sonde_label_text(labels, label));
    return intern_scratch(labels);
}

// PyTorch's traces name the API only in their calls, so device work borrows it from those.
static sonde_api api_of(sonde_labels *labels, const sonde_event *event)
{
    if (event->api != SONDE_API_NONE)
        return event->api;
    if (!labels->knows_api) {
        g_autoptr(sonde_cursor) cursor = sonde_cursor_new(
            labels->report, &(sonde_selection){.kinds = SONDE_BIT(SONDE_KIND_API)});
        for (const sonde_event *call; !labels->api && (call = sonde_cursor_next(cursor));)
            labels->api = api_titles[call->api] ? call->api : SONDE_API_NONE;
        labels->knows_api = true;
    }
    return labels->api;
}

int64_t sonde_label_of_work(sonde_labels *labels, const sonde_event *work)
{
    if (work->kind != SONDE_KIND_COPY && work->kind != SONDE_KIND_MEMSET)
        return label_of_kernel(labels, work);
    GString *text = g_string_append_c(labels->scratch, '[');
    const char *api = api_titles[api_of(labels, work)];
    if (api)
        g_string_append_c(g_string_append(text, api), ' ');
    g_string_append(text, work->kind == SONDE_KIND_COPY ? "memcpy " : "memset");
    if (work->kind == SONDE_KIND_COPY)
        g_string_append(text, sonde_direction_label(
                                  sonde_event_int(work, SONDE_ARG_DIRECTION, SONDE_COPY_UNKNOWN)));
    g_string_append_c(text, ']');
    return intern_scratch(labels);
}

int64_t sonde_label_of_category(sonde_labels *labels, const sonde_event *event)
{
    int64_t *label = &labels->categories[event->kind][event->api];
    if (*label)
        return *label;
    const char *api = api_titles[api_of(labels, event)];
    if (event->kind == SONDE_KIND_COPY || event->kind == SONDE_KIND_MEMSET)
        g_string_append(labels->scratch, "MEMORY_OPER");
    else
        g_string_append_printf(labels->scratch, "%s%s%s", api ? api : "", api ? "_" : "",
                               sonde_kind_names[event->kind]);
    g_string_ascii_up(labels->scratch);
    *label = intern_scratch(labels);
    return *label;
}
