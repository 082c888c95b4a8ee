// temporary_directory.hpp: a folder of made-up files that lasts for a scope.
#pragma once

#include <filesystem>
#include <string_view>

namespace gort::test {

class temporary_directory {
public:
    temporary_directory();
    ~temporary_directory();
    temporary_directory(const temporary_directory&) = delete;
    temporary_directory& operator=(const temporary_directory&) = delete;

    const std::filesystem::path& path() const { return path_; }

    /// Creates or replaces the file at a relative path, with the folders above it. Returns its whole path.
    std::filesystem::path write(const std::filesystem::path& name, std::string_view content) const;

private:
    std::filesystem::path path_;
};

}  // namespace gort::test
