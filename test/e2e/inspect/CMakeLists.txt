allot_test(inspect_test . inspect allot_local_cluster allot_test_support)
add_dependencies(inspect_test allot allot-cluster allot-nodes)
