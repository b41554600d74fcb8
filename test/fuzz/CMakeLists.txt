# `make fuzz` instruments every library. Elsewhere this is only linted.
add_executable(fuzz_parsers EXCLUDE_FROM_ALL parsers.cc)
target_link_libraries(fuzz_parsers PRIVATE allot_cli)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
