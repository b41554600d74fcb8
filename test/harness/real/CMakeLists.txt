allot_library(allot_real_venue . allot_venue allot_local_cluster)
target_compile_options(allot_real_venue PRIVATE -O0)
target_compile_definitions(allot_real_venue PRIVATE ALLOT_PROGRAM="$<TARGET_FILE:allot>")
