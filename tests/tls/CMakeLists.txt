# The tests play a user whose own code calls OpenSSL.
if(TARGET tls_test)
    target_link_libraries(tls_test PRIVATE OpenSSL::Crypto)
endif()
