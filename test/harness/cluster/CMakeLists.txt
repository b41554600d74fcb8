allot_library(allot_local_cluster . allot_runtime)
target_link_libraries(allot_local_cluster PRIVATE OpenSSL::SSL Threads::Threads nlohmann_json::nlohmann_json)
target_compile_definitions(allot_local_cluster PRIVATE ALLOT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(allot_local_cluster PRIVATE -O0)

# LocalCluster runs this program too, so tests that start a cluster must depend on it.
add_executable(allot-cluster main.cc)
target_link_libraries(allot-cluster PRIVATE allot_local_cluster CLI11::CLI11)
target_compile_options(allot-cluster PRIVATE -O0)
