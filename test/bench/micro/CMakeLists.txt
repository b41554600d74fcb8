find_package(benchmark REQUIRED)
add_executable(microbench EXCLUDE_FROM_ALL scale.cc turns.cc)
target_link_libraries(microbench PRIVATE allot_webhooks allot_test_support benchmark::benchmark_main)
