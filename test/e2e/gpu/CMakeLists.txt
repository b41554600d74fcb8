# These need a GPU, so only `make test-gpu` builds them.
add_executable(cuda-load cuda_load.cc)
target_link_libraries(cuda-load PRIVATE ${CMAKE_DL_LIBS})
add_executable(gpu_test driver_test.cc)
target_link_libraries(gpu_test PRIVATE allot_local_agent allot_codec GTest::gmock_main)
target_compile_options(gpu_test PRIVATE -O0)
add_dependencies(gpu_test cuda-load)
set_target_properties(cuda-load gpu_test PROPERTIES EXCLUDE_FROM_ALL ON)
