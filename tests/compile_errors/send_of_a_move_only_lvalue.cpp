// error: send one with std::move
#include <gort/chan.hpp>

#include <memory>

int main() {
    auto owned = std::make_unique<int>();
    gort::chan<std::unique_ptr<int>>().send(owned);
}
