allot_library(allot_testbed . allot_oracle allot_simulated_node)
