// Other formats know a process or a thread only by its number, which tracks may lack or share.
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct sonde_numbering sonde_numbering;

// Numbers run from 1 to `highest`.
sonde_numbering *sonde_numbering_new(uint32_t highest);
void sonde_numbering_free(sonde_numbering *numbering);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(sonde_numbering, sonde_numbering_free)

// `wanted` if that is in range and still free within `scope`; else one that Linux never gives.
uint32_t sonde_numbering_claim(sonde_numbering *numbering, uint32_t scope, int64_t wanted);
