// The names that statistics show, as numbers that fit in a key.
#pragma once

#include "analysis/links/links.h"

typedef struct sonde_labels sonde_labels;

// The request's :base, :mangled and :nvtx-name choose the form of kernel names.
sonde_labels *sonde_labels_new(const sonde_request *request);
void sonde_labels_free(sonde_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_labels, sonde_labels_free)

// True if sonde_label_of_work reads the arguments of kernels.
bool sonde_labels_need_args(const sonde_labels *labels);

// A name_id is itself the label of that name. Labels from one function are equal when their text
// is.
int64_t sonde_label(sonde_labels *labels, sonde_text text);
// Without a version suffix such as _v3020.
int64_t sonde_label_of_call(sonde_labels *labels, uint32_t name_id);
// "domain:name"
int64_t sonde_label_of_range(sonde_labels *labels, const sonde_event *range);
// A kernel's name, "[CUDA memcpy Host-to-Device]" or "[CUDA memset]".
int64_t sonde_label_of_work(sonde_labels *labels, const sonde_event *work);
// A kernel's name; under :nvtx-name, "range/name".
int64_t sonde_label_of_linked_kernel(sonde_labels *labels, const sonde_link *link);
// "CUDA_KERNEL", "MEMORY_OPER" or "CUDA_API".
int64_t sonde_label_of_category(sonde_labels *labels, const sonde_event *event);

// Lives as long as `labels`.
const char *sonde_label_text(const sonde_labels *labels, int64_t label);

// The function's own name in a C++ signature: "fill" in "void ns::fill<float>(float*)".
sonde_text sonde_base_name(sonde_text signature);
