#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "http/site.hpp"

namespace target_test {

using namespace gort::test;

void write_path(gort::http::request& request, gort::http::response& response) {
    response.write(request.path());
}

TEST(target, one_that_is_no_path_and_no_url_is_refused) {
    const site web(write_path);
    for (const char* target : {"-private/key", "..", "?a=b", "://h/", "a/b://h/", "a?b://h/", "h:80"}) {
        EXPECT_EQ(web.status_of(get(target)), 400) << target;
    }
}

TEST(target, each_form_of_the_standard_is_served) {
    const site web(write_path);
    EXPECT_THAT(web.ask(get("/a?b://c")), testing::EndsWith("\r\n\r\n/a"));
    EXPECT_THAT(web.ask(get("http://h/a?b")), testing::EndsWith("\r\n\r\n/a"));
    EXPECT_THAT(web.ask("OPTIONS * HTTP/1.1\r\nHost: h\r\n\r\n"), testing::EndsWith("\r\n\r\n*"));
    EXPECT_THAT(web.ask("CONNECT h:443 HTTP/1.1\r\nHost: h\r\n\r\n"), testing::EndsWith("\r\n\r\nh:443"));
}

}  // namespace target_test
