// The files opened lately, kept under $XDG_STATE_HOME.
#pragma once

// `paths` are absolute, end with NULL and were opened as one. A failure to keep them is ignored.
void sonde_recent_add(const char *const paths[]);
