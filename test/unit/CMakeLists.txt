find_package(rapidcheck QUIET)
allot_test(unit_test . unit allot_cli allot_oracle rapidcheck)

# Stands in for the driver's library, so that `allot reserve` can be seen to load it.
add_library(fake_nvml SHARED fake_nvml.cc)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
add_dependencies(unit_test fake_nvml)
target_compile_definitions(unit_test PRIVATE FAKE_NVML="$<TARGET_SONAME_FILE:fake_nvml>")
