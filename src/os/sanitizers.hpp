// sanitizers.hpp: says which sanitizer the library is built with, in one way for GCC and Clang.
#pragma once

#ifdef __has_feature
#define GORT_HAS_FEATURE(feature) __has_feature(feature)
#else
#define GORT_HAS_FEATURE(feature) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || GORT_HAS_FEATURE(address_sanitizer)
#define GORT_ADDRESS_SANITIZER 1
#elif defined(__SANITIZE_THREAD__) || GORT_HAS_FEATURE(thread_sanitizer)
#define GORT_THREAD_SANITIZER 1
#endif
