# The tests run in this order. The upgrade ends with an uninstall, which spares the next test one.
add_executable(node_test EXCLUDE_FROM_ALL
  upgrade_test.cc allocation_test.cc disruption_test.cc agent_test.cc dra_test.cc
  fixture.cc guest.cc main.cc node_cluster.cc)
target_compile_options(node_test PRIVATE -O0)
target_link_libraries(node_test PRIVATE allot_local_cluster allot_test_support GTest::gmock)
add_dependencies(node_test allot-cluster gpu_stack)
