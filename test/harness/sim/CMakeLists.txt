allot_library(allot_simulation . allot_webhooks allot_agent allot_testbed)
