// What sonde profile says at the end.
#pragma once

#include "collect/record/recording.h"

// Prints the report's warnings, five lines and the command to run next, all to standard error.
void sonde_summarise_recording(const sonde_recording *recording, const char *program);
