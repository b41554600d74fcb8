allot_library(allot_simulation . allot_webhooks allot_testbed)
