add_test(NAME alerts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-rules)
