allot_library(allot_runtime . allot_json)
target_link_libraries(allot_runtime PRIVATE Boost::headers OpenSSL::SSL Threads::Threads cpprestsdk::cpprest
                      nlohmann_json::nlohmann_json prometheus-cpp::core spdlog::spdlog yaml-cpp)
