// What appenders need of the writer.
#pragma once

#include "core/report/format.h"
#include "core/report/writer.h"

// Appenders share one budget equally; each says when it comes (1) and goes (-1).
void sonde_writer_count_appender(sonde_writer *writer, int change);
size_t sonde_writer_budget_share(sonde_writer *writer);

// Writes what sonde_pending_encode made.
void sonde_writer_add_chunk(sonde_writer *writer, const sonde_bytes *records, sonde_node node);

// Keeps the first failure.
void sonde_writer_exceeded(sonde_writer *writer, const char *what, size_t limit);
