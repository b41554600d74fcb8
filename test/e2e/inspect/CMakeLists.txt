allot_test(inspect_test . inspect allot_local_agent)
add_dependencies(inspect_test allot allot-cluster allot-nodes)
