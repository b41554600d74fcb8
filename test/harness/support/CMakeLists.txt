allot_library(allot_test_support . allot_runtime)
# The simulation spends much of its time here.
set_source_files_properties(json_tree.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
