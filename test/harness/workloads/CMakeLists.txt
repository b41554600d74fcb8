allot_library(allot_plays . allot_testbed)
target_compile_options(allot_plays PRIVATE -O0)
