// The time budget has too many columns for a screen, and many of them are often zero.
#pragma once

#include "core/table/memory.h"

// Shows the table of sonde_budget_show, without steps, with a row per part and columns for each
// device. With many devices it stays as it is.
void sonde_show_budget_upright(const sonde_kept *table, sonde_sink *sink);
