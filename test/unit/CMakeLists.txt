find_package(rapidcheck QUIET)
allot_test(runtime_test "base;runtime" unit allot_runtime OpenSSL::SSL)
allot_test(unit_test "agent;codec;explain;install;ledger;placement;webhooks" unit allot_cli allot_oracle rapidcheck)
allot_test(simulate_test simulate unit allot_simulate)
add_test(NAME layers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-layers WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

# Stands in for the driver's library, so that `allot reserve` can be seen to load it.
add_library(fake_nvml SHARED agent/fake_nvml.cc)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
if(ALLOT_SANITIZE)
  # Like the real one, it has its own names for the types of its arguments.
  target_compile_options(fake_nvml PRIVATE -fno-sanitize=function)
endif()
add_dependencies(unit_test fake_nvml)
target_compile_definitions(unit_test PRIVATE FAKE_NVML="$<TARGET_SONAME_FILE:fake_nvml>")
