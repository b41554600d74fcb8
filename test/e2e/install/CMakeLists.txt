allot_test(install_test . install allot_local_cluster)
add_dependencies(install_test allot-cluster)

add_test(NAME manifests_are_current COMMAND ${PROJECT_SOURCE_DIR}/hack/render-manifests --check)
add_test(NAME image COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-image ${PROJECT_BINARY_DIR}/allot)
add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-package ${PROJECT_BINARY_DIR})
set_tests_properties(manifests_are_current image package PROPERTIES LABELS install)
