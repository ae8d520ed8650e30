// Who may call. The page can start programs, so neither another user of this machine nor another
// site in the same browser may reach the API.
#pragma once

#include "serve/http/call.h"

#define SONDE_SECRET_DIGITS 32

typedef struct {
    char token[SONDE_SECRET_DIGITS + 1];
    char ticket[SONDE_SECRET_DIGITS + 1];
    int ticket_used; // Atomic.
} sonde_access;

bool sonde_access_init(sonde_access *access, GError **error);
// Host must name the loopback interface, and Origin, if given, must be this same site.
bool sonde_access_check_site(sonde_call *call, GError **error);
// Takes "Authorization: Bearer TOKEN", or the parameter `token`.
bool sonde_access_check_token(const sonde_access *access, sonde_call *call, GError **error);
// Trades the ticket for a redirection to the URL with the token.
bool sonde_access_redeem(sonde_access *access, sonde_call *call, GError **error);
