allot_library(allot_runtime . allot_json)
target_link_libraries(allot_runtime PRIVATE Boost::headers OpenSSL::SSL Threads::Threads cpprestsdk::cpprest
                      nlohmann_json::nlohmann_json prometheus-cpp::core spdlog::spdlog yaml-cpp)

# cpprestsdk's headers cast between stream buffers of char and of unsigned char.
if(ALLOT_SANITIZE)
  target_compile_options(allot_runtime PRIVATE -fno-sanitize=vptr)
endif()
