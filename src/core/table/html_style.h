// The style sheet of the HTML renderer.
#pragma once

// Colours are the classes c0 to c11. They are mid-tones, which stand out on both backgrounds.
#define SONDE_HTML_COLOURS 12

extern const char sonde_html_style[];
