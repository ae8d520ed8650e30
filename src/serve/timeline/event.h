// Finding one event.
#pragma once

#include "serve/state/document.h"

// What the timeline draws and lists: everything but the ends of flows.
#define SONDE_DRAWN_TYPES ((SONDE_BIT(SONDE_TYPE_COUNT) - 1) & ~SONDE_BIT(SONDE_FLOW))

// The event that the parameter `id` names, with all its arguments. It lives as long as `*cursor`.
const sonde_event *sonde_call_event(sonde_call *call, sonde_cursor **cursor, GError **error);
