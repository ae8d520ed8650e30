// The events that a query keeps, in its order. The list lies in a scratch file, so that any page of
// it is one read and its length costs no memory.
#pragma once

#include "serve/state/document.h"

typedef struct {
    uint64_t id;
    int64_t start_ns;
} sonde_listed;

typedef struct {
    char *query;
    int fd; // Holds `count` of sonde_listed.
    int64_t count;
    bool is_by_start;
} sonde_event_list;

// The list that the call's scope, range, filters and `sort` ask for: a recent one, or a new one.
sonde_event_list *sonde_event_list_of(sonde_call *call, GError **error);
void sonde_event_list_unref(sonde_event_list *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_event_list, sonde_event_list_unref)

bool sonde_event_list_read(const sonde_event_list *list, int64_t first, int64_t count,
                           sonde_listed *entries, GError **error);
