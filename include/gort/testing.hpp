// testing.hpp: tools for tests of concurrent code.
#pragma once

#include <gort/testing/virtual_time.hpp>
