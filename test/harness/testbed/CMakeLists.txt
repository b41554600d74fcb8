allot_library(allot_venue . allot_oracle allot_simulated_node)
