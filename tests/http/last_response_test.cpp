#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "http/site.hpp"

namespace last_response_test {

using namespace gort::test;

TEST(last_response, arrives_though_the_close_finds_unread_input) {
    const gort::chan<void> step;
    const site web([step](gort::http::request&, gort::http::response& response) {
        step.send();
        step.send();
        response.write("whole");
    });
    const gort::net::conn client = web.send(get("/", "Connection: close\r\n"));
    ASSERT_TRUE(step.recv());
    client.write("\r\n");
    ASSERT_TRUE(step.recv());

    EXPECT_THAT(read_through(client, "whole"), testing::EndsWith("\r\n\r\nwhole"));
}

}  // namespace last_response_test
