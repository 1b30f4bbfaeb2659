# The libraries that keyheat stands on. scripts/build.sh installs them.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
foreach(package absl CURL fmt gflags nlohmann_json OpenSSL SQLite3 yaml-cpp ZLIB)
  find_package(${package} REQUIRED)
endforeach()
foreach(module libbpf libelf libpcap libcap libmicrohttpd gnutls libcrypt hiredis ncursesw prometheus-cpp-core)
  pkg_check_modules(${module} REQUIRED IMPORTED_TARGET ${module})
endforeach()
# Linked statically: the shared library would load an XML parser and ICU, which only archive formats need.
find_library(ARCHIVE libarchive.a REQUIRED)
set(decompressors ${ARCHIVE} zstd lzma lz4 bz2 ZLIB::ZLIB)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
