#include <gmock/gmock.h>

#include <gort/http.hpp>

#include "http/site.hpp"
#include "support/procs.hpp"

namespace framing_test {

using namespace gort::test;
using namespace std::string_literals;
using gort::http::request;
using gort::http::response;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

std::string plain(const std::string& body) {
    return "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: " +
           std::to_string(body.size()) + "\r\n\r\n" + body;
}

std::string chunked(const std::string& body) {
    return post("Transfer-Encoding: chunked\r\n\r\n" + body);
}

TEST_PROCS(framing, pipelined_requests_are_answered_in_order) {
    const site web;
    std::string requests;
    std::string expected;
    for (int index = 0; index < 300; ++index) {
        const std::string target = "/" + std::to_string(index);
        requests += get(target) + post("Content-Length: 2\r\n\r\nab\r\n") + chunked("1\r\nc\r\n0\r\n\r\n");
        expected += plain(target + " ") + plain("/ ab") + plain("/ c");
    }
    EXPECT_TRUE(web.ask(requests) == expected);
}

TEST_PROCS(framing, an_answer_does_not_wait_for_the_handler_of_the_next_request) {
    const gort::chan<void> release;
    const site web([&](request& in, response& out) {
        if (in.target() == "/slow") release.recv();
        echo(in, out);
    });
    const auto client = web.send(get("/quick") + get("/slow") + "GET /unfinished");
    EXPECT_EQ(read_through(client, "/quick "), plain("/quick "));
    release.close();
    EXPECT_EQ(read_through(client, "/slow "), plain("/slow "));
}

TEST(framing, a_request_may_arrive_byte_by_byte) {
    const site web;
    const auto client = web.send("");
    for (const char each : chunked("A;note=\"x\"\r\n0123456789\r\n1 \r\n!\r\n000\r\nContent-Length: 9\r\n\r\n")) {
        client.write(std::span(&each, 1));
        gort::sleep_for(std::chrono::microseconds(50));
    }
    EXPECT_EQ(read_through(client, "!"), plain("/ 0123456789!"));
}

TEST(framing, case_spaces_and_bare_newlines_change_nothing) {
    const site web;
    EXPECT_EQ(web.ask("\r\n\nPOST / HTTP/1.1\nhOST:h\ncontent-LENGTH: \t2 \nContent-Length: 2\n\nab"), plain("/ ab"));
    EXPECT_EQ(web.ask(post("transfer-encoding:  Chunked \r\n\r\n0\r\n\r\n")), plain("/ "));
    EXPECT_EQ(web.ask("GET / HTTP/1.2\r\nHost: [::1]:80\r\n\r\n"), plain("/ "));
}

TEST(framing, bad_and_ambiguous_requests_are_refused_and_nothing_after_them_is_served) {
    const site web(echo, {.max_header_size = 1000, .max_body_size = 100});
    const std::vector<std::pair<int, std::string>> cases{
        {400, "GET /\r\n\r\n"},
        {400, "G(T / HTTP/1.1\r\n"},
        {400, "GET  / HTTP/1.1\r\nHost: h\r\n\r\n"},
        {400, "\x16\x03\x01"},
        {400, "GET / HTTP/1.1\r\n\r\n"},
        {400, "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n"},
        {400, get("/", "Host: h\r\n")},
        {400, get("/", "Name : value\r\n")},
        {400, get("/", "A: b\r\n folded\r\n")},
        {400, get("/", "A: b\rC: d\r\n")},
        {400, get("/", "A: b\0c\r\n"s)},
        {400, post("Content-Length: 1\r\nContent-Length: 2\r\n\r\nab")},
        {400, post("Content-Length: +1\r\n\r\na")},
        {400, post("Content-Length: 0x1\r\n\r\na")},
        {400, post("Content-Length:\r\n\r\n")},
        {400, post("Content-Length: 18446744073709551616\r\n\r\n")},
        {400, post("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")},
        {400, post("Transfer-Encoding: chunked\r\nContent-Length: 5\r\n\r\n0\r\n\r\n")},
        {400, "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"},
        {400, chunked("1\na\r\n0\r\n\r\n")},
        {400, chunked("1;a\nb\r\na\r\n0\r\n\r\n")},
        {400, chunked("1\r\nab\r\n0\r\n\r\n")},
        {400, chunked("-1\r\n")},
        {400, chunked("10000000000000000\r\n\r\n")},
        {400, chunked("1;" + std::string(5000, 'x') + "\r\na\r\n0\r\n\r\n")},
        {400, chunked("0\r\n")},
        {413, post("Content-Length: 101\r\n\r\n")},
        {413, chunked("1\r\na\r\n64\r\n")},
        {417, get("/", "Expect: miracles\r\n")},
        {431, get("/", "A: " + std::string(100'000, 'a') + "\r\n")},
        {431, std::string(2000, '\n')},
        {501, post("Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n")},
        {501, post("Transfer-Encoding: identity\r\n\r\n")},
        {501, post("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n")},
        {505, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"},
    };
    for (const auto& [status, bytes] : cases) {
        EXPECT_THAT(web.ask(bytes + get("/next")), AllOf(ContainsRegex("^HTTP/1.[01] " + std::to_string(status)),
                                                         HasSubstr("Connection: close"), Not(HasSubstr("/next"))))
            << bytes.substr(0, 100);
    }
    EXPECT_EQ(web.status_of(post("Content-Length: 5\r\n\r\ncut")), 400);
    EXPECT_EQ(web.status_of(post("Content-Length: 100\r\n\r\n" + std::string(100, 'a'))), 200);
    EXPECT_EQ(web.errors.size(), 0U);
}

TEST(framing, a_head_that_outgrows_the_default_limit_is_refused) {
    const site web;
    EXPECT_EQ(web.status_of(get("/", "A: " + std::string(60'000, 'a') + "\r\n")), 200);
    EXPECT_EQ(web.status_of(get("/", "A: " + std::string(1 << 20, 'a') + "\r\n")), 431);
}

TEST(framing, trailers_and_extensions_cannot_go_on_for_ever) {
    const site web;
    std::string trailers;
    std::string padded;
    std::string small_chunks;
    for (int count = 0; count < 5000; ++count) trailers += "A: b\r\n";
    for (int count = 0; count < 30; ++count) padded += "1;" + std::string(1000, 'x') + "\r\na\r\n";
    for (int count = 0; count < 20'000; ++count) small_chunks += "1\r\na\r\n";
    EXPECT_EQ(web.status_of(chunked("0\r\n" + trailers + "\r\n")), 400);
    EXPECT_EQ(web.status_of(chunked(padded + "0\r\n\r\n")), 400);
    EXPECT_EQ(web.status_of(chunked(small_chunks + "0\r\n\r\n")), 200);
}

TEST(framing, the_views_of_a_request_outlast_a_large_body) {
    const site web([](request& in, response& out) {
        const std::string_view value = in.header("x-NAME");
        EXPECT_EQ(gort::read_all(in.body()), std::string(100'000, 'b'));
        EXPECT_EQ(value, "first");
        EXPECT_EQ(in.method(), "PUT");
        EXPECT_EQ(in.path(), "/a%20b");
        EXPECT_EQ(in.query(), "c=d?");
        EXPECT_EQ(in.protocol(), "HTTP/1.1");
        EXPECT_EQ(in.content_length(), 100'000U);
        EXPECT_EQ(in.header("absent"), "");
        EXPECT_EQ(in.headers()[2].value, "second");
        EXPECT_EQ(in.remote_addr().host(), "127.0.0.1");
        EXPECT_EQ(in.tls(), nullptr);
        out.status(201);
    });
    EXPECT_EQ(web.status_of("PUT http://h/a%20b?c=d? HTTP/1.1\r\nHost: h\r\nX-Name: first\r\nX-Name: second\r\n"
                            "Content-Length: 100000\r\n\r\n" +
                            std::string(100'000, 'b')),
              201);
}

TEST(framing, a_short_body_is_measured_and_a_long_one_chunked) {
    const site web(
        [](request& in, response& out) { out.write(std::string(std::stoul(std::string(in.query())), 'x')); });
    EXPECT_EQ(web.ask(get("/?2048")), plain(std::string(2048, 'x')));
    EXPECT_EQ(web.ask(get("/?0")), "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
    EXPECT_THAT(web.ask(get("/?2049")), EndsWith("chunked\r\n\r\n801\r\n" + std::string(2049, 'x') + "\r\n0\r\n\r\n"));
    EXPECT_TRUE(web.ask(get("/?1048576")).ends_with("\r\n100000\r\n" + std::string(1 << 20, 'x') + "\r\n0\r\n\r\n"));

    EXPECT_EQ(web.ask("HEAD /?1 HTTP/1.1\r\nHost: h\r\n\r\n") + "x", plain("x"));
    EXPECT_THAT(web.ask("HEAD /?99999 HTTP/1.1\r\nHost: h\r\n\r\n" + get("/?1")), EndsWith("8\r\n\r\n" + plain("x")));

    const std::string kept = web.ask("GET /?1 HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\nGET /?3000 HTTP/1.0\r\n\r\n");
    EXPECT_THAT(kept, AllOf(HasSubstr("Connection: keep-alive\r\n\r\nxHTTP/1.0 200 OK"), Not(HasSubstr("chunked")),
                            EndsWith("Connection: close\r\n\r\n" + std::string(3000, 'x'))));
}

TEST(framing, either_side_can_close_the_connection) {
    const site web([](request& in, response& out) { out.header("connection", in.query()); });
    for (const std::string& bytes : {get("/?Close"), get("/?keep-alive", "Connection: close\r\n")}) {
        EXPECT_EQ(undated(gort::read_all(web.send(bytes + get("/")))),
                  "HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    }
}

TEST(framing, some_statuses_have_no_body) {
    const site web([](request& in, response& out) {
        out.status(std::stoi(std::string(in.query())));
        out.write("body");
    });
    EXPECT_EQ(web.ask(get("/?204") + get("/?304") + get("/?103")),
              "HTTP/1.1 204 No Content\r\n\r\nHTTP/1.1 304 Not Modified\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n" +
                  plain("body"));
}

TEST(framing, nothing_that_a_handler_passes_can_add_a_header) {
    const site web([](request&, response& out) {
        out.header("A", "replaced");
        out.add_header("B", "1");
        out.header("a", "x\r\nSet-Cookie: y\n\0z"s);
        out.add_header("B", "2");
        out.header("Transfer-Encoding", "chunked");
        out.header("Content-Type", "text/x");
        EXPECT_THROW(out.header("C: d\r\nE", "f"), std::invalid_argument);
        EXPECT_THROW(out.header("", "f"), std::invalid_argument);
        EXPECT_THROW(out.header("Content-Length", "1\r\nA: b"), std::invalid_argument);
        EXPECT_THROW(out.status(1000), std::invalid_argument);
        out.write("!");
        out.header("Late", "ignored");
        out.status(404);
    });
    EXPECT_EQ(web.ask(get("/")),
              "HTTP/1.1 200 OK\r\nB: 1\r\na: x  Set-Cookie: y  z\r\nB: 2\r\nContent-Type: text/x\r\n"
              "Content-Length: 1\r\n\r\n!");
}

TEST(framing, the_date_is_now_and_the_type_is_guessed) {
    const site web([](request& in, response& out) { gort::copy(out, in.body()); });
    const auto answer = [&](const std::string& body) {
        return gort::read_all(
            web.send(post("Connection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body)));
    };
    EXPECT_THAT(answer("\n<!DOCTYPE html>"), HasSubstr("text/html"));
    EXPECT_THAT(answer("<script>"), HasSubstr("text/plain"));
    EXPECT_THAT(answer("\x89PNG\r\n\x1a\n"), HasSubstr("image/png"));
    EXPECT_THAT(answer("\1\2"), HasSubstr("application/octet-stream"));

    const std::time_t before = std::time(nullptr);
    const std::string head = answer("");
    std::tm date{};
    ASSERT_NE(strptime(head.c_str() + head.find("Date: "), "Date: %a, %d %b %Y %T GMT\r\n", &date), nullptr) << head;
    const int weekday = date.tm_wday;
    EXPECT_THAT(timegm(&date), AllOf(::testing::Ge(before), ::testing::Le(std::time(nullptr))));
    EXPECT_EQ(weekday, date.tm_wday);
}

TEST(framing, a_declared_length_is_kept_to) {
    const site web([](request& in, response& out) {
        out.header("Content-Length", "5");
        std::error_code error;
        out.write("too long", error);
        EXPECT_EQ(error, std::errc::message_size);
        out.write(in.query());
    });
    EXPECT_THAT(web.ask(get("/?whole") + get("/?cut") + get("/?never")),
                AllOf(StartsWith(plain("whole")), EndsWith("Length: 5\r\nConnection: close\r\n\r\ncut")));
}

TEST_PROCS(framing, bodies_stream_both_ways_at_once) {
    const site web([](request& in, response& out) {
        gort::buffered_reader lines(in.body());
        while (const auto line = lines.read_line()) {
            out.write(*line);
            out.flush();
        }
    });
    const auto client = web.send(chunked("4\r\none\n\r\n"));
    EXPECT_THAT(read_through(client, "one\r\n"), EndsWith("\r\n\r\n3\r\none\r\n"));
    client.write("4\r\ntwo\n\r\n0\r\n\r\n");
    EXPECT_EQ(read_through(client, "0\r\n\r\n"), "3\r\ntwo\r\n0\r\n\r\n");
}

TEST(framing, continue_is_sent_only_when_the_body_is_read) {
    const site web([](request& in, response& out) { in.header("Skip").empty() ? echo(in, out) : out.status(403); });
    const auto client = web.send(post("Expect: 100-Continue\r\nContent-Length: 2\r\n\r\n"));
    EXPECT_EQ(read_through(client, "\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
    client.write("ab");
    EXPECT_EQ(read_through(client, "/ ab"), plain("/ ab"));
    client.write(post("Skip: yes\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n"));
    EXPECT_THAT(gort::read_all(client), AllOf(StartsWith("HTTP/1.1 403"), HasSubstr("Connection: close")));
}

TEST(framing, an_unread_body_is_dropped_if_small_and_never_taken_for_a_request) {
    const site web([](request& in, response& out) { out.write(in.target()); });
    const std::string body = get("/hidden") + std::string(100'000, ' ');
    const std::string sized = post("Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body);
    EXPECT_EQ(web.ask(sized + chunked("2\r\nab\r\n0\r\n\r\n") + get("/next")),
              plain("/") + plain("/") + plain("/next"));
    EXPECT_THAT(web.ask(post("Content-Length: 300000\r\n\r\n" + body)), EndsWith("Connection: close\r\n\r\n/"));
    EXPECT_EQ(web.ask(chunked("50000\r\n" + body)), plain("/"));
}

TEST(framing, an_exception_ends_only_its_connection_and_a_cut_body_never_looks_whole) {
    const site web([](request& in, response& out) {
        if (in.path() == "/fine") return echo(in, out);
        if (in.path() != "/early") out.write("part");
        if (in.path() == "/flushed") out.flush();
        throw std::runtime_error("broken\nline");
    });
    const auto bystander = web.send("");
    EXPECT_EQ(web.status_of(get("/early")), 500);
    EXPECT_THAT(*web.errors.recv(), AllOf(HasSubstr("GET /early from 127.0.0.1"), HasSubstr("broken line")));
    EXPECT_EQ(web.ask(get("/fine") + get("/written")), plain("/fine "));
    EXPECT_THAT(web.ask(get("/flushed")), EndsWith("chunked\r\n\r\n4\r\npart\r\n"));

    std::error_code error;
    gort::read_all(web.send("GET /flushed HTTP/1.0\r\n\r\n"), error);
    EXPECT_EQ(error, std::errc::connection_reset);
    bystander.write(get("/fine"));
    EXPECT_EQ(read_through(bystander, "/fine "), plain("/fine "));
}

}  // namespace framing_test
