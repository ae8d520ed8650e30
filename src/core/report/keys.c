// The names of arguments, shared by the whole process.
#include <glib.h>

#include "core/report/event.h"

static GMutex lock;
static GHashTable *number_of_name;
// Written once under the lock, before its key is handed out, so reading needs no lock. Pages that
// are never touched cost nothing.
static const char *names[SONDE_MAX_KEYS];

sonde_key sonde_key_intern(sonde_text name, sonde_meaning meaning)
{
    g_autofree char *valid = g_utf8_make_valid(name.length ? name.data : "", (gssize)name.length);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    if (!number_of_name)
        number_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(number_of_name, valid));
    if (number == 0) {
        number = g_hash_table_size(number_of_name) + 1;
        if (number == SONDE_MAX_KEYS)
            return 0;
        names[number] = valid;
        g_hash_table_insert(number_of_name, g_steal_pointer(&valid), GUINT_TO_POINTER(number));
    }
    return sonde_key_with_meaning(number << 8, meaning);
}

const char *sonde_key_name(sonde_key key)
{
    return sonde_key_is_original(key) ? names[key >> 8] : sonde_meaning_names[key];
}
