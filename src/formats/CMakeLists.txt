pkg_check_modules(FORMATS REQUIRED IMPORTED_TARGET libisal sqlite3)
sonde_layer(sonde_formats sonde_core PkgConfig::FORMATS csv)
