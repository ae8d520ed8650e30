pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.38)
sonde_layer(sonde_analysis sonde_core PkgConfig::SQLITE)
