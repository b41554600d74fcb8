allot_library(allot_simulated_node . allot_test_support)

add_executable(allot-nodes main.cc)
target_link_libraries(allot-nodes PRIVATE allot_simulated_node allot_cli CLI11::CLI11)
target_compile_options(allot-nodes PRIVATE -O0)
