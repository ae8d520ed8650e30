// Several reports on one time axis, and the .sonde-multi file that keeps them.
#pragma once

#include "serve/state/session.h"

bool sonde_is_stack_file(const char *path);

// The rest need the session's lock.

// Opens the file's reports, and adds a reference to each to `opened`.
bool sonde_stack_load(sonde_session *session, const char *path, GPtrArray *opened, int64_t *id,
                      GError **error);
// Stacks these documents, and gives the stack's id.
int64_t sonde_stack_of(sonde_session *session, const GPtrArray *documents);
// Takes a report out of every stack.
void sonde_stacks_forget(sonde_session *session, int64_t report_id);
