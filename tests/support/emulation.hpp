// emulation.hpp: fits a test binary that was built for another CPU to qemu-user.
#pragma once

namespace gort::test {

/// Makes death tests start the emulator, and skips the tests that it cannot serve. Does nothing in a native build.
void adapt_to_emulator(const char* binary);

}  // namespace gort::test
