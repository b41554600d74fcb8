allot_library(allot_simulation . allot_webhooks allot_venue)
target_link_libraries(allot_simulation PRIVATE nlohmann_json::nlohmann_json)
