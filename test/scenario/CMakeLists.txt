# One program. Scenarios whose name has "Real" in it start a control plane, and ctest runs those apart.
file(GLOB scenarios CONFIGURE_DEPENDS *.cc)
add_executable(scenario_test ${scenarios})
target_compile_options(scenario_test PRIVATE -O0)
target_link_libraries(scenario_test PRIVATE allot_simulation allot_real_testbed allot_plays allot_cli GTest::gmock_main)

foreach(run "simulated;simulation;1;-*Real*"
            "real-faults;end-to-end;300;*RealLateWatch*:RealFaults*"
            "real-cluster;end-to-end;200;RealCluster*"
            "real-workloads;end-to-end;100;*Workload*Real*:RealWorkload*"
            "real-dra;end-to-end;100;*Dra*Real*:RealDra*"
            "real;end-to-end;200;*Real*-*RealLateWatch*:RealFaults*:RealCluster*:*Workload*Real*:RealWorkload*:*Dra*Real*:RealDra*")
  list(POP_FRONT run name label cost filter)
  add_test(NAME scenario_test.${name} COMMAND scenario_test --gtest_filter=${filter}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(scenario_test.${name} PROPERTIES LABELS ${label} COST ${cost} TIMEOUT 1800)
endforeach()
set_tests_properties(scenario_test.simulated PROPERTIES ENVIRONMENT ${POISON_FREED})
