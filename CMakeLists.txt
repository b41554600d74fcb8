cmake_minimum_required(VERSION 3.25)

# GCC 12 destroys temporaries inside co_await expressions twice, so Debian 12 builds with Clang.
if(NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  find_program(CMAKE_CXX_COMPILER NAMES clang++-19 clang++ g++)
endif()
project(allot VERSION 0.1.0 LANGUAGES CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  message(FATAL_ERROR "Allot's coroutines need Clang 16 or GCC 13 at least")
endif()

set(ALLOT_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")
option(ALLOT_TESTS "Build the tests, the benchmarks and the local cluster" ON)
option(ALLOT_LOCAL_CLUSTER "Build the local cluster even without the tests" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE -O2)  # Assertions guard the ledger's invariants and stay on.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "")
endif()

# Designated initialisers leave out members on purpose.
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers
                    -ffile-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_link_options(LINKER:--as-needed)
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
if(ALLOT_SANITIZE)
  add_compile_options(-fsanitize=${ALLOT_SANITIZE} -fno-sanitize-recover=all -gline-tables-only)
  add_link_options(-fsanitize=${ALLOT_SANITIZE})
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(Boost REQUIRED COMPONENTS filesystem)
foreach(package CLI11 OpenSSL RapidJSON Threads cpprestsdk fmt nlohmann_json prometheus-cpp simdjson spdlog
                tl-expected yaml-cpp)
  find_package(${package} REQUIRED)
endforeach()

# allot_library(NAME FOLDER DEPENDENCY...) makes a static library of the sources in a folder and its subfolders.
function(allot_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*/*.cc)
  list(FILTER sources EXCLUDE REGEX "(main|_test)\\.cc$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Each library may depend only on those above it, which test/unit/check-layers enforces.
allot_library(allot_base operator/base fmt::fmt nlohmann_json::nlohmann_json tl::expected)
allot_library(allot_model operator/model allot_base)
allot_library(allot_ledger operator/ledger allot_model)
allot_library(allot_placement operator/placement allot_ledger)
allot_library(allot_backends operator/backends allot_placement)
allot_library(allot_codec operator/codec allot_backends)
allot_library(allot_crds crds allot_codec)
allot_library(allot_explain operator/explain allot_crds)
allot_library(allot_runtime operator/runtime allot_base)
allot_library(allot_reconcilers reconcilers allot_crds allot_runtime)
allot_library(allot_webhooks webhooks allot_reconcilers)
allot_library(allot_server operator/server allot_webhooks)
allot_library(allot_agent operator/agent allot_codec allot_runtime ${CMAKE_DL_LIBS})
allot_library(allot_inspect operator/inspect allot_explain allot_reconcilers)
allot_library(allot_dashboard operator/dashboard allot_inspect)
allot_library(allot_simulate operator/simulate allot_inspect)
allot_library(allot_install operator/install allot_codec allot_runtime)
allot_library(allot_cli operator/cli allot_server allot_agent allot_dashboard allot_simulate allot_install)

include(config/embed.cmake)
allot_embed(allot_dashboard operator/dashboard/page PageFiles)
allot_embed(allot_install config/chart ChartFiles)
allot_embed(allot_cli operator/cli/completion CompletionFiles)

target_link_libraries(allot_base PRIVATE Boost::filesystem OpenSSL::Crypto simdjson::simdjson spdlog::spdlog yaml-cpp)
target_link_libraries(allot_runtime PRIVATE Boost::headers OpenSSL::SSL Threads::Threads cpprestsdk::cpprest
                      prometheus-cpp::core)
target_link_libraries(allot_cli PRIVATE CLI11::CLI11)
if(ALLOT_SANITIZE)
  # cpprestsdk's headers cast between stream buffers of char and of unsigned char.
  target_compile_options(allot_runtime PRIVATE -fno-sanitize=vptr)
  # RapidJSON adds to a null pointer to see whether its empty stack has room.
  target_compile_options(allot_base PRIVATE -fno-sanitize=pointer-overflow)
  target_compile_options(allot_webhooks PRIVATE -fno-sanitize=pointer-overflow)
endif()

add_executable(allot operator/cli/main.cc)
target_link_libraries(allot PRIVATE allot_cli CLI11::CLI11)
target_compile_definitions(allot PRIVATE ALLOT_VERSION="${PROJECT_VERSION}")
include(config/packaging.cmake)

if(ALLOT_TESTS)
  enable_testing()
  add_subdirectory(test)
elseif(ALLOT_LOCAL_CLUSTER)
  foreach(folder support node cluster)
    add_subdirectory(test/harness/${folder})
  endforeach()
endif()
