// error: pass what is move-only with std::move
#include <gort/goroutine.hpp>

#include <memory>

int main() {
    auto owned = std::make_unique<int>();
    gort::go([](std::unique_ptr<int> /*taken*/) {}, owned);
}
