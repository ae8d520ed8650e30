// What the program's pointers point to: shared virtual memory, or a mapped memory object.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// SONDE_WIRE_MEMORY_MANAGED, _PINNED for a mapping (how OpenCL offers pinned memory) or _PAGEABLE.
uint8_t sonde_cl_host_memory(const void *pointer);

// `span` is how far the mapping reaches, and `written` how many bytes go back when it is unmapped.
void sonde_cl_add_mapping(const void *pointer, size_t span, uint64_t written);
// Returns `written`, or 0 for an unknown mapping.
uint64_t sonde_cl_remove_mapping(const void *pointer);
