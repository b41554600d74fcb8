add_test(NAME docs_links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-links)
add_test(NAME docs_manifests COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-manifests ${PROJECT_BINARY_DIR})
set_tests_properties(docs_manifests PROPERTIES LABELS end-to-end TIMEOUT 300)
