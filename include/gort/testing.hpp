// testing.hpp: tools for tests of concurrent code.
#pragma once

#include <gort/testing/leak_check.hpp>
#include <gort/testing/virtual_time.hpp>
