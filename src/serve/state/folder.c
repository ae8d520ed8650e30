// Lists a folder for the page's file dialog: the files are where the server is, not the browser.
#include <sys/stat.h>

#include "serve/routes.h"

#define MAX_ENTRIES 20000

bool sonde_get_folder(sonde_call *call, GError **error)
{
    g_autofree char *path = g_canonicalize_filename(sonde_call_text(call, "path") ?: ".", NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return false;
    json_t *entries = json_array();
    const char *name;
    while ((name = g_dir_read_name(folder)) && json_array_size(entries) < MAX_ENTRIES) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        struct stat status;
        if (name[0] == '.' || stat(child, &status) != 0 ||
            !(S_ISDIR(status.st_mode) || S_ISREG(status.st_mode)))
            continue;
        json_array_append_new(entries, json_pack("{so sb sI sI}", "name", sonde_json_string(name),
                                                 "folder", S_ISDIR(status.st_mode), "bytes",
                                                 (json_int_t)status.st_size, "modified",
                                                 (json_int_t)status.st_mtime));
    }
    return sonde_reply_json(call, json_pack("{so so sb}", "path", sonde_json_string(path),
                                            "entries", entries, "complete", name == NULL));
}
