# gpu_stack fills gpu-stack/ in the build folder with stand-ins for NVIDIA's programs:
# see docs/contributing/gpu-stack.md.

set(protocols device_plugin.proto dra_plugin.proto nri.proto plugin_registry.proto)
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON CMAKE_CONFIGURE_DEPENDS "${protocols}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_SKIP_BUILD_RPATH ON)
add_compile_options(-O0)

# The driver's part. With no exceptions, it needs no C++ library in a container's image.
add_library(nvidia-ml SHARED nvml.cc nvml_activity.cc)
set_target_properties(nvidia-ml PROPERTIES SOVERSION 1)
target_compile_options(nvidia-ml PRIVATE -fno-exceptions)
add_executable(nvidia-smi smi.cc)
target_compile_options(nvidia-smi PRIVATE -fno-exceptions)
target_link_libraries(nvidia-smi PRIVATE nvidia-ml)

# As a glob, so that installing gRPC later configures the build again.
file(GLOB grpc_plugin CONFIGURE_DEPENDS /usr/bin/grpc_cpp_plugi[n])
find_program(PROTOC protoc)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRPC QUIET IMPORTED_TARGET grpc++)
pkg_check_modules(PROTOBUF QUIET IMPORTED_TARGET protobuf)
if(NOT (grpc_plugin AND PROTOC AND GRPC_FOUND AND PROTOBUF_FOUND))
  add_custom_target(gpu_stack
    COMMAND ${CMAKE_COMMAND} -E echo "gpu_stack needs gRPC and protobuf, with their compilers: run hack/setup"
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

# Generated now, because lint reads a tree that was never built.
set(generated ${CMAKE_CURRENT_BINARY_DIR})
execute_process(
  COMMAND ${PROTOC} --cpp_out=${generated} --grpc_out=${generated} --plugin=protoc-gen-grpc=${grpc_plugin}
          ${protocols}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB protocol_sources ${generated}/*.pb.cc)
list(FILTER protocol_sources EXCLUDE REGEX "nri.grpc")
add_library(gpu_protocols STATIC ${protocol_sources})
set_target_properties(gpu_protocols PROPERTIES EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF)
target_compile_options(gpu_protocols PRIVATE -w)
target_include_directories(gpu_protocols SYSTEM PUBLIC ${generated})
target_link_libraries(gpu_protocols PUBLIC PkgConfig::GRPC PkgConfig::PROTOBUF)

add_library(gpu_cdi STATIC cdi.cc gpus.cc)
target_link_libraries(gpu_cdi PUBLIC allot_model nvidia-ml nlohmann_json::nlohmann_json)
# The older tag also serves the libraries' own libraries.
target_link_options(gpu_cdi INTERFACE LINKER:--disable-new-dtags,-rpath,/opt/gpu/lib)

add_executable(nvidia-ctk ctk.cc)
add_executable(nvidia-cdi-hook cdi_hook.cc)
add_executable(nvidia-container-runtime container_runtime.cc)
add_executable(nvidia-device-plugin device_plugin.cc)
add_executable(gpu-kubelet-plugin dra_plugin.cc)
add_executable(nvidia-nri-plugin nri_plugin.cc nri_connection.cc)
target_link_libraries(nvidia-ctk PRIVATE gpu_cdi)
target_link_libraries(nvidia-cdi-hook PRIVATE gpu_cdi)
target_link_libraries(nvidia-container-runtime PRIVATE gpu_cdi)
target_link_libraries(nvidia-device-plugin PRIVATE gpu_cdi gpu_protocols)
target_link_libraries(gpu-kubelet-plugin PRIVATE gpu_cdi gpu_protocols allot_test_support)
target_link_libraries(nvidia-nri-plugin PRIVATE gpu_cdi gpu_protocols)

set(files nvidia-ml nvidia-smi nvidia-ctk nvidia-cdi-hook nvidia-container-runtime nvidia-device-plugin
          nvidia-nri-plugin gpu-kubelet-plugin)
list(TRANSFORM files REPLACE ".+" "$<TARGET_FILE:\\0>")
set(overlay ${PROJECT_BINARY_DIR}/gpu-stack)
add_custom_command(
  OUTPUT ${overlay}/opt/gpu/stack
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fill-overlay ${overlay} ${files}
  DEPENDS fill-overlay stack ${files})
add_custom_target(gpu_stack DEPENDS ${overlay}/opt/gpu/stack)
