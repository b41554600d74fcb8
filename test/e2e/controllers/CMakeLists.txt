# These need other projects' programs, so only `make test-controllers` builds them.
add_executable(controllers_test EXCLUDE_FROM_ALL controllers.cc controllers_test.cc)
target_link_libraries(controllers_test PRIVATE allot_plays allot_real_testbed GTest::gmock_main)
target_compile_options(controllers_test PRIVATE -O0)
