// Checks every SIMD path of this processor against the definition of a stop, and prints its name.
#include <stdio.h>

#include "formats/import/json/stops.h"

// Long enough for every byte value to stand at every place of a stride.
#define SIZE (257 * SONDE_STOPS_STRIDE)

int main(void)
{
    static char data[SIZE + 1];
    static uint8_t bits[SIZE / 8];
    for (int i = 0; i <= SIZE; i++)
        data[i] = (char)(i % 257);
    for (const sonde_stops_path *path = sonde_stops_paths(); path->name; path++) {
        path->mark(data + 1, SIZE, bits);
        for (int i = 0; i < SIZE; i++) {
            uint8_t byte = data[i + 1];
            if ((bits[i / 8] >> i % 8 & 1) !=
                (byte < ' ' || byte >= 0x80 || byte == '"' || byte == '\\'))
                return 1;
        }
        puts(path->name);
    }
    return 0;
}
