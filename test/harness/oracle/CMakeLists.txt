allot_library(allot_oracle . allot_test_support)
