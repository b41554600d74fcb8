allot_library(allot_local_agent . allot_local_cluster allot_test_support)
target_compile_options(allot_local_agent PRIVATE -O0)
target_compile_definitions(allot_local_agent PRIVATE STAND_IN_DRIVER="$<TARGET_FILE_DIR:nvidia-ml>")
add_dependencies(allot_local_agent nvidia-smi)
