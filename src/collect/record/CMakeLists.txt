sonde_layer(sonde_record sonde_core)
target_sources(sonde_record PRIVATE ../wire/ring.c)
