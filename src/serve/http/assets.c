#include "serve/http/assets.h"

// Defines `symbol` as the text of a file from the bundle.
#define EMBED(symbol, file)                               \
    __asm__(".pushsection .rodata\n" #symbol ":\n"        \
            ".incbin \"" SONDE_WEB_BUNDLE "/" file "\"\n" \
            ".byte 0\n"                                   \
            ".popsection");                               \
    extern const char symbol[] /* NOLINT(bugprone-macro-parentheses): it is being declared. */

EMBED(sonde_web_page, "index.html");
EMBED(sonde_web_script, "main.js");
EMBED(sonde_web_style, "main.css");
EMBED(sonde_web_icon, "icon.svg");

static const struct {
    const char *path, *type, *text, *caching;
} assets[] = {
    {"/", "text/html; charset=utf-8", sonde_web_page},
    {"/main.js", "text/javascript; charset=utf-8", sonde_web_script},
    {"/main.css", "text/css; charset=utf-8", sonde_web_style},
    // Chromium asks for it again whenever the URL changes, which is with every move.
    {"/icon.svg", "image/svg+xml", sonde_web_icon, "max-age=86400"},
};

bool sonde_reply_asset(sonde_call *call, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (!g_str_equal(call->path, assets[i].path))
            continue;
        struct MHD_Response *response = MHD_create_response_from_buffer(
            strlen(assets[i].text), (void *)assets[i].text, MHD_RESPMEM_PERSISTENT);
        if (assets[i].caching)
            MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, assets[i].caching);
        return sonde_reply(call, assets[i].type, response);
    }
    return sonde_refuse(call, MHD_HTTP_NOT_FOUND, "no such page", error);
}
