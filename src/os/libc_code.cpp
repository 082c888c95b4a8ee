#include "os/libc_code.hpp"

#include <link.h>

#include <algorithm>
#include <span>
#include <string_view>

namespace gort::detail {

void libc_code::find() noexcept {
    const auto visit = [](dl_phdr_info* library, std::size_t /*size*/, void* argument) {
        libc_code& self = *static_cast<libc_code*>(argument);
        std::string_view name = library->dlpi_name;
        name.remove_prefix(name.rfind('/') + 1);
        if (!name.starts_with("libc.so") && name.find("malloc") == std::string_view::npos) return 0;
        for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
            if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
            if (self.count_ == self.ranges_.size()) break;
            self.ranges_[self.count_++] = {library->dlpi_addr + segment.p_vaddr, segment.p_memsz};
        }
        return 0;
    };
    dl_iterate_phdr(visit, this);
}

bool libc_code::contains(std::uintptr_t address) const noexcept {
    return std::ranges::any_of(ranges_, [=](const range& each) { return address - each.start < each.size; });
}

}  // namespace gort::detail
