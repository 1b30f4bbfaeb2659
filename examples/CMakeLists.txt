# The flash sale's application. On its own, this file shows how a project uses the installed library.
cmake_minimum_required(VERSION 3.16)
project(flash_sale LANGUAGES CXX)

if(NOT TARGET keyheat::client)
  find_package(keyheat 0.2 REQUIRED)
endif()
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

add_executable(shop shop.cc)
target_link_libraries(shop PRIVATE keyheat::client PkgConfig::hiredis Threads::Threads)
