allot_library(allot_real_testbed . allot_testbed allot_local_cluster)
target_compile_options(allot_real_testbed PRIVATE -O0)
target_compile_definitions(allot_real_testbed PRIVATE ALLOT_PROGRAM="$<TARGET_FILE:allot>")
