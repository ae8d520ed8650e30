#include "serve/http/access.h"

#include <stdio.h>
#include <sys/random.h>

static bool make_secret(char *digits, GError **error)
{
    uint8_t bytes[SONDE_SECRET_DIGITS / 2];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return sonde_fail_errno(error, "cannot make the viewer's token");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(digits + 2 * i, 3, "%02x", bytes[i]);
    return true;
}

// Takes the same time wherever the first difference is.
static bool is_secret(const char *secret, const char *given)
{
    if (!given || strlen(given) != SONDE_SECRET_DIGITS)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < SONDE_SECRET_DIGITS; i++)
        difference |= (unsigned char)(secret[i] ^ given[i]);
    return difference == 0;
}

bool sonde_access_init(sonde_access *access, GError **error)
{
    return make_secret(access->token, error) && make_secret(access->ticket, error);
}

// Any port will do, since the near end of an SSH tunnel has its own.
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        size_t length = strlen(names[i]);
        if (g_ascii_strncasecmp(host, names[i], length) == 0)
            return host[length] == '\0' ||
                   (host[length] == ':' &&
                    g_ascii_string_to_unsigned(host + length + 1, 10, 1, UINT16_MAX, NULL, NULL));
    }
    return false;
}

bool sonde_access_check_site(sonde_call *call, GError **error)
{
    const char *host = sonde_call_header(call, MHD_HTTP_HEADER_HOST);
    if (!host || !is_loopback(host))
        return sonde_refuse(call, MHD_HTTP_FORBIDDEN,
                            "the viewer answers only as localhost; use an SSH tunnel", error);
    const char *origin = sonde_call_header(call, MHD_HTTP_HEADER_ORIGIN);
    g_autofree char *site = g_strconcat("http://", host, NULL);
    return !origin || g_ascii_strcasecmp(origin, site) == 0 ||
           sonde_refuse(call, MHD_HTTP_FORBIDDEN, "other sites may not call the viewer", error);
}

bool sonde_access_check_token(const sonde_access *access, sonde_call *call, GError **error)
{
    static const char scheme[] = "Bearer ";
    const char *header = sonde_call_header(call, MHD_HTTP_HEADER_AUTHORIZATION);
    const char *given = header && g_str_has_prefix(header, scheme) ? header + strlen(scheme)
                                                                   : sonde_call_text(call, "token");
    return is_secret(access->token, given) ||
           sonde_refuse(call, MHD_HTTP_FORBIDDEN,
                        "the token is missing or wrong; open the URL that 'sonde view' printed",
                        error);
}

bool sonde_access_redeem(sonde_access *access, sonde_call *call, GError **error)
{
    if (!is_secret(access->ticket, sonde_call_text(call, "ticket")) ||
        !g_atomic_int_compare_and_exchange(&access->ticket_used, 0, 1))
        return sonde_refuse(call, MHD_HTTP_FORBIDDEN,
                            "this link works once; open the URL that 'sonde view' printed", error);
    g_autofree char *location = g_strconcat("/?token=", access->token, NULL);
    call->status = MHD_HTTP_SEE_OTHER;
    sonde_reply(call, "text/plain", MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT));
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_LOCATION, location);
    return true;
}
