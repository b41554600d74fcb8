# allot_model_test(MODEL) makes one test that verifies MODEL.pml, and one for each NO_<GUARD> switch
# in it that requires a counter-example.
function(allot_model_test model)
  set(check ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
  add_test(NAME model_${model} COMMAND ${check})
  set(tests model_${model})

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${model}.pml)
  file(STRINGS ${model}.pml conditions REGEX "^#(if|elif)")
  string(REGEX MATCHALL "NO_[A-Z_]+" switches "${conditions}")
  list(REMOVE_DUPLICATES switches)
  foreach(switch ${switches})
    string(SUBSTRING ${switch} 3 -1 guard)
    string(TOLOWER model_${model}_${switch} name)
    add_test(NAME ${name} COMMAND ${check} ${guard})
    list(APPEND tests ${name})
  endforeach()
  set_tests_properties(${tests} PROPERTIES LABELS model TIMEOUT 600)
endfunction()

allot_model_test(reservation)
allot_model_test(fencing)
allot_model_test(recovery)
allot_model_test(claims)
