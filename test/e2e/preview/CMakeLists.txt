allot_test(preview_test . inspect allot_local_cluster allot_test_support)
add_dependencies(preview_test allot)
