#include <gtest/gtest.h>

#include <array>

#include <gort/gort.hpp>

namespace c_string_test {

TEST(buffer, a_pointer_to_text_ends_at_its_nul_be_it_const_or_not) {
    std::array<char, 8> text{'h', 'i', '\0', 'x'};
    auto [reader, writer] = gort::pipe();

    EXPECT_EQ(writer.write(text.data()), 2U);
    EXPECT_EQ(writer.write(std::as_const(text).data()), 2U);

    writer.close();
    EXPECT_EQ(gort::read_all(reader), "hihi");
}

}  // namespace c_string_test
