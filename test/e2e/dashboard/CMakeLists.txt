# The page, in Chromium. The live suite starts a control plane.
foreach(suite saved live)
  add_test(NAME dashboard.${suite} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${suite}_test.mjs)
  set_tests_properties(dashboard.${suite} PROPERTIES LABELS end-to-end TIMEOUT 600
                       ENVIRONMENT ALLOT_BUILD_DIR=${PROJECT_BINARY_DIR})
endforeach()
