allot_test(runtime_test . unit allot_runtime OpenSSL::SSL)
