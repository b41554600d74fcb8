find_package(GTest REQUIRED)

# Tests run once and compile often.
string(APPEND CMAKE_CXX_FLAGS_RELEASE " -O1")

# Freed memory is overwritten, so a use of it shows in the long simulations too, for which ASan is too slow.
set(POISON_FREED GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165)

# allot_test(NAME FOLDERS LABEL DEPENDENCY...) makes one test program of the folders' *_test.cc files.
function(allot_test name folders label)
  list(TRANSFORM folders APPEND /*_test.cc)
  file(GLOB sources CONFIGURE_DEPENDS ${folders})
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS ${label} TIMEOUT 1500)
endfunction()

file(GLOB_RECURSE suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite ${suites})
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
