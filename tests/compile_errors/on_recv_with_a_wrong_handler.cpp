// error: on_recv needs a handler that takes std::optional<T>
#include <gort/select.hpp>

int main() {
    gort::select(gort::on_recv(gort::chan<int>(), [](int /*value*/) {}));
}
