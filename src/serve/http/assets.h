// The page's files, which are inside the program.
#pragma once

#include "serve/http/call.h"

sonde_handler sonde_reply_asset;
