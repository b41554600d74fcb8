# These need KAI's programs, so only `make test-kai` and `make bench` build them.
allot_library(allot_kai . allot_local_cluster allot_test_support)
add_executable(kai_test migration_test.cc)
target_link_libraries(kai_test PRIVATE allot_kai allot_real_testbed GTest::gmock_main)
set_target_properties(allot_kai kai_test PROPERTIES EXCLUDE_FROM_ALL ON)
target_compile_options(allot_kai PRIVATE -O0)
target_compile_options(kai_test PRIVATE -O0)
