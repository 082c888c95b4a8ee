#include <gtest/gtest.h>

#include <gort/gort.hpp>

#include "io/peers.hpp"

namespace half_close_test {

using namespace gort::test;

TEST_PROCS(close_read, ends_a_waiting_read_and_leaves_writes_alone) {
    const connection link = connected();
    gort::future<std::string> waiting = gort::async([&] { return read_text(link.server); });
    await_parked(link.server);

    link.server.close_read();

    EXPECT_EQ(waiting.get(), "");
    link.server.write("reply");
    EXPECT_EQ(read_text(link.client), "reply");
}

TEST(close_read, keeps_what_has_arrived_and_fails_once_closed) {
    const connection link = connected();
    link.client.write("early");
    link.server.wait_readable();

    link.server.close_read();

    EXPECT_EQ(gort::read_all(link.server), "early");
    link.server.close();
    std::error_code error;
    link.server.close_read(error);
    EXPECT_EQ(error, gort::errc::closed);
}

}  // namespace half_close_test
