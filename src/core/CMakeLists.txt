pkg_check_modules(CORE REQUIRED IMPORTED_TARGET glib-2.0>=2.68 jansson libzstd libxxhash)
sonde_layer(sonde_core PkgConfig::CORE Threads::Threads m sonde_sanitizers)
