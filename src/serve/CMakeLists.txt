pkg_check_modules(HTTP REQUIRED IMPORTED_TARGET libmicrohttpd)
find_program(ESBUILD esbuild REQUIRED)
find_file(PREACT preact/src/preact.js PATHS /usr/share/nodejs REQUIRED)

set(web ${PROJECT_SOURCE_DIR}/web/src)
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/web)
set(assets ${bundle}/main.js ${bundle}/main.css ${bundle}/index.html ${bundle}/icon.svg)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/*)
add_custom_command(OUTPUT ${assets} DEPENDS ${web_sources} COMMENT "Bundling the viewer"
  COMMAND ${ESBUILD} ${web}/main.tsx ${web}/index.html ${web}/icon.svg --outdir=${bundle}
    --bundle --minify --target=es2022 --log-level=warning --alias:preact=${PREACT}
    --loader:.html=copy --loader:.svg=copy)

sonde_layer(sonde_serve sonde_analysis sonde_formats PkgConfig::HTTP)
target_sources(sonde_serve PRIVATE ${assets})
set_source_files_properties(http/assets.c PROPERTIES
  OBJECT_DEPENDS "${assets}" COMPILE_DEFINITIONS SONDE_WEB_BUNDLE="${bundle}")
