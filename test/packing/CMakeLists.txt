allot_test(packing_test . unit allot_cli nlohmann_json::nlohmann_json)
