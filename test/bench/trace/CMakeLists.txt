add_executable(allot-trace EXCLUDE_FROM_ALL main.cc)
target_compile_options(allot-trace PRIVATE -O0)
target_link_libraries(allot-trace PRIVATE allot_real_testbed allot_cli)
