allot_library(allot_simulation . allot_webhooks allot_simulated_node allot_oracle)
target_link_libraries(allot_simulation PRIVATE nlohmann_json::nlohmann_json)

add_library(allot_sim_main OBJECT main.cc)
target_link_libraries(allot_sim_main PUBLIC allot_simulation)
add_executable(allot-sim)
target_link_libraries(allot-sim PRIVATE allot_sim_main)
