allot_test(cluster_test . cluster allot_local_cluster)
add_dependencies(cluster_test allot-cluster)
